"""Channels that say nothing: readings that are missing, and readings that never change."""

from array import array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.kernels import Stack
    from isapca.rows import Rows

_HELD_ROWS = 4
_STUCK_ROWS = 128


class Channels:
    """`patchy` marks channels that had long gaps in commissioning. `patience` is how long each may stay the same."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.patchy = bytearray(width)
        self.patience = array("f", [_STUCK_ROWS] * width)
        self.absent: dict[int, int] = {}  # rows since each missing channel was last read
        self.lost = 0
        self.runs: dict[int, list[Any]] = {}  # the value that a channel stays at, and for how many rows
        self.stuck: dict[int, float] = {}

    def bridge(self, rows: "Rows", block: "Stack", missing: "list[int]", table: "Any", learning: bool) -> None:
        """Holds the last reading over a gap. After a few rows a channel is `lost`, and sits at its mean."""
        values, width, absent = rows.values, self.width, {}
        self.lost = 0
        for channel in missing:
            gap, lost = self.absent.get(channel, 0), False
            for row in range(rows.count):
                value = values[row * width + channel]
                gap = 0 if value - value == 0 else gap + 1
                if gap:
                    self.patchy[channel] |= learning and gap > _HELD_ROWS
                    held = gap <= _HELD_ROWS or self.patchy[channel]
                    table.fill(block, channel, row, held)
                    lost = lost or not held
            absent[channel] = gap
            self.lost += lost
        self.absent = absent

    def check(self, rows: "Rows", search: bool, learning: bool) -> "list[tuple[int, float | None]]":
        """Returns the channels that became stuck, each with its value, and those that moved again, with None.

        A channel is stuck after four times its longest normal run of equal readings. To save time, new runs are looked
        for only if `search`, and only every fourth row is compared.
        """
        values, width, runs = rows.values, self.width, self.runs
        changes: list[tuple[int, float | None]] = []
        last = (rows.count - 1) * width
        if search:
            for channel in range(width):
                if values[last + channel] == values[channel] and channel not in runs:
                    runs[channel] = [values[channel], 0]
        for channel, run in list(runs.items()):
            value, at = run[0], last + channel
            while at >= 0 and values[at] == value:
                at -= 4 * width
            run[1] += rows.count
            if channel in self.stuck:
                if at >= 0:
                    del self.stuck[channel]
                    changes.append((channel, None))
            elif learning or at >= 0:
                self.patience[channel] = max(self.patience[channel], 4 * run[1])
            elif run[1] > self.patience[channel]:
                self.stuck[channel] = value
                changes.append((channel, value))
            if at >= 0:
                del runs[channel]
        return changes

    def excuse(self, still: bytearray) -> None:
        """Ends commissioning. A channel that has not moved yet is a constant, and cannot get stuck."""
        for channel in self.runs:
            if still[channel]:
                self.patience[channel] = 1e30
