"""Works out whether a text table's decimal mark is the point or the comma. `1,360` alone could have either."""

import re
from collections import Counter
from collections.abc import Iterator

from isapca_sim.datasets.cells import number
from isapca_sim.datasets.table import Source

OTHER = {".": ",", ",": "."}
EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
HUNDREDS = re.compile(r"[-+]?[1-9]\d\d")


def find_decimal(source: Source, samples: Iterator[dict[int, list[str]]], numeric: list[int]) -> str:
    """`samples` are rows by line number. A later one is read only if those before it leave the matter open."""
    columns: dict[int, dict[str, int]] = {i: {} for i in numeric}  # each distinct cell, with its first line
    votes: Counter[str] = Counter()
    for rows in samples:
        for line, row in rows.items():
            for i, cells in columns.items():
                cell = row[i].strip() if i < len(row) else ""
                cell = cell if cell[-1:].isdigit() else re.sub(r"[^\d.,]+$", "", cell)
                cells.setdefault(cell, line)
                if ("," in cell or "." in cell) and votes.total() <= 100:
                    point, comma = number(cell, "."), number(cell, ",")
                    if (point is None) != (comma is None):
                        votes["." if comma is None else ","] += 1
        grouped = [(found, cells[found]) for cells in columns.values() if (found := _thousands(cells))]
        if votes or grouped:
            break
    if votes or grouped:
        mark = votes.most_common(1)[0][0] if votes else OTHER[grouped[0][0][-4]]
        for cell, line in grouped:
            if mark in cell:
                raise source.error(
                    f"{cell!r} stands among whole hundreds, so its {mark!r} seems to set off thousands, but elsewhere "
                    f"that marks decimals. Save the file without thousands separators, or add --decimal {mark}",
                    line,
                )
        return mark
    for line, cell in sorted((line, cell) for cells in columns.values() for cell, line in cells.items()):
        if "," in cell and EITHER.fullmatch(cell):
            raise source.error(
                f"the comma in {cell!r} may mark decimals or thousands: add --decimal , or --decimal .", line
            )
    return "."


def _thousands(cells: dict[str, int]) -> str | None:
    """A cell whose mark sets off thousands, if the column shows it by crossing 1000: `980`, `995`, `1.020`.

    Readings of about 1 would not jump to several hundreds, and nothing writes decimals for some rows only.
    """
    marked = [cell for cell in cells if "," in cell or "." in cell]
    crossing = sum(1 for cell in cells if HUNDREDS.fullmatch(cell)) > 2
    return marked[0] if marked and crossing and all(map(EITHER.fullmatch, marked)) else None
