"""Each channel's slow mean and scale, and what to make of a reading that lies far outside them."""

from array import array
from math import sqrt

from isapca import kernels
from isapca.kernels import BLOCK_BITS, FINEST, LIMIT, MISSING, OFFSET_BITS, SMALLEST, bits_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from isapca.kernels import Stack
    from isapca.rows import Rows

VARIANCE_BITS = bits_for(LIMIT * LIMIT)

# A scale stays while its channel's variance is within a factor of it. That factor narrows as the variance settles.
_SLACK, _LEAST_SLACK, _SLACK_PER_SHARE = 1.5, 1.15, 3
_OFF_CENTRE = 4.0  # an origin stays while the mean is within this many scales
_HUGE = 1e36  # differences of larger readings may overflow
_SAMPLE = 11  # rows that a first guess at a channel is taken from
_QUARTILES = 1.35  # standard deviations between those of Gaussian noise

# Strays earn credit, and at 1 they are believed. The further out and the stiller they are, the longer that takes.
_MOST_CREDIT = 1 / 8  # so that a shorter burst is never believed
_WAKING_CREDIT = 1 / 64  # the least for a channel that has never moved, and so has no scale to judge them by
_LEAK = 1 / 2048  # for each row, so that scattered glitches never add up
_REMEMBERED = 4096  # rows after its last stray that a channel is watched for more
_WIDENED = 12  # scales from the mean, where a believed stray then lies
_YOUNG = 128  # rows. A value held for no longer than this was a sensor's placeholder, and is dropped


class Claim:
    """What a channel's strays have earned. The last was the reading `last`, in this `row` of the present block."""

    def __init__(self, credit: float, reading: float) -> None:
        self.credit, self.last, self.row = credit, reading, -2
        self._live = self._earlier = 0.0  # where this excursion has been seen to move, and an earlier one

    def step(self, row: int, reading: float, distance: float) -> float:
        """How far a stray is from one in the row before. Lone spikes have no step, and nor has an error code."""
        step = abs(reading - self.last) if row == self.row + 1 else 0.0
        if row != self.row + 1:
            self._earlier = self._live
        elif step:
            self._live = reading if self._live == self._earlier else self._live
            # A live excursion that comes back to the same place, such as a motor's inrush, is part of the process.
            self.credit += bool(self._earlier) and 2 * abs(reading - self._earlier) < distance
        self.last, self.row = reading, row
        return step


class Scaler:
    """Turns raw rows into a block of `(reading - origin) / scale - offset`.

    The mean is `origin + offset * scale`, which stays exact where a float32 alone would stall, and `variance` is in
    squared scales. Both move in a `survey` of what was gathered since the last. `origin` and `scale` change only when
    they are well off, and each of the `listeners` is then told `(channel, gain, shift)`: what was `x` scales from the
    origin is now `x * gain + shift`.

    A reading that saturates is a stray. Strays teach nothing unless they last, and then the scale widens to hold them.
    """

    standardize = True
    slack = _SLACK
    least_scale: "Callable[[int, float], float] | None" = None  # that a listener needs, by channel and new origin

    def __init__(self, width: int, weights: "Sequence[float] | None" = None) -> None:
        zeros = kernels.current().zeros
        most = max(weights or [1])
        self.weights = array("f", [weight / most for weight in weights]) if weights else None
        self.origin, self.scale = array("f", [0] * width), array("f", [SMALLEST] * width)
        self.offset, self.variance = zeros(1, width, OFFSET_BITS), zeros(1, width, VARIANCE_BITS)
        self.sums, self.squares = zeros(1, width, BLOCK_BITS), zeros(1, width, BLOCK_BITS)
        self.unread = bytearray(b"\1" * width)  # the channels that have had no reading yet
        self.listeners: dict[str, Callable[[int, float, float], None]] = {}  # one for each role
        self.strays: dict[int, Sequence[int]] = {}  # in the last block: their rows, by channel
        self.missing: list[int] = []  # the channels with a missing reading in it
        self.claims: dict[int, Claim] = {}

    def apply(self, rows: "Rows", out: "Stack") -> "Stack":
        """A missing reading counts as the mean of its channel's other readings in the block."""
        out, saturated, self.missing = kernels.current().scale(rows, self.origin, self.scale, self.offset, out)
        if saturated or self.strays:
            self.strays = self._find(out, saturated, rows.count)
        if self.missing:
            kernels.current().fill(out, self.missing, MISSING)
        return out

    def _find(self, block: "Stack", channels: "list[int]", rows: int) -> "dict[int, Sequence[int]]":
        strays: dict[int, Sequence[int]] = {}
        for channel in channels:
            # Against no scale at all, every reading is a stray.
            far = range(rows) if self.unread[channel] else kernels.current().beyond(block, channel, LIMIT)
            strays[channel] = range(len(far)) if far and far[-1] == len(far) - 1 else far  # lists could fill a board
            kernels.current().poll()
        return strays

    def mean(self, channel: int) -> float:
        return self.origin[channel] + kernels.current().get(self.offset, 0, channel) * self.scale[channel]

    def admit(self, rows: "Rows", age: int) -> bool:
        """Weighs the last block's strays, after `age` rows. Returns whether a scale has changed for them."""
        claims, changed = self.claims, False
        for channel in self.strays:
            if self._hear(rows, channel, age):
                claims.pop(channel, None)
                changed = True
            kernels.current().poll()
        for channel in () if age else set(range(len(self.origin))) - set(self.missing):
            self.unread[channel] = 0
        for channel, claim in list(claims.items()):
            claim.row -= rows.count
            if claim.credit and not self._still(channel):
                claim.credit = max(0.0, claim.credit - _LEAK * rows.count)
            elif claim.row < -_REMEMBERED and not claim.credit:
                del claims[channel]
        return changed

    def _still(self, channel: int) -> bool:
        return self.scale[channel] <= _SLACK * max(FINEST * abs(self.origin[channel]), SMALLEST)

    def _hear(self, rows: "Rows", channel: int, age: int) -> bool:
        values: Any = rows.values
        far, width = self.strays[channel], len(self.origin)
        if self.unread[channel]:
            far = far[:: (len(far) - 1) // _SAMPLE + 1]
        readings = [values[row * width + channel] for row in far]
        if not sum(map(abs, readings)) < _HUGE:
            far = [row for row, reading in zip(far, readings) if abs(reading) < _HUGE]
            readings = [reading for reading in readings if abs(reading) < _HUGE]
        if not readings:
            return False
        if self.unread[channel]:
            self._restart(channel, readings)
            return True
        mean, scale, still = self.mean(channel), self.scale[channel], self._still(channel)
        claim = self.claims[channel] = self.claims.get(channel) or Claim(0.0, readings[0])
        before, least = claim.last, max(1 / (age + 2), _WAKING_CREDIT * still)  # strays that outnumber the rest win
        for row, reading in zip(far, readings):
            distance = abs(reading - mean)
            step = claim.step(row, reading, distance)
            claim.credit += max(least, _MOST_CREDIT if still and step else self.credit(distance, scale, step))
        if claim.credit < 1:
            return False
        if still and age <= _YOUNG:
            self._restart(channel, [before] + readings)
        else:
            self.resize(channel, mean, abs(sorted(readings)[len(readings) // 2] - mean) / _WIDENED, 1.0)
        return True

    def credit(self, distance: float, scale: float, step: float) -> float:
        """What one stray earns. A real signal that is far out also moves by a lot, and an error code does not."""
        return min(2 * max(scale, step) / distance, _MOST_CREDIT)

    def _restart(self, channel: int, readings: "list[float]") -> None:
        readings.sort()
        quarter = (len(readings) + 1) // 4
        spread = (readings[-1 - quarter] - readings[quarter]) / _QUARTILES
        self.resize(channel, readings[len(readings) // 2], spread, float(spread > 0))
        kernels.current().put(self.offset, 0, channel, 0)
        self.unread[channel] = 0

    def begin(self, rows: int) -> None:
        """Starts to gather, for at most this many rows, which must be 32 or more."""
        clear = kernels.current().clear
        clear(self.sums, bits_for(rows * LIMIT))
        self.square_bits = bits_for(rows * LIMIT * LIMIT)
        clear(self.squares, self.square_bits)

    def survey(self, rows: int, share: float) -> bool:
        """Lets the gathered rows replace `share` of the means and variances. Returns whether a scale has changed."""
        kernel, changed = kernels.current(), False
        slack = min(self.slack, max(_LEAST_SLACK, 1 + _SLACK_PER_SHARE * share))
        low = 1 / slack
        kernel.blend(self.offset, self.sums, share / rows)
        kernel.blend(self.variance, self.squares, share / rows, share)
        offsets, wanted = kernel.unpack(self.offset), self.wanted(kernel.unpack(self.variance))
        channels = {channel for channel, square in enumerate(wanted) if not low < square < slack}
        if max(offsets) > _OFF_CENTRE or min(offsets) < -_OFF_CENTRE:
            channels.update([channel for channel, offset in enumerate(offsets) if abs(offset) > _OFF_CENTRE])
        for channel in channels:
            if wanted[channel] > low or (wanted[channel] and not self._still(channel)):
                self.resize(channel, self.mean(channel), self.scale[channel] * sqrt(wanted[channel]))
                changed = True
        return changed

    def wanted(self, variances: array) -> "Sequence[float]":
        """The square of the scale that each channel should have, as a multiple of the one that it has."""
        weights = self.weights
        return [variance / (weight * weight) for variance, weight in zip(variances, weights)] if weights else variances

    def resize(self, channel: int, origin: float, scale: float, variance: "float | None" = None) -> None:
        """Gives a channel new coordinates, and if asked a `variance` in them."""
        kernel, old_origin, old_scale = kernels.current(), self.origin[channel], self.scale[channel]
        least = self.least_scale(channel, origin) if self.least_scale else 0
        self.origin[channel], self.scale[channel] = origin, max(scale, least, FINEST * abs(origin), SMALLEST)
        gain, shift = old_scale / self.scale[channel], (old_origin - self.origin[channel]) / self.scale[channel]
        for listener in self.listeners.values():
            listener(channel, gain, shift)
        get, put = kernel.get, kernel.put
        put(self.offset, 0, channel, max(-LIMIT, min(get(self.offset, 0, channel) * gain + shift, LIMIT)))
        if variance is None:
            variance = get(self.variance, 0, channel) * gain * gain
        put(self.variance, 0, channel, variance)
        kernel.poll()
