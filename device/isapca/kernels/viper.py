"""The integer kernels' inner loops. They check nothing: `integers` sizes the buffers and keeps the sums in range.

Viper holds only a function's first two variables in registers, so those are the pointers that the loop walks. Vectors
are padded with zeros to a multiple of 8 elements. `spare` is portable.SPARE_BITS. A loop runs while a difference is not
zero, because viper makes longer and slower code of a comparison. What runs for every block takes stacks and not their
fields, because MicroPython puts the frame of a caller that holds over 11 values on the heap, which is slow.
"""

# Viper refuses `-> None`.
# mypy: allow-untyped-defs, allow-incomplete-defs, disable-error-code="index, attr-defined"

from isapca.kernels.portable import SPARE_BITS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.kernels.portable import micropython, ptr8, ptr32, uint

# A shift count from 31 down to 1 for each difference of two exponents: looking it up is quicker than two comparisons.
_SHIFTS = bytes([max(1, min(31, 277 - i)) + SPARE_BITS for i in range(532)])


@micropython.viper
def bits(p: ptr32, seen: int, count: int) -> int:
    """The least n such that no magnitude is over 2**n, or 0 if all are zero. `seen` starts at 0."""
    end = int(p) + 4 * count
    while end - int(p):
        # A bit that differs from the one below it cannot be a copy of the sign.
        seen |= (p[0] << 1) ^ p[0]
        seen |= (p[1] << 1) ^ p[1]
        seen |= (p[2] << 1) ^ p[2]
        seen |= (p[3] << 1) ^ p[3]
        p = ptr32(int(p) + 16)
    if not seen:
        return 0
    seen = (seen >> 2) & 0x3FFFFFFF
    count = 1
    while seen >> 6:
        seen >>= 6
        count += 6
    while seen:
        seen >>= 1
        count += 1
    return count


@micropython.viper
def shift(p: ptr32, down: int, count: int, spare: int):
    """Divides by 2**down and rounds. A negative `down` multiplies, and 32 or more leaves zeros."""
    end = int(p) + 4 * count
    up = spare
    if down > 32:
        down = 32
    if down < 1:
        up += 1 - down
        down = 1
    down += spare - 1
    while end - int(p):
        p[0] = (((p[0] << up) >> down) + 1) >> 1
        p[1] = (((p[1] << up) >> down) + 1) >> 1
        p = ptr32(int(p) + 8)


@micropython.viper
def mix(x: ptr32, w: int, factors: object, result: object, vectors: object, keep: int):
    """Writes weighted sums of `vectors` to `result`. With `keep` at -1 it takes them from it, weights transposed.

    Eight elements at a time are summed in variables, which viper reaches sooner than the result.
    """
    spare = int(SPARE_BITS)
    weights = ptr32(factors.data)
    out = ptr32(result.data)
    x = ptr32(vectors.data)
    terms = int(vectors.count)
    down = int(factors.bits) + int(vectors.bits) - int(result.bits)
    # A sum's weights are `along` apart, and the next one's start `across` further on.
    across = int(factors.stride)
    along = 1
    if keep:
        along = across
        across = 1
    first = int(x)
    step = 4 * int(vectors.stride)
    along *= 4
    half = ((1 << down) >> 1) << spare
    down += spare
    sign = (keep | 1) << spare
    for _ in range(int(result.count)):
        start = first
        end = int(weights) + along * terms
        while first + step - start:
            a = b = c = d = e = f = g = h = half
            x = ptr32(start)
            weight = weights
            while end - int(weight):
                w = weight[0] * sign
                if w:
                    a = x[0] * w + a
                    b = x[1] * w + b
                    c = x[2] * w + c
                    d = x[3] * w + d
                    e = x[4] * w + e
                    f = x[5] * w + f
                    g = x[6] * w + g
                    h = x[7] * w + h
                x = ptr32(int(x) + step)
                weight = ptr32(int(weight) + along)
            x = out
            w = keep
            x[0] = (x[0] & w) + (a >> down)
            x[1] = (x[1] & w) + (b >> down)
            x[2] = (x[2] & w) + (c >> down)
            x[3] = (x[3] & w) + (d >> down)
            x[4] = (x[4] & w) + (e >> down)
            x[5] = (x[5] & w) + (f >> down)
            x[6] = (x[6] & w) + (g >> down)
            x[7] = (x[7] & w) + (h >> down)
            start += 32
            out = ptr32(int(out) + 32)
        weights = ptr32(int(weights) + 4 * across)


@micropython.viper
def cross(x: ptr32, total: int, left: object, right: object, sums: object):
    """Adds dot products, eight terms at a time, which must add up within 31 bits. The left's are held in variables."""
    y = ptr32(left.data)
    first = int(ptr32(right.data))
    out = int(ptr32(sums.data))
    step = 4 * int(right.stride)
    size = step * int(right.count)
    up = int(SPARE_BITS)
    down = int(left.bits) + int(right.bits) - int(sums.bits) + up
    if down < up:
        up += up - down
        down = int(SPARE_BITS)
    half = (1 << down) >> (up + 1)
    for _ in range(int(left.count)):
        start = first
        while first + step - start:
            a = y[0]
            b = y[1]
            c = y[2]
            d = y[3]
            e = y[4]
            f = y[5]
            g = y[6]
            h = y[7]
            x = ptr32(start)
            end = start + size
            at = ptr32(out)
            while end - int(x):
                total = x[0] * a + half
                total = x[1] * b + total
                total = x[2] * c + total
                total = x[3] * d + total
                total = x[4] * e + total
                total = x[5] * f + total
                total = x[6] * g + total
                total = (x[7] * h + total) << up >> down
                at[0] = at[0] + total
                x = ptr32(int(x) + step)
                at = ptr32(int(at) + 4)
            y = ptr32(int(y) + 32)
            start += 32
        out += 4 * int(sums.stride)


@micropython.viper
def moments(p: ptr32, total: int, block: object, totals: object, energies: object):
    """Elements are under 2**14. `totals` has at least their bits of fraction, and `energies` under twice as many."""
    sums = ptr32(totals.data)
    squares = ptr32(energies.data)
    count = int(block.count)
    stride = int(block.stride)
    up = int(totals.bits) - int(block.bits)
    down = 2 * int(block.bits) - int(energies.bits) - 1
    half = 1 << down
    for i in range(count):
        total = 0
        square = squares[i]
        end = int(p) + 4 * stride
        while end - int(p):
            total = p[0] + p[1] + p[2] + p[3] + p[4] + p[5] + p[6] + p[7] + total
            square = (((
                p[0] * p[0] + p[1] * p[1] + p[2] * p[2] + p[3] * p[3]
                + p[4] * p[4] + p[5] * p[5] + p[6] * p[6] + p[7] * p[7] + half
            ) >> 1 & 0x3FFFFFFF) >> down) + square  # fmt: skip
            p = ptr32(int(p) + 32)
        sums[i] = (total << up) + sums[i]
        squares[i] = square


@micropython.viper
def outside(p: ptr32, x: int, block: object, lows: ptr32, highs: ptr32):
    """A list of the vectors with an element outside their pair of limits."""
    found = []
    length = int(block.length)
    step = 4 * int(block.stride)
    start = int(p)
    for i in range(int(block.count)):
        p = ptr32(start)
        start += step
        end = int(p) + 4 * length
        low = lows[i]
        high = highs[i]
        seen = 0  # has its sign bit set by any difference that is negative
        while (end - int(p)) >> 4:
            x = p[0]
            seen = (x - low) | (high - x) | seen
            x = p[1]
            seen = (x - low) | (high - x) | seen
            x = p[2]
            seen = (x - low) | (high - x) | seen
            x = p[3]
            seen = (x - low) | (high - x) | seen
            p = ptr32(int(p) + 16)
        while end - int(p):
            x = p[0]
            seen = (x - low) | (high - x) | seen
            p = ptr32(int(p) + 4)
        if (seen >> 31) & 1:
            found.append(i)
    return found


@micropython.viper
def fill(p: ptr32, x: int, first: int, length: int, limit: int, spare: int):
    """Replaces the elements of one vector that reach `limit` by the mean of the others."""
    total = good = 0
    for replacing in range(2):
        for at in range(first, first + length):
            x = (p[at] << spare) >> spare
            if x < limit and x + limit > 0:
                if not replacing:
                    total += x
                    good += 1
            elif replacing:
                p[at] = total // good if good else 0


@micropython.viper
def add(p: ptr32, x: int, q: ptr32, count: int, factor: int, down: int, spare: int):
    """`p += q * factor >> (15 + down)` to 30 bits, for a 15-bit factor."""
    end = int(p) + 4 * count if down < 31 else int(p)
    apart = int(q) - int(p)
    up = spare
    if down < 0:
        up -= down
        down = 0
    half = (1 << down) >> 1
    while end - int(p):
        x = (ptr32(int(p) + apart)[0] << up) >> spare
        p[0] = (((((x & 0x7FFF) * factor + 0x4000) >> 15) + (x >> 15) * factor + half) >> down) + p[0]
        p = ptr32(int(p) + 4)


@micropython.viper
def amplify(stack: object, at: int, factor: int, power: int, bias: int, signs: object, limit: int):
    """Multiplies by `factor * 2**(power - 15)`, for a 15-bit factor. The product saturates at 2**30."""
    p = ptr32(stack.data)
    spare = int(SPARE_BITS)
    count = len(signs)  # type: ignore[arg-type]
    for i in range(int(count)):
        x = (p[at] << spare) >> spare
        x = (((x & 0x7FFF) * factor + 0x4000) >> 15) + (x >> 15) * factor
        for _ in range(power):
            if x > -0x20000000 and x < 0x20000000:
                x += x
        if power < 0:
            x = ((x >> (-1 - power)) + 1) >> 1 if power > -31 else 0
        x += (ptr8(signs)[i] - 1) * bias
        p[at] = limit if x > limit else x if x + limit > 0 else 0 - limit
        at += int(stack.stride)


@micropython.viper
def _largest(p: ptr32, x: int, count: int, spare: int) -> int:
    most = 1
    for i in range(count):
        x = (p[i] << spare) >> spare
        if x < 0:
            x = 0 - x
        if x > most:
            most = x
    return most


@micropython.viper
def sharpen(p: ptr32, x: int, out: ptr32, count: int, stride: int, share: int, spare: int):
    """`share` and the results are in units of 2**-13, and the elements are under 2**15."""
    for _ in range(count):
        gain = (1 << 28) // int(_largest(p, 0, stride, spare))
        for i in range(stride):
            x = ((p[i] * gain + 0x4000) << spare) >> (spare + 15)
            out[i] = (((((x * x) >> 13) * share >> 13) + 8192 - share) * x + 0x1000) >> 13
        p = ptr32(int(p) + 4 * stride)
        out = ptr32(int(out) + 4 * stride)


@micropython.viper
def threshold(p: ptr32, x: int, count: int, stride: int, share: int, spare: int):
    """`share` is in units of 2**-15, and the elements are under 2**15."""
    for _ in range(count):
        least = (int(_largest(p, 0, stride, spare)) * share + 0x7FFF) >> 15
        for i in range(stride):
            x = (p[i] << spare) >> spare
            if x < least and x + least > 0:
                p[i] = 0
        p = ptr32(int(p) + 4 * stride)


@micropython.viper
def shrink(p: ptr32, amount: int, count: int, spare: int):
    for i in range(count):
        x = (p[i] << spare) >> spare
        p[i] = x - amount if x > amount else x + amount if x + amount < 0 else 0


@micropython.viper
def _remove(v: ptr32, w: ptr32, stride: int, spare: int):
    """Takes out of `v` (length up to 2**30) its part along `w` (length 2**15)."""
    down = spare + 15
    along = 0x4000
    end = int(v) + 4 * stride
    while end - int(v):
        along = (((v[0] + 0x4000) << spare) >> down) * w[0] + along
        along = (((v[1] + 0x4000) << spare) >> down) * w[1] + along
        v = ptr32(int(v) + 8)
        w = ptr32(int(w) + 8)
    along = 0 - ((along << spare) >> down)
    end -= 4 * stride
    while end - int(v):
        v = ptr32(int(v) - 8)
        w = ptr32(int(w) - 8)
        v[0] = w[0] * along + v[0]
        v[1] = w[1] * along + v[1]


@micropython.viper
def _normalise(w: ptr32, x: int, v: ptr32, stride: int, down: int, spare: int) -> int:
    """Writes `v` at length 2**15 to `w`, and returns the length of `v >> down`, which must not be over 2**15."""
    down += spare - 1
    end = int(w) + 4 * stride
    apart = int(v) - int(w)
    total = 0
    while end - int(w):
        x = (((ptr32(int(w) + apart)[0] << spare) >> down) + 1) >> 1
        w[0] = x
        total = x * x + total
        w = ptr32(int(w) + 4)
    root = 1 << 15
    x = root + 1
    while root < x:
        x = root
        root = (x + total // x + 1) >> 1
    x = (1 << 29) // root
    down = spare + 14
    end -= 4 * stride
    while end - int(w):
        w = ptr32(int(w) - 8)
        w[0] = ((w[0] * x + 0x2000) << spare) >> down
        w[1] = ((w[1] * x + 0x2000) << spare) >> down
    return root


@micropython.viper
def gram_schmidt(v: ptr32, w: ptr32, index: int, stride: int, room: int, spare: int) -> int:
    """Makes vector `index` of `v` orthogonal to the earlier ones of `w`, and writes it to `w` at length 2**15.

    Its length is at most 2**room times its largest element. Returns that length as `mantissa << 8 | exponent + 128`,
    or 0 if it adds no direction.
    """
    row = int(v) + 4 * stride * index
    size = int(bits(row, 0, stride))
    up = 0
    # When most of a vector cancels, rounding leaves it askew, and another pass sets it straight.
    while size and index:
        before = size + room
        if before < 28 or before > 30:
            shift(row, before - 30, stride, spare)
            up += 30 - before
            before = 30
        for j in range(index):
            _remove(row, int(w) + 4 * stride * j, stride, spare)
        size = int(bits(row, 0, stride))
        if size + room > before - 3:
            break
        if size + room < 17 or up > 40:
            size = 0
    length = 0
    if size:
        if size + room < 16:
            shift(row, size + room - 16, stride, spare)
            up += 16 - room - size
            size = 16 - room
        down = size + room - 15
        length = int(_normalise(int(w) + 4 * stride * index, 0, row, stride, down, spare)) << 8 | (down - up + 128)
    if up or not size:
        shift(row, up if size else 32, stride, spare)
    return length


@micropython.viper
def scale(raw: ptr32, x: int, block: object, origins: ptr32, scales: ptr32, offsets: ptr32) -> int:
    """Float32 rows to one vector per channel in units of 2**-9. `flags` gets 1 for saturated, and 2 for missing."""
    spare = int(SPARE_BITS)
    out = ptr32(block.data)
    flags = ptr8(block.flags)
    count = int(block.length)
    width = int(block.count)
    table = int(ptr8(_SHIFTS)) + 256
    first = int(raw)
    step = 4 * width
    up = spare + 8
    top = 1 << (spare + 31)  # the leading bit of a mantissa, which a float32 leaves out
    seen = 0
    for channel in range(width):
        # Readings become integers in a unit that is a power of two, and 1/2048 to 1/1024 of the scale.
        x = scales[channel]
        shifts = table - ((x >> 23) & 0xFF)
        size = ((x >> 8) & 0x7FFF) | 0x8000
        gain = (1 << 29) // size
        span = (size & -2) - 8
        bias = 0x4000 - (span >> 1) * gain
        raw = ptr32(int(origins) + 4 * channel)
        low = int(uint(raw[0] << up | top) >> ptr8(((raw[0] >> 23) & 0xFF) + shifts)[0])
        if raw[0] >> 31:
            low = 0 - low
        x = (((offsets[channel] << spare) >> (spare + 13)) + 1) >> 1  # from OFFSET_BITS to 10
        low += (((x >> 10) * size + (((x & 1023) * size) >> 10) + 16) >> 5) - (span >> 1)
        raw = ptr32(first + 4 * channel)
        end = int(raw) + step * count
        flag = 0
        while end - int(raw):
            x = ptr8(((raw[0] >> 23) & 0xFF) + shifts)[0]
            x = int(uint(raw[0] << up | top) >> x)
            x = (0 - x if raw[0] >> 31 else x) - low
            if ((span - x) | x) >> 31:
                if (raw[0] >> 23) & 0xFF == 0xFF:
                    x = 16384
                    flag |= 2
                else:
                    x = 8192 if x + low > low else -8192
                    flag |= 1
            else:
                x = (x * gain + bias) >> 15
            out[0] = x
            raw = ptr32(int(raw) + step)
            out = ptr32(int(out) + 4)
        for _ in range((0 - count) & 7):
            out[0] = 0
            out = ptr32(int(out) + 4)
        flags[channel] = flag
        seen |= flag
    return seen


@micropython.viper
def to_floats(p: ptr32, x: int, out: ptr32, count: int, length: int, transposed: int, fraction: int, spare: int):
    """Makes float32 bit patterns, since each float made in Python would be garbage."""
    for i in range(count):
        for j in range(length):
            x = (p[j] << spare) >> spare
            word = 0
            if x:
                word = 157 - fraction
                if x < 0:
                    x = 0 - x
                    word += 256
                while not x >> 30:
                    x <<= 1
                    word -= 1
                word = word << 23 | ((x >> 7) & 0x7FFFFF)
            out[j * count + i if transposed else i * length + j] = word
        p = ptr32(int(p) + 4 * ((length + 7) & -8))
