"""Tracks the dense leading subspace of a stream: the Oja step, sized by each component's energy into a power step."""

from isapca import kernels

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from isapca.kernels import Stack

_START_STEPS = 4


class Subspace:
    """`basis` is k orthonormal vectors, and `variances` the variance along each.

    `sums` is a forgetting average of the covariance times the basis. The basis is read off it whenever the share
    `refresh` of it is new. So a slow model costs little, and its small steps add up in `sums`, which has more digits.
    """

    def __init__(self, count: int, width: int, refresh: float = 1 / 32) -> None:
        kernel = kernels.current()
        self.refresh = refresh
        self.sums = kernel.pack(bytearray(count * width), count)
        self.variances: Sequence[float]
        self.basis, self.variances = kernel.orthonormalise(self.sums)
        self.new = 0.0
        self.scores: Stack = None  # of the last block, on the basis as it was before that block

    def learn(self, block: "Stack", rows: int, share: float) -> bool:
        """Lets a centred block replace `share` of the covariance. Returns whether the basis changed."""
        kernel = kernels.current()
        for _ in range(_START_STEPS if share == 1 else 1):
            self.scores = kernel.mix(self.basis, block, self.scores)
            product = kernel.spare = kernel.cross(self.scores, block, kernel.spare)
            kernel.blend(self.sums, product, share / rows, share)
            self.new += share
            if self.new < self.refresh:
                return False
            self.basis, self.variances = kernel.orthonormalise(self.sums, self.basis)
            if share == 1:
                kernel.poll()  # small shapes are too quick for the kernels to poll, but not four times over
        self.new = 0.0
        return True
