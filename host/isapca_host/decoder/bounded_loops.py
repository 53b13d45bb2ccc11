"""The inner loop of the bounded reader. It runs on lists as plain Python, and on arrays once `jit` has compiled it."""

from typing import Any

from isapca.wire.bounded_loops import (
    ABSENT,
    CODED,
    EXACT,
    FIELDS,
    GRID,
    KIND,
    LAST,
    LEVEL,
    MISSING,
    MODE,
    MODE_BEFORE,
    START,
    STILL,
    ZERO,
    predict,
    settle,
)
from isapca.wire.writer import HALF
from isapca_host.decoder.frames import Malformed
from isapca_host.decoder.tokens import Tokens

_NAN = 0x7FC00000


def read_block(
    tokens: Tokens, state: Any, levels: Any, groups: Any, scores: Any, unused: Any, columns: Any, words: Any
) -> None:
    """Fills each channel's column with levels. Where one is MISSING or EXACT, `words` has its float32's bits.

    `levels` are the bounds in levels, and `unused` holds a 0, which tells `predict` that it has no tokens to add.
    """
    for j in range(len(columns)):
        column, bits, own = columns[j], words[j], j * FIELDS
        rows, mode = len(column), state[own + MODE_BEFORE]
        state[own + MODE_BEFORE] = mode = mode + tokens.take(MODE + min(mode, CODED))
        if mode == STILL and state[own + GRID]:
            settle(state, own, state[own + LAST], state[own + GRID] - 1)
            for row in range(rows):
                column[row] = state[own + LAST]
            continue
        if mode == ABSENT:
            for row in range(rows):
                column[row], bits[row] = MISSING, _NAN
            continue
        grid, irregular = divmod(mode - CODED, 2)
        if not 0 <= grid < 32 or not levels[j] >> grid:
            raise Malformed("an impossible mode")
        near, kind, regular = (levels[j] >> grid) - 1, LEVEL, rows
        for row in range(rows if irregular else 0):
            column[row] = kind = max(0, LEVEL - tokens.take(KIND + kind))
            regular -= kind != LEVEL
            bits[row] = (tokens.take(HALF) & 0xFFFF) << 16 | tokens.take(HALF) & 0xFFFF if kind == EXACT else _NAN
        if regular:
            if state[own + GRID] != grid + 1:
                settle(state, own, ZERO + tokens.take(START) * (2 * near + 1), grid)
            group = (groups[j] >> 1) * rows * 2 + (groups[j] & 1)
            predict(0, 0, column, rows, state, own, near, scores, group, unused, tokens)
            if abs(state[own + LAST] - ZERO) > ZERO:
                raise Malformed("an impossible level")
