"""Typed files: .npy and Parquet."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from isapca_sim.datasets.table import CHUNK_CELLS, Cells, Source, Table


class Npy(Table):
    """Read piece by piece and not mapped, since the pages of a map count as resident memory."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        with source.open() as file:
            try:
                read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
                shape, self._by_column, self._dtype = read(file)
            except ValueError as error:
                raise source.error(f"the .npy header is damaged ({error})") from error
            self._start = file.tell()
            fields = self._dtype.names
            if self._dtype.hasobject or len(shape) not in (1, 2) or not (fields or self._dtype.kind in "fiub"):
                raise source.error(f"expected rows x channels of numbers, and found {shape} of {self._dtype}")
            self._rows, self._width = (*shape, 1)[:2]
            if source.options.transpose:
                self._rows, self._width, self._by_column = self._width, self._rows, not self._by_column
            if fields and (self._width > 1 or any(self._dtype[field].shape for field in fields)):
                raise source.error(f"expected one value per row and field, and found {shape} of {self._dtype}")
            self.check_width(self._width)
            if self._by_column:
                self._unpack(file)
        self.names = list(fields or [""] * self._width)
        self.units = [""] * len(self.names)

    def _unpack(self, file: IO[bytes]) -> None:
        """Each seek backwards in a packed file would unpack it again from the start."""
        with self.source.path.open("rb") as plain:
            if plain.read(len(npy.MAGIC_PREFIX)) != npy.MAGIC_PREFIX:
                file.seek(0)
                self.source.replace(file)

    def __iter__(self) -> Iterator[Cells]:
        step, size = CHUNK_CELLS // max(1, len(self.names)), self._dtype.itemsize
        with self.source.open() as file:
            file.seek(self._start)
            for start in range(0, self._rows, step):
                count = min(step, self._rows - start)
                if self._by_column:
                    columns = np.empty((self._width, count), self._dtype)
                    for index, column in enumerate(columns):
                        file.seek(self._start + (index * self._rows + start) * size)
                        self._fill(file, column)
                else:
                    columns = self._fill(file, np.empty((count, self._width), self._dtype)).T
                self.source.position = self.source.size * (start + count) // self._rows
                fields = [_plain(columns[0][field]) for field in self._dtype.names or ()]
                yield Cells(start + 1 + np.arange(count), fields or columns)

    def _fill(self, file: Any, array: np.ndarray) -> np.ndarray:
        if file.readinto(array.view(np.uint8)) != array.nbytes:
            raise self.source.error(f"the file is cut short: its header promises {self._rows:,} rows")
        return array


class Parquet(Table):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        with source.open() as file:
            self.names = self._open(file).schema_arrow.names
        self.check_width(len(self.names))
        self.units = [""] * len(self.names)

    def _open(self, file: IO[bytes]) -> Any:
        try:
            from pyarrow import parquet

            return parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
        except ModuleNotFoundError as error:
            raise self.source.error('Parquet needs pyarrow: run `pip install ".[parquet]"` in the checkout') from error
        except (ValueError, OSError) as error:
            raise self.source.error(f"the file is damaged or cut short ({error})") from error

    def __iter__(self) -> Iterator[Cells]:
        with self.source.open() as file:
            reader, done = self._open(file), 0
            for batch in reader.iter_batches(CHUNK_CELLS // max(1, len(self.names))):
                lines = done + 1 + np.arange(len(batch))
                done += len(batch)
                self.source.position = self.source.size * done // reader.metadata.num_rows
                yield Cells(lines, [_plain(column.to_numpy(zero_copy_only=False)) for column in batch.columns])


def _plain(column: np.ndarray) -> np.ndarray:
    """Numbers and dates stay as they are, durations become seconds, and anything else becomes text."""
    if column.dtype.kind == "m":
        return column / np.timedelta64(1, "s")
    if column.dtype.kind in "fiubM":
        return column
    cells = column.astype(str) if column.dtype.kind == "S" else column
    return np.array(["" if cell is None else str(cell) for cell in cells], object)
