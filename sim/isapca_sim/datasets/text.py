"""Text files: delimited tables and libsvm."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, zip_longest

import numpy as np

from isapca_sim.datasets.layout import Row, find_layout, find_separator, kind_of, split
from isapca_sim.datasets.table import CHUNK_CELLS, Cells, Source, Table

CHUNK_CHARACTERS = 1 << 20
MAX_LINE = 1 << 24
MAX_TRANSPOSED = 100_000_000
SWAP_MARKS = str.maketrans(",.", ".,")
LIBSVM = re.compile(r"[-+\d.,;eE]+(\s+qid:\d+)?(\s+\d+:[-+\w.]+)+\s*(#.*)?\s*")
SUMMARY = re.compile(
    r"[\s\",;|]*((grand |sub)?totals?|sum(me)?|gesamt|(?P<rare>average|avg|mean|median|std|count|m(in|ax)(imum)?))"
    r"[:\" ]*([,;|\t]|\s[-\d])",
    re.I,
)


def open_text(source: Source) -> Table:
    try:
        if source.options.transpose:
            _transpose(source)
        lines = _first_lines(source)
        if len(re.findall("[\0-\10]", "".join(lines).rstrip("\0")[:400])) > 4:
            raise source.error("this is not a text table, .npy or Parquet")
        rows = [line for line in lines if line.strip() and not line.startswith("#")]
        if sum(bool(LIBSVM.fullmatch(line)) for line in rows[:10]) > len(rows[:10]) / 2:
            return Libsvm(source)
        return Delimited(source, lines)
    except csv.Error as error:
        raise source.error(f"cannot split the first lines into fields: {error}") from error


def _first_lines(source: Source) -> list[str]:
    lines: list[str] = []
    with source.open_text() as text:
        while len(lines) < 400 and (len(lines) < 8 or sum(map(len, lines)) < CHUNK_CHARACTERS):
            if not (line := text.readline(MAX_LINE)):
                break
            if len(line) == MAX_LINE:
                raise source.error(f"longer than the limit of {MAX_LINE:,} characters", len(lines) + 1)
            lines.append(line)
    if not "".join(lines).strip():
        raise source.error("the file is empty")
    return lines


def _transpose(source: Source) -> None:
    sep = source.options.sep or find_separator(_first_lines(source))
    with source.open_text() as text:
        content = text.read(MAX_TRANSPOSED)
    if len(content) == MAX_TRANSPOSED:
        raise source.error(f"--transpose takes text of up to {MAX_TRANSPOSED:,} characters: save it as .npy")
    rows = {at: row for at, row in split(io.StringIO(content), sep) if any(row)}
    width = max(map(len, rows.values()))
    for at, row in rows.items():
        if len(row) != width:
            raise source.error(f"{len(row)} fields, and the longest line has {width}", at + 1)
    turned = io.StringIO()
    csv.writer(turned, delimiter="\t").writerows(zip(*rows.values(), strict=True))
    source.replace(io.BytesIO(turned.getvalue().encode()))
    source.options = replace(source.options, sep="\t", encoding="utf-8")


class Delimited(Table):
    typed = False

    def __init__(self, source: Source, lines: list[str]) -> None:
        super().__init__(source)
        self.layout = layout = find_layout(source, lines)
        self.check_width(len(layout.names))
        self.names, self.units, self.decimal = layout.names, layout.units, layout.decimal
        self._dtype = np.dtype([("", float if kind == "number" else object) for kind in layout.kinds])

    def __iter__(self) -> Iterator[Cells]:
        with self.source.open_text() as text:
            first = sum(1 for _ in islice(text, self.layout.start)) + 1
            while lines := text.readlines(CHUNK_CHARACTERS):
                # A quoted cell may hold line ends.
                quotes = "".join(lines).count('"')
                for line in islice(text, 100 * (quotes % 2)):
                    lines.append(line)
                    if line.count('"') % 2:
                        break
                self.source.advance()
                cells = self._regular(lines, first) or self._irregular(lines, first)
                if len(cells.lines):
                    yield cells
                first += len(lines)

    def _regular(self, lines: list[str], first: int) -> Cells | None:
        """numpy's parser is the fastest that rounds correctly, but it takes nothing except a clean table."""
        sep, swap = self.layout.sep, self.decimal == ","
        if (swap and sep == ",") or any(SUMMARY.match(line) or not line.strip(sep + " \n") for line in lines):
            return None
        if swap:
            lines = [line.translate(SWAP_MARKS) for line in lines]
        rows = self._load(lines)
        if rows is None and sep != " ":
            gap, filled = sep * 2, f"{sep}nan{sep}"
            padded = (f"{sep}{line.rstrip(chr(10))}{sep}" for line in lines)
            rows = self._load([line.replace(gap, filled).replace(gap, filled)[1:-1] for line in padded])
        if rows is None or len(rows) != len(lines):
            return None
        columns = [rows[field] for field in self._dtype.names or ()]
        for column in columns:
            if swap and column.dtype == object:
                column[:] = [cell.translate(SWAP_MARKS) for cell in column]
        return Cells(first + np.arange(len(rows)), columns)

    def _load(self, lines: list[str]) -> np.ndarray | None:
        sep = None if self.layout.sep == " " else self.layout.sep
        try:
            return np.loadtxt(lines, self._dtype, comments=None, delimiter=sep, quotechar='"', ndmin=1)
        except ValueError:
            return None

    def _irregular(self, lines: list[str], first: int) -> Cells:
        rows, at = {}, 0
        try:
            for at, row in split(lines, self.layout.sep):
                if self._is_reading(row, lines[at], first + at):
                    rows[first + at] = row
        except csv.Error as error:
            raise self.source.error(f"a quotation mark near here is never closed ({error})", first + at) from error
        columns = islice(zip_longest(*rows.values(), fillvalue=""), len(self.names))
        return Cells(np.array(list(rows)), [np.array(column, object) for column in columns])

    def _is_reading(self, row: Row, text: str, line: int) -> bool:
        kinds, width = self.layout.kinds, len(self.names)
        lead = next((i for i, cell in enumerate(row) if cell.strip()), None)
        if lead is None:
            if len(row) > 1:
                self.source.remark("left out rows that have only separators")
            return False
        if text.count('"') % 2 and any(cell.count(self.layout.sep) >= width - 1 and "\n" in cell for cell in row):
            raise self.source.error("a quotation mark is never closed", line)
        wordy = lead < width and kinds[lead] == "word"
        full = len(row) >= width and not "".join(row[width:]).strip()
        if (summary := SUMMARY.match(text)) and not (wordy and summary["rare"]):
            self.source.remark(f"left out the {summary[1]!r} row", line)
            return False
        if not row[lead][0].isdigit() and kind_of(row[lead].strip()) == "word":
            sparse = sum(map(bool, row)) <= width / 2 and not wordy
            if sparse or not (full or wordy) or text.startswith("#") or self._is_header(row):
                self.source.remark(f"left out {text.strip()[:30]!r}, which is not a row of readings", line)
                return False
        if not full and not any(self.names[len(row) :]) and not any(kinds[len(row) :]) and len(row) < width:
            row += [""] * (width - len(row))
        elif not full and len(row) < width and not text.endswith("\n"):
            self.source.remark("left out the last line, which is cut short", line)
            return False
        elif not full:
            self.source.bad_line(f"{len(row)} fields, and the table has {width}", line)
            return False
        return True

    def _is_header(self, row: Row) -> bool:
        """Files that were appended to one another repeat their header."""
        kinds = {cell: kind_of(cell.strip()) for cell in row}
        return {*kinds.values()} <= {"word", ""} and [*kinds.values()].count("word") > len(row) / 2


class Libsvm(Table):
    """`label index:value ...`, where an index that is left out means 0."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.first, self.last = 1, 0
        with source.open_text() as text:
            for line in text:
                pairs = line.partition("#")[0]
                index = pairs.rpartition(":")[0][-20:].split()[-1:]
                self.last = max([self.last, *map(int, filter(str.isdecimal, index))])
                self.first &= " 0:" not in pairs and "\t0:" not in pairs
        self.span(self.first, self.last)

    def span(self, first: int, last: int) -> None:
        self.check_width(last)
        self.first, self.last = first, last
        self.names = ["label", *(f"ch{index}" for index in range(first, last + 1))]
        self.units = [""] * len(self.names)

    def __iter__(self) -> Iterator[Cells]:
        with self.source.open_text() as text:
            lines = enumerate(text, 1)
            while some := list(islice(lines, CHUNK_CELLS // 8 // len(self.names) + 1)):
                self.source.advance()
                rows = {at: row for at, line in some if (row := self._row(line, at)) is not None}
                if rows:
                    yield Cells(np.array(list(rows)), np.array(list(rows.values())).T)

    def _row(self, line: str, at: int) -> np.ndarray | None:
        line = re.sub(r"qid:\d+", "", line.partition("#")[0])
        if not (words := line.replace(":", " ").split()):
            return None
        row = np.zeros(len(self.names))
        try:
            if len(words) != 1 + 2 * line.count(":"):
                raise ValueError
            row[0] = float(re.split("[;,]", words[0])[0])
            row[np.array(words[1::2], np.uint32) + 1 - self.first] = np.array(words[2::2], float)
        except (ValueError, IndexError, OverflowError):
            self.source.bad_line("not `label index:value ...` with rising indices", at)
            return None
        return row
