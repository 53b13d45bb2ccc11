"""A block's products for the score loops, from the integer kernels' stacks. `products_arrays` documents each."""

# Viper knows an instance or a function only as `object`.
# mypy: disable-error-code="attr-defined, operator"

from array import array

from isapca.kernels import viper
from isapca.kernels.portable import SPARE_BITS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.kernels.integers import Stack
    from isapca.kernels.portable import micropython, ptr32


@micropython.viper
def _average(p: ptr32, total: int, block: object, centre: object, means: ptr32, exponent: int, spare: int) -> int:
    centres = ptr32(centre.data)
    centre_up = spare
    centre_down = spare - 12 - int(centre.exponent)
    if centre_down < spare:
        centre_up += spare - centre_down
        centre_down = spare
    elif centre_down > spare + 31:
        centre_down = spare + 31
    up = spare + 12 + int(block.exponent)
    rows = int(block.length)
    size = 4 * int(block.stride)
    # The means' squares add up to under 2**30 once they are shifted down by this much.
    down = exponent + 12
    total = rows
    while total > 3 and down > 0:
        total >>= 2
        down -= 1
    if down < 0:
        down = 0
    squares = 0
    for j in range(int(block.count)):
        end = int(p) + size
        total = 0
        while end - int(p):
            total = p[0] + p[1] + p[2] + p[3] + p[4] + p[5] + p[6] + p[7] + total
            p = ptr32(int(p) + 32)
        total = (((total << up) >> spare) + (rows >> 1)) // rows
        means[j] = ((centres[j] << centre_up) >> centre_down) + total
        total = (total + ((1 << down) >> 1)) >> down
        squares += total * total
    down = 2 * (exponent + 12 - down)
    if down < 0:
        return squares * rows << (0 - down)
    return (squares >> down) * rows + ((squares & ((1 << down) - 1)) * rows >> down)


class Products:
    def __init__(self, count: int, width: int) -> None:
        self.stride = (width + 7) & -8
        self.loadings = array("i", bytes(4 * count * self.stride))
        self.means = array("i", bytes(4 * width))
        self.scores = array("i")
        self._count = count

    def target(self, stack: "Stack") -> "tuple[bytearray, int]":
        # Vectors of unit length always come with more than ten bits of fraction.
        return stack.data, min(31, max(0, -10 - stack.exponent))

    def average(self, block: "Stack", centre: "Stack", exponent: int) -> int:
        return _average(block.data, 0, block, centre, self.means, exponent, SPARE_BITS)

    def project(self, block: "Stack", exponent: int) -> int:
        # A component has about unit length, so these sums need less room than the kernels' `mix` would make.
        size = self._count * block.stride
        if len(self.scores) < size:
            self.scores = array("i", bytes(4 * size))
        viper.mix(block.data, 0, self.loadings, self.scores, self._count, block.count, block.stride)
        viper.shift(self.scores, exponent + 10 - block.exponent, size, SPARE_BITS)
        return block.stride
