"""The inner loops of scores mode. Each quantises something and adds its tokens to the writer's.

They need not be exact: the host follows the tokens, and these loops only choose them. Scaled readings, scores and
levels all have kernels.BLOCK_BITS of fraction.
"""

# Viper knows an instance or a function only as `object`.
# mypy: disable-error-code="attr-defined, operator"

from isapca.kernels.portable import const, micropython, ptr8, ptr32
from isapca.wire.writer import entry

# Contexts. Each GAP is two: the second follows a distance over 2. DETAIL is two: the second follows a value over 1.
LEVEL_GAP = const(6)
DETAIL_GAP = const(8)
RUN_GAP = const(11)
RUN = const(12)
KIND = const(13)
TREND = const(21)
LEVEL = const(22)
DETAIL = const(23)
UPPER = const(30)
_HALF = const(0xF01)

# The kinds of correction: no reading, the channel's last correction again, or a new one.
ABSENT = const(0)
AGAIN = const(1)
NEW = const(2)


@micropython.viper
def step_of(code: int) -> int:
    """Four codes make an octave."""
    return ((4 + (code & 3)) << (code >> 2)) >> 2 if code > 0 else 1


@micropython.viper
def quantise(p: int, x: int, scores: ptr32, stride: int, rows: int, coder: object, spare: int) -> int:
    """Sends scores through a Haar transform in time, and leaves them as the host will hold them.

    Going up, each pair becomes its mean and its difference. The last mean goes as a change from the one in `trends`.
    Coming down, each difference goes out, in steps that are finer the more rows it moves.
    """
    trends = ptr32(coder.trends)
    tokens = ptr32(coder.writer.tokens)
    waiting = int(coder.writer.waiting)
    code = int(coder.code)
    end = int(coder.count) * stride
    span = 1
    while span < rows:
        row = span
        while row < rows:
            p = row
            while (p - end) >> 31:
                x = ((scores[p - span] - scores[p]) << spare) >> spare
                scores[p] = x
                scores[p - span] = scores[p - span] - (x >> 1)
                p += stride
            row += span + span
        span += span
        code -= 2
    step = int(step_of(code))
    used = tokens[0]
    p = row = 0
    while p < end:
        x = ((scores[p] - trends[row]) << spare) >> spare
        x = (x + (step * 3 >> 3)) // step if x > 0 else 0 - ((step * 3 >> 3) - x) // step
        tokens[used] = TREND
        tokens[used + 1] = x
        used += 2
        trends[row] += x * step
        scores[p] = trends[row]
        p += stride
        row += 1
    code += 2
    context = DETAIL_GAP
    sizes = DETAIL
    gap = 0
    while span >> 1:
        span >>= 1
        code += 2
        step = int(step_of(code))
        least = step - (step * 5 >> 4)
        row = span
        while row < rows:
            p = row
            while (p - end) >> 31:
                gap += 1
                x = (scores[p] << spare) >> spare
                if ((x - least) & (0 - x - least)) >> 31:
                    scores[p] = scores[p - span]
                else:
                    size = (x if x > 0 else 0 - x) - least
                    size = size // step + 1 if size >= step else 1
                    x = size if x > 0 else 0 - size
                    tokens[used] = context
                    tokens[used + 1] = gap
                    tokens[used + 2] = sizes
                    tokens[used + 3] = x
                    used += 4
                    context = DETAIL_GAP + 1 if gap > 2 else DETAIL_GAP
                    sizes = DETAIL + 1 if size > 1 else DETAIL
                    gap = 0
                    x *= step
                    scores[p - span] = scores[p - span] + (x >> 1)
                    scores[p] = scores[p - span] - x
                p += stride
            row += span + span
            if used > waiting:
                tokens[0] = used
                coder.writer.flush()
                used = 1
    tokens[0] = used
    return int(entry(coder.writer, context, 0, 0, 0))


@micropython.viper
def levels(j: int, x: int, coder: object, rows: int, down: int, spare: int) -> int:
    """Moves each channel's level to the mean of its residuals, and sets `lows` and `highs` within reach of it.

    The residuals' squares have `down` bits of fraction fewer than their product would. Returns the sum of the squared
    errors that are left, with those bits, over the number of channels.
    """
    sums = ptr32(coder.sums)
    squares = ptr32(coder.squares)
    held = ptr32(coder.levels)
    biases = ptr32(coder.publisher.biases)
    reaches = ptr32(coder.reaches)
    lows = ptr32(coder.lows)
    highs = ptr32(coder.highs)
    width = int(coder.width)
    step = int(coder.step)
    context = LEVEL_GAP
    j = gap = error = rest = 0
    while j < width:
        gap += 1
        total = (sums[j] << spare) >> spare
        level = ((biases[j] + held[j]) << spare) >> spare
        x = total - rows * level
        size = (x if x > 0 else 0 - x) + (rows * step * 3 >> 3)
        if size >= rows * step:
            size //= rows * step
            x = size if x > 0 else 0 - size
            context = int(entry(coder.writer, context, gap, LEVEL, x))
            gap = 0
            held[j] += x * step
            level += x * step
        lows[j] = level - reaches[j]
        highs[j] = level + reaches[j]
        # The squares about the level, in two parts because the whole product would not fit.
        x = 2 * total - rows * level
        rest += squares[j] - (x >> down) * level - ((x & ((1 << down) - 1)) * level >> down)
        if rest >> 20:
            error += rest // width
            rest = 0
        j += 1
    entry(coder.writer, context, 0, 0, 0)
    return error + rest // width


@micropython.viper
def correct(row: int, word: int, words: ptr32, channel: int, width: int, rows: int, marks: ptr8, coder: object) -> int:
    """Sends one channel's missing and marked readings exactly, as runs of equal ones. Clears the marks."""
    lasts = ptr32(coder.corrections)
    put = coder.writer.put
    row = done = 0
    while row < rows:
        word = words[row * width + channel]
        start = row
        row += 1
        missing = (word >> 23) & 255 == 255
        if missing or marks[start]:
            while row < rows and words[row * width + channel] == word:
                row += 1
            put(RUN_GAP, start - done + 1)
            put(RUN, row - start if row < rows else 0)
            done = row
            if missing:
                put(KIND, ABSENT)
            elif word == lasts[channel]:
                put(KIND, AGAIN)
            else:
                put(KIND, NEW)
                put(UPPER, ((word >> 16) & 0xFFFF) - ((lasts[channel] >> 16) & 0xFFFF))
                put(_HALF, word & 0xFFFF)
                lasts[channel] = word
    for row in range(rows):
        marks[row] = 0
    put(RUN_GAP, 0)
    return 0
