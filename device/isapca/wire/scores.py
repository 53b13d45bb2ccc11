"""Scores mode: a block as scores on the published loadings, a level for each channel, and a few exact readings.

This end takes the scores off the block just as the host will add them up, so it knows each sample's error.
"""

from array import array
from math import log

from isapca import kernels
from isapca.kernels import BLOCK_BITS, LIMIT, bits_for, portable
from isapca.kernels.portable import SPARE_BITS
from isapca.wire.publisher import Publisher
from isapca.wire.ranges import Ranges
from isapca.wire.writer import NUMBER, clear, words_of

portable.load("isapca.wire.score_loops")
from isapca.wire.score_loops import correct, levels, quantise, step_of  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.model import Model
    from isapca.rows import Rows
    from isapca.wire.writer import Writer

CORRECTED_GAP, STEP, ERROR, MEND = 5, 17, 18, 29  # contexts, around those of the encoder, the publisher and the loops

# These count in 512ths of a scale. An estimate that would be further than its channel's reach from the reading is
# mended, in steps of MEND_STEP. A channel that rests within _LOPSIDED of an end of its range moves in bursts: its scale
# swells while those are frequent, so its reach is shorter.
_REACH, _BURST_REACH, _LOPSIDED, MEND_STEP = 1792, 1024, 512, 1024
# A score's squared step, as a multiple of the variance that the model leaves for each component. Rounding then adds
# about a tenth of this to the error.
_COARSENESS = 1.4
_USUAL_ROWS = 32


def level_code(code: int, rows: int) -> int:
    """An error in a level counts in every row, so levels get finer steps: half the size for four times the rows."""
    while rows > 1:
        code, rows = code - 2, rows + 1 >> 1
    return code


class ScoreCoder:
    """The host rebuilds `mean + (level + scores @ loadings) * scale`, and holds that to the channel's range.

    The public attributes are for the loops. `code` sets the steps, `trends` are the scores' last means, and `levels`
    and `corrections` each channel's last.
    """

    MODE = 0
    wants_key = False

    def __init__(self, writer: "Writer", model: "Model") -> None:
        zeros, width = kernels.current().zeros, model.width
        self.writer, self.count, self.width, self._model = writer, model.n_components, width, model
        self.publisher = Publisher(writer, model)
        self._ranges = Ranges(writer, model, self.publisher)
        self.levels, self.reaches, self.lows, self.highs = (array("i", range(width)) for _ in range(4))
        self.trends, self.corrections = array("i", range(self.count)), array("I", range(width))
        self._sums, self._squares = zeros(1, width, BLOCK_BITS), zeros(1, width, BLOCK_BITS)
        self._scores = zeros(self.count, 1, BLOCK_BITS)
        self._rows = 0
        writer.reserve(3 * self.count + 2)

    def restart(self) -> None:
        """Forgets what the host held."""
        self.publisher.restart()
        for held in self.levels, self.corrections, self.trends:
            clear(held, len(held))
        self.code = self._error = 0

    def encode(self, rows: "Rows") -> None:
        self._scores = kernels.current().mix(self._model.turn, self._model.project(rows), self._scores)
        key = self.publisher.key
        if self.publisher.publish():
            self._follow(rows.count)
        for j in self._ranges.widen(key):
            self._set_reach(j)
        if rows.count != self._rows:
            self._rows, self.step = rows.count, step_of(level_code(self.code, rows.count))
            self._stride = kernels.current().stride(rows.count)
            self._bits = min(bits_for(rows.count * 4 * LIMIT * LIMIT), 2 * BLOCK_BITS - 1)
        self._send_scores()
        error = self._send_levels() - self._mend()
        if self._model.scaler.strays or self._model.scaler.missing:
            self._correct(rows)
        self.writer.put(CORRECTED_GAP, 0)
        self._send_error(error)

    def _follow(self, rows: int) -> None:
        """Matches the steps to a refreshed model."""
        model = self._model
        square = _COARSENESS * model.unexplained() * max(model.total, 1.0) / self.count
        square *= min(1, rows / _USUAL_ROWS) ** 0.5  # a short block is mostly its frame, so finer steps cost little
        code = max(0, round(2 * log(square, 2)) + 4 * BLOCK_BITS)
        self.writer.put(STEP, code - self.code)
        self.code, self._rows = code, 0
        self._slack = step_of(level_code(code, _USUAL_ROWS)) >> 1  # by which a range may lag
        self._ranges.follow(self._slack)
        for j in range(self.width):
            self._set_reach(j)

    def _set_reach(self, j: int) -> None:
        lows, highs = self._ranges.limits
        self.reaches[j] = _BURST_REACH if min(-lows[j], highs[j]) < _LOPSIDED + self._slack else _REACH

    def _send_scores(self) -> None:
        scores = kernels.current().fixed(self._scores, BLOCK_BITS)
        quantise(0, 0, scores, self._stride, self._rows, self, SPARE_BITS)
        self._model.subtract(self.publisher.loadings, kernels.current().unfixed(scores, self._scores, BLOCK_BITS))

    def _send_levels(self) -> int:
        """Returns a channel's mean squared error over the block, with `_bits` of fraction."""
        kernel = kernels.current()
        kernel.clear(self._sums, BLOCK_BITS)
        kernel.clear(self._squares, self._bits)
        kernel.moments(self._model.block, self._sums, self._squares)
        self.sums, self.squares = kernel.fixed(self._sums, BLOCK_BITS), kernel.fixed(self._squares, self._bits)
        return levels(0, 0, self, self._rows, 2 * BLOCK_BITS - self._bits, SPARE_BITS)

    def _mend(self) -> int:
        """Moves the estimates that are out of reach of their readings. Returns the error that this removes."""
        self._last, saved = -1, 0
        for j in kernels.current().outside(self._model.block, self.lows, self.highs):
            saved += self._mend_channel(j)
        self.writer.put(NUMBER, 0)
        return saved // self.width

    def _mend_channel(self, j: int) -> int:
        reach, saved = self.reaches[j], 0
        for at, residual in enumerate(kernels.current().column(self._model.block, j), j * self._rows):
            miss = residual - self.lows[j] - reach
            if abs(miss) > reach:
                steps = (miss + MEND_STEP // 2) // MEND_STEP
                self.writer.put(NUMBER, at - self._last)
                self.writer.put(MEND, steps)
                self._last = at
                saved += (2 * miss - steps * MEND_STEP) * steps * MEND_STEP >> 2 * BLOCK_BITS - self._bits
        self.writer.poll()
        return saved

    def _send_error(self, error: int) -> None:
        code = round(2 * (log(max(error, 1) / self._rows, 2) - self._bits))
        self.writer.put(ERROR, code - self._error)
        self._error = code

    def _correct(self, rows: "Rows") -> None:
        """Sends what the block could not hold: missing readings, and strays exactly as they were."""
        scaler, last = self._model.scaler, -1
        words, marks = words_of(rows.values), bytearray(rows.count)
        for j in sorted(set(scaler.missing + list(scaler.strays))):
            for row in scaler.strays.get(j, ()):
                marks[row] = 1
            self.writer.put(CORRECTED_GAP, j - last)
            correct(0, 0, words, j, self.width, rows.count, marks, self)
            self.writer.poll()
            last = j
