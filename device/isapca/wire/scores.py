"""Scores mode: a block as a level for each channel, plus scores on the published loadings.

This end mirrors what the host holds, in the estimator's scaled units, and sends a change only where it pays.
"""

from array import array
from math import frexp, isfinite, ldexp, log, sqrt

from isapca import kernels
from isapca.kernels import LIMIT, portable
from isapca.kernels.portable import SPARE_BITS
from isapca.wire import products

portable.load("isapca.wire.score_loops")
from isapca.wire.score_loops import count_missing, details, levels, revise  # noqa: E402
from isapca.wire.writer import Writer, words_of  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.kernels import Stack
    from isapca.rows import Rows

# Contexts, after the encoder's and around those of the loops.
PARTS, CHANNEL_GAP, SAMPLE_GAP, RUN, ADRIFT = 3, 10, 11, 12, 13
STEP, ERROR, UNIT, ANCHOR, SHIFT = 17, 18, 19, 25, 26
# The bits of the PARTS token.
RESCALED, ABSENT, PATCHED = 1, 2, 4

_COARSENESS = 2.0  # a score's step, as a multiple of the residual that each component would have to carry
_PATIENCE = 2.0  # how wrong a loading may be: its squared error in multiples of one channel's residual
_LEAST_RESIDUAL = 1e-4


def step_of(code: int) -> int:
    """In units of 2**-12. Four codes make an octave."""
    return (4 + (code & 3)) << (code >> 2)


def level_step(code: int, rows: int) -> int:
    """An error in a level counts in every row, so levels get finer steps."""
    while rows > 1:
        rows = (rows + 1) >> 1
        code -= 2
    return step_of(min(max(code, 8), 44))


def haar(rows: int) -> "list[tuple[int, int, float, float]]":
    """The rotations `(a, b, cos, sin)` of an orthonormal Haar transform of any length, finest first."""
    turns, span = [], 1
    while span < rows:
        for a in range(0, rows - span, 2 * span):
            share = span / min(2 * span, rows - a)
            turns.append((a, a + span, sqrt(share), sqrt(1 - share)))
        span *= 2
    return turns


def quarter_octaves(x: float) -> int:
    return round(5.7708 * log(x))


class ScoreCoder:
    """`ratios` (Q12) are the host's units over the estimator's scales, and `base` (Q12) the host's levels."""

    MODE = 0
    wants_key = False

    def __init__(self, writer: Writer, count: int, width: int) -> None:
        self.writer, self.count, self.width = writer, count, width
        self._kernel = kernels.current()
        self._products = (products.ArrayProducts if self._kernel.NAME == "arrays" else products.IntegerProducts)(
            count, width
        )
        self.loadings, self.stride = self._products.loadings, self._products.stride
        self.ratios, self.base = array("i", bytes(4 * width)), array("i", bytes(4 * width))
        self._units = array("h", bytes(2 * width))
        self._origin, self._scale = array("f", bytes(4 * width)), array("f", bytes(4 * width))
        self._residual = 0.0  # the usual variance, within a block, that the scores leave in a channel
        self._blocks = self._rows = 0
        self._means: Stack = None
        writer.reserve(2 * width + count + 2)

    def restart(self) -> None:
        """Forgets what the host held."""
        size = len(self.loadings)
        self.published = array("H", b"\x00\x40" * size)
        self.loadings[:] = array("i", bytes(4 * size))
        self.gram = array("i", bytes(4 * self.count * self.count))
        self._version = -1
        self._step = self._error = self._shift = 0
        self._absent: list[int] = []

    def encode(self, rows: "Rows", pca: "Any", block: "Stack") -> None:
        kernel, put, rule, count = self._kernel, self.writer.put, pca.rule, rows.count
        scaler = rule.scaler
        if block is None:
            block, centre = scaler.apply(rows), scaler.offset
            energy = kernel.energy(block)
        else:
            centre, energy = scaler.centre, rule.energy
        if count != self._rows:
            self._resize(count)
        means = self._means = kernel.cross(self._average, block, self._means)
        moving = max(0.0, energy - count * kernel.energy(means))
        kernel.blend(means, centre, 1.0)

        absent: list[int] = []
        if scaler.missing:
            words, end = words_of(rows.values), count * self.width
            absent = [j for j in scaler.missing if count_missing(words, j, end, self.width) == count]
        patched = bool(scaler.clipped) or len(absent) < len(scaler.missing)
        rescaled = scaler.version != self._version
        put(PARTS, rescaled * RESCALED | (absent != self._absent) * ABSENT | patched * PATCHED)
        if rescaled:
            self._rescale(scaler, kernel.unpack(means))
        if absent != self._absent:
            self._absent = absent
            for j, last in zip(absent, [-1] + absent):
                put(CHANNEL_GAP, j - last)
            put(CHANNEL_GAP, 0)
        if patched:
            self._patch(rows, scaler, kernel.unpack(centre))

        samples = count * self.width
        if not self._blocks:
            self._residual = moving / samples * max(0.0, 1 - sum(rule.explained()))
        residual = self._residual + _LEAST_RESIDUAL
        self._revise(rule.loadings, residual, moving / count, rescaled)

        # The loop wants the block's length under 2**14 of some unit, and the step a whole number of them.
        exponent = (frexp(energy)[1] + 1 >> 1) - 14
        code = max(quarter_octaves(_COARSENESS * sqrt(residual * self.width / self.count)) + 40, 4 * exponent + 48)
        exponent = max(exponent, (code >> 2) - 20)
        put(STEP, code - self._step)
        self._step = code
        where, down = self._products.integers(means, -12)
        offsets = levels(0, 0, where, down, self, level_step(code, count), SPARE_BITS)
        y, stride = self._products.project(block, exponent)
        saved = details(y, 0, stride, self._plan, count, self, step_of(code - 48 - 4 * exponent), SPARE_BITS)

        left = max(moving - ldexp(saved, 2 * exponent), 1e-4 * energy)
        error = quarter_octaves(sqrt((left + count * offsets / 65536) / samples + 1e-6))
        put(ERROR, error - self._error)
        self._error = error
        # One wild block must not coarsen the quiet ones after it.
        self._blocks += 1
        now = min(max(0.0, left - ldexp(y[0], 2 * exponent)) / samples, 8 * residual)
        self._residual += (now - self._residual) / min(self._blocks, 64)

    def _resize(self, count: int) -> None:
        self._rows = count
        self._average = self._kernel.pack([1 / count] * count, 1)
        self._plan = array("H", [x for a, b, c, s in haar(count) for x in (a, b, round(c * 16384), round(s * 16384))])

    def _revise(self, target: "Stack", residual: float, variance: float, rescaled: bool) -> None:
        reach = 1024 * sqrt(min(_PATIENCE * residual * self.count / (variance + 1e-9), 0.4 / self.width))
        shift = max(1, frexp(reach)[1] - 1)
        self.writer.put(SHIFT, shift - self._shift)
        self._shift = shift
        ints, down = self._products.integers(target, -10)
        revise(0, 0, ints, down, self, int(reach) + 1, shift, rescaled, SPARE_BITS)

    def _rescale(self, scaler: "Any", means: array) -> None:
        """Follows the estimator to its new origins and scales. Tells the host only where its own are now far off."""
        key, put, last, unit = self._version < 0, self.writer.put, -1, 0
        self._version = scaler.version
        ratios, base, codes, origins, scales = self.ratios, self.base, self._units, self._origin, self._scale
        for j, scale in enumerate(scaler.scale):
            origin = scaler.origin[j]
            if key:
                ratio = level = 0.0
            elif scale == scales[j] and origin == origins[j]:
                continue
            else:
                unit = codes[j]
                ratio, level = 2 ** (unit / 4) / scale, (origins[j] - origin + base[j] / 4096 * scales[j]) / scale
            adrift = key or not abs(level - means[j]) < 1.5 * LIMIT
            if adrift or not 0.75 < ratio < 1.33:
                codes[j] = code = quarter_octaves(scale)
                put(CHANNEL_GAP, j - last)
                put(UNIT, code - unit)
                put(ADRIFT, adrift)
                last, unit, ratio = j, code, 2 ** (code / 4) / scale
                if adrift:
                    grid = ldexp(1, (code >> 2) - 1)
                    anchor = round((origin + means[j] * scale) / grid)
                    put(ANCHOR, anchor)
                    level = (anchor * grid - origin) / scale
            ratios[j], base[j], origins[j], scales[j] = round(4096 * ratio), round(4096 * level), origin, scale
            if not j & 15:
                self._kernel.poll()
        put(CHANNEL_GAP, 0)

    def _patch(self, rows: "Rows", scaler: "Any", centre: array) -> None:
        """Lists what the scaled block could not hold: runs of missing readings, and spikes exactly as they were."""
        put, count, width, values, last = self.writer.put, rows.count, self.width, rows.values, -1
        for j in sorted(set(scaler.clipped + scaler.missing) - set(self._absent)):
            middle, reach, row = scaler.origin[j] + centre[j] * scaler.scale[j], 0.99 * LIMIT * scaler.scale[j], 0
            while row < count:
                run = 0
                while row + run < count and not isfinite(values[(row + run) * width + j]):
                    run += 1
                if run or abs(values[row * width + j] - middle) > reach:
                    put(SAMPLE_GAP, j * count + row - last)
                    put(RUN, run)
                    last = j * count + row
                    if not run:
                        self.writer.put_float(values[row * width + j])
                row += run or 1
            self._kernel.poll()
        put(SAMPLE_GAP, 0)
