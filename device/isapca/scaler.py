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
_MOVING_BLOCKS, _SETTLED_BLOCKS = 12, 48  # the most blocks between surveys, while scales move and once they rest
_FAINT = 1 / 256  # a channel that moves less than this share of its scale is all but invisible
_DRIFT = 1.1  # a scale within this factor of its channel's spread is left alone


def forgotten(rows: int, half_life: "float | None") -> float:
    """The share of an exponential average that `rows` new rows replace."""
    return 1 - 0.5 ** (rows / half_life) if half_life else 0.0


class Scaler:
    """Turns raw rows into a centred, scaled block.

    The mean is `origin + offset * scale`. The owner moves `offset` with every block, which keeps the mean exact where
    a float32 would stall. `scale` follows a slow standard deviation (`spread`, about `level`; negative until a channel
    has a reading). That is the only work done channel by channel in Python, so `origin` and `scale` change only in a
    survey of one block in several, or when a channel saturates. `version` counts those changes.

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
        self.origin, self.level, self.scale, self.spread = (array("f", [x] * width) for x in (0, 0, _SMALLEST, -1))
        self.offset = kernels.current().pack(self.origin, 1)
        self.centre: Stack = None  # the offset that the last block was centred on
        self.unit = 1.0 if standardize else _SMALLEST
        self.version = self.rows = 0
        self.surveyed = 0  # `rows` at the last survey
        self.interval = self.wait = 1  # blocks between surveys, and until the next
        self.clipped: list[int] = []  # channels, in the last block
        self.missing: list[int] = []

    def apply(self, rows: "Rows") -> "Stack":
        kernel = kernels.current()
        block, self.clipped, self.missing = kernel.scale(rows, self.origin, self.scale, self.offset)
        self.centre = kernel.copy(self.offset, self.centre)
        return block

    def fit(self, rows: "Rows") -> "Stack":
        """Like `apply`, after adapting the scales to these rows."""
        block = self.apply(rows)
        self.rows += rows.count
        self.wait -= 1
        if self.wait and not self.clipped:
            return block
        # The scale that each channel asks for, or 0. A dict would scatter long-lived floats all over a board's heap.
        needed = array("f", bytes(4 * len(self.origin)))
        offsets = kernels.current().unpack(self.offset)
        grown = self._make_room(rows, offsets, needed)
        if grown:
            block = self._rescale(rows, offsets, needed)
        changes = self._survey(rows, block, offsets, needed) if grown or not self.wait else 0
        if grown:
            self.wait = self.interval = 1  # the room may not be needed for long
        elif not self.wait:
            settled = 4 * changes < len(offsets)
            self.wait = self.interval = min(2 * self.interval, _SETTLED_BLOCKS if settled else _MOVING_BLOCKS)
        return self._rescale(rows, offsets, needed) if changes else block

    def means(self) -> array:
        offsets = kernels.current().unpack(self.offset)
        return array("f", (origin + offset * scale for origin, offset, scale in zip(self.origin, offsets, self.scale)))

    def _range(self, rows: "Rows", i: int) -> "tuple[float, float, float] | None":
        """The lowest, middle and highest reading of channel `i`, spikes aside."""
        kernel = kernels.current()
        column = kernel.column(rows, i, len(self.origin))
        kernel.poll()
        if not column:
            return None
        first, last = 0, len(column) - 1
        trim = 2 if last > 5 else last // 3
        low, high = column[trim], column[last - trim]
        margin = self.tolerance * max(high - low, self.scale[i])
        while column[last] > high + margin:
            last -= 1
        while column[first] < low - margin:
            first += 1
        return column[first], column[(first + last + 1) >> 1], column[last]

    def _make_room(self, rows: "Rows", offsets: array, needed: array) -> bool:
        """Asks for scales at which the saturated channels' readings fit. Returns whether any must grow."""
        grown = False
        for i in self.clipped:
            found = self._range(rows, i)
            if found:
                low, middle, high = found
                if self.spread[i] < 0:
                    self.origin[i], offsets[i] = middle, 0.0
                centre = self.origin[i] + offsets[i] * self.scale[i]
                scale = max(high - centre, centre - low) * (1.25 / LIMIT)
                if scale > self.scale[i] or self.spread[i] < 0:
                    needed[i], grown = scale + _SMALLEST, True
        return grown

    def _survey(self, rows: "Rows", block: "Stack", offsets: array, needed: array) -> int:
        """Learns spreads from the block, asks anew for the scales that should change, and returns how many.

        The channels that have just grown learn from it as from one block. If a survey is due, the others learn too, and
        for them it stands for all since the last survey.
        """
        kernel, count, width = kernels.current(), rows.count, len(offsets)
        own, usual, changes = self._share(count), 0.0, 0
        if not self.wait:
            usual, self.surveyed = self._share(self.rows - self.surveyed), self.rows
        means = kernel.unpack(kernel.cross(kernel.pack(array("f", [1 / count] * count), 1), block))
        energies, poll, root, weights = kernel.energies(block), kernel.poll, sqrt, self.weights
        origins, levels, spreads, scales = self.origin, self.level, self.spread, self.scale
        clipped, faint, low = self.clipped, _FAINT * _FAINT, 1 / _DRIFT
        for i in range(width):
            share, energy = own if needed[i] else usual if i not in clipped else 0, energies[i]
            needed[i] = 0
            if not share or (not energy and i in self.missing):
                continue
            scale, mean = scales[i], means[i]
            level, old = levels[i], spreads[i] / scale
            if old < 0:
                level, old, share = origins[i], 0.0, 1.0
            # All in multiples of the scale, so that no square overflows.
            offset, old = offsets[i], old * old
            away, variance = (origins[i] - level) / scale + offset + mean, energy / count - mean * mean
            step = share * away
            new = root((1 - share) * (old + step * away) + (share * variance if variance > 0 else 0))
            levels[i] = level + step * scale
            spreads[i] = new * scale
            if weights:
                new /= weights[i]
            if variance < faint * old and self._recover(rows, i, offsets):
                needed[i] = spreads[i]
                changes += 1
            elif not (low < new < _DRIFT and -4 < offset < 4 and self.standardize):
                # No reading of this block lies further out than the root of its energy, so that much still fits.
                needed[i] = scale * max(new, min(1, root(energy) / LIMIT)) + _SMALLEST
                changes += 1
            if not i & 7:
                poll()
        return changes

    def _share(self, rows: int) -> float:
        return max(rows / self.rows, forgotten(rows, self.half_life))

    def _recover(self, rows: "Rows", i: int, offsets: array) -> bool:
        """Restarts a channel that moves, but far below its spread. Only a glitch or a past regime leaves it so."""
        last = (rows.count - 1) * len(offsets) + i
        found = self.half_life and rows.count > 7 and rows.values[i] != rows.values[last] and self._range(rows, i)
        if not found or not 0 < found[2] - found[0] < _FAINT * self.spread[i]:
            return False
        self.origin[i] = self.level[i] = found[1]
        self.spread[i], offsets[i] = LIMIT * (found[2] - found[0]), 0.0
        return True

    def _rescale(self, rows: "Rows", offsets: array, needed: array) -> "Stack":
        """Takes on new scales, moves those channels' origins to their means, and scales the rows again."""
        kernel, origins, scales = kernels.current(), self.origin, self.scale
        if not self.standardize:
            floor = FINEST * max(abs(x + offset * scale) for x, offset, scale in zip(origins, offsets, scales))
            # Some channels can only raise the shared scale. It falls when all have been looked at.
            self.unit = max(_SMALLEST if all(needed) else self.unit, floor, max(needed))
        for i, scale in enumerate(needed):
            scale = scale if self.standardize else self.unit
            if scale:
                old, shift = origins[i], offsets[i] * scales[i]
                origins[i] = old + shift
                scales[i] = max(scale, FINEST * abs(origins[i]), _SMALLEST)
                offsets[i] = (old - origins[i] + shift) / scales[i]
            if not i & 7:
                kernel.poll()
        self.offset = kernel.pack(offsets, 1)
        self.version += 1
        return self.apply(rows)
