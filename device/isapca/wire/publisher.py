"""Keeps the host's copy of the model up to date, in both modes: a change goes out once it is large enough to matter."""

from array import array
from math import frexp, ldexp, log, sqrt

from isapca import kernels
from isapca.kernels import BLOCK_BITS, OFFSET_BITS, UNIT_BITS, portable
from isapca.kernels.portable import SPARE_BITS

portable.load("isapca.wire.publisher_loops")
from isapca.wire.publisher_loops import revise  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.model import Model
    from isapca.wire.writer import Writer

PUBLISHED, CHANNEL_GAP, UNIT, MEAN, SHIFT = 3, 10, 19, 25, 26  # contexts
UNITS_PER_OCTAVE = 32  # a published scale is within 1.1% of the model's

_MEAN_SLACK = 100  # in 512ths of a scale: how far a mean may move unpublished
# Loadings go in steps of up to the root of the unexplained share over the width, which adds a few percent to the error.
# That share counts for this much at most, so that they stay readable on noisy data.
_MOST_UNEXPLAINED = 0.25
_SETTLED_ROWS = 2048  # a younger model's loadings serve for only a few blocks, so they go in coarser steps
_QUIET_BLOCKS = 8  # the least between two revisions of the loadings, which only the quick tracker would undercut


def grid_of(code: int) -> float:
    """The step of a channel's mean and range: a power of two, from 1/32 to 1/16 of its scale."""
    return ldexp(1, code // UNITS_PER_OCTAVE - 4)


class Publisher:
    """The host holds `loadings`, and for each channel a scale by its code and a mean in steps of its grid.

    `offsets` and `biases` have BLOCK_BITS of fraction, and say in scales how far the model's mean is from its origin,
    and the published mean from the model's. `changed` lists the channels whose scale the last `publish` sent anew.
    """

    def __init__(self, writer: "Writer", model: "Model") -> None:
        self._writer, self._model = writer, model
        self.loadings = kernels.current().zeros(model.n_components, model.width, UNIT_BITS)
        self.codes, self.means, self.offsets, self.biases = (array("i", range(model.width)) for _ in range(4))
        self._rescaled = bytearray(model.width)
        model.scaler.listeners["wire"] = self._hear
        self.restart()

    def _hear(self, channel: int, gain: float, shift: float) -> None:
        self._rescaled[channel], self._refreshes = 1, -1

    def restart(self) -> None:
        """Forgets what the host held."""
        kernels.current().clear(self.loadings, UNIT_BITS)
        self._refreshes = -1
        self._shift = self._wait = 0
        self.key = True

    def publish(self) -> bool:
        """Call once for each block. Says whether the model has been refreshed since the last."""
        self._wait -= 1
        due = self._refreshes != self._model.refreshes
        self._writer.put(PUBLISHED, due)
        if due:
            self._channels()
            self._loadings()
            self._refreshes, self.key = self._model.refreshes, False
        return due

    def _channels(self) -> None:
        scaler, last, self.changed = self._model.scaler, -1, []
        for j, offset in zip(range(len(self.codes)), kernels.current().fixed(scaler.offset, OFFSET_BITS)):
            offset >>= OFFSET_BITS - BLOCK_BITS
            self.biases[j] -= offset - self.offsets[j]
            self.offsets[j] = offset
            if self.key or self._rescaled[j]:
                self._rescaled[j] = 0
                self.changed.append(j)
            elif -_MEAN_SLACK <= self.biases[j] <= _MEAN_SLACK:
                continue
            self._writer.put(CHANNEL_GAP, j - last)
            self._channel(j, scaler.origin[j], scaler.scale[j])
            last = j
        self._writer.put(CHANNEL_GAP, 0)

    def _channel(self, j: int, origin: float, scale: float) -> None:
        code, unit = round(log(scale, 2) * UNITS_PER_OCTAVE), ldexp(scale, -BLOCK_BITS)
        before, grid = self.codes[j - self.key] if j or not self.key else 0, grid_of(code)
        mean = round((origin + self.offsets[j] * unit) / grid)
        self._writer.put(UNIT, code - before)
        self._writer.put(MEAN, mean if self.key else mean - carried(self.means[j], before, code))
        self.codes[j], self.means[j] = code, mean
        self.biases[j] = round((mean * grid - origin) / unit) - self.offsets[j]
        self._writer.poll()

    def _loadings(self) -> None:
        kernel, model = kernels.current(), self._model
        square = min(model.unexplained(), _MOST_UNEXPLAINED) * max(1, _SETTLED_ROWS / model.age) / model.width
        shift = max(1, min(frexp(sqrt(square))[1], -1) + UNIT_BITS - 1)
        self._writer.put(SHIFT, shift - self._shift)
        self._shift = shift
        held, target = kernel.fixed(self.loadings, UNIT_BITS), kernel.fixed(model.loadings, UNIT_BITS)
        count = model.n_components if self._wait <= 0 else 0
        if count and model.centre is not None:
            self._wait = _QUIET_BLOCKS
        revise(0, 0, held, target, count, model.width, kernel.stride(model.width), shift, self._writer, SPARE_BITS)
        self.loadings = kernel.unfixed(held, self.loadings, UNIT_BITS)


def carried(mean: int, old_code: int, code: int) -> int:
    """A mean on the grid of a new scale, as the guess that its change is sent from."""
    down = code // UNITS_PER_OCTAVE - old_code // UNITS_PER_OCTAVE
    return mean >> down if down >= 0 else mean << -down if down > -4 else 0
