"""A block's products as the plain integers that the score loops work on, from numpy's or ulab's stacks."""

from array import array

from isapca.kernels import arrays
from isapca.kernels.arrays import FLOAT, ULAB, np

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.kernels import Stack


def _rounded(values: "Any", gain: float) -> "Any":
    flat = values.flatten() * gain
    return array("i", map(round, flat)) if ULAB else flat.round().astype(int).tolist()


class Products:
    """`loadings` holds the published loadings in units of 2**-10, one component every `stride`."""

    def __init__(self, count: int, width: int) -> None:
        self.stride = width
        self.loadings = array("i", bytes(4 * count * width))
        self.means: Any = None
        self.scores: Any = None
        self._shape = count, width

    def target(self, stack: "Stack") -> "tuple[Any, int]":
        """The estimator's loadings and a shift: `element >> shift` is in units of 2**-10."""
        arrays.poll()
        rounded = _rounded(stack, 1024.0)
        arrays.poll()
        return rounded, 0

    def average(self, block: "Stack", centre: "Stack", exponent: int) -> int:
        """Sets `means` to the channels' means from the origin, in units of 2**-12.

        Returns the block's energy in its own means, in squared units of 2**exponent. All of it is under 2**28 of them.
        """
        arrays.poll()
        rows = block.shape[1]
        means = np.sum(block, axis=1) * (1 / rows)
        self.means = _rounded(means + centre[0], 4096.0)
        energy = int(float(np.dot(means, means)) * rows * 0.25**exponent)
        arrays.poll()
        return energy

    def project(self, block: "Stack", exponent: int) -> int:
        """Sets `scores` to `loadings @ block` in units of 2**exponent, and returns the stride of its components."""
        arrays.poll()
        # ulab has no 32-bit integers, and the low halves hold it all.
        weights = np.array(np.frombuffer(self.loadings, dtype=np.int16)[::2], dtype=FLOAT).reshape(self._shape)
        self.scores = _rounded(arrays.mix(weights, block), 0.5 ** (exponent + 10))
        return block.shape[1]
