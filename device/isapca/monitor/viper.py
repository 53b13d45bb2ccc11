"""The inner loops of the monitor's integer kernels. `integers` has the units, and `table` the order of the fields.

Signals are in units of 2**-9, surprises of 2**-6 and rates of 2**-15. A `lesson` is a rate, a bound on the level, a
dither and portable.SPARE_BITS. Only a function's first two variables are held in registers.
"""

# Viper refuses `-> None`.
# mypy: allow-untyped-defs, allow-incomplete-defs, disable-error-code="index"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.kernels.portable import micropython, ptr32, uint


@micropython.viper
def watch(x: ptr32, p: ptr32, table: ptr32, rows: ptr32, first: int, signals: int, count: int, up: int, lesson, model):
    """Watches the vectors of `x << up`, or their residuals if there is a `model`: basis, scores, k, the basis's bits."""
    rate = int(lesson[0])
    bound = int(lesson[1])
    dither = int(lesson[2])
    spare = int(lesson[3])
    down = spare
    stride = 4 * ((count + 7) & -8)
    vector = int(x)
    table = ptr32(int(table) + 36 * first)
    terms = 0
    if model:
        basis = ptr32(model[0])
        scores = int(ptr32(model[1]))
        terms = int(model[2])
        down += int(model[3])
        one = 1 << (up + int(model[3]))
        up = 0
    up += spare
    for signal in range(signals):
        start = vector
        vector += stride
        if terms:
            x = ptr32(start)
            start = int(rows) + 256
            end = start + stride
            p = ptr32(start)
            while int(p) != end:
                p[0] = x[0] * one
                p[1] = x[1] * one
                p[2] = x[2] * one
                p[3] = x[3] * one
                x = ptr32(int(x) + 16)
                p = ptr32(int(p) + 16)
            x = ptr32(scores)
            for term in range(terms):
                w = 0 - basis[term * ((signals + 7) & -8) + signal]
                p = ptr32(start)
                while int(p) != end:
                    p[0] = x[0] * w + p[0]
                    p[1] = x[1] * w + p[1]
                    p[2] = x[2] * w + p[2]
                    p[3] = x[3] * w + p[3]
                    p[4] = x[4] * w + p[4]
                    p[5] = x[5] * w + p[5]
                    p[6] = x[6] * w + p[6]
                    p[7] = x[7] * w + p[7]
                    x = ptr32(int(x) + 32)
                    p = ptr32(int(p) + 32)

        mean = (((table[0] << spare) >> (spare + 10)) + 1) >> 1
        before = (table[1] << spare) >> spare
        total = table[2]
        level = table[3]
        gain = table[4]
        carry = (table[5] << spare) >> spare
        centre = 512 + (192 << 10) - mean * (gain - carry)
        previous = before
        x = ptr32(start)
        p = rows
        end = start + 4 * count
        while int(x) != end:
            # The surprise is offset by 3, so that one unsigned comparison tells whether it is beyond that.
            e = centre - previous * carry
            previous = (x[0] << up) >> down
            total += previous
            e = (previous * gain + e) >> 10
            if uint(e) > uint(384):
                e = e - 192 if e > 0 else 192 - e
                level += 36096 + 4 * (e if e < 4096 else 4096) - (level >> 5)
            else:
                e -= 192
                level = e * e + level - (level >> 5)
            if level > p[0]:
                p[0] = level
            p[1] = p[1] + level
            x = ptr32(int(x) + 4)
            p = ptr32(int(p) + 8)
        table[1] = previous
        table[2] = total
        table[3] = level

        if rate and level < bound:
            squares = 0
            steps = 0
            x = ptr32(start)
            while int(x) != end:
                previous = (x[0] << up) >> down
                e = previous - mean
                squares += e * e if uint(e + 4096) < uint(8192) else 1 << 24
                e = previous - before
                steps += e * e if uint(e + 4096) < uint(8192) else 1 << 24
                before = previous
                x = ptr32(int(x) + 4)
            table[6] = int(_approach(table[6], squares, count, rate, dither))
            table[7] = int(_approach(table[7], steps, count, rate, dither))
        table = ptr32(int(table) + 36)


@micropython.viper
def _approach(variance: int, squares: int, count: int, rate: int, dither: int) -> int:
    """Moves a variance towards the mean of `count` squares whose sum is in units of 2**-18."""
    step = (squares << 8) // count if squares < 1 << 22 else squares // count
    if squares >= 1 << 22:
        step = step << 8 if step < 1 << 22 else 0x3FFFFFFF
    if (step - 1024) >> 4 > variance:
        step = (variance << 4) + 1024
    step -= variance
    return variance + (step >> 15) * rate + (((step & 0x7FFF) * rate + dither) >> 15)


@micropython.viper
def learn(table: ptr32, away: int, signals: int, rows: int, mean_rate: int, lesson):
    rate = int(lesson[0])
    bound = int(lesson[1])
    dither = int(lesson[2])
    spare = int(lesson[3])
    for _ in range(signals):
        away = ((((table[2] << spare) >> spare) << 8) // rows << 3) - ((table[0] << spare) >> spare)
        table[2] = 0
        size = ((away if away > 0 else 0 - away) + 64) >> 7
        if size > 32767:
            size = 32767
        lasting = (size * (table[4] - ((table[5] << spare) >> spare))) >> 14
        if lasting > 4096:
            lasting = 4096
        if table[3] < bound and (lasting * lasting + 4096) << 5 < bound:
            table[0] = table[0] + (away >> 15) * mean_rate + (((away & 0x7FFF) * mean_rate + dither) >> 15)
            variance = table[8]
            away = size * size
            if (away - 1024) >> 4 > variance:
                away = (variance << 4) + 1024
            away -= variance
            table[8] = variance + (away >> 15) * rate + (((away & 0x7FFF) * rate + dither) >> 15)
        table = ptr32(int(table) + 36)


@micropython.viper
def rest(table: ptr32, first: int, signals: int, count: int):
    """Lets signals sit at their means for `count` rows."""
    for at in range(9 * first, 9 * signals, 9):
        table[at + 1] = table[at] >> 11
        table[at + 2] = table[at + 2] + table[at + 1] * count
        for _ in range(count):
            table[at + 3] = table[at + 3] - (table[at + 3] >> 5)


@micropython.viper
def combine(rows: ptr32, count: int, width: int, weight: int) -> int:
    """Lets each row's SPE compete with its highest level, and returns the highest of all."""
    peak = 0
    for _ in range(count):
        level = ((rows[1] - (width << 17)) >> 12) * weight + (1 << 17)
        if level > rows[0]:
            rows[0] = level
        if rows[0] > peak:
            peak = rows[0]
        rows = ptr32(int(rows) + 8)
    return peak


@micropython.viper
def clear(p: ptr32, count: int, step: int):
    """Zeroes every element, or with a `step` of 2, every second one."""
    while count > 0:
        p[count - 1] = 0
        count -= step


@micropython.viper
def fill(p: ptr32, at: int, repeat: int, value: int):
    p[at] = p[at - 1] if repeat else value
