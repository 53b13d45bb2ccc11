"""Algorithm 1 of Saleh and Villanyi's ISAPCA paper, as printed."""

from isapca import kernels
from isapca.scaler import Scaler
from isapca.subspace import Subspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.kernels import Stack
    from isapca.rows import Rows


class PaperRule:
    """Has the same face as `rule.Rule`.

    The paper does no scaling. The scaler here only finds one unit for all channels, which the step size undoes, and its
    tolerance stops nothing but absurd spikes.
    """

    def __init__(self, count: int, width: int, alpha: float, lam: float, eta: float) -> None:
        self.alpha, self.lam, self.eta = alpha, lam, eta
        self.scaler = Scaler(width, None, False, None, 1000)
        self.subspace = Subspace(count, width)
        self.total = self.energy = 0.0

    @property
    def loadings(self) -> "Stack":
        return self.subspace.basis

    def learn(self, rows: "Rows") -> "Stack":
        kernel, scaler, subspace, count = kernels.current(), self.scaler, self.subspace, rows.count
        first = not scaler.rows
        block = scaler.fit(rows)
        mean = kernel.cross(kernel.pack([1 / count] * count, 1), block)
        kernel.blend(scaler.offset, mean, 1.0 if first else 1 - self.alpha)
        block = scaler.apply(rows)
        if first:
            self._start(block, count)
        scores = kernel.mix(subspace.basis, block)
        subspace.variances = [energy / count for energy in kernel.energies(scores)]
        self.energy = kernel.energy(block)
        self.total = self.energy / count
        if not first:
            self._step(block, scores, count)
        return block

    def _start(self, block: "Stack", count: int) -> None:
        """The top right singular vectors, by power steps: ulab has no SVD."""
        for _ in range(kernels.current().PATIENCE):
            before = self.subspace.variances
            self.subspace.learn(block, count, 1.0)
            if all([abs(new - old) <= 1e-7 * new for new, old in zip(self.subspace.variances, before)]):
                break

    def _step(self, block: "Stack", scores: "Stack", count: int) -> None:
        kernel, subspace = kernels.current(), self.subspace
        k, basis = len(subspace.variances), subspace.basis
        # Vectors are rows here, so the paper's lower triangle is the upper one.
        gram = kernel.unpack(kernel.cross(scores, scores))
        triangle = kernel.pack([x if i % k >= i // k else 0.0 for i, x in enumerate(gram)], k)
        gradient = kernel.blend(kernel.cross(scores, block), kernel.mix(triangle, basis), -1.0)
        # Dividing the whole step by a large rate keeps it finite, and QR takes no notice.
        unit = min(self.scaler.unit, 1e15)
        rate = self.eta * unit * unit
        shrunk = 1 / max(1.0, rate)
        stepped = kernel.blend(kernel.blend(subspace.sums, basis, shrunk, 1.0), gradient, rate * shrunk / count)
        subspace.basis = kernel.orthonormalise(kernel.shrink(stepped, self.lam * self.eta * shrunk))[0]

    def steady_loadings(self) -> "Stack":
        return self.loadings

    def explained(self) -> "list[float]":
        """The share of the last batch's variance along each component."""
        return [variance / (self.total or 1.0) for variance in self.subspace.variances]
