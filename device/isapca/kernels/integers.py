"""The kernels in 32-bit fixed point, for boards with viper. `arrays` documents each.

Nothing checks for overflow: the formats that the callers choose leave room for the largest values that can occur.
"""

from array import array
from math import frexp, ldexp

from isapca.kernels import BLOCK_BITS, filler, viper
from isapca.kernels.portable import SPARE_BITS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from isapca.rows import Rows

NAME = "integers"
_FACTOR_BITS = 15  # of a gain, and of the unit vectors while they are being made
_MOST_CHANNELS = 512  # with more, a score could overflow
_ROOM = 1 << 29  # a term of twice this size and one of this add up within 31 bits
_SATURATED, _MISSING = 1, 2  # a channel's flags


def poll() -> None:
    """Replaced through `kernels.set_poll`."""


def stride(length: int) -> int:
    return (length + 7) & -8


class Stack:
    """`count` vectors of `length` int32 elements, `stride` apart in `data`, each worth `element / 2**bits`."""

    flags: bytearray  # of a scaled block

    def __init__(self, count: int, length: int, bits: int) -> None:
        self.data = array("i")
        self.bits = bits
        self.reshape(count, length)
        clear(self, bits)

    def reshape(self, count: int, length: int) -> None:
        self.count, self.length, self.stride = count, length, stride(length)
        self.size = count * self.stride
        if self.size > len(self.data):
            self.data = array("i", range(self.size))  # a range has a length, so this allocates once


zeros = Stack


def clear(stack: Stack, bits: int) -> None:
    viper.shift(stack.data, 32, stack.size, SPARE_BITS)
    stack.bits = bits


def pack(values: "Sequence[float]", out: Stack) -> Stack:
    data, length, unit = out.data, out.length, ldexp(1, out.bits)
    for vector in range(out.count):
        at, start = vector * out.stride, vector * length
        for element in range(length):
            data[at + element] = round(values[start + element] * unit)
        poll()
    return out


def unpack(stack: Stack, transposed: bool = False) -> array:
    count, length = stack.count, stack.length
    values = array("f", bytes(4 * count * length))
    viper.to_floats(stack.data, 0, values, count, length, transposed, stack.bits, SPARE_BITS)
    return values


def get(stack: Stack, vector: int, element: int) -> float:
    return ldexp(stack.data[vector * stack.stride + element], -stack.bits)


def put(stack: Stack, vector: int, element: int, value: float) -> None:
    stack.data[vector * stack.stride + element] = round(ldexp(value, stack.bits))


def amplify(stack: Stack, element: int, gain: float, shift: float, signs: bytes, limit: float) -> None:
    fraction, power = frexp(gain)
    shift, limit = int(max(-_ROOM, min(ldexp(shift, stack.bits), _ROOM))), int(ldexp(limit, stack.bits))
    viper.amplify(stack, element, int(ldexp(fraction, _FACTOR_BITS)), power, shift, signs, limit)


def vector(stack: Stack, index: int, count: int = 1) -> Stack:
    view = Stack(0, stack.length, stack.bits)
    view.data = memoryview(stack.data)[index * stack.stride :]  # type: ignore[assignment]
    view.count, view.size = count, count * stack.stride
    return view


def fixed(stack: Stack, bits: int) -> array:
    return stack.data


def unfixed(integers: array, out: Stack, bits: int) -> Stack:
    return out


def scale(
    rows: "Rows", origin: array, scales: array, offset: Stack, out: "Stack | None"
) -> "tuple[Stack, list[int], list[int]]":
    if not out or out.length != rows.count or len(rows.values) < len(origin) * rows.count:
        out = _new_block(rows, len(origin), out)
    seen = viper.scale(rows.values, 0, out, origin, scales, offset.data)
    poll()
    return (out, _flagged(out.flags, _SATURATED), _flagged(out.flags, _MISSING)) if seen else (out, [], [])


def _new_block(rows: "Rows", width: int, out: "Stack | None") -> Stack:
    if len(rows.values) < width * rows.count:
        raise ValueError("%d values are not %d rows of %d" % (len(rows.values), rows.count, width))
    if width > _MOST_CHANNELS:
        raise ValueError("the integer kernels take %d channels at most, not %d" % (_MOST_CHANNELS, width))
    out = out or Stack(width, rows.count, BLOCK_BITS)
    out.reshape(width, rows.count)
    out.flags = bytearray(width)
    return out


def _flagged(flags: bytearray, flag: int) -> "list[int]":
    return [channel for channel in range(len(flags)) if flags[channel] & flag]


def beyond(block: Stack, channel: int, limit: float) -> "list[int]":
    data, first, size = block.data, channel * block.stride, int(ldexp(limit, block.bits))
    return [row for row in range(block.length) if abs(data[first + row]) >= size]


def fill(block: Stack, channels: "list[int]", limit: float) -> None:
    size = int(ldexp(limit, block.bits))
    for channel in channels:
        viper.fill(block.data, 0, channel * block.stride, block.length, size, SPARE_BITS)


def mix(weights: Stack, stack: Stack, out: Stack) -> Stack:
    if out.length != stack.length or out.count != weights.count:
        out.reshape(weights.count, stack.length)
    viper.mix(0, 0, weights, out, stack, 0)
    poll()
    return out


def subtract(block: Stack, loadings: Stack, scores: Stack) -> None:
    viper.mix(0, 0, loadings, block, scores, -1)
    poll()


def cross(left: Stack, right: Stack, sums: Stack) -> None:
    viper.cross(0, 0, left, right, sums)
    poll()


def moments(block: Stack, sums: Stack, squares: Stack) -> None:
    viper.moments(block.data, 0, block, sums, squares)


def outside(block: Stack, lows: array, highs: array) -> "list[int]":
    return viper.outside(block.data, 0, block, lows, highs)


def column(block: Stack, channel: int) -> array:
    return block.data[channel * block.stride : channel * block.stride + block.length]


def blend(stack: Stack, other: Stack, gain: float, decay: float = 0.0) -> None:
    for term, factor in (stack, -decay), (other, gain):
        if factor:
            fraction, power = frexp(factor)
            down = term.bits - stack.bits - power
            viper.add(stack.data, 0, term.data, stack.size, int(ldexp(fraction, _FACTOR_BITS)), down, SPARE_BITS)


def sharpen(stack: Stack, share: float, out: Stack) -> Stack:
    viper.sharpen(stack.data, 0, out.data, stack.count, stack.stride, int(share * 8192), SPARE_BITS)
    out.bits = 13
    return out


def threshold(stack: Stack, share: float) -> None:
    viper.threshold(stack.data, 0, stack.count, stack.stride, int(ldexp(share, _FACTOR_BITS)), SPARE_BITS)


def shrink(stack: Stack, amount: float) -> None:
    viper.shrink(stack.data, int(min(ldexp(amount, stack.bits), 1e9)), stack.size, SPARE_BITS)


def orthonormalise(stack: Stack, out: Stack) -> "tuple[Stack, Sequence[float]]":
    count, step, norms = stack.count, stack.stride, []
    room = (frexp(stack.length - 1)[1] + 1) >> 1  # the bits by which a vector can be longer than its elements
    for i in range(count):
        length = viper.gram_schmidt(stack.data, out.data, i, step, room, SPARE_BITS)
        norms.append(ldexp(length >> 8, (length & 255) - 128 - stack.bits))
        seed = i + 1
        while not length:
            spare = array("i", bytes(4 * step * i))
            spare.extend(array("i", filler(seed, stack.length) + [0] * (step - stack.length)))
            length = viper.gram_schmidt(spare, out.data, i, step, room, SPARE_BITS)
            seed += count
    viper.shift(out.data, _FACTOR_BITS - out.bits, out.size, SPARE_BITS)
    poll()
    return out, norms
