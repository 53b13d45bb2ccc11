"""Typed files: .npy, .npz and Parquet."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from isapca_sim.datasets.table import CHUNK_CELLS, Cells, Source, Table

# A format gives its headings, units and number of rows, and a way to read the columns so many rows at a time.
Opened = tuple[list[str], list[str], int, Callable[[int], Iterator[np.ndarray | list[np.ndarray]]]]


class Arrays(Table):
    def __init__(self, source: Source, open_format: Callable[[Source], Opened]) -> None:
        super().__init__(source)
        with source.open() as file:
            if not isinstance(file, io.BufferedReader):
                source.replace(file)  # a packed file has no quick way to a given place
        with self._intact():
            self.headings, self.units, self._rows, self._read = open_format(source)

    @contextmanager
    def _intact(self) -> Iterator[None]:
        try:
            yield
        except ModuleNotFoundError as error:
            raise self.source.error('Parquet needs pyarrow: run `pip install ".[parquet]"` in the checkout') from error
        except Exception as error:  # numpy, zipfile and pyarrow report damage in a dozen ways
            raise self.source.error(f"the file is damaged, cut short or not a table ({error})") from error

    def __iter__(self) -> Iterator[Cells]:
        done = 0
        with self._intact():
            for columns in self._read(CHUNK_CELLS // len(self.headings)) if self.headings else ():
                lines = done + 1 + np.arange(len(columns[0]))
                done += len(lines)
                self.source.position = self.source.size * done // self._rows
                yield Cells(lines, columns if isinstance(columns, np.ndarray) else [*map(_plain, columns)])


def open_npy(source: Source) -> Opened:
    """numpy's map checks the file. The rows are read piece by piece, since a map's pages count as resident memory."""
    mapped = np.load(source.path, mmap_mode="r")
    array, fields = mapped[:, None] if mapped.ndim == 1 else mapped, mapped.dtype.names
    array = array.T if source.options.transpose else array
    if array.ndim != 2 or not (array[:1].size == 1 if fields else array.dtype.kind in "fiub"):
        raise ValueError(f"expected rows x channels of numbers, and found {array.shape} of {array.dtype}")
    (rows, width), by_column = array.shape, not array.flags.c_contiguous
    offset, dtype = mapped.offset, mapped.dtype

    def read(step: int) -> Iterator[np.ndarray | list[np.ndarray]]:
        with source.path.open("rb") as file:
            for start in range(0, rows, step):
                part = np.empty((min(step, rows - start), width), dtype, "F" if by_column else "C")
                for j, run in enumerate(part.T if by_column else [part]):
                    file.seek(offset + part.itemsize * (j * rows + start if by_column else start * width))
                    file.readinto(run.view(np.uint8).data)
                yield [part[field].reshape(len(part)) for field in fields or ()] or part.T

    return list(fields or [""] * width), [], rows, read


def open_npz(source: Source) -> Opened:
    """As `isapca decode` writes it."""
    with np.load(source.path) as archive:
        headings, units = ["time", *archive["names"].tolist()], ["", *archive.get("units", [])]
        columns = [archive["time"], *archive["values"].T]
    rows = len(columns[0])
    return headings, units, rows, lambda step: ([x[at : at + step] for x in columns] for at in range(0, rows, step))


def open_parquet(source: Source) -> Opened:
    from pyarrow import parquet

    def read(step: int) -> Iterator[list[np.ndarray]]:
        with parquet.ParquetFile(source.path, buffer_size=1 << 16, pre_buffer=False) as file:
            for batch in file.iter_batches(step):
                yield [column.to_numpy(zero_copy_only=False) for column in batch.columns]

    with parquet.ParquetFile(source.path) as file:
        units = [(field.metadata or {}).get(b"unit", b"").decode() for field in file.schema_arrow]
        return file.schema_arrow.names, units, file.metadata.num_rows, read


def _plain(column: np.ndarray) -> np.ndarray:
    """Numbers and dates stay as they are, durations become seconds, and anything else becomes text."""
    if column.dtype.kind == "m":
        return column / np.timedelta64(1, "s")
    if column.dtype.kind in "fiubM":
        return column
    cells = column.astype(str) if column.dtype.kind == "S" else column
    return np.array(["" if cell is None else str(cell) for cell in cells], object)
