"""Tells the kinds of text file apart, and reads the one that is a table."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, zip_longest

import numpy as np

from isapca_sim.datasets.layout import Layout, Row, find_separator, kind_of, split
from isapca_sim.datasets.records import LIBSVM, Capture, Document, Libsvm
from isapca_sim.datasets.table import ENCODINGS, Cells, Source, Table

SWAP_MARKS = str.maketrans(",.", ".,")
SUMMARY = re.compile(r"((grand |sub)?totals?|sum(me)?|gesamt|average|avg|mean|median|std|m(in|ax)(imum)?):?", re.I)


def open_text(source: Source) -> Table:
    lines = _first_lines(source)
    start = "".join(lines.values())[:4000]
    if len(re.findall("[\0-\10\16-\37\ufffd]+", start)) > len(start) / 16:  # one random byte in ten is these
        raise source.error(f"this is not text, .npy or Parquet. If it is text, {ENCODINGS}")
    rows = [line.strip() for line in lines.values() if line.strip()]
    if re.match(r'\s*(\{\s*"|\[\s*[\[{])', start) and (len(rows) < 2 or not rows[0][-1] == rows[1][-1] == "}"):
        return Document(source)
    rows = [line for line in rows if re.search(r"\d", line) and not line.startswith("#")][-10:]
    if sum(bool(LIBSVM.fullmatch(line)) for line in rows) > len(rows) / 2:
        return Libsvm(source)
    if rows and all(re.fullmatch(r"\w\S* \S+=\S+ \d{10,19}", line) for line in rows):
        raise source.error("this is InfluxDB's line protocol: export the data as CSV, as `influx query --raw` does")
    if sum(Capture.fits(line[:2000], source.options.sep) for line in rows) > len(rows) / 2:
        return Capture(source, [*lines.values()])
    try:
        return Delimited(source, _transposed(source, lines) if source.options.transpose else lines)
    except csv.Error as error:
        raise source.error(f"cannot split the first lines into fields: {error}") from error


def _first_lines(source: Source) -> dict[int, str]:
    lines, size = {}, 0
    for at, line in islice(source.lines(), 400):
        lines[at], size = line, size + len(line)
        if size > 1 << 20 and len(lines) >= 8:
            break
    if not lines:
        raise source.error("the file is empty")
    return lines


def _transposed(source: Source, lines: dict[int, str]) -> dict[int, str]:
    sep = source.options.sep or find_separator([*lines.values()])
    rows = {at: row for at, row in split(io.StringIO(source.whole()), sep) if any(row)}
    width = max(map(len, rows.values()), default=0)
    for at, row in rows.items():
        if len(row) != width:
            raise source.error(f"{len(row)} fields, and the longest line has {width}", at + min(lines))
    turned = io.StringIO()
    csv.writer(turned, delimiter="\t").writerows(zip(*rows.values(), strict=True))
    source.replace(io.BytesIO(turned.getvalue().encode()))
    source.options = replace(source.options, sep="\t", encoding="utf-8", skip_lines=0)
    return _first_lines(source)


class Delimited(Layout):
    def __iter__(self) -> Iterator[Cells]:
        for first, lines in self.source.batches(self.start - 1):
            cells = self._regular(lines, first) or self._irregular(lines, first)
            if len(cells.lines):
                yield cells

    def _regular(self, lines: list[str], first: int) -> Cells | None:
        """numpy's parser is the fastest that rounds correctly, but it takes nothing except a clean table."""
        sep, swap = self.sep, self.decimal == ","
        if (swap and sep == ",") or any(line[0] == "#" or not line.strip(sep + " \n") for line in lines):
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
        columns = [rows[field] for field in rows.dtype.names or ()]
        for column in columns:
            if swap and column.dtype == object:
                column[:] = [cell.translate(SWAP_MARKS) for cell in column]
        return Cells(first + np.arange(len(rows)), columns)

    def _load(self, lines: list[str]) -> np.ndarray | None:
        dtype = np.dtype([("", float if kind == "number" else object) for kind in self.kinds])
        try:
            return np.loadtxt(
                lines, dtype, comments=None, delimiter=self.sep.strip(" ") or None, quotechar='"', ndmin=1
            )
        except ValueError:
            return None

    def _irregular(self, lines: list[str], first: int) -> Cells:
        rows, at = {}, 0
        try:
            for at, row in split(lines, self.sep):
                if "".join(row).strip() and self._is_reading(row, lines[at], first + at):
                    rows[first + at] = row
        except csv.Error as error:
            raise self.source.error(f"a quotation mark near here is never closed ({error})", first + at) from error
        columns = islice(zip_longest(*rows.values(), fillvalue=""), len(self.headings))
        return Cells(np.array(list(rows)), [np.array(column, object) for column in columns])

    def _is_reading(self, row: Row, text: str, line: int) -> bool:
        kinds, width = self.kinds, len(self.headings)
        if text.count('"') % 2 and any(cell.count(self.sep) >= width - 1 and "\n" in cell for cell in row):
            raise self.source.error("a quotation mark is never closed", line)
        if not any(self.headings[len(row) :]) and not any(kinds[len(row) :]):
            row += [""] * (width - len(row))
        full = len(row) >= width and not "".join(row[width + self.comments :]).strip()
        lead, cell = next((i, cell.strip()) for i, cell in enumerate(row) if cell.strip())
        if not cell[0].isdigit() and kind_of(cell) == "word":
            # Totals, comments, messages and repeated headers start with a word. So do a tag and a fault of any name.
            tagged = lead < width and kinds[lead] == "word" and re.search(r"\d", text.partition(cell)[2])
            found = [] if tagged or "time" in kinds or not full else [kind_of(cell.strip()) for cell in row]
            faulty = found.count("number") >= max(1, found.count("word"))
            if text.startswith("#") or not (tagged or (faulty and not SUMMARY.fullmatch(cell))):
                self.source.remark(f"left out {text.strip()[:30]!r}, which is not a row of readings", line)
                return False
        if len(row) < width and not text.endswith("\n"):
            self.source.remark("left out the last line, which is cut short", line)
        elif not full:
            self.source.bad_line(f"{len(row)} fields, and the table has {width}", line)
        return full
