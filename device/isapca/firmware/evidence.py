"""Exact readings from just before and after an alarm."""

from array import array

from isapca.rows import Rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Evidence:
    """Collects the rows around `slot` from the blocks given to `add`. `note` is what gets sent and stored."""

    def __init__(self, slot: int, width: int, before: Rows, rows: Rows, each_side: int) -> None:
        self._width = width
        self._wanted = each_side
        self.note: dict[str, Any] = {"slots": [], "values": array("f")}
        first = 0
        while first < rows.count and rows.slot_of(first) < slot:
            first += 1
        self._copy(before, before.count - each_side + first, before.count)
        self._copy(rows, first - each_side, first)
        self.add(rows, first)

    @property
    def complete(self) -> bool:
        return not self._wanted

    def add(self, rows: Rows, first: int = 0) -> None:
        end = min(rows.count, first + self._wanted)
        self._copy(rows, first, end)
        self._wanted -= end - first

    def _copy(self, rows: Rows, first: int, end: int) -> None:
        first = max(first, 0)
        if first < end:
            self.note["slots"] += [rows.slot_of(row) for row in range(first, end)]
            self.note["values"].extend(rows.values[first * self._width : end * self._width])


def rows_of(note: "dict[str, Any]") -> Rows:
    slots = note["slots"]
    gaps = [(row, slots[row] - slots[row - 1] - 1) for row in range(1, len(slots))]
    return Rows(memoryview(note["values"]), len(slots), slots[0], tuple(gap for gap in gaps if gap[1]))
