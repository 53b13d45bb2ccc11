"""Typed files: .npy, .npz and Parquet."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from isapca_sim.datasets.table import CHUNK_CELLS, Cells, Source, Table


class Arrays(Table):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        with source.open() as file:
            if not isinstance(file, io.BufferedReader):
                source.replace(file)  # a packed file has no quick way to a given place
        with self._intact():
            self._rows = self._open()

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
            for columns in self._read(CHUNK_CELLS // len(self.names)) if self.names else ():
                lines = done + 1 + np.arange(len(columns[0]))
                done += len(lines)
                self.source.position = self.source.size * done // self._rows
                yield Cells(lines, columns if isinstance(columns, np.ndarray) else [*map(_plain, columns)])

    def _open(self) -> int:
        """Sets the names, and returns the number of rows."""
        raise NotImplementedError

    def _read(self, step: int) -> Iterator[np.ndarray | list[np.ndarray]]:
        raise NotImplementedError


class Npy(Arrays):
    """numpy's map checks the file. The rows are read piece by piece, since a map's pages count as resident memory."""

    def _open(self) -> int:
        array = np.load(self.source.path, mmap_mode="r")
        self._start, self._dtype, fields = array.offset, array.dtype, array.dtype.names
        array = array[:, None] if array.ndim == 1 else array
        array = array.T if self.source.options.transpose else array
        if array.ndim != 2 or not (array[:1].size == 1 if fields else array.dtype.kind in "fiub"):
            raise ValueError(f"expected rows x channels of numbers, and found {array.shape} of {array.dtype}")
        self._width, self._by_column = array.shape[1], not array.flags.c_contiguous
        self.names = list(fields or [""] * self._width)
        return len(array)

    def _read(self, step: int) -> Iterator[np.ndarray | list[np.ndarray]]:
        with self.source.path.open("rb") as file:
            for start in range(0, self._rows, step):
                shape = min(step, self._rows - start), self._width
                part = np.empty(shape, self._dtype, "F" if self._by_column else "C")
                for j, run in enumerate(part.T if self._by_column else [part]):
                    first = j * self._rows + start if self._by_column else start * self._width
                    file.seek(self._start + first * part.itemsize)
                    file.readinto(run.view(np.uint8).data)
                yield [part[field].reshape(len(part)) for field in part.dtype.names or ()] or part.T


class Npz(Arrays):
    """As `isapca decode` writes it."""

    def _open(self) -> int:
        with np.load(self.source.path) as archive:
            self.names, self.units = ["time", *archive["names"].tolist()], ["", *archive.get("units", [])]
            self._columns = [archive["time"], *archive["values"].T]
        return len(self._columns[0])

    def _read(self, step: int) -> Iterator[list[np.ndarray]]:
        return ([column[start : start + step] for column in self._columns] for start in range(0, self._rows, step))


class Parquet(Arrays):
    def _open(self) -> int:
        from pyarrow import parquet

        self._file = lambda: parquet.ParquetFile(self.source.path, buffer_size=1 << 16, pre_buffer=False)
        with self._file() as file:
            self.names = file.schema_arrow.names
            self.units = [(field.metadata or {}).get(b"unit", b"").decode() for field in file.schema_arrow]
            return int(file.metadata.num_rows)

    def _read(self, step: int) -> Iterator[list[np.ndarray]]:
        with self._file() as file:
            for batch in file.iter_batches(step):
                yield [column.to_numpy(zero_copy_only=False) for column in batch.columns]


def _plain(column: np.ndarray) -> np.ndarray:
    """Numbers and dates stay as they are, durations become seconds, and anything else becomes text."""
    if column.dtype.kind == "m":
        return column / np.timedelta64(1, "s")
    if column.dtype.kind in "fiubM":
        return column
    cells = column.astype(str) if column.dtype.kind == "S" else column
    return np.array(["" if cell is None else str(cell) for cell in cells], object)
