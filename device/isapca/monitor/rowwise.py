"""Feeds a monitor blocks of any length, and gives each row a score."""

from array import array

from isapca.monitor.table import EPOCH, GROUP
from isapca.rows import Rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def feed(monitor: "Any", rows: Rows) -> "list[float]":
    """A group's score is known at its last row, and stands until the next one's. Odd rows wait for their group."""
    width, waiting = monitor.n_channels, monitor.waiting
    scores: list[float] = []
    while len(scores) < rows.count:
        start, before = len(scores), monitor.latest
        size = min(EPOCH, rows.count - start) & -GROUP
        if size >= (16 if waiting else GROUP):
            # To finish a group here would split every later block, so its rows go unwatched.
            waiting = None
            gaps = tuple([(row - start, missed) for row, missed in rows.gaps])
            piece = Rows(rows.values[start * width : (start + size) * width], size, rows.slot + start, gaps)
            for score in _scores(monitor, piece):
                scores += [before, before, before, score]
                before = score
        else:
            waiting = waiting or array("f")
            waiting.extend(array("f", bytes(rows.values[start * width : (start + 1) * width])))
            if len(waiting) == GROUP * width:
                before = _scores(monitor, Rows(memoryview(waiting), GROUP, rows.slot_of(start) + 1 - GROUP))[0]
                waiting = None
            scores.append(before)
        monitor.latest = before
    monitor.waiting = waiting
    return scores


def _scores(monitor: "Any", rows: Rows) -> "list[float]":
    highest = monitor.step(rows)
    if not highest:
        return [0.0] * (rows.count // GROUP)
    return [min(level / monitor.limit, highest) for level in monitor.table.trace()]
