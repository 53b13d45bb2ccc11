"""Measures how far the loadings have turned."""

from math import acos, degrees, sqrt

from isapca import kernels
from isapca.subspace import Subspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.kernels import Stack


class Turn:
    """Finds the basis that fits the rows now, while the `usual` one explains less than it did."""

    def __init__(self, usual: Subspace, width: int) -> None:
        self.usual, self.now, self.rows = usual, Subspace(len(usual.variances), width), 0
        self.now.scores = usual.scores

    def learn(self, block: "Stack", count: int) -> None:
        self.rows += count
        self.now.learn(block, count, count / self.rows)

    def degrees(self) -> float:
        """The angle between the two, with each component weighted by its variance."""
        kernel, variances = kernels.current(), self.usual.variances
        overlaps = kernel.energies(kernel.cross(self.usual.basis, self.now.basis))
        kept = sum([a * b for a, b in zip(overlaps, variances)]) / (sum(variances) or 1)
        return round(degrees(acos(sqrt(min(1.0, kept)))), 1)
