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
def revise(
    at: int, gap: int, target: ptr32, down: int, model: object, reach: int, shift: int, rescaled: int, spare: int
) -> int:
    """Publishes, in steps of 2**shift, each loading that is more than `reach` (Q10) from `target >> down`.

    Keeps `loadings` (Q10: the published ones times `ratios`) and their Gram matrix (Q20) up to date.
    """
    published = ptr16(model.published)
    loadings = ptr32(model.loadings)
    ratios = ptr32(model.ratios)
    gram = ptr32(model.gram)
    tokens = ptr32(model.writer.tokens)
    k = int(model.count)
    width = int(model.width)
    stride = int(model.stride)
    half = (1 << shift) >> 1
    down += spare
    context = LOADING_GAP
    last = -1
    for i in range(k):
        used = tokens[0]
        at = i * stride
        end = at + width
        while at < end:
            gap = ((((target[at] << spare) >> down) - loadings[at]) << spare) >> spare
            if ((reach - gap) | (reach + gap)) >> 30 or rescaled:
                j = at - i * stride
                old = (loadings[at] << spare) >> spare
                if gap > reach or gap + reach < 0:
                    new = (((gap + old) << 12) // ratios[j] + BIAS + half) >> shift
                    change = new - ((published[at] + half) >> shift)
                    if change:
                        published[at] = new << shift
                        gap = i * width + j - last
                        last += gap
                        tokens[used] = context
                        tokens[used + 1] = gap
                        tokens[used + 2] = LOADING
                        tokens[used + 3] = change
                        used += 4
                        context = LOADING_GAP + 1 if gap > 2 else LOADING_GAP
                new = ((published[at] - BIAS) * ratios[j] + 2048) >> 12
                if new != old:
                    for other in range(k):
                        change = (((new - old) * loadings[other * stride + j]) << spare) >> spare
                        gram[i * k + other] += change
                        gram[other * k + i] += change
                    gram[i * k + i] += (new - old) * (new - old)
                    loadings[at] = new
            at += 1
        tokens[0] = used
        if used > int(model.writer.waiting):
            model.writer.flush()
    used = tokens[0]
    tokens[used] = context
    tokens[used + 1] = 0
    tokens[0] = used + 2
    return last + 1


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
    used = tokens[0]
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
        value = 0
        if length > _DEAD:
            x = j = 0
            while j < width:
                if loadings[first + j]:
                    x += ((loadings[first + j] * means[j]) << spare) >> (spare + 10)
                j += 1
            cell = ((length >> 10) * step >> 10) + 1
            value = x if x > 0 else 0 - x
            value = ((value if value < length >> 1 else length >> 1) + (cell * 3 >> 3)) // cell
            if x < 0:
                value = 0 - value
        tokens[used] = LEVEL
        tokens[used + 1] = value
        used += 2
        if value:
            x = value * step
            j = 0
            while j < width:
                if loadings[first + j]:
                    means[j] -= ((loadings[first + j] * x + 512) << spare) >> (spare + 10)
                j += 1
    left = 0
    last = -1
    context = OFFSET_GAP
    j = 0
    while j < width:
        x = (means[j] << spare) >> spare
        cell = step * ratios[j] >> 12
        value = (x if x > 0 else 0 - x) + (cell * 3 >> 3)
        if value >= cell:
            value = value // cell if x > 0 else 0 - value // cell
            x -= ((value * step >> 1) * ratios[j] + ((value * step & 1) * ratios[j] >> 1) + 1024) >> 11
            tokens[used] = context
            tokens[used + 1] = j - last
            tokens[used + 2] = OFFSET
            tokens[used + 3] = value
            used += 4
            context = OFFSET_GAP + 1 if j - last > 2 else OFFSET_GAP
            last = j
        base[j] -= x
        left += x * x >> 8
        j += 1
    tokens[used] = context
    tokens[used + 1] = 0
    tokens[0] = used + 2
    if used > int(model.writer.waiting):
        model.writer.flush()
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
    turn = 0
    while turn < 4 * rows - 4:
        a = plan[turn]
        b = plan[turn + 1]
        cos = plan[turn + 2]
        sin = plan[turn + 3]
        while a < end:
            x = y[a]
            y[a] = ((x * cos + y[b] * sin + 0x2000) << spare) >> (spare + 14)
            y[b] = ((x * sin - y[b] * cos + 0x2000) << spare) >> (spare + 14)
            a += stride
            b += stride
        turn += 4
    saved = left = gap = 0
    context = DETAIL_GAP
    sizes = DETAIL
    while turn:
        turn -= 4
        a = b = plan[turn + 1]
        i = 0
        while a < end:
            gap += 1
            x = (y[a] << spare) >> spare
            cell = (gram[i * k + i] >> 7) * step >> 13
            value = (x if x > 0 else 0 - x) + (cell * 5 >> 4)
            if value > cell and gram[i * k + i] > _DEAD:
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
                for other in range(k):
                    y[other * stride + b] -= (((gram[i * k + other] << spare) >> (spare + 7)) * value + 4096) >> 13
                saved += (x + y[a]) * value
            a += stride
            i += 1
        while b < end:
            left += y[b] * y[b]
            b += stride
        if used > waiting:
            tokens[0] = used
            model.writer.flush()
            used = 1
    tokens[used] = context
    tokens[used + 1] = 0
    tokens[0] = used + 2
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
