"""Bounded mode: every sample of a block, each within its channel's `max_error` of the reading."""

from array import array
from math import frexp, log, sqrt

from isapca import kernels
from isapca.kernels import portable
from isapca.wire.writer import Writer, words_of

portable.load("isapca.wire.bounded_loops")
from isapca.wire.bounded_loops import FIELDS, encode  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from isapca.rows import Rows

LOADING_GAP, BOUND, UNIT, LOADING = 7, 17, 19, 20  # contexts, around those of the encoder and the loops
SMALLEST, LARGEST = 1e-30, 1e30
_SETTLED_BLOCKS = 8  # the first block's model is poor, so a better one follows this soon


def check(max_error: "Any", width: int) -> None:
    bounds = max_error if isinstance(max_error, (list, tuple)) else [max_error] * width
    if len(bounds) != width:
        raise ValueError("max_error has %d bounds for %d channels" % (len(bounds), width))
    for bound in bounds:
        if bound != "auto" and not (isinstance(bound, (int, float)) and (bound == 0 or SMALLEST <= bound <= LARGEST)):
            raise ValueError('max_error must be "auto", 0, or from 1e-30 to 1e30 to suit float32, not %r' % (bound,))


def bound_code(bound: float) -> int:
    """A float32's exponent and first eight bits of fraction, which rounds down."""
    fraction, exponent = frexp(bound)
    return (exponent + 125 << 8) + int(fraction * 512) if bound else 0


def groups_of(loadings: "Sequence[int]", width: int) -> array:
    """For each channel: twice the component that loads on it most, plus 1 if that loading is negative."""
    groups, most = array("H", bytes(2 * width)), [0] * width
    for at, loading in enumerate(loadings):
        if loading and abs(loading) > most[at % width]:
            most[at % width], groups[at % width] = abs(loading), at // width * 2 + (loading < 0)
    return groups


class BoundedCoder:
    MODE = 1

    def __init__(self, writer: Writer, count: int, width: int, max_error: "Any") -> None:
        self.writer, self.count, self.width = writer, count, width
        self._wanted = max_error if isinstance(max_error, (list, tuple)) else [max_error] * width
        self._noise = None
        if "auto" in self._wanted:
            from isapca.wire.noise import Noise

            self._noise = Noise(width)
        self.column = array("i")
        self._blocks = 0
        self.wants_key = False

    def restart(self) -> None:
        self.state = array("i", bytes(4 * FIELDS * self.width))
        self._key = True

    def encode(self, rows: "Rows", rule: "Any", _: object) -> None:
        self.poll = kernels.current().poll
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
            code = bound_code(self._noise.bound(j) if self._noise and bound == "auto" else bound)
            scale = round(2.8854 * log(rule.scaler.scale[j]))
            put(BOUND, code - last)
            put(UNIT, scale - unit)
            self.bounds.append(code)
            last, unit = code, scale
        gain, last = 2 * sqrt(self.width), -1
        loadings = array("h", [round(x * gain) if x else 0 for x in kernels.current().unpack(rule.loadings)])
        for at, loading in enumerate(loadings):
            if loading:
                put(LOADING_GAP, at - last)
                put(LOADING, loading)
                last = at
        put(LOADING_GAP, 0)
        self.groups = groups_of(loadings, self.width)
