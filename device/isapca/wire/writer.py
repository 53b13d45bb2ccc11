"""The range coder's writing end. It codes tokens: an integer, and a context in which it learns what to expect."""

# Viper knows an instance or a function only as `object`.
# mypy: disable-error-code="attr-defined"

from array import array

from isapca import kernels
from isapca.kernels.portable import SPARE_BITS, micropython, ptr8, ptr16, ptr32

CONTEXTS = 58
SIGNED = 16  # tokens in this context and later ones have a sign
NUMBER = 0  # for whatever is too rare to have a context of its own
HALF = 1 | 15 << 8  # half of a float32. Above its low byte, a context says how many low bits are not worth modelling

# A context has eight odds: the chance of a 0 in 4096ths, times 16, plus a count of uses that stops at 12.
EVEN_ODDS = 0x8000

_SLACK = 112  # tokens that may wait before they are coded
_WORST = 56  # bytes for one token and the end of a frame


@micropython.viper
def _code(span: int, word: int, writer: object, at: int, spare: int) -> int:
    """Codes the writer's tokens from index `at`, for a few milliseconds or until its bytes are nearly full.

    Returns the index that it reached.
    """
    tokens = ptr32(writer.tokens)
    state = ptr32(writer.state)
    odds = ptr16(writer.odds)
    out = ptr8(writer.out)
    room = int(writer.room)
    end = at + 2 * int(writer.waiting)
    if end > tokens[0]:
        end = tokens[0]
    low = state[0]
    span = state[1]
    used = state[2]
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
            while not span >> 20:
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
            if i - 9:
                word += 1
            if high:
                odds[slot] = word - ((word >> i) << 4)
                low += cut
                span -= cut
                high >>= 1
                plain += 1
                if (slot + 1) & 7:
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
def _close(state: ptr32, out: ptr8) -> int:
    """Any number in the last interval will do, so this writes the one that ends soonest. Returns the bytes used."""
    mask = 0xFFFFF
    while (0 - state[0]) & mask >= state[1]:
        mask >>= 8
    low = (state[0] + mask) & (mask ^ 0x1FFFFFFF)
    used = at = state[2]
    if low >> 28:
        while out[at - 1] == 255:
            at -= 1
            out[at] = 0
        out[at - 1] += 1
    at = 20
    while True:
        out[used] = (low >> at) & 255
        used += 1
        if mask >> (at - 1):
            return used
        at -= 8


@micropython.viper
def stuff(at: int, to: int, body: ptr8, size: int, out: ptr8) -> int:
    """Writes `body` in COBS to `out` from index `to`, and returns the index after it."""
    mark = to
    to += 1
    while at < size:
        if body[at]:
            out[to] = body[at]
            to += 1
        if not body[at] or to - mark == 255:
            out[mark] = to - mark
            mark = to
            to += 1
        at += 1
    out[mark] = to - mark
    return to


@micropython.viper
def entry(writer: object, context: int, gap: int, sizes: int, value: int) -> int:
    """Adds an entry to a sparse list: its distance from the last, and its value. A distance of 0 ends the list.

    Returns the context of the next distance, which is the second of a pair after one over 2.
    """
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
def fill(halves: ptr16, count: int, value: int) -> int:
    """Resets an array in place. On a board's fragmented heap a new one might not fit."""
    for at in range(count):
        halves[at] = value
    return 0


@micropython.viper
def clear(words: ptr32, count: int) -> int:
    for at in range(count):
        words[at] = 0
    return 0


@micropython.viper
def _first(words: ptr32) -> int:
    return words[0]


_NATIVE = _first(array("f", [1])) != 1


def words_of(values: memoryview) -> "memoryview | array":
    """Float32 values as a loop can read their bits. Viper does that by itself, and plain Python needs a copy."""
    return values if _NATIVE else array("I", bytes(values))


class Writer:
    """`tokens[0]` is the index of the next free pair of context and value. Loops fill it and then call `flush`."""

    def __init__(self) -> None:
        self.tokens = array("i", [1])
        self.state = array("i", [0, 0, 0])  # the interval's start and length, and the bytes used
        self.out = bytearray(4 * _WORST)
        self.room = len(self.out) - _WORST
        self.odds = array("H", bytes(16 * CONTEXTS))
        # Loops flush, and so poll, past this index. As plain Python on a board they are slow.
        self.waiting = 2 * _SLACK if _NATIVE else 32
        self.restart()
        self.reserve(0)

    def restart(self) -> None:
        fill(self.odds, len(self.odds), EVEN_ODDS)
        self.poll = kernels.current().poll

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
        if at > self.waiting:
            self.flush()

    def flush(self) -> None:
        at = 1
        while at < self.tokens[0]:
            if self.state[2] > self.room:
                self.out = self.out + bytes(len(self.out) >> 1)
                self.room = len(self.out) - _WORST
            at = _code(0, 0, self, at, SPARE_BITS)
            self.poll()
        self.tokens[0] = 1

    def begin(self, kind: int, head: bytes = b"") -> None:
        """Starts a frame's body with this byte and then these."""
        state = self.state
        state[0], state[1], state[2] = 0, 1 << 28, 1
        self.out[0] = kind
        if head:
            state[2] += len(head)
            self.out[1 : state[2]] = head

    def finish(self) -> memoryview:
        """The body, which holds until the next `begin`, and four spare bytes. A reader supplies zeros after it."""
        self.flush()
        return memoryview(self.out)[: _close(self.state, self.out) + 4]
