"""The inner loops of bounded mode. The decoder runs `predict` too, so both ends expect the very same integers.

A reading becomes a level on a binary grid some hundreds of times finer than its bound. Its distance from a prediction
goes in steps of `2 * near + 1` levels, so the decoded level is within `near` of it. No sum here reaches 2**31.
On a laptop numba may compile these loops and the writer's, so they keep to its subset of Python too.
"""

# Viper knows an instance or a function only as `object`.
# mypy: disable-error-code="attr-defined, operator"

from isapca.kernels.portable import const, micropython, ptr8, ptr16, ptr32

# Contexts. KIND is three, by the kind before, and MODE three, by the mode before.
KIND = const(4)
START = const(21)
MODE = const(27)
_RESIDUAL = const(32)
_HALF = const(0xF01)

# A channel's mode in a block. From CODED up it is CODED + 2 * (doublings of the grid) + (whether it has exceptions).
STILL = const(0)
ABSENT = const(1)
CODED = const(2)
# The kinds of sample. In a column of levels the first two stand for themselves.
MISSING = const(0)
EXACT = const(1)
LEVEL = const(2)

ZERO = const(0x2000000)  # levels are stored above this, since viper's loads are not always signed
SCORE_ZERO = const(0x4000)

# A channel's state is FIELDS numbers. The predictor's weights are in 32nds, stored plus 64.
FIELDS = const(8)
LAST = const(0)
_SLOPE = const(1)
_MEAN = const(2)
_ACTIVITY = const(3)
_WEIGHTS = const(4)
MODE_BEFORE = const(5)
GRID = const(6)  # doublings of the grid at LAST, plus 1; 0 before the first level
_LOUDNESS = b"\0\2\4\6\6\10\10\10" + b"\12" * 3 + b"\14" * 5 + b"\16" * 7 + b"\20" * 9 + b"\22" * 13 + b"\24" * 19


@micropython.viper
def settle(state: ptr32, at: int, level: int, grid: int) -> int:
    """Puts a channel at rest at `level`."""
    if not state[at + GRID]:
        state[at + _ACTIVITY] = 320
        state[at + _WEIGHTS] = 0x404040
    state[at + LAST] = level
    state[at + _SLOPE] = ZERO
    state[at + _MEAN] = level << 3
    state[at + _ACTIVITY] >>= 2
    state[at + GRID] = grid + 1
    return 0


@micropython.viper
def predict(
    x: int,
    row: int,
    column: ptr32,
    rows: int,
    state: ptr32,
    at: int,
    near: int,
    scores: ptr16,
    group: int,
    tokens: ptr32,
    reader: object,
) -> int:
    """Replaces a column of levels by what the host will hold. It adds their tokens, or with a `reader` it reads them.

    The prediction is the last level, plus learned shares of its slope, of the way back to its mean, and of its
    component's score as the earlier channels of this row have shown it. `group` is twice the place of that component's
    scores, plus 1 for a negative loading.
    """
    loudness = ptr8(_LOUDNESS)
    step = 2 * near + 1
    last = state[at + LAST]
    slope = state[at + _SLOPE] - ZERO
    mean = state[at + _MEAN]
    activity = state[at + _ACTIVITY]
    on_slope = (state[at + _WEIGHTS] & 255) - 64
    on_mean = ((state[at + _WEIGHTS] >> 8) & 255) - 64
    on_score = (state[at + _WEIGHTS] >> 16) - 64
    sign = 1 - 2 * (group & 1)
    group >>= 1
    used = tokens[0]
    moved = 0
    row = -1
    rows -= 1
    while row < rows:
        row += 1
        if column[row] >> 1:
            back = (mean >> 3) - last
            score = (scores[group + row] - SCORE_ZERO) * sign
            shared = (on_score * score + 16) >> 5
            change = (on_slope * slope + on_mean * back + shared * step * 2 + 16) >> 5
            if activity >> 9:
                x = 1
                while activity >> (x + 9):
                    x += 1
                context = (x << 8) + ((activity >> (x + 7)) & 1) + (_RESIDUAL + 22)
            else:
                context = loudness[activity >> 3] + moved + _RESIDUAL
            if used:
                x = column[row] - last - change
                if x > near:
                    x = 1 if x <= near + step else (x + near) // step
                elif x + near < 0:
                    x = -1 if x + near + step >= 0 else 0 - (near - x) // step
                else:
                    x = 0
                tokens[used] = context
                tokens[used + 1] = x
                used += 2
            else:
                x = int(reader.take(context))
            activity -= (activity + 7) >> 3
            moved = 0
            if x:
                moved = 1
                change += x * step
                if x < 0:
                    slope = 0 - slope
                    back = 0 - back
                if slope > 0:
                    if on_slope < 31:
                        on_slope += 1
                elif slope and on_slope > -16:
                    on_slope -= 1
                if back > 0:
                    if on_mean < 32:
                        on_mean += 1
                elif back and on_mean:
                    on_mean -= 1
                if score:
                    if (score ^ x) >= 0:
                        if on_score < 63:
                            on_score += 1
                    elif on_score > -32:
                        on_score -= 1
                back = x if x > 0 else 0 - x
                # One jump must not make a calm channel look lively for long.
                if back > (activity >> 5) + 8:
                    back = (activity >> 5) + 8
                activity += (back if back < 0x100000 else 0x100000) << 5
                shared += x << 4 if not (x + 512) >> 10 else 0
            x = (shared + score) >> 1
            if not (x + 0x2000) >> 14:
                scores[group + row] = x * sign + SCORE_ZERO
            slope = change
            last += change
            mean += last - (mean >> 3)
            column[row] = last
    tokens[0] = used
    state[at + LAST] = last
    state[at + _SLOPE] = slope + ZERO
    state[at + _MEAN] = mean
    state[at + _ACTIVITY] = activity
    state[at + _WEIGHTS] = on_slope + (on_mean << 8) + (on_score << 16) + 0x404040
    return 0


@micropython.viper
def _exceptions(column: ptr32, words: ptr32, channel: int, width: int, rows: int, tokens: ptr32) -> int:
    """Adds each sample's kind, and the bits of those that go exactly."""
    used = tokens[0]
    before = LEVEL
    for row in range(rows):
        kind = column[row] if column[row] < LEVEL else LEVEL
        tokens[used] = KIND + before
        tokens[used + 1] = LEVEL - kind
        used += 2
        before = kind
        if kind == EXACT:
            word = words[row * width + channel]
            tokens[used] = tokens[used + 2] = _HALF
            tokens[used + 1] = (word >> 16) & 0xFFFF
            tokens[used + 3] = word & 0xFFFF
            used += 4
    tokens[0] = used
    return 0


@micropython.viper
def _start(column: ptr32, near: int, tokens: ptr32, state: ptr32, own: int, grid: int) -> int:
    """Tells the host a channel's first level."""
    at = 0
    while column[at] < LEVEL:
        at += 1
    steps = (column[at] - ZERO + near) // (2 * near + 1)
    at = tokens[0]
    tokens[at] = START
    tokens[at + 1] = steps
    tokens[0] = at + 2
    settle(state, own, ZERO + steps * (2 * near + 1), grid)
    return 0


@micropython.viper
def encode(x: int, at: int, words: ptr32, rows: int, coder: object) -> int:
    """Adds the tokens of a block of float32 readings, a channel at a time."""
    bounds = ptr16(coder.bounds)
    groups = ptr16(coder.groups)
    state = ptr32(coder.state)
    column = ptr32(coder.column)
    scores = ptr16(coder.scores)
    tokens = ptr32(coder.writer.tokens)
    width = int(coder.width)
    waiting = int(coder.writer.waiting)
    for row in range(int(coder.count) * rows):
        scores[row] = SCORE_ZERO
    channel = -1
    while True:  # before MicroPython 1.26, an ESP32's conditional jumps cannot span this loop
        channel += 1
        if channel == width:
            break
        own = channel * FIELDS
        bound = bounds[channel]
        # The exponent of the floats that have one level to the last bit. Larger readings need a coarser grid.
        finest = (bound >> 8) + 15 if bound else 150
        coarsest = finest + 8 if bound else finest
        if coarsest > 254:
            coarsest = 254
        grid = state[own + GRID] - 1 if state[own + GRID] else 0
        while True:
            top = exceptions = missing = high = 0
            low = 2 * ZERO
            at = channel
            for row in range(rows):
                word = words[at]
                at += width
                x = (word >> 23) & 255
                if x > coarsest:
                    x = MISSING if x == 255 else EXACT
                    missing += 1 - x
                    exceptions = 1
                    column[row] = x
                    continue
                if x > top:
                    top = x
                x = finest + grid - x
                whole = (word & 0x7FFFFF) | 0x800000
                if x >> 5:
                    x = 31
                if not bound and (word >> 1 | word) & 0x3FFFFFFF and (x > 23 or whole & ((1 << x) - 1)):
                    exceptions = 1
                    column[row] = EXACT
                    continue
                x = (((whole << 1) >> x) + 1) >> 1
                x = ZERO - x if word >> 31 else ZERO + x
                column[row] = x
                if x < low:
                    low = x
                if x > high:
                    high = x
            top = top - finest if top > finest else 0
            if top <= grid and grid <= top + 2:
                break
            grid = top
        near = (((bound & 255) + 256) >> grid) - 1 if bound else 0
        level = state[own + LAST]
        known = state[own + GRID] == grid + 1
        mode = CODED + 2 * grid + exceptions
        if missing == rows:
            mode = ABSENT
        elif known and not exceptions and high - level <= near and level - low <= near:
            mode = STILL
            settle(state, own, level, grid)
        used = tokens[0]
        before = state[own + MODE_BEFORE]
        tokens[used] = MODE + (before if before < CODED else CODED)
        tokens[used + 1] = mode - before
        state[own + MODE_BEFORE] = mode
        tokens[0] = used + 2
        if mode >= CODED and exceptions:
            _exceptions(column, words, channel, width, rows, tokens)
        if mode >= CODED and high:
            if not known:
                _start(column, near, tokens, state, own, grid)
            x = groups[channel]
            predict(0, 0, column, rows, state, own, near, scores, (x >> 1) * rows * 2 + (x & 1), tokens, 0)
        if tokens[0] > waiting:
            coder.writer.flush()
        elif not channel & (7 if waiting > 32 else 0):
            coder.writer.poll()
    return 0
