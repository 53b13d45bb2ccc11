"""Keeps the host's copy of the model up to date, in both modes: a change goes out once it is large enough to matter."""

from array import array
from math import frexp, ldexp, log, sqrt

from isapca import kernels
from isapca.kernels import BLOCK_BITS, UNIT_BITS, portable
from isapca.kernels.portable import SPARE_BITS

portable.load("isapca.wire.publisher_loops")
from isapca.wire.publisher_loops import revise  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.model import Model
    from isapca.wire.writer import Writer

PUBLISHED, CHANNEL_GAP, UNIT, MEAN, SHIFT = 3, 10, 19, 25, 26  # contexts
UNITS_PER_OCTAVE = 32  # a published scale is within 1.1% of the model's

_MEAN_SLACK = 0.2  # scales that a mean may move unpublished
# Loadings go in steps of up to the root of the unexplained share over the width, which adds a few percent to the error.
# That share counts for this much at most, so that they stay readable on noisy data.
_MOST_UNEXPLAINED = 0.25
_SETTLED_ROWS = 2048  # a younger model's loadings serve for only a few blocks, so they go in coarser steps
_QUIET_BLOCKS = 8  # the least between two revisions, which only the quick tracker would undercut


def grid_of(code: int) -> float:
    """The step of a channel's mean and range: a power of two, from 1/32 to 1/16 of its scale."""
    return ldexp(1, code // UNITS_PER_OCTAVE - 4)


class Publisher:
    """The host holds `loadings`, and for each channel a scale by its code and a mean in steps of its grid.

    `centres` are those means as a scaled block has them: in scales from the origin, with BLOCK_BITS of fraction.
    """

    def __init__(self, writer: "Writer", model: "Model") -> None:
        self._writer, self._model = writer, model
        self.loadings = kernels.current().zeros(model.n_components, model.width, UNIT_BITS)
        self.codes, self.means, self.centres = (array("i", range(model.width)) for _ in range(3))
        self._known = array("f", range(2 * model.width))  # the origins and scales that `centres` are relative to
        self.restart()

    def restart(self) -> None:
        """Forgets what the host held."""
        kernels.current().clear(self.loadings, UNIT_BITS)
        self._refreshes = -1
        self._shift = self._wait = 0
        self.key = True

    def due(self) -> bool:
        """Call once for each block, and then `publish` if so."""
        self._wait -= 1
        return self._refreshes != self._model.refreshes

    def publish(self) -> None:
        review = self._wait <= 0
        self._channels(review)
        self._loadings(review)
        self._refreshes, self.key = self._model.refreshes, False
        if review and self._model.centre is not None:
            self._wait = _QUIET_BLOCKS

    def _channels(self, review: bool) -> None:
        scaler, known, put, last = self._model.scaler, self._known, self._writer.put, -1
        offsets, slack = kernels.current().unpack(scaler.offset), _MEAN_SLACK * (1 << BLOCK_BITS)
        for j, scale in enumerate(scaler.scale):
            origin = scaler.origin[j]
            moved = self.key or scale != known[2 * j + 1] or origin != known[2 * j]
            if moved or (review and abs(offsets[j] * (1 << BLOCK_BITS) - self.centres[j]) > slack):
                put(CHANNEL_GAP, j - last)
                self._channel(j, origin, scale, offsets[j])
                last = j
        put(CHANNEL_GAP, 0)

    def _channel(self, j: int, origin: float, scale: float, offset: float) -> None:
        code = round(log(scale) * (UNITS_PER_OCTAVE / log(2)))
        grid = grid_of(code)
        mean = round((origin + offset * scale) / grid)
        if self.key:
            before, guess = self.codes[j - 1] if j else 0, 0
        else:
            before = self.codes[j]
            guess = carried(self.means[j], before, code)
        self._writer.put(UNIT, code - before)
        self._writer.put(MEAN, mean - guess)
        self.codes[j], self.means[j] = code, mean
        self.centres[j] = round((mean * grid - origin) / scale * (1 << BLOCK_BITS))
        self._known[2 * j], self._known[2 * j + 1] = origin, scale
        self._writer.poll()

    def _loadings(self, review: bool) -> None:
        kernel, model = kernels.current(), self._model
        square = min(model.unexplained(), _MOST_UNEXPLAINED) * max(1, _SETTLED_ROWS / model.age) / model.width
        shift = max(1, min(frexp(sqrt(square))[1], -1) + UNIT_BITS - 1)
        self._writer.put(SHIFT, shift - self._shift)
        self._shift = shift
        held, target = kernel.fixed(self.loadings, UNIT_BITS), kernel.fixed(model.loadings, UNIT_BITS)
        count = model.n_components if review else 0
        revise(0, 0, held, target, count, model.width, kernel.stride(model.width), shift, self._writer, SPARE_BITS)
        self.loadings = kernel.unfixed(held, self.loadings, UNIT_BITS)


def carried(mean: int, old_code: int, code: int) -> int:
    """A mean on the grid of a new scale, as the guess that its change is sent from."""
    down = code // UNITS_PER_OCTAVE - old_code // UNITS_PER_OCTAVE
    return mean >> down if down >= 0 else mean << -down if down > -4 else 0
