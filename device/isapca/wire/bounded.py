"""Bounded mode: every sample of a block, each within its channel's `max_error` of the reading."""

from array import array
from math import frexp

from isapca import kernels
from isapca.kernels import UNIT_BITS, portable
from isapca.wire.publisher import Publisher
from isapca.wire.writer import Writer, clear, words_of

portable.load("isapca.wire.bounded_loops")
from isapca.wire.bounded_loops import FIELDS, encode  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from isapca.model import Model
    from isapca.rows import Rows

BOUND = 17  # a context
SMALLEST, LARGEST = 1e-30, 1e30
_SETTLED_BLOCKS = 32  # the first measurement of the noise is rough, so a better one follows this soon


def prepare(max_error: "Any", width: int) -> "Callable[[Writer, Model], BoundedCoder]":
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
    return lambda writer, model: BoundedCoder(writer, model, bounds, noise)


def bound_code(bound: float) -> int:
    """A float32's exponent and first eight bits of fraction, which rounds down."""
    fraction, exponent = frexp(bound)
    return (exponent + 125 << 8) + int(fraction * 512) if bound else 0


def groups_of(loadings: "Sequence[int]", count: int, width: int, stride: int) -> array:
    """For each channel, twice the first component that loads on it most, plus 1 for a negative loading."""
    groups = array("H", range(width))
    for j in range(width):
        most = group = 0
        for i in range(count):
            loading = loadings[i * stride + j]
            if abs(loading) > most:
                most, group = abs(loading), 2 * i + (loading < 0)
        groups[j] = group
        if not j & 15:
            kernels.current().poll()
    return groups


class BoundedCoder:
    MODE = 1

    def __init__(self, writer: Writer, model: "Model", bounds: "Any", noise: "Any") -> None:
        self.writer, self.count, self.width = writer, model.n_components, len(bounds)
        self._wanted, self._noise = bounds, noise
        self._publisher = Publisher(writer, model)
        self.state = array("i", range(FIELDS * self.width))
        self.column = array("i")
        self._blocks = 0
        self.wants_key = False

    def restart(self) -> None:
        clear(self.state, len(self.state))
        self._publisher.restart()

    def encode(self, rows: "Rows") -> None:
        kernel, publisher = kernels.current(), self._publisher
        measured = self._noise.add(rows) if self._noise else False
        self._blocks += 1
        self.wants_key = (measured and not publisher.key) or (self._blocks == _SETTLED_BLOCKS and bool(self._noise))
        if publisher.key:
            self._send_bounds()
        if publisher.publish():
            loadings = kernel.fixed(publisher.loadings, UNIT_BITS)
            self.groups = groups_of(loadings, self.count, self.width, kernel.stride(self.width))
        if len(self.column) < rows.count:
            self.column = array("i", range(rows.count))
            self.scores = array("H", bytes(2 * rows.count * self.count))
            self.writer.reserve(3 * rows.count + 2)
        encode(0, 0, words_of(rows.values), rows.count, self)

    def _send_bounds(self) -> None:
        """They serve until the next key."""
        self.bounds = array("H")
        for j, bound in enumerate(self._wanted):
            code = bound_code(self._noise.bound(j) if bound == "auto" else bound)
            self.writer.put(BOUND, code - (self.bounds[-1] if j else 0))
            self.bounds.append(code)
