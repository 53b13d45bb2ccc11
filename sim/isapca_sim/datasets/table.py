"""What the readers share: the options, the bytes of one file, and a table whose columns have no roles yet."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

MAX_COLUMNS = 20_000
CHUNK_CELLS = 1 << 19
PACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh9": bz2, b"\xfd7zXZ": lzma}


@dataclass
class Options:
    """What a file cannot say about itself. Column names match in any case, and `*` is a wildcard."""

    columns: Sequence[str] = ()
    drop: Sequence[str] = ()
    label: Sequence[str] = ()
    time: Sequence[str] = ()
    missing: Sequence[float] = ()
    transpose: bool = False
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    dates: str | None = None
    resample: float | None = None
    join: bool = False
    skip_bad_lines: bool = False
    keep_float32: bool = False


@dataclass
class Chunk:
    """`values` is rows x channels, NaN where missing. `times` are seconds, and `labels` the label column's cells."""

    values: np.ndarray
    times: np.ndarray | None = None
    labels: np.ndarray | None = None


class Cells(NamedTuple):
    """Some rows of a table: where each stands in the file, and one array per column, of numbers or of text."""

    lines: np.ndarray
    columns: np.ndarray | list[np.ndarray]


class Source:
    """One input, which can be read any number of times. A pipe is first copied to a temporary file to allow that."""

    def __init__(self, path: str | os.PathLike, options: Options, note: Callable[[str], None]) -> None:
        self.name = "standard input" if path == "-" else str(path)
        self.path = Path(path)
        self.options = options
        self.note = note
        self.position = 0
        if path == "-":
            self.replace(sys.stdin.buffer)
        elif self.path.is_dir():
            raise ValueError(f"{path} is a folder: name the files in it")
        elif not self.path.exists():
            raise FileNotFoundError(f"{path}: no such file")
        elif not self.path.is_file():
            with self.path.open("rb") as pipe:
                self.replace(pipe)

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def replace(self, content: IO[bytes]) -> None:
        """Reads `content` in place of the file from now on."""
        with tempfile.NamedTemporaryFile(prefix="isapca-", delete=False) as copy:
            self.path = Path(copy.name)
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            shutil.copyfileobj(content, copy)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes."""
        with self.path.open("rb") as self._file:
            start = self._file.peek(8)
            packer = next((packer for magic, packer in PACKERS.items() if start.startswith(magic)), None)
            try:
                yield packer.open(self._file) if packer else self._file
            except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
                raise self.error(f"the file is damaged or cut short ({error})") from error

    @contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        with self.open() as file:
            try:
                text = io.TextIOWrapper(file, self.options.encoding or _encoding(file), errors="replace")
            except LookupError:
                raise self.error(f"there is no encoding called {self.options.encoding!r}") from None
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text

    def advance(self) -> None:
        self.position = self._file.tell()

    def error(self, cause: str, line: int | None = None) -> ValueError:
        return ValueError(self._place(line) + cause)

    def remark(self, text: str, line: int | None = None) -> None:
        self.note(self._place(line) + text)

    def bad_line(self, cause: str, line: int) -> None:
        if not self.options.skip_bad_lines:
            raise self.error(f"{cause}. Mend the line, or leave such lines out with --skip-bad-lines", line)
        self.remark(f"left out: {cause}", line)

    def _place(self, line: int | None) -> str:
        return f"{self.name}: " if line is None else f"{self.name}, line {line}: "


def _encoding(file: IO[bytes]) -> str:
    from charset_normalizer import from_bytes

    start = file.read(1 << 16)
    file.seek(0)
    # The cut must not fall inside a UTF-8 character.
    start = start.rstrip(bytes(range(128, 256))) if len(start) == 1 << 16 else start
    found = from_bytes(start, cp_isolation=["utf_8", "utf_16", "utf_16_le", "cp1252"], threshold=1).best()
    return found.encoding if found else "utf_8"


class Table:
    """A file's columns. `names` are empty where the file gives none, and `typed` says that it is not text."""

    names: list[str]
    units: list[str]
    decimal = "."
    typed = True

    def __init__(self, source: Source) -> None:
        self.source = source
        self.words: dict[str, set[str]] = {}  # by column, some words that stood in place of a number

    def __iter__(self) -> Iterator[Cells]:
        raise NotImplementedError

    def check_width(self, width: int) -> None:
        if width > MAX_COLUMNS:
            raise self.source.error(
                f"{width:,} columns, and the limit is {MAX_COLUMNS:,}. If each line is a channel, add --transpose"
            )
