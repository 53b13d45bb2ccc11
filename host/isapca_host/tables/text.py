"""CSV and JSON Lines. orjson prints the numbers: the shortest digits that read back exactly, and very quickly."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

import numpy as np
import orjson

from isapca_host.tables.table import Table


def _numbers(part: np.ndarray) -> bytes:
    return orjson.dumps(np.ascontiguousarray(part), option=orjson.OPT_SERIALIZE_NUMPY)


def _texts(column: np.ndarray, spell: Callable[[str], bytes]) -> list[bytes]:
    texts = column.tolist()
    spelled = {text: spell(text) for text in set(texts)}
    return [spelled[text] for text in texts]


def _dates(column: np.ndarray) -> list[bytes]:
    return np.where(np.isnat(column), b"", np.datetime_as_string(column, timezone="UTC").astype("S")).tolist()


def _csv_cell(text: str) -> bytes:
    # A spreadsheet runs a cell that starts with one of these as a formula, unless an apostrophe comes first.
    if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")):
        text = "'" + text
    line = io.StringIO()
    # Where the list separator is a semicolon or a tab, a spreadsheet would start a new cell at a bare one.
    csv.writer(line, quoting=csv.QUOTE_ALL if ";" in text or "\t" in text else csv.QUOTE_MINIMAL).writerow([text])
    return line.getvalue().removesuffix("\r\n").encode() if text else b""


class Csv(Table):
    def __init__(self, file: BinaryIO, columns: Sequence[str]) -> None:
        super().__init__(file, columns)
        file.write(b",".join(map(_csv_cell, self.columns)) + b"\n")

    def _append(self, parts: list[np.ndarray]) -> None:
        self.file.write(b"\n".join(map(b",".join, zip(*map(self._cells, parts), strict=True))))
        self.file.write(b"\n")
        self.file.flush()

    @staticmethod
    def _cells(part: np.ndarray) -> list[bytes]:
        if part.dtype.kind == "U":
            return _texts(part, _csv_cell)
        if part.dtype.kind == "M":
            return _dates(part)
        text = _numbers(part.astype(np.uint8) if part.dtype == bool else part)
        if not np.isfinite(part).all():
            text = text.replace(b"null", b"")
        return text[2:-2].split(b"],[") if part.ndim == 2 else text[1:-1].split(b",")

    def _finish(self) -> None:
        """Every line is whole as it is written."""


class JsonLines(Table):
    def __init__(self, file: BinaryIO, columns: Sequence[str]) -> None:
        super().__init__(file, columns)
        self._keys = [orjson.dumps(name).replace(b"%", b"%%") for name in self.columns]

    def _append(self, parts: list[np.ndarray]) -> None:
        keys = iter(self._keys)
        self.file.write(
            b"{%b}\n" % b"}\n{".join(map(b",".join, zip(*(self._fields(part, keys) for part in parts), strict=True)))
        )
        self.file.flush()

    @staticmethod
    def _fields(part: np.ndarray, keys: Iterator[bytes]) -> list[bytes]:
        """For each row, this part's `"name":value` pairs."""
        template = b",".join(next(keys) + b":%b" for _ in range(part.size // len(part)))
        if part.dtype.kind == "U":
            cells = _texts(part, orjson.dumps)
        elif part.dtype.kind == "M":
            cells = [b'"%b"' % date if date else b"null" for date in _dates(part)]
        else:
            cells = _numbers(part.ravel())[1:-1].split(b",")
        return (b"\n".join([template] * len(part)) % tuple(cells)).split(b"\n")

    def _finish(self) -> None:
        """Every line is whole as it is written."""
