"""Bounded mode: every sample of a block, each within its channel's `max_error` of the reading."""

from array import array
from math import frexp, log, sqrt

from isapca import kernels
from isapca.kernels import portable
from isapca.wire.writer import Writer, clear, words_of

portable.load("isapca.wire.bounded_loops")
from isapca.wire.bounded_loops import FIELDS, encode  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.rows import Rows

LOADING_GAP, BOUND, UNIT, LOADING = 7, 17, 19, 20  # contexts, around those of the encoder and the loops
SMALLEST, LARGEST = 1e-30, 1e30
_SETTLED_BLOCKS = 8  # the first block's model is poor, so a better one follows this soon


def prepare(max_error: "Any", width: int) -> "Callable[[Writer, int, int], BoundedCoder]":
    """Checks a setting, and returns what makes its coder."""
    bounds = max_error if isinstance(max_error, (list, tuple)) else [max_error] * width
    if len(bounds) != width:
        raise ValueError("max_error has %d bounds for %d channels" % (len(bounds), width))
    for bound in bounds:
        if bound != "auto" and not (isinstance(bound, (int, float)) and (bound == 0 or SMALLEST <= bound <= LARGEST)):
            raise ValueError('max_error must be "auto", 0, or from 1e-30 to 1e30 to suit float32, not %r' % (bound,))
    noise = None
    if "auto" in bounds:
        from isapca.wire.noise import Noise

        noise = Noise(width)
    return lambda writer, count, _: BoundedCoder(writer, count, bounds, noise)


def bound_code(bound: float) -> int:
    """A float32's exponent and first eight bits of fraction, which rounds down."""
    fraction, exponent = frexp(bound)
    return (exponent + 125 << 8) + int(fraction * 512) if bound else 0


class Groups:
    """`of` has, for each channel, twice the first component that loads on it most, plus 1 for a negative loading."""

    def __init__(self, width: int) -> None:
        self.of, self._most = array("H", bytes(2 * width)), [0] * width

    def add(self, at: int, loading: int) -> None:
        component, channel = divmod(at, len(self.of))
        if abs(loading) > self._most[channel]:
            self._most[channel], self.of[channel] = abs(loading), 2 * component + (loading < 0)


class BoundedCoder:
    MODE = 1

    def __init__(self, writer: Writer, count: int, bounds: "Any", noise: "Any") -> None:
        self.writer, self.count, self.width = writer, count, len(bounds)
        self._wanted, self._noise = bounds, noise
        self.state = array("i", bytes(4 * FIELDS * self.width))
        self.column = array("i")
        self._blocks = 0
        self.wants_key = False

    def restart(self) -> None:
        clear(self.state, len(self.state))
        self._key = True

    def encode(self, rows: "Rows", rule: "Any", _: object) -> None:
        self._blocks += 1
        measured = self._noise.add(rows) if self._noise else False
        self.wants_key = self._blocks == _SETTLED_BLOCKS or (measured and not self._key)
        if self._key:
            self._key = False
            self._publish(rule)
        if len(self.column) < rows.count:
            self.column = array("i", bytes(4 * rows.count))
            self.scores = array("H", bytes(2 * rows.count * self.count))
            self.writer.reserve(3 * rows.count + 2)
        encode(0, 0, words_of(rows.values), rows.count, self)

    def _publish(self, rule: "Any") -> None:
        """A key's bounds, scales and loadings. They serve until the next key."""
        put, last, unit = self.writer.put, 0, 0
        self.bounds = array("H")
        for j, bound in enumerate(self._wanted):
            code = bound_code(self._noise.bound(j) if bound == "auto" else bound)
            scale = round(2.8854 * log(rule.scaler.scale[j]))
            put(BOUND, code - last)
            put(UNIT, scale - unit)
            self.bounds.append(code)
            last, unit = code, scale
            self.writer.poll()
        gain, last = 2 * sqrt(self.width), -1
        groups = Groups(self.width)
        for at, x in enumerate(kernels.current().unpack(rule.loadings)):
            if x and (loading := round(x * gain)):
                put(LOADING_GAP, at - last)
                put(LOADING, loading)
                groups.add(at, loading)
                last = at
            if not at & 15:
                self.writer.poll()
        put(LOADING_GAP, 0)
        self.groups = groups.of
