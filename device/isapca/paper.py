"""Algorithm 1 of Saleh and Villanyi's ISAPCA paper, as printed. Vectors are rows here, and columns there."""

import sys

from isapca import kernels
from isapca.kernels import LIMIT, UNIT_BITS, bits_for
from isapca.model import MAX_BLOCK, Model
from isapca.unscaled import SharedScaler

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from isapca.kernels import Stack
    from isapca.rows import Rows

_ABSURD = 1e4  # scales from the mean. The paper takes every reading as it is, and so does this up to there
_PATIENCE = 100 if sys.implementation.name == "cpython" else 5  # rounds of power steps worth waiting for
_WIDENINGS = 12  # each brings half of the strays in, which is enough for 4,096 of them
_WEIGHT_BITS = 15  # a step moves the weights by too little for a basis's usual 13


class _Credulous(SharedScaler):
    def credit(self, distance: float, scale: float, step: float) -> float:
        return 1.0 if distance < _ABSURD * scale else super().credit(distance, scale, step)


class Paper(Model):
    """Each block is one batch, and `moments` holds the weights W.

    The paper does no scaling. The scaler here only finds one unit for all channels, which the step size undoes.
    """

    paper_settings: "tuple[float, float, float]"

    def __init__(self, n_components: int, width: int, settings: "tuple[float, float, float]") -> None:
        super().__init__(n_components, width, None, 0.0, _Credulous(width))
        self.paper_settings = settings
        self._weights = kernels.current().zeros(n_components, width, _WEIGHT_BITS)

    def learn(self, rows: "Rows", restrain: "Callable[[Stack], object] | None" = None) -> None:
        kernel, scaler, count, k = kernels.current(), self.scaler, rows.count, self.n_components
        self._fit(rows, restrain)
        scaler.survey(count, 1 - self.paper_settings[0] if self.age else 1.0)  # steps 1, 4 and 5; Eq. 2
        self.see(rows)  # step 6
        self._fit(rows, restrain)
        self.total = sum(kernel.unpack(scaler.squares)) / count
        if not self.age:
            self._start(rows)
        narrow = kernel.mix(self.basis, self.block, kernel.zeros(k, count, bits_for(self.largest_score, UNIT_BITS)))
        sums = kernel.zeros(k, k, bits_for(count * self.largest_score**2))
        kernel.cross(narrow, narrow, sums)
        gram = kernel.unpack(sums)
        self.variances = [gram[i * (k + 1)] / count for i in range(k)]
        if self.age:
            self._climb(rows, [x if i % k >= i // k else 0.0 for i, x in enumerate(gram)])
        self._weights = kernel.orthonormalise(self.moments, self._weights)[0]  # Eq. 7
        for stack in self.moments, self.basis, self.loadings:
            kernel.blend(stack, self._weights, 1.0, 1.0)
        self.align(self.loadings)
        self.begin()
        self.n_samples_seen_ += count
        self.age = min(self.n_samples_seen_, 1 << 29)
        self.refreshes += 1
        self._fresh = False

    def rescaled(self, channel: int, gain: float, shift: float) -> None:
        """The weights have no unit."""

    def _fit(self, rows: "Rows", restrain: "Callable[[Stack], object] | None") -> None:
        for _ in range(_WIDENINGS):
            if not self.scaler.admit(rows, self.age):
                break
            self.see(rows)
        self.scaler.begin(max(rows.count, MAX_BLOCK))
        self._measure(restrain)

    def _gather(self, rows: "Rows") -> None:
        kernels.current().clear(self.products, bits_for(rows.count * LIMIT * self.largest_score))
        self._projected = False
        self.gather(rows)

    def _start(self, rows: "Rows") -> None:
        """Step 2: the first batch's top right singular vectors, by power steps: ulab has no SVD."""
        kernel = kernels.current()
        for _ in range(4 * _PATIENCE):
            before = self.variances
            self._gather(rows)
            kernel.blend(self.moments, self.products, 1 / rows.count, 1.0)
            self.basis, self.variances = kernel.orthonormalise(self.moments, self.basis)
            if all([abs(new - old) <= 1e-8 * new for new, old in zip(self.variances, before)]):
                break

    def _climb(self, rows: "Rows", triangle: "list[float]") -> None:
        kernel, k, (_, lam, eta) = kernels.current(), self.n_components, self.paper_settings
        self._gather(rows)
        bits = bits_for(k * max([abs(x) for x in triangle]), 17)
        damping = kernel.mix(kernel.pack(triangle, kernel.zeros(k, k, bits)), self.basis, kernel.zeros(k, 1, bits + 9))
        # Dividing the whole step by a large rate keeps it finite, and QR takes no notice.
        rate = eta * min(self.scaler.scale[0], 1e15) ** 2
        shrunk = 1 / max(1.0, rate)
        kernel.blend(self.moments, self.products, rate * shrunk / rows.count, 1 - shrunk)  # Eqs. 3 and 4
        kernel.blend(self.moments, damping, -rate * shrunk / rows.count)
        kernel.shrink(self.moments, lam * eta * shrunk)  # Eqs. 5 and 6
