"""Keeps the range in which each channel is scaled around its readings."""

from array import array

from isapca import kernels
from isapca.kernels import FINEST
from isapca.monitor.table import MEAN, PREVIOUS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.monitor.signals import Signals
    from isapca.rows import Rows


def centre(signals: "Signals") -> None:
    """Moves the origin to the channels' means, which changes no surprise."""
    kernel, table, width, basis = kernels.current(), signals.table, signals.width, signals.subspace.basis
    origin, moves = signals.origin, array("f", table.column(MEAN)[:width])
    for i, scale in enumerate(signals.scale):
        # A float32 may not take the whole step, and then the rest stays in the mean.
        old = origin[i]
        origin[i] += moves[i] * scale
        moves[i] = (origin[i] - old) / scale
        signals.scale[i] = max(scale, FINEST * abs(origin[i]))
        kernel.poll()
    scores = kernel.cross(kernel.pack(moves, 1), basis)
    rebuilt = kernel.unpack(kernel.mix(scores, basis))
    moves.extend(array("f", [moves[i] - rebuilt[i] for i in range(width)]))
    moves.extend(kernel.unpack(scores))
    for field in (MEAN, PREVIOUS):
        signals.assign(field, (value - move for value, move in zip(table.column(field), moves)))
    signals.off_centre = False


def reach(signals: "Signals", rows: "Rows", channel: int) -> None:
    """Fits a channel's range to most of these readings."""
    values = [rows.values[i] for i in range(channel, rows.count * signals.width, signals.width)]
    values = sorted([value for value in values if abs(value) < 1e36]) or [signals.origin[channel]]
    count, middle = len(values), values[(len(values) - 1) // 2]
    spread = 3 * (values[(count - 1) * 3 // 4] - values[count // 4])
    jump = abs(middle - signals.origin[channel])
    if not signals.still[channel] or 0 < 8 * spread < jump:
        signals.origin[channel], signals.still[channel] = middle, False
    else:
        spread = max(spread, jump)  # a switch, a set point or a burst, which may well go back
    signals.scale[channel] = max(signals.scale[channel], spread, 2 * FINEST * abs(middle))
