"""One stream of rows from one or more files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np


@dataclass
class Chunk:
    """`values` is rows x channels, NaN where missing. `times` are seconds, and `labels` the label column's numbers."""

    values: np.ndarray
    times: np.ndarray | None = None
    labels: np.ndarray | None = None


class Dataset:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        self.names = [str(name) for name in self._read(paths[0])]
        self.units = [""] * len(self.names)
        self.skipped: dict[str, str] = {}
        self.period: float | None = None
        self.dated = False
        self.size: int | None = sum(path.stat().st_size for path in paths)
        self.position = 0

    def _read(self, path: Path) -> Any:
        import pandas as pd

        if ".dat" in path.suffixes:
            frame = pd.read_csv(path, sep=r"\s+", header=None)
            return frame.add_prefix("ch").select_dtypes("number")
        return pd.read_csv(path, float_precision="round_trip").select_dtypes("number")

    def __iter__(self) -> Iterator[Chunk]:
        self.position = 0
        for path in self.paths:
            self.position += path.stat().st_size
            yield Chunk(np.array(self._read(path)[self.names], float, order="C"))

    def read(self) -> Chunk:
        return Chunk(np.concatenate([chunk.values for chunk in self]))


def open_dataset(paths: str | PathLike | Sequence[str | PathLike], **options: Any) -> Dataset:
    return Dataset([Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths])
