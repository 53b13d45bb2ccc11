"""The kernels in 32-bit integers, for boards without a floating-point unit or without ulab. `arrays` documents each.

A stack shares one binary exponent and knows how many bits its largest element has. Before a product its operands are
rounded, in place, until the largest possible sum fits, so no sum can wrap.
"""

from array import array
from math import frexp, ldexp

from isapca.kernels import filler, viper
from isapca.kernels.portable import SPARE_BITS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from isapca.rows import Rows

NAME = "integers"
PATIENCE = 5
_LONG = 256  # work on more elements than this is worth a poll
spare: "Stack | None" = None


class Stack:
    """`count` vectors of `length` int32 elements, `stride` apart in `data`, each worth `element * 2**exponent`."""

    def __init__(self, count: int, length: int, data: "bytearray | None" = None) -> None:
        self.count = count
        self.length = length
        self.stride = (length + 7) & -8
        self.size = count * self.stride
        self.data = data or bytearray(4 * self.size)
        self.exponent = self.bits = 0
        self.growth = frexp(length - 1)[1]  # the bits that a sum along a vector may gain


def poll() -> None:
    """Replaced through `kernels.set_poll`."""


def reuse(out: "Stack | None", count: int, length: int) -> Stack:
    return out if out is not None and out.count == count and out.length == length else Stack(count, length)


def narrow(stack: Stack, bits: int) -> None:
    """Rounds a stack until no magnitude is over 2**bits."""
    down = stack.bits - bits
    if down > 0:
        viper.shift(stack.data, down, stack.size, SPARE_BITS)
        stack.exponent += down
        stack.bits = bits


def _fit(left: Stack, right: Stack) -> int:
    """Makes room for the sums of a product, and returns its exponent."""
    room = 30 - left.growth
    rest = room - right.bits
    if left.bits > rest:
        # `right` is often a whole block, and slow to round. So `left` gives up a little more than its share.
        narrow(left, rest if 2 * rest > room - 4 else room >> 1)
        if left.bits > rest:
            narrow(right, room - left.bits)
    return left.exponent + right.exponent


def _done(out: Stack, exponent: int) -> Stack:
    out.exponent = exponent
    out.bits = viper.bits(out.data, 0, out.size)
    return out


def pack(values: "Sequence[float]", count: int) -> Stack:
    out = Stack(count, len(values) // count)
    return _done(
        out,
        viper.from_floats(values if type(values) is array else array("f", iter(values)), out.data, count, out.length),
    )


def unpack(stack: Stack, transposed: bool = False) -> array:
    count, length = stack.count, stack.length
    out = array("f", bytes(4 * count * length))
    along, across = (count, 1) if transposed else (1, length)
    viper.to_floats(stack.data, 0, out, count, length, along, across, stack.exponent, SPARE_BITS)
    return out


_block, _zeros = Stack(0, 1), Stack(1, 1)
_flags = bytearray()
_total = array("i", [0])


def scale(rows: "Rows", origin: array, scales: array, offset: "Stack | None" = None) -> "tuple[Stack, list, list]":
    global _block, _flags, _zeros
    width, count = len(origin), rows.count
    if len(rows.values) < width * count:
        raise ValueError("%d values are not %d rows of %d" % (len(rows.values), count, width))
    if _block.count != width or _block.length != count:
        _block = Stack(width, count, _block.data if len(_block.data) >= 4 * width * ((count + 7) & -8) else None)
        _flags, _zeros = bytearray(width), Stack(1, width)
    if offset is None:
        offset = _zeros
    # The loop rounds offsets to units of 2**-10 by shifting right.
    if not offset.bits:
        offset.exponent = -11
    elif offset.exponent > -11:
        viper.shift(offset.data, -11 - offset.exponent, offset.size, SPARE_BITS)
        _done(offset, -11)
    down = 31 if offset.exponent < -42 else -11 - offset.exponent
    seen = viper.scale(rows.values, 0, _block.data, _flags, count, width, origin, scales, offset.data, down, SPARE_BITS)
    _block.exponent, _block.bits = -9, 13
    poll()
    if not seen:
        return _block, [], []
    return _block, [i for i in range(width) if _flags[i] & 1], [i for i in range(width) if _flags[i] & 2]


def column(rows: "Rows", channel: int, width: int) -> "Sequence[float]":
    out = array("f", bytes(4 * rows.count))
    return out[: viper.column(out, 0, rows.values, channel, rows.count * width, width)]


def mix(weights: Stack, stack: Stack, out: "Stack | None" = None) -> Stack:
    exponent = _fit(weights, stack)
    out = reuse(out, weights.count, stack.length)
    viper.mix(stack.data, 0, weights.data, out.data, weights.count, stack.count, stack.stride)
    if stack.size > _LONG:
        poll()
    return _done(out, exponent)


def cross(left: Stack, right: Stack, out: "Stack | None" = None) -> Stack:
    exponent = _fit(left, right)
    out = reuse(out, left.count, right.count)
    viper.cross(left.data, right.data, out.data, left.count, right.count, left.stride)
    if right.size > _LONG:
        poll()
    return _done(out, exponent)


def blend(stack: Stack, other: Stack, gain: float, decay: float = 0.0) -> Stack:
    if stack.bits > 30 or other.bits > 30:
        narrow(stack, 30)
        narrow(other, 30)
    data, size = stack.data, stack.size
    if decay == 1:
        viper.shift(data, 31, size, SPARE_BITS)
        stack.bits = 0
    elif decay:
        factor, power = frexp(decay)
        up = 30 - stack.bits
        if up - power < 31:
            viper.add(data, 0, data, size, int(factor * -32768), up, up - power, SPARE_BITS)
    if gain and other.bits:
        factor, power = frexp(gain)
        added = other.exponent + other.bits + power
        # The sum is kept at about 26 bits, which Gram-Schmidt can usually take as it is.
        top = stack.exponent + stack.bits
        exponent = (top if top > added and stack.bits else added) - 26
        if not -3 < exponent - stack.exponent < 2:
            viper.shift(data, exponent - stack.exponent if stack.bits else 0, size, SPARE_BITS)
            stack.exponent = exponent
        down = stack.exponent + 30 - added
        if down < 31:
            viper.add(data, 0, other.data, size, int(factor * 32768), 30 - other.bits, down, SPARE_BITS)
    return _done(stack, stack.exponent)


def copy(stack: Stack, out: "Stack | None" = None) -> Stack:
    out = reuse(out, stack.count, stack.length)
    out.data[:] = stack.data
    out.exponent, out.bits = stack.exponent, stack.bits
    return out


def times(stack: Stack, factor: float) -> Stack:
    return blend(Stack(stack.count, stack.length), stack, factor)


def cube(stack: Stack, out: "Stack | None" = None) -> Stack:
    narrow(stack, (30 - stack.growth) >> 1)
    out = reuse(out, stack.count, stack.length)
    viper.cube(stack.data, 0, out.data, stack.size, stack.bits, SPARE_BITS)
    out.exponent, out.bits = 3 * stack.exponent + 2 * stack.bits, stack.bits
    return out


def threshold(stack: Stack, share: float, out: "Stack | None" = None) -> Stack:
    narrow(stack, 15)
    out = reuse(out, stack.count, stack.length)
    viper.threshold(stack.data, 0, out.data, stack.count, stack.stride, int(share * 32768), SPARE_BITS)
    out.exponent, out.bits = stack.exponent, stack.bits
    return out


def shrink(stack: Stack, amount: float) -> Stack:
    viper.shrink(stack.data, int(min(ldexp(amount, -stack.exponent), 1e9)), stack.size, SPARE_BITS)
    return _done(stack, stack.exponent)


def inverse(gram: Stack) -> Stack:
    """Gauss-Jordan in floats: k x k is small, and its range is too wide for one exponent."""
    k, a = gram.count, unpack(gram)
    for i in range(k):
        row = i * k
        gain = 1 / max(a[row + i], 1e-3)
        a[row + i] = 1
        for j in range(row, row + k):
            a[j] *= gain
        for other in range(0, k * k, k):
            factor = a[other + i]
            if other != row and factor:
                a[other + i] = 0
                for j in range(k):
                    a[other + j] -= factor * a[row + j]
    return pack(a, k)


def _squares(stack: Stack, out: "bytearray | array", count: int, length: int) -> int:
    """Fills `out` with sums of squares, and returns their exponent."""
    narrow(stack, 13)
    down = 2 * stack.bits + frexp(length)[1] - 30
    if down < 0:
        down = 0
    viper.squares(stack.data, 0, out, count, length, down)
    return 2 * stack.exponent + down


def energies(stack: Stack) -> "Sequence[float]":
    out = Stack(1, stack.count)
    out.exponent = _squares(stack, out.data, stack.count, stack.stride)
    return unpack(out)


def energy(stack: Stack) -> float:
    exponent = _squares(stack, _total, 1, stack.size)
    return ldexp(_total[0], exponent)


def orthonormalise(stack: Stack, out: "Stack | None" = None) -> "tuple[Stack, Sequence[float]]":
    count, stride, room = stack.count, stack.stride, (stack.growth + 1) >> 1
    out = reuse(out, count, stack.length)
    norms = []
    for i in range(count):
        length = viper.gram_schmidt(stack.data, out.data, i, stride, room, SPARE_BITS)
        norms.append(ldexp(length >> 8, (length & 255) - 128 + stack.exponent))
        seed = i + 1
        while not length:
            spare = array("i", bytes(4 * stride * i))
            spare.extend(array("i", filler(seed, stack.length) + [0] * (stride - stack.length)))
            length = viper.gram_schmidt(spare, out.data, i, stride, room, SPARE_BITS)
            seed += count
    if stack.size > _LONG:
        poll()
    _done(stack, stack.exponent)
    return _done(out, -15), norms
