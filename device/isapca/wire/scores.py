"""Scores mode: a block as a level for each channel, plus scores on the published loadings.

This end mirrors what the host holds, in the estimator's scaled units, and sends a change only where it pays.
"""

from array import array
from math import frexp, isfinite, ldexp, log, sqrt

from isapca import kernels
from isapca.kernels import LIMIT, portable
from isapca.kernels.portable import SPARE_BITS
from isapca.wire.writer import Writer, clear, fill, words_of

portable.load("isapca.wire.score_loops")
from isapca.wire.score_loops import BIAS, count_missing, details, levels, revise  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.kernels import Stack
    from isapca.rows import Rows

# Contexts, after the encoder's and around those of the loops.
PARTS, CHANNEL_GAP, SAMPLE_GAP, RUN, ADRIFT = 3, 10, 11, 12, 13
STEP, ERROR, UNIT, ANCHOR, SHIFT = 17, 18, 19, 25, 26
# The bits of the PARTS token.
REVISED, NEW_STEP, RESCALED, PATCHED, ABSENT = 1, 2, 4, 8, 16

# A score's squared step, as a multiple of the residual for each component. Where channels vary mostly within blocks the
# scores carry the signal and get the finer steps; where they vary mostly from block to block the levels do.
_FINE, _COARSE = 1.5, 7.0
_LOADING_COST = 0.1  # the squared error in each row that a new loading must save, in squared steps
_REVIEW_BLOCKS = 4  # steps and loadings are reviewed this often, and loadings also in a block of twice the usual energy
_LEAST_RESIDUAL = 1e-4


def step_of(code: int) -> int:
    """In units of 2**-12. Four codes make an octave."""
    return (4 + (code & 3)) << (code >> 2)


def level_step(code: int, rows: int) -> int:
    """An error in a level counts in every row, so levels get finer steps."""
    code -= 2 * frexp(rows - 1)[1]
    return step_of(8 if code < 8 else 44 if code > 44 else code)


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


def _products() -> "Any":
    return __import__("isapca.wire.products_" + kernels.current().NAME, None, None, ("Products",)).Products


_products()  # is imported now, before sampling starts


class ScoreCoder:
    """`ratios` (Q12) are the host's units over the estimator's scales, and `base` (Q12) the host's levels."""

    MODE = 0
    wants_key = False

    def __init__(self, writer: Writer, count: int, width: int) -> None:
        self.writer, self.count, self.width = writer, count, width
        self._products = _products()(count, width)
        self.loadings, self.stride = self._products.loadings, self._products.stride
        self.published = array("H", bytes(2 * len(self.loadings)))
        self.gram = array("i", bytes(4 * count * count))
        vectors: Any = [array(kind, bytes(4 * width)) for kind in "iifff"]
        self.ratios, self.base, self._units, self._origin, self._scale = vectors
        self._residual = 0.0  # the usual variance, within a block, that the scores leave in a channel
        self._lively = 0.0  # twice a block's usual energy
        self._reviews = self._rows = 0
        writer.reserve(2 * count + 4)

    def restart(self) -> None:
        """Forgets what the host held."""
        fill(self.published, len(self.published), BIAS)
        clear(self.loadings, len(self.loadings))
        clear(self.gram, len(self.gram))
        self._version = -1
        self._step = self._error = self._shift = self._wait = 0
        self._absent: list[int] = []

    def encode(self, rows: "Rows", rule: "Any", block: "Stack") -> None:
        scaler, products = rule.scaler, self._products
        if block is None:
            block = scaler.apply(rows)
            energy = kernels.current().energy(block)
        else:
            energy = rule.energy
        if rows.count != self._rows:
            self._rows = rows.count
            self._plan = array(
                "H", (x for a, b, c, s in haar(rows.count) for x in (a, b, round(c * 16384), round(s * 16384)))
            )
            self.writer.poll()
        # The loops count in units that make the block's length nearly 2**14, and a step a whole number.
        exponent = (frexp(energy)[1] + 1 >> 1) - 14
        self._wait -= 1
        review = self._wait <= 0
        if review:
            self._review(rule, energy)
        code = self._code
        if code < 4 * exponent + 48:
            code = 4 * exponent + 48
        elif exponent < (code >> 2) - 20:
            exponent = (code >> 2) - 20
        moving = int(ldexp(energy, -2 * exponent)) - products.average(block, scaler.centre, exponent)

        parts = (review or energy > self._lively) * REVISED | (code != self._step) * NEW_STEP
        if parts or scaler.version != self._version or scaler.missing or scaler.clipped or self._absent:
            self._update(rows, rule, parts, code, energy)
        else:
            self.writer.put(PARTS, 0)
        offsets = levels(0, 0, products.means, self, level_step(code, rows.count), SPARE_BITS)
        stride = products.project(block, exponent)
        self.writer.poll()
        step = step_of(code - 48 - 4 * exponent)
        left = moving - details(products.scores, 0, stride, self._plan, rows.count, self, step, SPARE_BITS)
        # Rounding makes a difference of less than this unreliable.
        squares = ldexp(max(left, moving >> 13), 2 * exponent) / rows.count + ldexp(offsets + 1, -16)
        error = round(2.8854 * log(squares / self.width))
        self.writer.put(ERROR, error - self._error)
        self._error = error
        if review:
            self._learn(ldexp(max(0, left - products.scores[0]), 2 * exponent) / (rows.count * self.width))

    def _review(self, rule: "Any", energy: float) -> None:
        """Matches the step, and the price of a loading, to the residual."""
        # The default rule has its loadings ready on one block in eight, so a key falls into step with those.
        self._wait = _REVIEW_BLOCKS - (getattr(rule, "changes", 0) % _REVIEW_BLOCKS if self._version < 0 else 0)
        if not self._reviews:
            self._residual = energy / (self._rows * self.width) * max(0.0, 1 - sum(rule.explained()))
        self._lively += (2 * energy - self._lively) / min(self._reviews + 1, 4)
        within = min(1, self._lively / (2 * self._rows * self.width))
        residual = self._residual + _LEAST_RESIDUAL
        square = (_COARSE + (_FINE - _COARSE) * within) * residual * self.width / self.count
        self._code = quarter_octaves(sqrt(square)) + 40
        # Stale loadings raise the residual, and so the step. Without the limit that could run away.
        # On clean data the loadings' own error would be most of the residual, so there the limit is tighter.
        self._worth = min(_LOADING_COST * square, min(6, max(0.3, 40 * residual)) * residual) * self.count

    def _learn(self, residual: float) -> None:
        # One wild block must not coarsen the quiet ones after it.
        self._reviews = min(self._reviews + 1, 16)
        self._residual += (min(residual, 8 * (self._residual + _LEAST_RESIDUAL)) - self._residual) / self._reviews

    def _update(self, rows: "Rows", rule: "Any", parts: int, code: int, energy: float) -> None:
        """Sends the parts that most blocks do without."""
        put, scaler, absent = self.writer.put, rule.scaler, []
        if scaler.missing:
            words, end = words_of(rows.values), rows.count * self.width
            absent = [j for j in scaler.missing if count_missing(words, j, end, self.width) == rows.count]
        if scaler.version != self._version:
            parts |= RESCALED | REVISED
        if absent != self._absent:
            parts |= ABSENT
        if scaler.clipped or len(absent) < len(scaler.missing):
            parts |= PATCHED
        put(PARTS, parts)
        if parts & RESCALED:
            self._rescale(scaler)
        if parts & ABSENT:
            self._absent = absent
            for j, last in zip(absent, [-1] + absent):
                put(CHANNEL_GAP, j - last)
            put(CHANNEL_GAP, 0)
        if parts & PATCHED:
            self._patch(rows, scaler, kernels.current().unpack(scaler.centre))
        if parts & REVISED:
            self._revise(rule.loadings, energy / rows.count, parts & RESCALED)
        if parts & NEW_STEP:
            put(STEP, code - self._step)
            self._step = code

    def _revise(self, target: "Stack", variance: float, rescaled: int) -> None:
        reach = self._worth / (variance + 1e-9)
        fine = min(reach, 0.1 / self.width)
        # A key's loadings serve for long, whatever its own block needs.
        reach = 1024 * sqrt(min(reach, 1) if self._shift else fine)
        shift = max(1, frexp(1024 * sqrt(fine))[1])
        self.writer.put(SHIFT, shift - self._shift)
        self._shift = shift
        ints, down = self._products.target(target)
        revise(0, 0, ints, down, self, int(reach) + 1, shift, rescaled, SPARE_BITS)

    def _rescale(self, scaler: "Any") -> None:
        """Follows the estimator to its new origins and scales. Tells the host only where its own are now far off."""
        key, put, last, code = self._version < 0, self.writer.put, -1, 0
        self._version = scaler.version
        base, units, origins, scales = self.base, self._units, self._origin, self._scale
        for j, scale in enumerate(scaler.scale):
            origin = scaler.origin[j]
            if not key:
                if scale == scales[j] and origin == origins[j]:
                    continue
                ratio, level = units[j] / scale, ((origins[j] - origin) * 4096 + base[j] * scales[j]) / scale
            adrift = key or not abs(level) < 65536
            if adrift or not 0.7 < ratio < 1.4:
                before, code = code if key else quarter_octaves(units[j]), quarter_octaves(scale)
                put(CHANNEL_GAP, j - last)
                put(UNIT, code - before)
                put(ADRIFT, adrift)
                last, units[j] = j, 2 ** (code / 4)
                ratio = units[j] / scale
                if adrift:
                    grid = ldexp(1, (code >> 2) - 1)
                    anchor = round((origin + self._products.means[j] / 4096 * scale) / grid)
                    put(ANCHOR, anchor)
                    level = (anchor * grid - origin) / scale * 4096
            self.ratios[j], base[j], origins[j], scales[j] = round(4096 * ratio), round(level), origin, scale
            if not j & 7:
                self.writer.poll()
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
                        self.writer.put_float(values, row * width + j)
                row += run or 1
            self.writer.poll()
        put(SAMPLE_GAP, 0)
