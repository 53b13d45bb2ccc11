"""The inner loops of the monitor's integer kernels. `table` has the order of the fields, and `integers` their units.

Signals are in units of 2**-9, surprises of 2**-4 and rates of 2**-15. `work` holds a rate, a bound, a dither,
portable.SPARE_BITS and the cap; from 8 on each group's highest level and sum of residual levels; from 24 one vector.
"""

# Viper refuses `-> None`, and before MicroPython 1.26 any loop of over 2 kB of machine code.
# mypy: allow-untyped-defs, allow-incomplete-defs, disable-error-code="index"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.kernels.portable import micropython, ptr32, uint


@micropython.viper
def watch(
    x: ptr32, p: ptr32, table: ptr32, work: ptr32, first: int, signals: int, groups: int,
    other, basis, terms: int, bits: int,
):  # fmt: skip
    """Watches the vectors of `x`, in one of three ways.

    From signal 0 they are channels, and are replaced by their groups. With `terms`, they are those groups, `other` is
    the scores, and the residuals are watched. Otherwise they are scores. Those and the basis have `bits` more bits.
    """
    spare = work[3]
    cap = work[4]
    down = spare + bits
    surprise = spare + 12
    out = int(ptr32(other)) if terms else int(x)
    weights = ptr32(basis) if terms else work
    size = 4 * groups if first else 16 * groups
    stride = (size + 31) & -32
    vector = int(x)
    table = ptr32(int(table) + 36 * first)
    if not first:
        for a in range(8, 32):
            work[a] = 0
    signal = -1
    while True:  # before MicroPython 1.26, an ESP32's conditional jumps cannot span this loop
        signal += 1
        if signal == signals:
            break
        start = vector
        vector += stride
        if terms:
            # The residual takes one pass for each component, and the first adds the channel itself.
            x = ptr32(start)
            start = int(work) + 96
            p = ptr32(start)
            p[0] = p[1] = p[2] = p[3] = p[4] = p[5] = p[6] = p[7] = 1 << (bits - 1)
            a = 1 << bits
            b = 0
            while True:
                p[0] = x[0] * a + p[0]
                p[1] = x[1] * a + p[1]
                p[2] = x[2] * a + p[2]
                p[3] = x[3] * a + p[3]
                p[4] = x[4] * a + p[4]
                p[5] = x[5] * a + p[5]
                p[6] = x[6] * a + p[6]
                p[7] = x[7] * a + p[7]
                if b == terms:
                    break
                x = ptr32(out + 32 * b)
                a = 0 - weights[b * ((signals + 7) & -8) + signal]
                b += 1

        mean = ((table[0] + 1024) << spare) >> (spare + 11)
        previous = before = (table[1] << spare) >> spare
        level = table[3]
        gain = table[4]
        carry = table[5]
        centre = 2048 - mean * (gain - carry)
        total = 0
        x = ptr32(start)
        p = ptr32(int(work) + 32)
        end = start + size
        while end - int(x):
            if first:
                value = (x[0] << spare) >> down
                a = ((value * gain + centre - previous * carry) << spare) >> surprise
                previous = value
                square = a * a * 3 + 256 if uint(a + 4096) < uint(8192) else 1 << 28
                x = ptr32(int(x) + 4)
            else:
                a = ((x[0] * gain + centre - previous * carry) << spare) >> surprise
                b = ((x[1] * gain + centre - x[0] * carry) << spare) >> surprise
                c = ((x[2] * gain + centre - x[1] * carry) << spare) >> surprise
                d = ((x[3] * gain + centre - x[2] * carry) << spare) >> surprise
                square = a * a + b * b + c * c + d * d
                if ((a + 4096) | (b + 4096) | (c + 4096) | (d + 4096)) >> 13:
                    square = 1 << 28
                previous = x[3]
                value = ((x[0] + x[1] + x[2] + x[3] + 2) << spare) >> (spare + 2)
                if square > cap:
                    value = int(_median(x, spare))
                work[((int(x) - start) >> 4) + 24] = value
                x = ptr32(int(x) + 16)
            total += value
            if square > cap:
                # The logarithm, as a straight line within each octave.
                a = cap
                while square >= 2 * cap and a < cap + 2560:
                    square >>= 1
                    a += 256
                square = a if a == cap + 2560 else a + ((square - cap) << 8) // cap
            level += square - (level >> 3)
            if level > p[0]:
                p[0] = level
            if terms:
                p[1] = p[1] + level
            p = ptr32(int(p) + 8)
        table[1] = previous
        table[2] = table[2] + total - mean * groups
        table[3] = level

        if work[0] and level < work[1]:
            _approach(start, 0, table, size, mean, before, down, work)
        if not first:
            x = ptr32(out)
            p = ptr32(int(work) + 96)
            out += 32
            while out - int(x):
                x[0] = p[0]
                x[1] = p[1]
                x = ptr32(int(x) + 8)
                p = ptr32(int(p) + 8)
        table = ptr32(int(table) + 36)


@micropython.viper
def _median(x: ptr32, spare: int) -> int:
    total = 0
    low = high = (x[0] << spare) >> spare
    for i in range(4):
        value = (x[i] << spare) >> spare
        total += value
        if value < low:
            low = value
        if value > high:
            high = value
    return (total - low - high) >> 1


@micropython.viper
def _approach(x: ptr32, away: int, table: ptr32, size: int, mean: int, before: int, down: int, work: ptr32):
    """Moves the variance, and then the step variance, towards those of the `size` bytes at `x`."""
    spare = work[3]
    sample = steps = seen = 0
    end = int(x) + size
    while end - int(x):
        value = (x[0] << spare) >> down
        away = value - mean
        away *= away
        sample += away
        before -= value
        before *= before
        steps += before
        seen = away | before | seen
        before = value
        x = ptr32(int(x) + 4)
    if seen >> 24:
        sample = steps = 0x3FFFFFFF
    for field in range(6, 8):
        if sample >> 22 == 0:
            sample = (sample << 8) // (size >> 2)
        else:
            sample //= size
            sample = 0x3FFFFFFF if sample >> 20 else sample << 10
        if (sample - 1024) >> 4 > table[field]:
            sample = (table[field] << 4) + 1024
        sample -= table[field]
        table[field] = table[field] + (sample >> 15) * work[0] + (((sample & 0x7FFF) * work[0] + work[2]) >> 15)
        sample = steps


@micropython.viper
def learn(table: ptr32, away: int, work: ptr32, signals: int, every: int, share: int, mean_rate: int):
    """`share` is 2048 over the number of groups."""
    rate = work[0]
    bound = work[1]
    dither = work[2]
    spare = work[3]
    for signal in range(every):
        away = ((table[2] * share + 1024 - ((table[0] + 1024) & 2047)) << spare) >> spare
        table[2] = 0
        size = ((away ^ (away >> 31)) + 64) >> 7
        if size >> 15:
            size = 32767
        lasting = (size * (((table[4] - table[5]) << spare) >> spare)) >> 16
        if signal < signals and table[3] < bound and not lasting >> 11 and (lasting * lasting + 256) << 5 < bound:
            table[0] = table[0] + (away >> 15) * mean_rate + (((away & 0x7FFF) * mean_rate + dither) >> 15)
            # Much as in `_approach`, but a call would double this loop's time. A huge bound is ANY_LEVEL.
            away = size * size
            if (away - 1024) >> 4 > table[8] and not bound >> 24:
                away = (table[8] << 4) + 1024
            away -= table[8]
            table[8] = table[8] + (away >> 15) * rate + (((away & 0x7FFF) * rate + dither) >> 15)
        table = ptr32(int(table) + 36)


@micropython.viper
def combine(work: ptr32, groups: int, width: int, weight: int) -> int:
    """Lets each group's SPE compete with its highest level, and returns the highest of all."""
    peak = 0
    for _ in range(groups):
        level = (((work[9] - (width << 13)) >> 6) * weight >> 6) + 8192
        if level > work[8]:
            work[8] = level
        if work[8] > peak:
            peak = work[8]
        work = ptr32(int(work) + 8)
    return peak


@micropython.viper
def fill(p: ptr32, at: int, repeat: int, value: int):
    p[at] = p[at - 1] if repeat else value
