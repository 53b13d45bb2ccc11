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
def quantise(
    at: int, x: int, scores: ptr32, count: int, stride: int, rows: int, code: int, trends: ptr32, writer: object,
    spare: int,
) -> int:  # fmt: skip
    """Sends scores through a Haar transform in time, and leaves them as the host will hold them.

    Going up, each pair becomes its mean and its difference. The last mean goes as a change from the one in `trends`.
    Coming down, each difference goes out, in steps that are finer the more rows it moves.
    """
    end = count * stride
    span = 1
    while span < rows:
        row = 0
        while row + span < rows:
            at = row
            while at < end:
                x = ((scores[at] - scores[at + span]) << spare) >> spare
                scores[at + span] = x
                scores[at] -= x >> 1
                at += stride
            row += 2 * span
        span += span
        code -= 2
    step = int(step_of(code))
    for i in range(count):
        x = ((scores[i * stride] - trends[i]) << spare) >> spare
        x = (x + (step * 3 >> 3)) // step if x > 0 else 0 - ((step * 3 >> 3) - x) // step
        writer.put(TREND, x)
        trends[i] += x * step
        scores[i * stride] = trends[i]
    code += 2
    context = DETAIL_GAP
    sizes = DETAIL
    gap = 0
    while span >> 1:
        span >>= 1
        code += 2
        step = int(step_of(code))
        row = 0
        while row + span < rows:
            at = row
            while at < end:
                gap += 1
                x = (scores[at + span] << spare) >> spare
                size = (x if x > 0 else 0 - x) + (step * 5 >> 4)
                if size < step:
                    scores[at + span] = scores[at]
                else:
                    size //= step
                    x = size if x > 0 else 0 - size
                    context = int(entry(writer, context, gap, sizes, x))
                    sizes = DETAIL + 1 if size > 1 else DETAIL
                    gap = 0
                    x *= step
                    scores[at] += x >> 1
                    scores[at + span] = scores[at] - x
                at += stride
            row += 2 * span
    return int(entry(writer, context, 0, 0, 0))


@micropython.viper
def outgrown(j: int, x: int, lows: ptr32, highs: ptr32, offsets: ptr32, ranges: ptr32, width: int, spare: int) -> int:
    """The first channel from `j` on whose lowest or highest reading lies outside its pair in `ranges`, or `width`."""
    while j < width:
        x = (offsets[j] << spare) >> (spare + 15)
        if (((lows[j] + x - ranges[2 * j]) | (ranges[2 * j + 1] - highs[j] - x)) << spare) >> spare < 0:
            break
        j += 1
    return j


@micropython.viper
def levels(j: int, x: int, coder: object, rows: int, step: int, down: int, spare: int) -> int:
    """Moves each channel's level to the mean of its residuals, and lists those with one beyond their reach.

    The residuals' squares have `down` bits of fraction fewer than their product would. Returns the sum of the squared
    errors that are left, with those bits, over the number of channels.
    """
    sums = ptr32(coder.sums)
    squares = ptr32(coder.squares)
    lows = ptr32(coder.lows)
    highs = ptr32(coder.highs)
    offsets = ptr32(coder.offsets)
    centres = ptr32(coder.publisher.centres)
    held = ptr32(coder.levels)
    reaches = ptr32(coder.reaches)
    width = int(coder.width)
    context = LEVEL_GAP
    j = gap = error = rest = 0
    while j < width:
        gap += 1
        total = (sums[j] << spare) >> spare
        level = ((centres[j] + held[j] - ((offsets[j] << spare) >> (spare + 15))) << spare) >> spare
        x = total - rows * level
        size = (x if x > 0 else 0 - x) + (rows * step * 3 >> 3)
        if size >= rows * step:
            size //= rows * step
            x = size if x > 0 else 0 - size
            context = int(entry(coder.writer, context, gap, LEVEL, x))
            gap = 0
            held[j] += x * step
            level += x * step
        # The squares about the level, in two parts because the whole product would not fit.
        x = 2 * total - rows * level
        rest += squares[j] - (x >> down) * level - ((x & ((1 << down) - 1)) * level >> down)
        if rest >> 20:
            error += rest // width
            rest = 0
        size = reaches[j]
        if (((lows[j] - level + size) | (level + size - highs[j])) << spare) >> spare < 0:
            coder.suspects.append((j, level))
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
