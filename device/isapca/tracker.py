"""The quick tracker: a model with a short half-life, and a mean that is quicker still."""

from isapca import kernels
from isapca.kernels import BLOCK_BITS, LIMIT, MISSING, OFFSET_BITS, UNIT_BITS
from isapca.model import Model, forgotten

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.kernels import Stack
    from isapca.rows import Rows
    from isapca.scaler import Scaler

MEAN_HALF_LIFE = 1 / 8  # the quick mean's half-life, as a multiple of the subspace's


class Tracker(Model):
    """The subspace is that of the rows about `centre`, in scales from the origin, which forgets row by row.

    The scaler keeps its slow mean, so the scales, the monitor and the wire see the same block as on any model.
    """

    half_life: float

    def __init__(self, n_components: int, width: int, half_life: float, sparsity: float, scaler: "Scaler") -> None:
        super().__init__(n_components, width, half_life, sparsity, scaler)
        zeros = kernels.current().zeros
        self.centre, self._shift = zeros(1, width, OFFSET_BITS), zeros(1, width, BLOCK_BITS)
        self.squares = zeros(1, width, scaler.square_bits)
        self._centred: Stack = None
        self._weights: Stack = None
        self._count = 0

    def begin(self) -> None:
        super().begin()
        kernels.current().clear(self.squares, self.scaler.square_bits)

    def gather(self, rows: "Rows") -> None:
        kernel, scaler, count, seen = kernels.current(), self.scaler, rows.count, self.n_samples_seen_
        if not self.age:
            kernel.blend(self.centre, scaler.offset, 1.0, 1.0)
        block, _, missing = kernel.scale(rows, scaler.origin, scaler.scale, self.centre, self._centred)
        if missing:
            kernel.fill(block, missing, MISSING)
        self._centred, self._scores = block, kernel.mix(self.basis, block, self._scores)
        kernel.cross(self._scores, block, self.products)

        kernel.moments(block, self._shift, self.squares)
        kernel.clear(self._shift, OFFSET_BITS)
        kernel.cross(self._recency(count), block, self._shift)
        kernel.blend(self.centre, self._shift, max(count / seen, forgotten(count, MEAN_HALF_LIFE * self.half_life)))
        for channel in scaler.strays:
            self.rescaled(channel, 1, 0)

    def _recency(self, count: int) -> "Stack":
        """Forgetting row by row leaves the mean where the block ended, which is where the next one starts."""
        if count != self._count:
            kernel, keep = kernels.current(), 1 - forgotten(1, MEAN_HALF_LIFE * self.half_life)
            weights = [keep**age for age in range(count - 1, -1, -1)]
            whole = sum(weights)
            self._weights = kernel.pack([weight / whole for weight in weights], kernel.zeros(1, count, UNIT_BITS))
            self._count = count
        return self._weights

    def stacks(self) -> "dict[str, Stack]":
        return dict(super().stacks(), centre=self.centre, quick_squares=self.squares)

    def rescaled(self, channel: int, gain: float, shift: float) -> None:
        """The centre follows, but no further out than a scaled reading can be. The rest is soon forgotten."""
        kernel = kernels.current()
        kernel.put(self.centre, 0, channel, max(-LIMIT, min(kernel.get(self.centre, 0, channel) * gain + shift, LIMIT)))
