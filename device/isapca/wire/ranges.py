"""Tells the host each channel's lowest and highest reading so far, so that it can rule out any estimate beyond."""

from array import array
from math import ceil, floor, ldexp

from isapca import kernels
from isapca.kernels import BLOCK_BITS
from isapca.wire.publisher import grid_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from isapca.model import Model
    from isapca.wire.publisher import Publisher
    from isapca.wire.writer import Writer

RANGE_GAP, RANGE = 4, 31  # contexts

_FAR = 1024  # steps of a grid: over 32 scales, where no estimate is
_OUT_OF_SIGHT = 1 << 20  # likewise for a scaled reading


def steps_to(end: float, grid: float, mean: int) -> int:
    """From a mean to an end that was sent before. Both ends of the wire get the same integer."""
    return max(-_FAR, min(floor(max(-1e9, min(end / grid, 1e9))) - mean, _FAR))


class Ranges:
    """Strays are no part of a range. `limits` are each channel's low and high end as a scaled block has them."""

    def __init__(self, writer: "Writer", model: "Model", publisher: "Publisher") -> None:
        self._writer, self._model, self._publisher = writer, model, publisher
        self._seen = [array("f", [start] * model.width) for start in (1e38, -1e38)]
        self._sent = [array("f", range(model.width)) for _ in range(2)]
        self.limits = [array("i", range(model.width)) for _ in range(2)]
        self._offsets = array("i", range(model.width))  # the publisher's, as `limits` allow for them

    def follow(self, slack: int) -> None:
        """Takes up a refreshed model. A reading may then lie `slack` outside a range before that is sent again."""
        self._slack, (lows, highs) = slack, self.limits
        for j, offset in enumerate(self._publisher.offsets):
            lows[j] -= offset - self._offsets[j]
            highs[j] -= offset - self._offsets[j]
            self._offsets[j] = offset
        for j in self._publisher.changed:
            for upper in 0, 1:
                self._limit(j, upper)

    def widen(self, key: bool) -> "Sequence[int]":
        """Sends the ends that the model's block has passed, or in a key all. Returns their channels."""
        self._last = -1
        channels = range(self._model.width) if key else kernels.current().outside(self._model.block, *self.limits)
        for j in channels:
            self._widen_channel(j, key)
        self._writer.put(RANGE_GAP, 0)
        return channels

    def _widen_channel(self, j: int, key: bool) -> None:
        readings = kernels.current().column(self._model.block, j)
        for upper, reading in enumerate((min(readings), max(readings))):
            passed = reading > self.limits[1][j] if upper else reading < self.limits[0][j]
            if passed:
                self._note(j, upper, reading)
            if passed or key:
                self._writer.put(RANGE_GAP, 2 * j + upper - self._last)
                self._send(j, upper, key)
                self._last = 2 * j + upper
        self._writer.poll()

    def _note(self, j: int, upper: int, reading: int) -> None:
        scaler = self._model.scaler
        self._seen[upper][j] = scaler.origin[j] + ldexp(scaler.scale[j], -BLOCK_BITS) * (reading + self._offsets[j])
        self.limits[upper][j] = reading + (self._slack if upper else -self._slack)

    def _limit(self, j: int, upper: int) -> None:
        scaler = self._model.scaler
        scaled = ldexp((self._seen[upper][j] - scaler.origin[j]) / scaler.scale[j], BLOCK_BITS)
        scaled = int(max(-_OUT_OF_SIGHT, min(scaled, _OUT_OF_SIGHT))) - self._offsets[j]
        self.limits[upper][j] = scaled + (self._slack if upper else -self._slack)
        self._writer.poll()

    def _send(self, j: int, upper: int, key: bool) -> None:
        """Rounds inwards, so that no estimate is beyond a true reading. The grid holds 0, so no sign changes."""
        grid, mean = grid_of(self._publisher.codes[j]), self._publisher.means[j]
        steps = max(-_FAR, min(self._seen[upper][j] / grid - mean, _FAR))
        steps = floor(steps + 0.25) if upper else ceil(steps - 0.25)  # a scaled reading is off by less than that
        change = steps if key else steps - steps_to(self._sent[upper][j], grid, mean)
        self._writer.put(RANGE, change if upper else -change)
        self._sent[upper][j] = (mean + steps) * grid
