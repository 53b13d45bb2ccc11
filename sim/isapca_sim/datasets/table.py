"""What the readers share: the options, the bytes of one file, and a table whose columns have no roles yet."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from isapca_sim.encoding import decode, is_garbled, is_unicode

MAX_COLUMNS = 20_000
MAX_LINE = 1 << 24
MAX_WHOLE = 100_000_000  # characters of a text that cannot be read piece by piece
MAX_BLANK = 1 << 20  # a spreadsheet may save every one of its rows
CHUNK_CELLS = 1 << 19
CHUNK_CHARACTERS = 1 << 20
PACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
COLOUR = re.compile(r"\x1b\[[\d;]*m")  # as a terminal's log keeps it
ENCODINGS = "add --encoding with the file's own, such as gbk, shift_jis, cp1251, cp1252, utf-8 or utf-16le"


@dataclass
class Options:
    """What a file cannot say about itself. Column names match in any case, and `*` is a wildcard."""

    columns: Sequence[str] = ()
    drop: Sequence[str] = ()
    label: Sequence[str] = ()
    time: Sequence[str] = ()
    by: Sequence[str] = ()
    good: Sequence[str] = ()
    missing: Sequence[float] = ()
    transpose: bool = False
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    dates: str | None = None
    time_unit: str | None = None
    zone: str | None = None
    resample: float | None = None
    join: bool = False
    skip_lines: int = 0
    skip_bad_lines: bool = False
    keep_float32: bool = False

    def __post_init__(self) -> None:
        if self.dates not in (None, "dmy", "mdy", "ymd") and "%" not in str(self.dates):
            raise ValueError(f"--dates takes dmy, mdy, ymd or a form like '%d %b %Y', not {self.dates!r}")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"there is no encoding called {self.encoding!r}") from None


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

    def rows(self, which: np.ndarray | slice) -> "Cells":
        return Cells(self.lines[which], [column[which].copy() for column in self.columns])


class Source:
    """One input, which can be read any number of times. A pipe is first copied to a temporary file to allow that."""

    def __init__(self, path: str | os.PathLike, options: Options, note: Callable[[str, str], None]) -> None:
        self.name = "standard input" if path == "-" else str(path)
        self.path, self.options, self._note, self.position = Path(path), options, note, 0
        self._encoding = ""  # unknown for as long as the text is ASCII
        if path == "-":
            self.replace(sys.stdin.buffer)
        elif self.path.is_dir():
            raise ValueError(f"{path} is a folder: name the files in it")
        elif not self.path.is_file():
            with self.path.open("rb") as pipe:
                self.replace(pipe)
        self.size = self.path.stat().st_size

    def replace(self, content: IO[bytes]) -> None:
        """Reads `content` in place of the file from now on."""
        with tempfile.NamedTemporaryFile(prefix="isapca-", delete=False) as copy:
            self.path = Path(copy.name)
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            shutil.copyfileobj(content, copy)
            self.size = copy.tell()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes."""
        with self.path.open("rb") as file:
            self._tell = file.tell
            packer = next((packer for magic, packer in PACKERS.items() if file.peek(8).startswith(magic)), None)
            try:
                yield packer.open(file) if packer else file
            except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
                raise self.error(f"the file is damaged or cut short ({error})") from error

    def batches(self, skip: int = 0) -> Iterator[tuple[int, list[str]]]:
        """The text's lines, many at a time, with the number of the first."""
        with self.open() as file:
            encoding = self.options.encoding or self._encoding
            text = io.TextIOWrapper(file, encoding or "latin-1", errors="replace")  # Latin-1 keeps bytes as they are
            first, blank, tell = 1, 0, self._tell
            while block := text.read(CHUNK_CHARACTERS):
                for _ in range(100):  # a quoted cell may hold line ends
                    block += (rest := text.readline(MAX_LINE))
                    if len(rest) == MAX_LINE:
                        raise self.error(f"a line is longer than the limit of {MAX_LINE:,} characters")
                    if not block.count('"') % 2:
                        break
                if not (encoding or block.isascii()):
                    self._learn_encoding(block)
                    yield from self.batches(max(skip, first - 1))
                    return
                lines = io.StringIO(COLOUR.sub("", block.replace("\ufeff", ""))).readlines()
                filled = [at for at, line in enumerate(lines) if line.strip(" \t\n,;\0\x1a")]
                blank += len(lines) - len(filled)
                if blank > MAX_BLANK + 10 * (first + len(lines) - blank):
                    raise self.error(f"over {MAX_BLANK:,} blank lines, and next to nothing else")
                self.position, start = tell(), max(0, max(skip, self.options.skip_lines) + 1 - first)
                if filled and start <= filled[-1]:
                    yield first + start, lines[start : filled[-1] + 1]
                first += len(lines)

    def _learn_encoding(self, block: str) -> None:
        """From whole lines, so that no character is cut, and from several, as a serial capture may start with noise."""
        lines = islice((line.encode("latin-1") for line in io.StringIO(block) if not line.isascii()), 50)
        try:
            found = [decode(line + bytes(len(line) % 2))[1] for line in lines]  # UTF-16 needs an even length
        except UnicodeDecodeError as error:
            raise self.error(f"the text is damaged ({error.reason}), or else {ENCODINGS}") from error
        self._encoding = next(filter(is_unicode, found), found[0])

    def lines(self, skip: int = 0) -> Iterator[tuple[int, str]]:
        for first, lines in self.batches(skip):
            yield from enumerate(lines, first)

    def whole(self) -> str:
        text = io.StringIO()
        for _, lines in self.batches():
            text.writelines(lines)
            if text.tell() > MAX_WHOLE:
                raise self.error(f"JSON and text for --transpose may have {MAX_WHOLE:,} characters: save it as .npy")
        return text.getvalue()

    def legible(self, name: str) -> str:
        if "\ufffd" in name or (self._encoding and is_garbled(name, self._encoding)):
            raise self.error(f"the name {name!r} is garbled: {ENCODINGS}")
        return name

    def error(self, cause: str, line: int | None = None) -> ValueError:
        return ValueError(self._place(line) + cause)

    def remark(self, text: str, line: int | None = None) -> None:
        self._note(text, self._place(line))

    def bad_line(self, cause: str, line: int) -> None:
        if not self.options.skip_bad_lines:
            raise self.error(f"{cause}. Mend the line, or leave such lines out with --skip-bad-lines", line)
        self.remark(f"left out: {cause}", line)

    def check_width(self, width: int) -> None:
        if width > MAX_COLUMNS:
            raise self.error(f"over {MAX_COLUMNS:,} columns or tags. If each line is a channel, add --transpose")

    def _place(self, line: int | None) -> str:
        return f"{self.name}: " if line is None else f"{self.name}, line {line}: "


class Table(Iterable[Cells]):
    """A file's columns. A reader sets `headings`, which are empty where the file gives none, and any `units`.

    `Columns` then parts the headings into `names` and `units`, and keeps the first rows as a `sample`.
    """

    headings: list[str]
    names: list[str]
    units: list[str]
    sample: Cells
    decimal = "."
    delimited = False

    def __init__(self, source: Source) -> None:
        self.source, self.units = source, []
        self.words: dict[int, set[str]] = {}  # by column, some words that stood in place of a number
