"""What the text of one cell means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np

from isapca_sim.datasets.table import Cells, Table

SWITCHES = {"true": 1.0, "on": 1.0, "false": 0.0, "off": 0.0}
BLANK = re.compile(r"|-+|\?|\.|n/?a|nan|null|none", re.I)
FAULT = re.compile(
    r"#[\w/]+[!?]|#n/a|#{3,}|.*\b(bad|err(or)?|fail(ed)?|time ?out|(out ?(of )?|over ?|under ?)range|ovf|offline"
    r"|shutdown|no (data|value|result)|missing|invalid|unavailable|not connect(ed)?)",
    re.I,
)
DIGITS = re.compile(r"[-+\u2212(]?[.,]?\d[\d.,' ]*([eEdD][-+]?\d+)?[-)]?")
WITH_UNIT = re.compile(r"([-+\u2212]?[\d.,]*\d) ?([^\W\d_]{1,4}(?:/\w+)?|%|°[CF]?)")
GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,' ]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.' ]\d{3})+(,\d*)?"),
}


def number(cell: str, decimal: str = ".") -> float | None:
    """The cell's value, NaN for the usual spellings of "nothing", or None for anything else."""
    if decimal == "." or "." not in cell:
        try:
            return float(cell.replace(decimal, ".").replace("_", "?"))
        except ValueError:
            pass
    cell = unicodedata.normalize("NFKC", cell).strip().replace("\u2212", "-").replace("\u2019", "'")
    if BLANK.fullmatch(cell):
        return np.nan
    if negative := re.fullmatch(r"\((\d.*)\)|(\d.*)-", cell):
        cell = "-" + (negative[1] or negative[2])
    if GROUPED[decimal].fullmatch(cell):
        cell = re.sub(f"[^-\\d{decimal}]", "", cell)
    if re.fullmatch(f"[-+]?(\\d+[{decimal}]?\\d*|[{decimal}]\\d+)([eE][-+]?\\d+)?", cell):
        return float(cell.replace(decimal, "."))
    return SWITCHES.get(cell.lower())


def is_number(cell: str) -> bool:
    """Whether the cell holds a value under either decimal mark, with or without a unit."""
    cell = with_unit[1] if (with_unit := WITH_UNIT.fullmatch(cell)) else cell
    return any((value := number(cell, mark)) is not None and value == value for mark in ".,")


def is_absent(cell: str) -> bool:
    """Whether the cell says that there is no reading."""
    return bool(BLANK.fullmatch(cell) or FAULT.fullmatch(cell))


def shared_unit(cells: Iterable[str]) -> str:
    """The unit that most cells carry after their number, as in `21.5 °C`."""
    found = Counter(match[2] if (match := WITH_UNIT.fullmatch(cell)) else "" for cell in cells if not is_absent(cell))
    return next((unit for unit, count in found.items() if count > 0.8 * found.total()), "")


def numbers(table: Table, rows: Cells, i: int, quiet: bool = False) -> np.ndarray:
    """Column `i` as float64. Words are missing readings, but digits that fit no reading of the file are an error."""
    if rows.columns[i].dtype != object:
        return rows.columns[i].astype(float, copy=False)
    cells, decimal, name = rows.columns[i].tolist(), table.decimal, table.names[i]
    known = table.words.get(i, set())
    joined = "\0".join(["" if cell in known else cell for cell in cells] if known else cells)
    if "_" not in joined and joined.count("\0") < len(cells) and (decimal == "." or "." not in joined):
        try:
            return np.array([cell or "nan" for cell in joined.replace(decimal, ".").split("\0")], float)
        except ValueError:
            pass
    values = {cell: number(cell.strip().removesuffix(table.units[i]), decimal) for cell in dict.fromkeys(cells)}
    words = [cell for cell, value in values.items() if value is None and not quiet]
    for cell in words:
        if DIGITS.fullmatch(cell.strip()) and not table.source.options.skip_bad_lines:
            cause = f"{cell!r} in column {name!r} is not a plain number with the decimal mark {decimal!r}"
            raise table.source.error(cause + ": see --decimal and --skip-bad-lines", rows.lines[cells.index(cell)])
    if words and len(known) < 100:
        table.words[i] = known | set(words[:100])
    if words and not known:
        line = rows.lines[cells.index(words[0])]
        table.source.remark(f"{words[0]!r} in column {name!r} is read as missing, as are other words there", line)
    return np.array([values[cell] for cell in cells], float)
