"""What all table formats have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO, Self

import numpy as np

from isapca_host.errors import UserError


def time_column(seconds: np.ndarray, dated: bool) -> np.ndarray:
    """Unix time is written as a date in UTC, and any other time as the number that it is."""
    return np.rint(np.asarray(seconds) * 1e6).astype("datetime64[us]") if dated else seconds


def distinct(names: Sequence[str]) -> list[str]:
    """A second `time` becomes `time_2`, so that no column hides another."""
    taken = set(names)
    result: dict[str, None] = {}
    for name in names:
        if name in result:
            name = next(f"{name}_{n}" for n in range(2, len(names) + 2) if f"{name}_{n}" not in taken)
            taken.add(name)
        result[name] = None
    return list(result)


@dataclass
class Provenance:
    """What holds for all rows of the columns that follow a table's first, of which each has one of `units`.

    `estimate` says that some rows are estimates. `bounds` are the widest that were in force, if every row had bounds.
    """

    board: str
    units: list[str]
    estimate: bool
    bounds: np.ndarray | None = None

    def including(self, more: "Provenance") -> "Provenance":
        bounds = None if self.bounds is None or more.bounds is None else np.maximum(self.bounds, more.bounds)
        return Provenance(self.board, self.units, self.estimate or more.estimate, bounds)


class Table(ABC):
    """A context manager that owns `file`. A format with room for it stores `provenance` as it is at the close."""

    def __init__(self, file: BinaryIO, columns: Sequence[str]) -> None:
        self.file = file
        self.columns = distinct(columns)
        self.rows = 0
        self.provenance: Provenance | None = None

    def write(self, *parts: Any) -> None:
        """Appends rows. Side by side the parts fill the columns: each is one column, or rows x columns of numbers.

        A column holds numbers (NaN where missing), booleans, text or `datetime64`, and keeps its type between calls.
        """
        arrays = [np.asarray(part) for part in parts]
        arrays = [array.astype(str) if array.dtype == object else array for array in arrays]
        width = sum(array.shape[1] if array.ndim == 2 else 1 for array in arrays)
        if width != len(self.columns) or len({len(array) for array in arrays}) != 1:
            raise ValueError(f"shapes {[array.shape for array in arrays]} do not make {len(self.columns)} columns")
        if len(arrays[0]):
            with self._naming_the_file():
                self._append(arrays)
            self.rows += len(arrays[0])

    def close(self) -> None:
        if not self.file.closed:
            with self._naming_the_file(), self.file:
                self._finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise UserError(f"cannot write {self.file.name}: {error.strerror or error}") from error

    @abstractmethod
    def _append(self, parts: list[np.ndarray]) -> None: ...

    @abstractmethod
    def _finish(self) -> None: ...
