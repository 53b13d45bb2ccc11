"""The signals that the monitor watches (channels, residuals and scores), and how each one usually behaves."""

from array import array
from math import sqrt

from isapca import kernels
from isapca.kernels import FINEST
from isapca.monitor.table import CARRY, FIELDS, GAIN, LEVEL, MEAN, SLOW_VARIANCE, STEP_VARIANCE, VARIANCE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.subspace import Subspace

_WANDER = 18  # a lasting shift then alarms at about 7 times the usual scatter of a signal's 32-row averages
_RESIDUAL_FLOOR = 0.03  # no residual is taken to be more precise than this share of its channel
_FINEST = 1 / 256
_STILL = 0.125  # the noise that a channel is credited with if it has never moved


class Signals:
    """Channels are scaled as `(reading - origin) / scale`, to a standard deviation of 1/4 at first.

    `still` marks the channels that did not move while the scales were learned.
    """

    def __init__(self, table: "Any", origin: array, scale: array, still: bytearray, subspace: "Subspace") -> None:
        self.table, self.origin, self.scale, self.still, self.subspace = table, origin, scale, still, subspace
        self.width = len(origin)
        self.count = 2 * self.width + len(subspace.variances)
        self.off_centre = False
        self._turn = 0

    def assign(self, field: int, values: "Any") -> None:
        put, poll = self.table.put, kernels.current().poll
        for signal, value in enumerate(values):
            put(field, signal, value)
            if not signal & 31:
                poll()

    def calm(self) -> None:
        self.assign(LEVEL, [1] * self.count)

    def tune(self, count: int) -> None:
        """Derives the gain and carry of the next `count` signals, in turn, from their variances."""
        for _ in range(count):
            self._tune(self._turn)
            self._turn = (self._turn + 1) % self.count
            kernels.current().poll()

    def _tune(self, signal: int) -> None:
        table, width = self.table, self.width
        get = table.get
        slow = get(SLOW_VARIANCE, signal)
        variance = max(get(VARIANCE, signal), slow)
        step = max(get(STEP_VARIANCE, signal), variance * 1e-3, 1e-7)
        # A surprise keeps the share `kept` of a lasting shift, and its variance is `noise` below. This share makes the
        # usual wander add 1 / _WANDER to the level. Plain autocorrelation would be too keen on a noisy signal that
        # wanders, and blind to a shift in a smooth one.
        kept = 2 / (1 + sqrt(max(1 / 9, 1 + 4 * (_WANDER * slow - variance) / step)))
        noise, least = variance * kept * kept + step * (1 - kept), _FINEST
        if signal < 2 * width and self.still[signal % width]:
            least = _STILL
        elif width <= signal < 2 * width:
            least = max(least, _RESIDUAL_FLOOR / get(GAIN, signal - width))
        if signal < width and abs(get(MEAN, signal)) > 1 / 8:
            self.off_centre = True
        gain = 1 / sqrt(max(noise, least * least))
        table.put(GAIN, signal, gain)
        # However much a signal wanders, a shift that nearly saturates it must show.
        table.put(CARRY, signal, gain - max(gain * kept, 0.15))

    def blame(self) -> "list[int]":
        """The channels that are oddest by themselves and beside the others: the worst, and up to two close behind."""
        levels, width = self.table.column(LEVEL), self.width
        kernels.current().poll()
        excess = [levels[i] + levels[width + i] - 2 for i in range(width)]
        least = min(max(excess), 0.6 * max(excess))
        return [i for _, i in sorted([(-value, i) for i, value in enumerate(excess) if value >= least])[:3]]


def adopt(table: "Any", rule: "Any") -> Signals:
    """Takes over what a learning rule has found."""
    origin, scale, subspace = rule.scaler.means(), rule.scaler.scale, rule.subspace
    still = bytearray(len(origin))
    for i, mean in enumerate(origin):
        still[i] = scale[i] <= 4 * FINEST * abs(mean) + 2e-30
        scale[i] = max(4 * scale[i], 0.04 * abs(mean) * still[i])
        kernels.current().poll()
    kernels.current().blend(subspace.sums, subspace.sums, 0, 15 / 16)
    subspace.variances = [variance / 16 for variance in subspace.variances]
    signals = Signals(table, origin, scale, still, subspace)
    for field in range(FIELDS):
        signals.assign(field, [1 / 16 if field >= VARIANCE else 0] * signals.count)
    signals.calm()
    return signals
