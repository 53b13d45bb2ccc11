"""Fills in missing readings, so that a gap is no surprise."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.kernels import Stack
    from isapca.rows import Rows

_HELD_ROWS = 4


def bridge(reference: "Any", rows: "Rows", block: "Stack", missing: "list[int]") -> int:
    """Holds the last reading over a gap. After a few rows a channel is lost, and sits at its mean.

    A channel that had long gaps in calibration is `patchy`, and is always held. Returns how many channels are lost.
    """
    signals, absent, lost = reference.signals, {}, set()
    for channel in missing:
        gap = reference.absent.get(channel, 0)
        for row in range(rows.count):
            value = rows.values[row * signals.width + channel]
            gap = 0 if value - value == 0 else gap + 1
            if gap > _HELD_ROWS and reference.left > 0:
                reference.patchy[channel] = True
            if gap > _HELD_ROWS and not reference.patchy[channel]:
                lost.add(channel)
            if gap:
                signals.table.fill(block, channel, row, channel not in lost)
        absent[channel] = gap
    reference.absent = absent
    return len(lost)
