"""Each channel's mean and scale, and what to do when a reading does not fit them."""

from array import array
from math import sqrt

from isapca import kernels
from isapca.kernels import FINEST, LIMIT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from isapca.kernels import Stack
    from isapca.rows import Rows

_SMALLEST = 1e-30
_LARGEST = 1e36  # differences of larger readings could overflow a float32
_SURVEY_BLOCKS = 16
_FAINT = 1 / 256  # a channel that moves less than this share of its scale is all but invisible
_KEEP = 16


def forgotten(rows: int, half_life: "float | None") -> float:
    """The share of an exponential average that `rows` new rows replace."""
    return 1 - 0.5 ** (rows / half_life) if half_life else 0.0


class Scaler:
    """Turns raw rows into a centred, scaled block.

    The mean is `origin + offset * scale`. The owner moves `offset` with every block, which keeps the mean exact where a
    float32 would stall. `scale` follows a slow standard deviation (`spread`, about `level`; negative until a channel has
    a reading). That is the only work done channel by channel in Python, so `origin` and `scale` change only in a survey
    of every sixteenth block or when a channel saturates, and `version` counts those changes.

    Up to two readings on each side of a block are spikes, and saturate, if they lie more than `tolerance` times the
    range of the rest outside it. Without `standardize` all channels share one scale, `unit`.
    """

    def __init__(
        self,
        width: int,
        half_life: "float | None",
        standardize: bool,
        weights: "Sequence[float] | None",
        tolerance: int,
    ) -> None:
        self.half_life, self.standardize, self.weights, self.tolerance = half_life, standardize, weights, tolerance
        self.origin, self.level, self.scale = (array("f", bytes(4 * width)) for _ in range(3))
        self.spread = array("f", [-1] * width)
        self.offset = kernels.current().pack(self.origin, 1)
        self.unit = 1.0
        self.version = self.rows = 0
        self.surveyed = 0  # `rows` at the last survey
        self.interval = self.wait = 1  # blocks between surveys, and until the next
        self.clipped: list[int] = []  # channels, in the last block
        self.missing: list[int] = []

    def apply(self, rows: "Rows") -> "Stack":
        block, self.clipped, self.missing = kernels.current().scale(rows, self.origin, self.scale, self.offset)
        return block

    def fit(self, rows: "Rows") -> "Stack":
        """Like `apply`, after adapting the scales to these rows."""
        block = self.apply(rows) if self.rows else None
        self.rows += rows.count
        self.wait -= 1
        if self.clipped or not self.wait:
            self._adapt(rows, block)
            block = self.apply(rows)
        return block

    def means(self) -> array:
        offsets = kernels.current().unpack(self.offset)
        return array("f", [origin + offset * scale for origin, offset, scale in zip(self.origin, offsets, self.scale)])

    def _adapt(self, rows: "Rows", block: "Stack") -> None:
        kernel = kernels.current()
        offsets = kernel.unpack(self.offset)
        suspects = list(range(len(offsets))) if block is None else self.clipped
        needed: dict[int, float] = {}  # the scale that a channel asks for
        if not self.wait:
            if block is not None:
                suspects = suspects + self._survey(rows, block, offsets, needed)
            self.surveyed, self.wait, self.interval = self.rows, self.interval, min(2 * self.interval, _SURVEY_BLOCKS)
        for i in suspects:
            self._inspect(rows, i, offsets, needed)
            kernel.poll()
        if needed:
            self._rescale(offsets, needed)
            self.offset = kernel.pack(offsets, 1)
            self.version += 1

    def _survey(self, rows: "Rows", block: "Stack", offsets: array, needed: "dict[int, float]") -> "list[int]":
        """Lets this block stand for all since the last survey. Returns the channels that move, but only faintly."""
        kernel = kernels.current()
        count, width, values = rows.count, len(offsets), rows.values
        share = self._share(self.rows - self.surveyed)
        means = kernel.unpack(kernel.cross(kernel.pack([1 / count] * count, 1), block))
        skipped, faint = set(self.clipped), []
        for i, energy in enumerate(kernel.energies(block)):
            if i not in skipped and self.spread[i] >= 0 and (energy or i not in self.missing):
                mean = means[i]
                variance = abs(energy / count - mean * mean)
                needed[i] = self._mingle(i, self.scale[i], offsets[i] + mean, variance, share)
                if variance < _FAINT * _FAINT and values[i] != values[(count - 1) * width + i] and self.standardize:
                    faint.append(i)
            if not i & 15:
                kernel.poll()
        return faint

    def _share(self, rows: int) -> float:
        return max(rows / self.rows, forgotten(rows, self.half_life))

    def _mingle(self, i: int, unit: float, mean: float, variance: float, share: float) -> float:
        """Averages in a mean (from the origin) and variance, both in multiples of `unit` so that nothing overflows."""
        away, old = (self.origin[i] - self.level[i]) / unit + mean, self.spread[i] / unit
        self.level[i] += share * away * unit
        self.spread[i] = spread = unit * sqrt((1 - share) * (old * old + share * away * away) + share * variance)
        return spread

    def _inspect(self, rows: "Rows", i: int, offsets: array, needed: "dict[int, float]") -> None:
        """Learns channel `i` from its raw readings, and asks for a scale at which they fit."""
        width, values, scale = len(offsets), rows.values, self.scale[i]
        column = sorted([x for x in [values[j] for j in range(i, rows.count * width, width)] if abs(x) < _LARGEST])
        if not column:
            if not scale:
                needed[i] = 0.0
            return
        trim = min(2, (len(column) - 1) // 3)
        margin = self.tolerance * max(column[-1 - trim] - column[trim], scale)
        low, high = column[trim] - margin, column[-1 - trim] + margin
        column = [x for x in column if low <= x <= high]
        low, high, count = column[0], column[-1], len(column)
        mean = low + sum([(x - low) / count for x in column])
        if self.spread[i] < 0:
            self.origin[i], self.level[i], self.spread[i], offsets[i], share = mean, mean, 0.0, 0.0, 1.0
        elif i in self.clipped:
            share = self._share(rows.count)
        else:
            # Only a glitch or a past regime leaves a moving channel this far below its scale.
            if 0 < high - low < _FAINT * self.spread[i] and count > 7:
                self.origin[i], self.level[i], offsets[i] = mean, mean, 0.0
                needed[i] = self.spread[i] = _KEEP * (high - low)
            return
        centre = self.origin[i] + offsets[i] * scale
        reach = max(high - centre, centre - low) * (1.25 / LIMIT)
        if reach > scale or share == 1:
            unit = max(reach, self.spread[i], _SMALLEST)
            variance = sum([((x - mean) / unit) ** 2 for x in column]) / count
            needed[i] = max(reach, self._mingle(i, unit, (mean - self.origin[i]) / unit, variance, share))
            if reach > 4 * scale:
                self.wait = self.interval = 1  # if that was a glitch, find out soon

    def _rescale(self, offsets: array, needed: "dict[int, float]") -> None:
        origin, scales, weights = self.origin, self.scale, self.weights
        if not self.standardize:
            floor = FINEST * max([abs(x + offset * scale) for x, offset, scale in zip(origin, offsets, scales)])
            # One channel can only raise the shared scale. It falls when all have been looked at.
            kept = self.unit if len(needed) < len(origin) and self.version else 0.0
            self.unit = max(kept, floor, _SMALLEST, *needed.values())
            needed = dict.fromkeys(range(len(origin)), self.unit)
        poll = kernels.current().poll
        for i, scale in needed.items():
            old, shift = origin[i], offsets[i] * scales[i]
            origin[i] = old + shift
            scale = max(scale, FINEST * abs(origin[i]), _SMALLEST)
            scales[i] = scale / weights[i] if weights else scale
            offsets[i] = (old - origin[i] + shift) / scales[i]
            if not i & 15:
                poll()
