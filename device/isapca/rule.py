"""The default learning rule: a quick mean, a tracked subspace, and sparse loadings derived from it."""

from isapca import kernels
from isapca.scaler import Scaler, forgotten
from isapca.subspace import Subspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from isapca.kernels import Stack
    from isapca.rows import Rows

# Half-lives as multiples of the subspace's.
_MEAN = 1 / 8
_STEADY = 16
_SCALE = 64
_ANCHOR_BLOCKS = 8
_ROUGH = 0.12  # the unexplained share of the variance from which `sparsity` applies in full


class Rule:
    """`loadings` is the sparse k x d stack that everything else uses.

    It is worked out when it is asked for: the subspace's basis, turned so that each vector leans on few channels, then
    thresholded. The turn starts from `rotated`, which is such a basis from a few blocks ago, so that signs and order
    stay put and asking changes nothing. `steady` is the slow average of `rotated`.
    """

    def __init__(
        self,
        count: int,
        width: int,
        half_life: "float | None",
        sparsity: float,
        standardize: bool,
        weights: "Sequence[float] | None",
    ) -> None:
        self.half_life, self.sparsity = half_life, sparsity
        self.scaler = Scaler(width, half_life and _SCALE * half_life, standardize, weights, 8)
        self.subspace = Subspace(count, width)
        self.total = 0.0  # the variance of all scaled channels together
        self.energy = 0.0  # the last block's sum of squares
        self.averaged = 0  # rows seen when `steady` last moved
        self.changes = 0  # of the basis
        self.rotated: Stack = None
        self.steady: Stack = None
        self._loadings: Stack = None
        self._current = False
        self._turn: Stack = None
        self._overlap: Stack = None
        self._shift: Stack = None
        self._count = 0

    def learn(self, rows: "Rows") -> "Stack":
        """Learns one block, and returns it scaled and centred on the mean as it was before."""
        kernel, scaler, count = kernels.current(), self.scaler, rows.count
        block = scaler.fit(rows)
        # At first, newer rows count for more, because the early ones met a poor basis.
        share = 2 * count / (scaler.rows + count)
        if self._count != count:
            self._prepare(count)
        if share < self._share:
            share = self._share
        self.energy = kernel.energy(block)
        self.total += share * (self.energy / count - self.total)
        if self.subspace.learn(block, count, share):
            self._current = False
            self.changes += 1
            if self._anchored():
                self._anchor()
        self._shift = kernel.cross(self._recency, block, self._shift)
        share = count / scaler.rows
        kernel.blend(scaler.offset, self._shift, share if share > self._mean_share else self._mean_share)
        return block

    def _prepare(self, count: int) -> None:
        """Works out what blocks of this length replace."""
        quick = self.half_life and _MEAN * self.half_life
        self._count, self._share, self._mean_share = count, forgotten(count, self.half_life), forgotten(count, quick)
        # Forgetting row by row leaves the mean where the block ended, which is where the next one starts.
        keep = 1 - forgotten(1, quick)
        weights = [keep**age for age in range(count - 1, -1, -1)]
        whole = sum(weights)
        self._recency = kernels.current().pack([weight / whole for weight in weights], 1)

    def _rotate(self, out: "Stack") -> "Stack":
        """One step of a quartimax rotation."""
        kernel, subspace = kernels.current(), self.subspace
        cubes = kernel.spare = kernel.cube(subspace.basis if self.rotated is None else self.rotated, kernel.spare)
        self._overlap = kernel.cross(cubes, subspace.basis, self._overlap)
        self._turn = kernel.orthonormalise(self._overlap, self._turn)[0]
        return kernel.mix(self._turn, subspace.basis, out)

    @property
    def loadings(self) -> "Stack":
        if not self.sparsity:
            return self.subspace.basis
        if not self._current:
            dense = self.rotated if self._anchored() else self._rotate(self._loadings)
            self._loadings, self._current = kernels.current().threshold(dense, self._cut(), self._loadings), True
        return self._loadings

    def _cut(self) -> float:
        """Zeroing costs variance as the cube of the threshold, so it eases off where little is left unexplained."""
        left = 1 - sum(self.subspace.variances) / (self.total or 1.0)
        return self.sparsity * min(1, max(0.04, left / _ROUGH)) ** (1 / 3)

    def _anchored(self) -> bool:
        return self.changes <= _ANCHOR_BLOCKS or not self.changes % _ANCHOR_BLOCKS

    def _anchor(self) -> None:
        kernel, subspace, seen = kernels.current(), self.subspace, self.scaler.rows
        self.rotated = self._rotate(self.rotated) if self.sparsity else subspace.basis
        since = seen - self.averaged
        share = max(2 * since / (seen + since), forgotten(since, self.half_life and _STEADY * self.half_life))
        if self.steady is None:
            self.steady = kernel.copy(self.rotated)
        else:
            kernel.blend(self.steady, self.rotated, share, share)
        self.averaged = seen

    def steady_loadings(self) -> "Stack":
        kernel = kernels.current()
        return kernel.threshold(kernel.orthonormalise(kernel.copy(self.steady))[0], self.sparsity)

    def explained(self) -> "list[float]":
        """The share of the variance along each component."""
        kernel, variances = kernels.current(), self.subspace.variances
        count, total = len(variances), max(self.total, sum(variances)) or 1.0
        turn = kernel.unpack(kernel.cross(self.loadings, self.subspace.basis))
        along = [sum([turn[i * count + j] ** 2 * variances[j] for j in range(count)]) for i in range(count)]
        return [variance / (total * square) for variance, square in zip(along, kernel.energies(self.loadings))]
