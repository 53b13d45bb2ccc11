"""The integer kernels' inner loops. They check nothing: `integers` sizes the buffers and keeps the sums in range.

Viper holds only a function's first two variables in registers, so those are the pointers that the loop walks. Vectors
are padded with zeros to a multiple of 8 elements. `spare` is portable.SPARE_BITS.
"""

# Viper refuses `-> None`.
# mypy: allow-untyped-defs, allow-incomplete-defs, disable-error-code="index"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.kernels.portable import micropython, ptr8, ptr32, uint


@micropython.viper
def bits(p: ptr32, count: int, spare: int) -> int:
    """The bit length of the largest magnitude."""
    end = int(p) + 4 * count
    seen = 0
    while int(p) != end:
        x = (p[0] << spare) >> spare
        y = (p[1] << spare) >> spare
        seen |= ((x ^ (x >> 31)) - (x >> 31)) | ((y ^ (y >> 31)) - (y >> 31))
        p = ptr32(int(p) + 8)
    count = 0
    if seen >> 16:
        count = 16
    if seen >> (count + 8):
        count += 8
    while seen >> count:
        count += 1
    return count


@micropython.viper
def shift(p: ptr32, down: int, count: int, spare: int):
    """Divides by 2**down and rounds. A negative `down` multiplies."""
    end = int(p) + 4 * count
    up = spare
    if down > 31:
        down = 31
    if down < 1:
        up += 1 - down
        down = 1
    down += spare - 1
    while int(p) != end:
        p[0] = (((p[0] << up) >> down) + 1) >> 1
        p[1] = (((p[1] << up) >> down) + 1) >> 1
        p = ptr32(int(p) + 8)


@micropython.viper
def mix(x: ptr32, w: int, weights: ptr32, out: ptr32, count: int, terms: int, stride: int):
    first = int(x)
    for _ in range(count):
        start = int(out)
        end = start + 4 * stride
        for i in range(stride):
            out[i] = 0
        for j in range(terms):
            w = weights[j]
            if w:
                x = ptr32(first + 4 * stride * j)
                out = ptr32(start)
                while int(out) != end:
                    out[0] = x[0] * w + out[0]
                    out[1] = x[1] * w + out[1]
                    out[2] = x[2] * w + out[2]
                    out[3] = x[3] * w + out[3]
                    out[4] = x[4] * w + out[4]
                    out[5] = x[5] * w + out[5]
                    out[6] = x[6] * w + out[6]
                    out[7] = x[7] * w + out[7]
                    x = ptr32(int(x) + 32)
                    out = ptr32(int(out) + 32)
        out = ptr32(end)
        weights = ptr32(int(weights) + 4 * ((terms + 7) & -8))


@micropython.viper
def cross(a: ptr32, b: ptr32, out: ptr32, count: int, others: int, stride: int):
    start = int(a)
    first = int(b)
    for _ in range(count):
        end = start + 4 * stride
        b = ptr32(first)
        for j in range(others):
            a = ptr32(start)
            total = 0
            while int(a) != end:
                total = (
                    a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]
                    + a[4] * b[4] + a[5] * b[5] + a[6] * b[6] + a[7] * b[7] + total
                )  # fmt: skip
                a = ptr32(int(a) + 32)
                b = ptr32(int(b) + 32)
            out[j] = total
        start = end
        out = ptr32(int(out) + 4 * ((others + 7) & -8))


@micropython.viper
def squares(p: ptr32, total: int, count: int, down: int) -> int:
    """The sum of squares of elements under 2**13, with each eight of them divided by 2**down."""
    end = int(p) + 4 * count
    while int(p) != end:
        eight = (
            p[0] * p[0] + p[1] * p[1] + p[2] * p[2] + p[3] * p[3]
            + p[4] * p[4] + p[5] * p[5] + p[6] * p[6] + p[7] * p[7]
        )  # fmt: skip
        total += ((eight & 0x3FFFFFFF) + ((1 << down) >> 1)) >> down
        p = ptr32(int(p) + 32)
    return total


@micropython.viper
def add(p: ptr32, q: ptr32, count: int, factor: int, up: int, down: int, spare: int):
    """`p += (q << up) * factor >> (15 + down)` to 30 bits, for a 15-bit factor."""
    end = int(p) + 4 * count
    up += spare
    half = (1 << down) >> 1
    while int(p) != end:
        x = (q[0] << up) >> spare
        p[0] = (((x >> 15) * factor + (((x & 0x7FFF) * factor) >> 15) + half) >> down) + p[0]
        p = ptr32(int(p) + 4)
        q = ptr32(int(q) + 4)


@micropython.viper
def cube(p: ptr32, x: int, out: ptr32, count: int, down: int, spare: int):
    for i in range(count):
        x = (p[i] << spare) >> spare
        out[i] = (((x * x) >> down) * x + ((1 << down) >> 1)) >> down


@micropython.viper
def threshold(p: ptr32, x: int, out: ptr32, count: int, stride: int, share: int, spare: int):
    """`share` is in units of 2**-15, and the elements are under 2**15."""
    for _ in range(count):
        least = 0
        for i in range(stride):
            x = (p[i] << spare) >> spare
            if x < 0:
                x = 0 - x
            if x > least:
                least = x
        least = (least * share + 0x7FFF) >> 15
        for i in range(stride):
            x = (p[i] << spare) >> spare
            out[i] = x if x >= least or x + least <= 0 else 0
        p = ptr32(int(p) + 4 * stride)
        out = ptr32(int(out) + 4 * stride)


@micropython.viper
def shrink(p: ptr32, amount: int, count: int, spare: int):
    for i in range(count):
        x = (p[i] << spare) >> spare
        p[i] = x - amount if x > amount else x + amount if x + amount < 0 else 0


@micropython.viper
def _remove(v: ptr32, w: ptr32, stride: int, spare: int):
    """Takes out of `v` (length under 2**30) its part along `w` (length 2**15)."""
    down = spare + 15
    along = 0x4000
    end = int(v) + 4 * stride
    while int(v) != end:
        along = (((v[0] + 0x4000) << spare) >> down) * w[0] + along
        v = ptr32(int(v) + 4)
        w = ptr32(int(w) + 4)
    along = 0 - ((along << spare) >> down)
    end -= 4 * stride
    while int(v) != end:
        v = ptr32(int(v) - 4)
        w = ptr32(int(w) - 4)
        v[0] = w[0] * along + v[0]


@micropython.viper
def _normalise(v: ptr32, w: ptr32, stride: int, down: int, spare: int) -> int:
    """Writes `v` at length 2**15 to `w`, and returns the length of `v >> down`, which must be under 2**15."""
    down += spare - 1
    total = 0
    for i in range(stride):
        x = (((v[i] << spare) >> down) + 1) >> 1
        w[i] = x
        total += x * x
    root = 0
    step = 1 << 14
    while step:
        if (root + step) * (root + step) <= total:
            root += step
        step >>= 1
    if total - root * root > root:
        root += 1
    gain = (1 << 29) // root
    for i in range(stride):
        w[i] = ((w[i] * gain + 0x2000) << spare) >> (spare + 14)
    return root


@micropython.viper
def gram_schmidt(v: ptr32, w: ptr32, index: int, stride: int, room: int, spare: int) -> int:
    """Makes vector `index` of `v` orthogonal to the earlier ones of `w`, and writes it to `w` at length 2**15.

    Its length is at most 2**room times its largest element. Returns that length as `mantissa << 8 | exponent + 128`, or 0.
    """
    row = int(v) + 4 * stride * index
    size = int(bits(row, stride, spare))
    up = 0
    # When most of a vector cancels, rounding leaves it askew, and another pass sets it straight.
    while size and index:
        shift(row, size + room - 30, stride, spare)
        up += 30 - room - size
        for j in range(index):
            _remove(row, int(w) + 4 * stride * j, stride, spare)
        size = int(bits(row, stride, spare))
        if size + room > 27:
            break
        if size + room < 18 or up > 40:
            size = 0
    length = 0
    if size:
        if size + room < 16:
            shift(row, size + room - 16, stride, spare)
            up += 16 - room - size
            size = 16 - room
        down = size + room - 15
        length = int(_normalise(row, int(w) + 4 * stride * index, stride, down, spare)) << 8 | (down - up + 128)
    if up or not size:
        shift(row, up if size else 31, stride, spare)
    return length


@micropython.viper
def _fixed(word: int, top: int) -> int:
    """A float32's bits as an integer, in units such that the exponent `top` just fits."""
    down = top - ((word >> 23) & 0xFF)
    if uint(down) > uint(30):
        return 0
    size = (((word & 0x7FFFFF) | 0x800000) << 7) >> down
    return 0 - size if word >> 31 else size


@micropython.viper
def scale(
    x: int, s: int, raw: ptr32, out: ptr32, flags: ptr8, count: int, width: int, model: object, down: int, spare: int
) -> int:
    """Float32 rows to one vector per channel in units of 2**-9. `flags` gets 1 for saturated, and 2 for missing."""
    origins = ptr32(model[0])
    scales = ptr32(model[1])
    offsets = ptr32(model[2])
    first = int(raw)
    step = 4 * width
    seen = 0
    for channel in range(width):
        # Readings become integers in a unit that is a power of two, and 1/2048 to 1/1024 of the scale.
        top = ((scales[channel] >> 23) & 0xFF) + 20
        size = ((scales[channel] & 0x7FFFFF) | 0x800000) >> 8
        gain = (1 << 29) // size
        reach = (size >> 1) - 4
        x = (((offsets[channel] << spare) >> (spare + down)) + 1) >> 1
        centre = int(_fixed(origins[channel], top)) + (((x >> 10) * size + (((x & 1023) * size) >> 10) + 16) >> 5)
        raw = ptr32(first + 4 * channel)
        end = int(out) + 4 * count
        flag = 0
        while int(out) != end:
            word = raw[0]
            s = 0 - ((word >> 23) & 0xFF) + top
            x = 0
            if uint(s) < uint(31):
                x = (((word & 0x7FFFFF) | 0x800000) << 7) >> s
            elif s < 0:
                x = 0x3FFFFFFF
                x += x
            if word >> 31:
                x = 0 - x
            s = x - centre
            if uint(s + reach) > uint(reach + reach):
                s = reach if x > centre else 0 - reach
                if (word >> 23) & 0xFF == 0xFF:
                    s = 0
                    flag |= 2
                else:
                    flag |= 1
            out[0] = (s * gain + 0x4000) >> 15
            raw = ptr32(int(raw) + step)
            out = ptr32(int(out) + 4)
        while count & 7 and (int(out) - end) >> 2 < 8 - (count & 7):
            out[0] = 0
            out = ptr32(int(out) + 4)
        flags[channel] = flag
        seen |= flag
    return seen


@micropython.viper
def to_floats(
    p: ptr32, x: int, out: ptr32, count: int, length: int, along: int, across: int, exponent: int, spare: int
):
    for i in range(count):
        for j in range(length):
            x = (p[j] << spare) >> spare
            word = 0
            if x:
                if x < 0:
                    x = 0 - x
                    word = 256
                power = exponent + 157
                while x < 0x400000:
                    x <<= 8
                    power -= 8
                while not x >> 30:
                    x <<= 1
                    power -= 1
                word = (word | power) << 23 | ((x >> 7) & 0x7FFFFF) if power > 0 else 0
            out[i * across + j * along] = word
        p = ptr32(int(p) + 4 * ((length + 7) & -8))


@micropython.viper
def from_floats(p: ptr32, out: ptr32, count: int, length: int) -> int:
    """Fills a stack to 30 bits and returns its exponent."""
    top = 0
    for i in range(count * length):
        if (p[i] >> 23) & 0xFF > top:
            top = (p[i] >> 23) & 0xFF
    for i in range(count if top else 0):
        for j in range(length):
            out[i * ((length + 7) & -8) + j] = int(_fixed(p[i * length + j], top + 1))
    return top - 156
