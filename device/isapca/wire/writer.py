"""The range coder's writing end. It codes tokens: an integer, and a context in which it learns what to expect."""

import struct
from array import array

from isapca import kernels
from isapca.kernels.portable import SPARE_BITS, micropython, ptr8, ptr16, ptr32

CONTEXTS = 58
SIGNED = 16  # tokens in this context and later ones have a sign
NUMBER = 0  # for whatever is too rare to have a context of its own
HALF = 1 | 15 << 8  # half of a float32. Above its low byte, a context says how many low bits are not worth modelling

_SLACK = 64  # tokens that may wait before they are coded
_WORST = 48  # bytes for one token


def fresh_odds() -> array:
    """Eight for each context: the chance of a 0 in 4096ths, times 16, plus a count of uses that stops at 12."""
    return array("H", b"\x00\x80" * (8 * CONTEXTS))


@micropython.viper
def _code(
    span: int, low: int, tokens: ptr32, at: int, state: ptr32, odds: ptr16, out: ptr8, room: int, spare: int
) -> int:
    """Codes tokens from index `at` until they end or `room` bytes are used, and returns the index it reached."""
    low = state[0]
    span = state[1]
    used = state[2]
    end = tokens[0]
    while at < end:
        if used > room:
            break
        context = tokens[at]
        value = (tokens[at + 1] << spare) >> spare
        at += 2
        size = value if value >= 0 else 0 - value
        plain = context >> 8
        slot = (context & 255) << 3
        # The bit length of `high` goes in unary, then the bits below the leading one as they are, then the sign.
        high = size >> plain
        if high:
            plain -= 1
        while True:
            while span < 0x100000:
                if low >> 28:
                    i = used - 1
                    while out[i] == 255:
                        out[i] = 0
                        i -= 1
                    out[i] += 1
                out[used] = (low >> 20) & 255
                used += 1
                low = (low & 0xFFFFF) << 8
                span <<= 8
            if high < 0:
                i = plain if plain < 8 else 8
                plain -= i
                span >>= i
                low += ((size >> plain) & ((1 << i) - 1)) * span
                if plain:
                    continue
                break
            word = odds[slot]
            cut = (span >> 12) * (word >> 4)
            i = ((word >> 2) & 3) + 6
            if i != 9:
                word += 1
            if high:
                odds[slot] = word - ((word >> i) << 4)
                low += cut
                span -= cut
                high >>= 1
                plain += 1
                if slot & 7 != 7:
                    slot += 1
            else:
                odds[slot] = word + (((word ^ 0xFFFF) >> i) << 4)
                span = cut
                if not plain:
                    break
                high = -1
        if size and context & 0xF0:
            span >>= 1
            if value < 0:
                low += span
    state[0] = low
    state[1] = span
    state[2] = used
    return at


@micropython.viper
def _first(words: ptr32) -> int:
    return words[0]


def words_of(values: memoryview) -> "memoryview | array":
    """Float32 values as a loop can read their bits. Viper does that by itself, and plain Python needs a copy."""
    return array("I", bytes(values)) if _first(array("f", [1])) == 1 else values


class Writer:
    """`tokens[0]` is the index of the next free pair of context and value. Loops fill it and then call `flush`."""

    def __init__(self) -> None:
        self.tokens = array("i", [1])
        self._state = array("i", [0, 1 << 28, 0])
        self._out = bytearray(4 * _WORST)
        self.restart()
        self.reserve(0)

    def restart(self) -> None:
        self._odds = fresh_odds()

    def reserve(self, count: int) -> None:
        """Makes sure that a loop can add `count` tokens to those that may be waiting."""
        more = 2 * (count + _SLACK) + 5 - len(self.tokens)
        if more > 0:
            self.tokens.extend(array("i", bytes(4 * more)))

    def put(self, context: int, value: int) -> None:
        """The value's size must be under 2**28."""
        tokens = self.tokens
        at = tokens[0]
        tokens[at] = context
        tokens[at + 1] = value
        tokens[0] = at + 2
        if at > 2 * _SLACK:
            self.flush()

    def put_float(self, value: float) -> None:
        for half in struct.unpack(">HH", struct.pack(">f", value)):
            self.put(HALF, half)

    def flush(self) -> None:
        tokens, at = self.tokens, 1
        while True:
            at = _code(0, 0, tokens, at, self._state, self._odds, self._out, len(self._out) - _WORST, SPARE_BITS)
            if at == tokens[0]:
                break
            self._out += bytes(len(self._out) >> 1)
        tokens[0] = 1
        kernels.current().poll()

    def finish(self) -> bytes:
        """The bytes of all tokens since the last call. A reader supplies zeros after them."""
        self.flush()
        state, out = self._state, self._out
        low, span, used = state
        state[0] = state[2] = 0
        state[1] = 1 << 28
        # Any number in the last interval will do, so take the one that ends soonest.
        shift = 20
        while -low & ((1 << shift) - 1) >= span:
            shift -= 8
        low += -low & ((1 << shift) - 1)
        carry, at = low >> 28, used
        while carry:
            at -= 1
            carry = out[at] == 255
            out[at] = (out[at] + 1) & 255
        for down in range(20, shift - 1, -8):
            out[used] = low >> down & 255
            used += 1
        return bytes(memoryview(out)[:used])
