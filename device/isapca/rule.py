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


class Rule:
    """`loadings` is the sparse k x d stack that everything else uses.

    `rotated` is the subspace's basis, turned so that each vector leans on few channels, and `steady` its slow average.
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
        self.averaged = 0  # rows seen when `steady` last moved
        self.rotated: Stack = None
        self.steady: Stack = None
        self.loadings: Stack = None
        self._turn: Stack = None
        self._overlap: Stack = None
        self._shift: Stack = None
        self._recency: tuple[int, Stack] = (0, None)

    def learn(self, rows: "Rows") -> "Stack":
        """Learns one block, and returns it scaled and centred on the mean as it was before."""
        kernel, scaler, count = kernels.current(), self.scaler, rows.count
        block = scaler.fit(rows)
        # At first, newer rows count for more, because the early ones met a poor basis.
        share = max(2 * count / (scaler.rows + count), forgotten(count, self.half_life))
        self.total += share * (kernel.energy(block) / count - self.total)
        if self.subspace.learn(block, count, share):
            self._rotate()
        self._move_mean(block, count)
        return block

    def _move_mean(self, block: "Stack", count: int) -> None:
        kernel, half_life = kernels.current(), self.half_life
        # Forgetting row by row leaves the mean where the block ended, which is where the next one starts.
        if self._recency[0] != count:
            step = forgotten(1, half_life and _MEAN * half_life)
            weights = [(1 - step) ** age for age in range(count - 1, -1, -1)]
            whole = sum(weights)
            self._recency = count, kernel.pack([weight / whole for weight in weights], 1)
        self._shift = kernel.cross(self._recency[1], block, self._shift)
        share = max(count / self.scaler.rows, forgotten(count, half_life and _MEAN * half_life))
        kernel.blend(self.scaler.offset, self._shift, share)

    def _rotate(self) -> None:
        kernel, subspace, seen = kernels.current(), self.subspace, self.scaler.rows
        if self.sparsity:
            # One step of a quartimax rotation, from the last loadings, so that signs and order stay put.
            subspace.spare = kernel.cube(subspace.basis if self.rotated is None else self.rotated, subspace.spare)
            self._overlap = kernel.cross(subspace.spare, subspace.basis, self._overlap)
            self._turn = kernel.orthonormalise(self._overlap, self._turn)[0]
            self.rotated = kernel.mix(self._turn, subspace.basis, self.rotated)
            self.loadings = kernel.threshold(self.rotated, self.sparsity, self.loadings)
        else:
            self.rotated = self.loadings = subspace.basis
        since = seen - self.averaged
        share = max(2 * since / (seen + since), forgotten(since, self.half_life and _STEADY * self.half_life))
        if self.steady is None:
            self.steady = kernel.pack(kernel.unpack(self.rotated), len(subspace.variances))
            self.averaged = seen
        elif share > 0.08:
            kernel.blend(self.steady, self.rotated, share, share)
            self.averaged = seen

    def steady_loadings(self) -> "Stack":
        kernel = kernels.current()
        copy = kernel.pack(kernel.unpack(self.steady), len(self.subspace.variances))
        return kernel.threshold(kernel.orthonormalise(copy)[0], self.sparsity)

    def explained(self) -> "list[float]":
        """The share of the variance along each component, before thresholding."""
        kernel, variances = kernels.current(), self.subspace.variances
        count, total = len(variances), max(self.total, sum(variances)) or 1.0
        turn = kernel.unpack(kernel.cross(self.rotated, self.subspace.basis))
        return [sum([turn[i * count + j] ** 2 * variances[j] for j in range(count)]) / total for i in range(count)]
