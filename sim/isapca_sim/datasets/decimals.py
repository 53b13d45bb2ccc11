"""Works out whether a text table's decimal mark is the point or the comma. `1,360` alone could have either."""

import re
from collections import Counter
from collections.abc import Iterable

from isapca_sim.datasets.cells import number
from isapca_sim.datasets.table import Source

DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d{4}")  # those who write it set off thousands with a point
EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def find_decimal(source: Source, samples: Iterable[dict[int, list[str]]], numeric: list[int]) -> str:
    """`samples` are rows by line number. A later one is read only if those before it leave the matter open."""
    columns: dict[int, dict[str, int]] = {i: {} for i in numeric}  # each distinct cell, with its first line
    votes: Counter[str] = Counter()
    continental = False
    for rows in samples:
        continental |= any(DOTTED_DATE.match(cell) for row in rows.values() for cell in row[:2])
        for line, row in rows.items():
            for i, cells in columns.items():
                cell = row[i].strip() if i < len(row) else ""
                cell = cell if cell[-1:].isdigit() else re.sub(r"[^\d.,]+$", "", cell)
                cells.setdefault(cell, line)
                if ("," in cell or "." in cell) and votes.total() <= 100:
                    point, comma = number(cell, "."), number(cell, ",")
                    if (point is None) != (comma is None):
                        votes["." if comma is None else ","] += 1
        if votes:
            break
    mark = votes.most_common(1)[0][0] if votes else ""
    doubts = []
    for cells in columns.values():
        marked = [cell for cell in cells if "," in cell or "." in cell]
        if marked and all(map(EITHER.fullmatch, marked)):
            # Readings of about 1 would not jump to several hundreds, and nothing writes decimals for some rows only.
            least = min(abs(float(cell[:-4])) for cell in marked)
            whole = {int(cell) for cell in cells if re.fullmatch(r"-?\d{2,3}", cell)} - {*source.options.missing}
            hundreds, its = sum(abs(value) > 50 * least for value in whole), marked[0][-4]
            padded = (whole or "0" in cells) and any(cell.endswith("0") for cell in marked)
            if hundreds > 2 and not mark:
                mark = ",."[its == ","]
            elif hundreds > 2 or (not mark and (hundreds or padded or its == "," or continental)):
                doubts.append((cells[marked[0]], marked[0]))
    for line, cell in sorted(doubts):
        if mark in cell:
            remedy = f"add --decimal {cell[-4]} if it is about {cell[:-4]}, or else "
            remedy += "save the file without thousands separators" if mark else f"--decimal {',.'[',' in cell]}"
            raise source.error(f"the {cell[-4]!r} in {cell!r} may mark decimals or thousands: {remedy}", line)
    return mark or "."
