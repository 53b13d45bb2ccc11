"""Parquet and numpy's two formats. Each is complete once it is closed."""

import base64
import json
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np

from isapca_host.errors import UserError
from isapca_host.tables.table import Provenance, Table

ROW_GROUP_BYTES = 8 << 20
METADATA_VERSION = 1


class Parquet(Table):
    def __init__(self, file: BinaryIO, columns: Sequence[str]) -> None:
        super().__init__(file, columns)
        self._writer: Any = None
        self._waiting: list[list[np.ndarray]] = []
        self._size = 0

    def _append(self, parts: list[np.ndarray]) -> None:
        self._waiting.append([part.copy() for part in parts])
        self._size += sum(part.nbytes + 128 for part in parts)
        if self._size >= ROW_GROUP_BYTES:
            self._write_group()

    def _write_group(self) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        parts = [np.concatenate(pieces) for pieces in zip(*self._waiting, strict=True)]
        columns = [column for part in parts for column in np.atleast_2d(part.T)] or [np.empty(0)] * len(self.columns)
        self._waiting, self._size = [], 0
        arrays = [pa.array(c, pa.timestamp("us", "UTC") if c.dtype.kind == "M" else None) for c in columns]
        group = pa.table(arrays, names=self.columns)
        if self._writer is None:
            texts = [name for name, column in zip(self.columns, columns, strict=True) if column.dtype.kind == "U"]
            self._writer = pq.ParquetWriter(self.file, group.schema, use_dictionary=texts, store_schema=False)
        self._writer.write_table(group.cast(self._writer.schema))

    def _finish(self) -> None:
        if self._waiting or self._writer is None:
            self._write_group()
        # Bounds may widen up to the last row, so the schema is stored only now, under the key that Arrow reads.
        schema = _described(self._writer.schema, self.provenance) if self.provenance else self._writer.schema
        self._writer.add_key_value_metadata(
            {**(schema.metadata or {}), b"ARROW:schema": base64.b64encode(schema.serialize())}
        )
        self._writer.close()


def _described(schema: Any, about: Provenance) -> Any:
    """The Arrow schema with the provenance as a whole, and on each field its own part."""
    import pyarrow as pa

    fields, names = list(schema), schema.names[1 : 1 + len(about.units)]
    units = dict(zip(names, about.units, strict=True))
    bounds = None if about.bounds is None else dict(zip(names, about.bounds.tolist(), strict=True))
    for j, name in enumerate(names, 1):
        bound = {"bound": repr(bounds[name])} if bounds else {}
        fields[j] = fields[j].with_metadata({"unit": units[name], "estimate": json.dumps(about.estimate), **bound})
    whole = {"board": about.board, "estimate": about.estimate, "units": units, "bounds": bounds}
    return pa.schema(fields, {"isapca": json.dumps({"version": METADATA_VERSION, **whole})})


def _write_header(file: IO[bytes], dtype: np.dtype, shape: tuple[int, ...]) -> None:
    """numpy pads the header, so that it keeps its length as the first dimension grows."""
    header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


class Npy(Table):
    """One matrix without names. A date is its Unix time."""

    def __init__(self, file: BinaryIO, columns: Sequence[str]) -> None:
        super().__init__(file, columns)
        self._dtype = np.dtype(float)
        _write_header(file, self._dtype, (0, len(columns)))

    def _append(self, parts: list[np.ndarray]) -> None:
        if any(part.dtype.kind == "U" for part in parts):
            raise UserError(f"{self.file.name} cannot hold this table's text: use .npz, .csv or .parquet")
        parts = [(p - np.datetime64(0, "s")) / np.timedelta64(1, "s") if p.dtype.kind == "M" else p for p in parts]
        if not self.rows:
            self._dtype = np.result_type(np.float32, *parts)
        self.file.write(np.ascontiguousarray(np.column_stack(parts), self._dtype).data)

    def _finish(self) -> None:
        self.file.seek(0)
        _write_header(self.file, self._dtype, (self.rows, len(self.columns)))


class Npz(Table):
    """Each single column is an array under its own name. The matrix is `values`, and its columns' names `names`.

    A zip file takes one member at a time, so the arrays wait in temporary files on the same disk.
    """

    def __init__(self, file: BinaryIO, columns: Sequence[str]) -> None:
        super().__init__(file, columns)
        self._spools: dict[str, tuple[IO[bytes], list[np.dtype]]] = {}
        self._names: list[str] = []

    def _append(self, parts: list[np.ndarray]) -> None:
        columns, arrays, self._names = iter(self.columns), {}, []
        for part in parts:
            if part.ndim == 1:
                arrays[next(columns)] = part
            else:
                self._names += [next(columns) for _ in range(part.shape[1])]
        if self._names:
            arrays["values"] = np.hstack([part for part in parts if part.ndim == 2])
        for key, array in arrays.items():
            if key not in self._spools:
                self._spools[key] = tempfile.TemporaryFile(dir=Path(self.file.name).parent), [array.dtype]  # noqa: SIM115
            spool, dtype = self._spools[key]
            dtype[0] = np.promote_types(dtype[0], array.dtype)
            np.save(spool, array)

    def _finish(self) -> None:
        with zipfile.ZipFile(self.file, "w") as archive:
            labels: dict[str, Any] = {"names": np.array(self._names if self.rows else self.columns, str)}
            if about := self.provenance:
                labels |= {"units": about.units, "estimate": about.estimate, "bounds": about.bounds}
            for key, label in labels.items():
                # A column of that name says the same, row by row.
                if label is not None and (key == "names" or key not in self._spools):
                    with archive.open(f"{key}.npy", "w") as member:
                        np.save(member, label)
            for key, (spool, [dtype]) in self._spools.items():
                with spool, archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    _write_header(member, dtype, (self.rows, len(self._names)) if key == "values" else (self.rows,))
                    end = spool.tell()
                    spool.seek(0)
                    while spool.tell() < end:
                        member.write(np.load(spool).astype(dtype).tobytes())
