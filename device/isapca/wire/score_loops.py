"""The inner loops of scores mode. Each quantises something and adds its tokens to the writer's.

They need not be exact: the host follows the tokens, and these loops only choose them. Q10 means in units of 2**-10.
A sparse list is pairs of tokens, the distance from the last entry and the value, and ends with a distance of 0.
"""

# Viper knows an instance or a function only as `object`.
# mypy: disable-error-code="attr-defined, operator"

from isapca.kernels.portable import const, micropython, ptr16, ptr32

# Contexts. Each GAP is two: the second follows a distance over 2. DETAIL is two: the second follows a value over 1.
LOADING_GAP = const(4)
OFFSET_GAP = const(6)
DETAIL_GAP = const(8)
LOADING = const(20)
LEVEL = const(21)
OFFSET = const(22)
DETAIL = const(23)

BIAS = const(0x4000)  # added to published loadings, which viper can only read as unsigned
_DEAD = const(0x18000)  # a component with a squared length under this (Q20) gets no scores


@micropython.viper
def _entry(writer: object, context: int, gap: int, sizes: int, value: int) -> int:
    """Adds an entry to a sparse list, or with no gap ends the list. Returns the context of the next gap."""
    tokens = ptr32(writer.tokens)
    used = tokens[0]
    tokens[used] = context
    tokens[used + 1] = gap
    tokens[used + 2] = sizes
    tokens[used + 3] = value
    tokens[0] = used + (4 if gap else 2)
    if used > int(writer.waiting):
        writer.flush()
    return (context & -2) + int(gap > 2)


@micropython.viper
def revise(
    at: int, x: int, target: ptr32, down: int, model: object, reach: int, shift: int, rescaled: int, spare: int
) -> int:
    """Publishes, in steps of 2**shift, each loading that is more than `reach` (Q10) from `target >> down`.

    Keeps `loadings` (Q10: the published ones times `ratios`) and their Gram matrix (Q20) up to date.
    """
    published = ptr16(model.published)
    loadings = ptr32(model.loadings)
    ratios = ptr32(model.ratios)
    gram = ptr32(model.gram)
    k = int(model.count)
    width = int(model.width)
    stride = int(model.stride)
    half = (1 << shift) >> 1
    context = LOADING_GAP
    gap = 0
    for i in range(k):
        at = i * stride
        for j in range(width):
            gap += 1
            old = (loadings[at] << spare) >> spare
            x = (target[at] << spare) >> (spare + down)
            change = 0
            if x - old > reach or old - x > reach:
                x = ((x << 12) // ratios[j] + BIAS + half) >> shift
                change = x - ((published[at] + half) >> shift)
                if change:
                    published[at] = x << shift
                    context = int(_entry(model.writer, context, gap, LOADING, change))
                    gap = 0
            if change | rescaled:
                change = (((published[at] - BIAS) * ratios[j] + 2048) >> 12) - old
                for other in range(k if change else 0):
                    x = ((change * loadings[other * stride + j]) << spare) >> spare
                    gram[i * k + other] += x
                    gram[other * k + i] += x
                gram[i * k + i] += change * change
                loadings[at] = old + change
            at += 1
    return int(_entry(model.writer, context, 0, 0, 0))


@micropython.viper
def levels(j: int, x: int, means: ptr32, model: object, step: int, spare: int) -> int:
    """Moves the published levels to the block's `means` (Q12), first along the loadings, then one by one.

    Overwrites `means`, and returns the sum of squares (Q16) of the distance that is left.
    """
    base = ptr32(model.base)
    loadings = ptr32(model.loadings)
    ratios = ptr32(model.ratios)
    gram = ptr32(model.gram)
    tokens = ptr32(model.writer.tokens)
    k = int(model.count)
    width = int(model.width)
    stride = int(model.stride)
    j = 0
    while j < width:
        x = ((means[j] - base[j]) << spare) >> spare
        if (x + 0x20000) >> 18:
            x = 0x20000 if x > 0 else -0x20000
        base[j] += x
        means[j] = x
        j += 1
    for i in range(k):
        first = i * stride
        length = gram[i * k + i]
        x = 0
        j = width if length > _DEAD else 0
        while j:
            j -= 1
            x += ((loadings[first + j] * means[j]) << spare) >> (spare + 10)
        cell = ((length >> 10) * step >> 10) + 1
        value = x if x > 0 else 0 - x
        value = ((value if value < length >> 1 else length >> 1) + (cell * 3 >> 3)) // cell
        if x < 0:
            value = 0 - value
        j = tokens[0]
        tokens[j] = LEVEL
        tokens[j + 1] = value
        tokens[0] = j + 2
        x = value * step
        j = width if x else 0
        while j:
            j -= 1
            means[j] -= ((loadings[first + j] * x + 512) << spare) >> (spare + 10)
    left = gap = 0
    context = OFFSET_GAP
    while j < width:
        gap += 1
        x = (means[j] << spare) >> spare
        cell = step * ratios[j] >> 12
        value = (x if x > 0 else 0 - x) + (cell * 3 >> 3)
        if value >= cell:
            value //= cell
            if x < 0:
                value = 0 - value
            x -= (value * (step * ratios[j] >> 2) + 512) >> 10
            context = int(_entry(model.writer, context, gap, OFFSET, value))
            gap = 0
        base[j] -= x
        left += x * x >> 8
        j += 1
    _entry(model.writer, context, 0, 0, 0)
    return left


@micropython.viper
def details(y: ptr32, x: int, stride: int, plan: ptr16, rows: int, model: object, step: int, spare: int) -> int:
    """Sends how the scores move within the block, given `y`: its products with the loadings, of length under 2**14.

    Returns the squared error that this saves. `y[0]` gets what finer steps could still have saved.
    """
    gram = ptr32(model.gram)
    tokens = ptr32(model.writer.tokens)
    k = int(model.count)
    waiting = int(model.writer.waiting)
    used = tokens[0]
    end = k * stride
    down = spare + 14
    turn = 0
    while turn < 4 * rows - 4:
        a = plan[turn]
        b = plan[turn + 1]
        cos = plan[turn + 2]
        sin = plan[turn + 3]
        while a < end:
            x = y[b]
            y[b] = ((y[a] * sin - cos * x + 0x2000) << spare) >> down
            y[a] = ((y[a] * cos + sin * x + 0x2000) << spare) >> down
            a += stride
            b += stride
        turn += 4
    # The levels have carried each component's mean, so its place can hold the size of the quantiser's cell.
    for a in range(k):
        x = gram[a * k + a]
        y[a * stride] = (x >> 7) * step >> 13 if x > _DEAD else 1 << 24
    down = spare + 7
    saved = left = gap = 0
    context = DETAIL_GAP
    sizes = DETAIL
    while turn:
        turn -= 4
        a = b = plan[turn + 1]
        row = 0
        while a < end:
            gap += 1
            x = (y[a] << spare) >> spare
            cell = y[a - b]
            value = (x if x > 0 else 0 - x) + (cell * 5 >> 4)
            if value > cell:
                value //= cell + 1
                tokens[used] = context
                tokens[used + 1] = gap
                tokens[used + 2] = sizes
                context = DETAIL_GAP + 1 if gap > 2 else DETAIL_GAP
                sizes = DETAIL + 1 if value > 1 else DETAIL
                if x < 0:
                    value = 0 - value
                tokens[used + 3] = value
                used += 4
                gap = 0
                value *= step
                # Loadings are not quite orthogonal: what this score explains, no other may explain again.
                saved = x * value + saved
                x = b
                for other in range(row, row + k):
                    y[x] -= (((gram[other] << spare) >> down) * value + 4096) >> 13
                    x += stride
                saved = y[a] * value + saved
            a += stride
            row += k
        while b < end:
            x = y[b]
            left = x * x + left
            b += stride
        if used > waiting:
            tokens[0] = used
            model.writer.flush()
            used = 1
    tokens[0] = used
    _entry(model.writer, context, 0, 0, 0)
    y[0] = left & 0x3FFFFFFF
    return (saved << spare) >> spare


@micropython.viper
def count_missing(words: ptr32, at: int, end: int, step: int) -> int:
    count = 0
    while at < end:
        if (words[at] >> 23) & 255 == 255:
            count += 1
        at += step
    return count
