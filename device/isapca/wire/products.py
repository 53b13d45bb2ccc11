"""Passes between the kernels' stacks and the plain integers that the coder's loops work on.

`integers(stack, exponent)` returns the elements and a shift: `element >> shift` counts in units of 2**exponent.
"""

from array import array

from isapca import kernels
from isapca.kernels.portable import SPARE_BITS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.kernels import Stack


class ArrayProducts:
    def __init__(self, count: int, width: int) -> None:
        self.stride = width
        self.loadings = array("i", bytes(4 * count * width))
        self._shape = count, width
        self._kernel = kernels.current()

    def integers(self, stack: "Stack", exponent: int) -> "tuple[Any, int]":
        flat = stack.flatten() * 2.0**-exponent
        return array("i", map(round, flat)) if self._kernel.ULAB else flat.round().astype(int).tolist(), 0

    def project(self, block: "Stack", exponent: int) -> "tuple[Any, int]":
        """`loadings @ block` in units of 2**exponent, and the distance from one component's to the next."""
        np = self._kernel.np
        # ulab has no 32-bit integers, and the low halves hold it all.
        low = np.frombuffer(self.loadings, dtype=np.int16)[::2]
        weights = np.array(low, dtype=self._kernel.FLOAT).reshape(self._shape)
        return self.integers(self._kernel.mix(weights, block), exponent + 10)[0], block.shape[1]


class IntegerProducts:
    def __init__(self, count: int, width: int) -> None:
        self.stride = (width + 7) & -8
        self.loadings = array("i", bytes(4 * count * self.stride))
        self._count = count
        self._out = array("i")
        self._viper = kernels.current().viper

    def integers(self, stack: "Stack", exponent: int) -> "tuple[Any, int]":
        up = stack.exponent - exponent
        if up > 0:
            self._viper.shift(stack.data, -up, stack.size, SPARE_BITS)
            stack.exponent = exponent
            stack.bits += up
        return stack.data, min(31, exponent - stack.exponent)

    def project(self, block: "Stack", exponent: int) -> "tuple[Any, int]":
        # A component has about unit length, so these sums need less room than the kernels' `mix` would make.
        size = self._count * block.stride
        if len(self._out) < size:
            self._out = array("i", bytes(4 * size))
        self._viper.mix(block.data, 0, self.loadings, self._out, self._count, block.count, block.stride)
        self._viper.shift(self._out, exponent + 10 - block.exponent, size, SPARE_BITS)
        return self._out, block.stride
