"""Scores mode: a block as scores on the published loadings, a level for each channel, and a few exact readings.

This end takes the scores off the block just as the host will add them up, so it knows each sample's error.
"""

from array import array
from math import ceil, floor, log

from isapca import kernels
from isapca.kernels import BLOCK_BITS, LIMIT, OFFSET_BITS, bits_for, portable
from isapca.kernels.portable import SPARE_BITS
from isapca.wire.publisher import PUBLISHED, Publisher, grid_of
from isapca.wire.writer import clear, words_of

portable.load("isapca.wire.score_loops")
from isapca.wire.score_loops import correct, levels, outgrown, quantise, step_of  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.model import Model
    from isapca.rows import Rows
    from isapca.wire.writer import Writer

# Contexts, after the encoder's and around those of the publisher and the loops.
RANGE_GAP, CORRECTED_GAP, MEND_GAP, STEP, ERROR, MEND, RANGE = 4, 5, 0, 17, 18, 29, 31

_ONE = 1 << BLOCK_BITS
# An estimate is mended if it would be further than this many scales from its reading. A channel that rests within
# _LOPSIDED of an end of its range moves in bursts. Its scale swells while those are frequent, so it gets less.
_REACH, _BURST_REACH, _LOPSIDED = 4, 2, 1.0
MEND_STEP = 2  # scales
# A score's squared step, as a multiple of the variance that the model leaves for each component. Rounding then adds
# about a tenth of this to the error.
_COARSENESS = 1.7
_RANGE_SLACK = 0.5  # steps of a level by which a reading may lie outside its channel's published range
_FAR = 1024  # steps of a grid: over 32 scales, where no estimate is


def level_code(code: int, rows: int) -> int:
    """An error in a level counts in every row, so levels get finer steps: half the size for four times the rows."""
    while rows > 1:
        code, rows = code - 2, rows + 1 >> 1
    return code


def steps_to(value: float, grid: float, mean: int) -> int:
    """From a mean to an end of a range that was sent before. Both ends of the wire get the same integer."""
    return max(-_FAR, min(floor(max(-1e9, min(value / grid, 1e9))) - mean, _FAR))


class ScoreCoder:
    """The host rebuilds `mean + (level + scores @ loadings) * scale`, and holds that to the channel's range so far.

    The loops read the attributes: `levels` as the host has them, and `sums`, `squares`, `lows` and `highs` of a block.
    """

    MODE = 0
    wants_key = False

    def __init__(self, writer: "Writer", model: "Model") -> None:
        zeros, width = kernels.current().zeros, model.width
        self.writer, self.width, self._model = writer, width, model
        self.publisher = Publisher(writer, model)
        self.levels, self.reaches, self.corrections = (array(kind, range(width)) for kind in "iiI")
        self.suspects: list[tuple[int, int]] = []
        self.sums: Any = None
        self._stacks = [zeros(1, width, BLOCK_BITS) for _ in range(4)]
        self._scores = zeros(model.n_components, 1, BLOCK_BITS)
        self._trends = array("i", range(model.n_components))
        # Each channel's lowest and highest reading so far, strays aside; the same in steps of its grid from its mean,
        # as last sent; and how far a scaled reading may go before they are sent again.
        self._seen = array("f", (1e38, -1e38) * width)
        self._ranges = array("i", range(2 * width))
        self._sent = array("f", range(2 * width))

    def restart(self) -> None:
        """Forgets what the host held."""
        self.publisher.restart()
        for held in self.levels, self.corrections, self._trends:
            clear(held, len(held))
        self._code = self._error = 0

    def encode(self, rows: "Rows") -> None:
        kernel, model, key = kernels.current(), self._model, self.publisher.key
        scores = self._scores = kernel.mix(model.turn, model.project(rows), self._scores)
        due = self.publisher.due()
        self.writer.put(PUBLISHED, due)
        if due:
            self._publish(rows.count)
        self._widen(key)
        fixed = kernel.fixed(scores, BLOCK_BITS)
        self._quantise(fixed, rows.count)
        model.subtract(self.publisher.loadings, kernel.unfixed(fixed, scores, BLOCK_BITS))
        self._finish(rows)

    def _publish(self, rows: int) -> None:
        model = self._model
        self.publisher.publish()
        self.offsets = kernels.current().fixed(model.scaler.offset, OFFSET_BITS)
        square = _COARSENESS * model.unexplained() * max(model.total, 1.0) / model.n_components
        code = max(0, round(2 * log(square, 2)) + 4 * BLOCK_BITS)
        self.writer.put(STEP, code - self._code)
        self._code = code
        self._slack = int(_RANGE_SLACK * step_of(level_code(code, 32)))
        for j in range(self.width):
            self._allow(j)

    def _quantise(self, scores: "Any", rows: int) -> None:
        stride = kernels.current().stride(rows)
        quantise(0, 0, scores, len(self._trends), stride, rows, self._code, self._trends, self.writer, SPARE_BITS)

    def _extremes(self) -> None:
        kernel, (low, high, _, _) = kernels.current(), self._stacks
        kernel.extremes(self._model.block, low, high)
        self.lows, self.highs = kernel.fixed(low, BLOCK_BITS), kernel.fixed(high, BLOCK_BITS)

    def _widen(self, key: bool) -> None:
        """Sends the ends of the ranges that this block has outgrown, or in a key all."""
        self._extremes()
        j, last = -1, -1
        while True:
            j = (
                j + 1
                if key
                else outgrown(j + 1, 0, self.lows, self.highs, self.offsets, self._ranges, self.width, SPARE_BITS)
            )
            if j == self.width:
                return self.writer.put(RANGE_GAP, 0)
            for end in 2 * j, 2 * j + 1:
                if self._send_end(end, end - last, key):
                    last = end
            self._allow(j)

    def _send_end(self, end: int, gap: int, key: bool) -> bool:
        """Rounds inwards, so that no estimate is beyond a true reading. The grid holds 0, so no sign changes."""
        j, upper, scaler = end >> 1, end & 1, self._model.scaler
        scaled = (self.highs if upper else self.lows)[j] + (self.offsets[j] >> OFFSET_BITS - BLOCK_BITS)
        if not key and (scaled <= self._ranges[end] if upper else scaled >= self._ranges[end]):
            return False
        reading, grid = scaler.origin[j] + scaled * scaler.scale[j] / _ONE, grid_of(self.publisher.codes[j])
        self._seen[end] = (max if upper else min)(self._seen[end], reading)
        mean = self.publisher.means[j]
        steps = max(-_FAR, min(self._seen[end] / grid - mean, _FAR))
        steps = floor(steps + 0.25) if upper else ceil(steps - 0.25)  # a scaled reading is off by less than that
        before = 0 if key else steps_to(self._sent[end], grid, mean)
        self.writer.put(RANGE_GAP, gap)
        self.writer.put(RANGE, steps - before if upper else before - steps)
        self._sent[end] = (mean + steps) * grid
        return True

    def _allow(self, j: int) -> None:
        origin, gain = self._model.scaler.origin[j], _ONE / self._model.scaler.scale[j]
        for end, slack in (2 * j, -self._slack), (2 * j + 1, self._slack):
            self._ranges[end] = int(max(-1e6, min((self._seen[end] - origin) * gain, 1e6))) + slack
        centre = self.publisher.centres[j]
        lopsided = min(centre - self._ranges[2 * j], self._ranges[2 * j + 1] - centre) < _LOPSIDED * _ONE + self._slack
        self.reaches[j] = int((_BURST_REACH if lopsided else _REACH) * _ONE)
        self.writer.poll()

    def _finish(self, rows: "Rows") -> None:
        """Sends the levels, the corrections and the error, given the residuals in the model's block."""
        kernel, count, (_, _, sums, squares) = kernels.current(), rows.count, self._stacks
        bits = min(bits_for(count * 4 * LIMIT * LIMIT), 2 * BLOCK_BITS - 1)
        kernel.clear(sums, BLOCK_BITS)
        kernel.clear(squares, bits)
        kernel.moments(self._model.block, sums, squares)
        self.sums, self.squares = kernel.fixed(sums, BLOCK_BITS), kernel.fixed(squares, bits)
        self._extremes()
        step = step_of(level_code(self._code, count))
        error = levels(0, 0, self, count, step, 2 * BLOCK_BITS - bits, SPARE_BITS) / (1 << bits)
        error -= self._mend(count) / self.width
        self._correct(rows)
        code = round(2 * log(max(error / count, 1e-6), 2))
        self.writer.put(ERROR, code - self._error)
        self._error = code

    def _mend(self, count: int) -> float:
        """Moves the estimates that are beyond reach of their readings. Returns the squared error that this removes."""
        get, block, put, last, saved = kernels.current().get, self._model.block, self.writer.put, -1, 0.0
        for j, level in self.suspects:
            for row in range(count):
                miss = get(block, j, row) - level / _ONE
                if abs(miss) * _ONE > self.reaches[j]:
                    steps = round(miss / MEND_STEP)
                    put(MEND_GAP, j * count + row - last)
                    put(MEND, steps)
                    last, saved = j * count + row, saved + miss * miss - (miss - steps * MEND_STEP) ** 2
            self.writer.poll()
        self.suspects.clear()
        put(MEND_GAP, 0)
        return saved

    def _correct(self, rows: "Rows") -> None:
        """Sends what the block could not hold: missing readings, and strays exactly as they were."""
        scaler, last = self._model.scaler, -1
        if scaler.strays or scaler.missing:
            words, marks = words_of(rows.values), bytearray(rows.count)
            for j in sorted(set(scaler.missing + list(scaler.strays))):
                for row in scaler.strays.get(j, ()):
                    marks[row] = 1
                self.writer.put(CORRECTED_GAP, j - last)
                correct(0, 0, words, j, self.width, rows.count, marks, self)
                self.writer.poll()
                last = j
        self.writer.put(CORRECTED_GAP, 0)
