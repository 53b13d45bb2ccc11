"""Finds the table in the first lines of a text file: separator, decimal mark, names, units and first row.

`csv.Sniffer` is no help here: title rows, decimal commas and runs of spaces each mislead it.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from isapca_sim.datasets.cells import BLANK, DIGITS, is_absent, is_number
from isapca_sim.datasets.decimals import find_decimal
from isapca_sim.datasets.names import UNIT
from isapca_sim.datasets.table import Source, Table
from isapca_sim.datasets.times import TIME_NAME, is_time

Row = list[str]
INFLUX_ANNOTATIONS = "#group", "#datatype", "#default"


def split(lines: Iterable[str], sep: str) -> Iterator[tuple[int, Row]]:
    """Each row's cells, with the number of lines before it. A space stands for any run of spaces and tabs."""
    if sep == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    reader, before = csv.reader(lines, delimiter=sep, skipinitialspace=True), 0
    for row in reader:
        yield before, row
        before = reader.line_num


def kind_of(cell: str) -> str:
    if is_number(cell):
        return "number"
    return "" if is_absent(cell) else "time" if is_time(cell) else "word"


def find_separator(lines: list[str]) -> str:
    """The first separator that sets about as much apart, in numbers and times, as any other does."""
    if declared := re.fullmatch(r'"?sep=([^"\n])"?\s*', lines[0]):
        return declared[1]
    digits = {}
    for sep in "\t;|, ":
        rows = [row for _, row in split((line[:2000] for line in lines), sep) if re.search(r"\d", "".join(row))]
        plain = [row for row in rows if not re.match(r"#|[^\W\d]", row[0])]  # and so no comment or message
        rows = (plain if len(plain) > len(rows) / 3 else rows)[-30:]
        # A cell that only starts with a date has no more of it than a date's length.
        cells = [cell[:20] for row in rows for cell in row if kind_of(cell.strip()) in ("number", "time")]
        digits[sep] = (sum(len(row) > 1 for row in rows) > len(rows) / 2) * (1 + sum(map(len, cells)))
    return next(sep for sep in digits if digits[sep] >= 0.8 * max(digits.values())) if any(digits.values()) else ";"


class Layout(Table):
    """`start` is the first row's line, and `kinds` has "number", "time", "word" or "" for each column."""

    delimited = True

    def __init__(self, source: Source, lines: dict[int, str]) -> None:
        super().__init__(source)
        texts, numbers = [*lines.values()], [*lines]
        self.sep = sep = source.options.sep or find_separator(texts)
        rows = {numbers[at]: [cell.strip() for cell in row] for at, row in split(texts, sep) if "".join(row).strip()}
        numeric = [row for row in rows.values() if any(map(is_number, row))] or [[]]
        body = numeric[len(numeric) // 2 :]
        source.check_width(width := Counter(map(len, body)).most_common(1)[0][0])
        body = [row for row in body if len(row) == width][-max(5, 4000 // (width or 1)) :]
        found = [Counter(filter(None, map(kind_of, column))) for column in zip(*body, strict=True)]
        self.kinds = kinds = [max(counts, key=counts.__getitem__, default="") for counts in found]
        if not (start := next((at for at, row in rows.items() if width and _is_data(row, kinds)), 0)):
            raise source.error("found no rows of numbers in the first 400 lines (see --skip-lines and --sep)")
        if start == min(rows) < max(rows) and _only_looks_like_data(rows[start], body):
            start = [*rows][1]
        above = {at: _tidy(row, sep) for at, row in rows.items() if at < start and row[0] not in INFLUX_ANNOTATIONS}
        # LabVIEW names a last column that most rows leave out.
        self.start, self.comments = start, any(row[width:] == ["Comment"] for row in above.values())
        above = {at: row[:width] if self.comments else row for at, row in above.items()}
        self.headings, self.units = _header(source, above, body, kinds)
        samples = _samples(source, {at: row for at, row in rows.items() if at >= start}, sep)
        readings = [i for i, kind in enumerate(kinds) if kind in ("number", "")]
        self.decimal = source.options.decimal or find_decimal(source, samples, readings)


def _is_data(row: Row, kinds: list[str]) -> bool:
    if len(row) < len(kinds) and not is_time(row[0]):
        return False
    found = [(kind, kind_of(cell)) for kind, cell in zip(kinds, row, strict=False)]
    if ("time", "time") in found:
        return True
    if ("time", "word") in found or found[0] == ("number", "word") or (row[0][:1] == "#" and not is_absent(row[0])):
        return False
    cells = Counter(cell for kind, cell in found if kind in ("number", "time"))
    return cells["number"] > cells["word"] or all(is_absent(cell) and cell != "-" for cell in row)


def _only_looks_like_data(row: Row, body: list[Row]) -> bool:
    """Names may read as values: `1A` or `on` over plain numbers, or the 0, 1, 2... that pandas gives a bare array."""
    if len(set(row)) == len(row) and not any(DIGITS.fullmatch(cell) or is_time(cell) for cell in row):
        return any(map(DIGITS.fullmatch, body[-1])) and not any(map(BLANK.fullmatch, row[1:]))
    cells = row if row[0] else row[1:]
    whole = all(cell.isdigit() for other in body for cell in other)
    return cells == [str(i) for i in range(len(cells))] and len(cells) >= (4 if whole else 2)


def _tidy(row: Row, sep: str) -> Row:
    """Takes off a comment mark, and rejoins `Flow (l/s)` where spaces separate."""
    row = [row[0].lstrip("# ") or row[0], *row[1:]]
    if sep == " ":
        row = re.split(r"\0(?![\[(])", "\0".join(row).removeprefix("#\0"))
    return [" ".join(cell.replace("\0", " ").split()) for cell in row]


def _header(source: Source, above: dict[int, Row], body: list[Row], kinds: list[str]) -> tuple[Row, Row]:
    width, last = len(kinds), max(above, default=0)
    fitted = {at: fit for at, row in above.items() if (fit := _fit(row, body, kinds))}
    if not fitted:
        row = above.get(last, [])
        if not any(map(is_number, row)) and len(row) > width / 3 and (len(row) > 1 or width == 2):
            remedy = f"Give the right --sep, or read the rows without names with --skip-lines {last}"
            raise source.error(f"the header has {len(row)} names, and the rows have {width} fields. {remedy}", last)
        if above:
            source.remark(f"found no column names in the lines up to {last}, which are left out")
        return [""] * width, []

    def worth(at: int) -> tuple[bool, bool, int, int]:
        cells = set(fitted[at]) - {""}
        names_time = any(map(TIME_NAME.fullmatch, cells)) and all(fitted[at]) and not any(map(is_time, cells))
        no_units = sum(bool(UNIT.fullmatch(cell)) for cell in cells) <= len(cells) / 2
        return names_time, no_units, sum(map(bool, fitted[at])), at

    # A row of group names is mostly empty, or mostly one word repeated.
    varied = [at for at, row in fitted.items() if len(set(row)) > width / 3 and sum(map(bool, row)) >= width / 2]
    at = max(varied or fitted, key=worth)
    declared = [["", *row[1:]] for row in fitted.values() if row[0] == "Y_Unit_Label"]
    units = next(iter(declared + [row for below, row in fitted.items() if below > at]), [])
    for line, row in above.items():
        if line > at and any(map(is_number, row)):
            source.remark("left out: it is neither the header nor a row of readings", line)
    return fitted[at], ["" if is_number(unit) else re.sub(r"^[\[(](.*)[\])]$|^-$", r"\1", unit) for unit in units]


def _fit(row: Row, body: list[Row], kinds: list[str]) -> Row | None:
    """The row as one name per column, if it can be that."""
    width = len(kinds)
    if len(row) >= width:
        return None if any(row[width:]) else row[:width]
    if not any(cell for other in body for cell in other[len(row) :]):
        return row + [""] * (width - len(row))
    # R writes no name over its row names.
    first = [int(other[0]) for other in body if other[0].isdecimal() and len(other[0]) < 20]
    rising = len(first) == len(body) and first == sorted(set(first))
    return ["", *row] if len(row) == width - 1 > 1 and (rising or kinds[0] != "number") else None


def _samples(source: Source, first: dict[int, Row], sep: str) -> Iterator[dict[int, Row]]:
    """The first rows, and then the next few that have a mark in a number, however far down they are."""
    yield first
    if sep != ",":
        edge = f'\\s"{re.escape(sep)}'
        marked = re.compile(rf"(?<![^{edge}])[-+]?\d+[.,]\d+(?![^{edge}])")
        later = ((at, line) for at, line in source.lines(max(first)) if ("," in line or "." in line))
        some = islice(((at, line) for at, line in later if marked.search(line)), len(first))
        yield {at: row for at, line in some for _, row in split([line], sep)}
