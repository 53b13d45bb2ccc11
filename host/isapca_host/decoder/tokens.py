"""The range coder's reading end."""

import struct
from collections.abc import Callable, Iterator

from isapca.wire.writer import HALF, SIGNED
from isapca_host.decoder.frames import Malformed

Take = Callable[[int], int]

# What a context's odds become after a 0 and after a 1. A table is the quickest way in Python.
_AFTER_ZERO, _AFTER_ONE = [0] * 65536, [0] * 65536
for _uses in range(13):
    _rate, _step = _uses // 4 + 6, _uses < 12
    _words = range(_uses + _step, 65536, 16)
    _AFTER_ZERO[_uses::16] = [word + ((word ^ 0xFFFF) >> _rate << 4) for word in _words]
    _AFTER_ONE[_uses::16] = [word - (word >> _rate << 4) for word in _words]


class Tokens:
    """Reads a payload, and updates `odds` as it goes. `jit` compiles `take`, so that holds to numba's subset."""

    __slots__ = ("data", "odds", "state")

    def __init__(self, payload: bytes, odds: list[int]) -> None:
        self.data, self.odds = payload + bytes(4), odds
        self.state = [int.from_bytes(self.data[:4]) >> 4, 1 << 28, 4]

    def take(self, context: int) -> int:
        """The next token. Raises IndexError past the end of the payload."""
        odds, state = self.odds, self.state
        code, span, at = state[0], state[1], state[2]
        slot, plain, size = (context & 255) << 3, context >> 8, 0
        unary = True
        while unary or plain:
            while span < 0x100000:
                code = code << 8 | (self.data[at - 1] & 15) << 4 | self.data[at] >> 4
                span <<= 8
                state[2] = at = at + 1
            if not unary:
                bits = plain if plain < 8 else 8
                plain -= bits
                span >>= bits
                size = size << bits | code // span & 255
                code %= span
                continue
            word = odds[slot]
            cut = (span >> 12) * (word >> 4)
            if code < cut:
                odds[slot] = _AFTER_ZERO[word]
                span, unary = cut, False
                continue
            odds[slot] = _AFTER_ONE[word]
            code -= cut
            span -= cut
            plain += size
            size = 1
            if slot & 7 != 7:
                slot += 1
            elif plain > 27:
                raise Malformed("a token is too large")
        if size and context & 255 >= SIGNED:
            span >>= 1
            if code >= span:
                code -= span
                size = -size
        state[0], state[1] = code, span
        return size


def take_float(take: Take) -> float:
    return struct.unpack(">f", struct.pack(">HH", take(HALF) & 0xFFFF, take(HALF) & 0xFFFF))[0]


def places(take: Take, context: int, size: int, paired: bool = False) -> Iterator[int]:
    """The rising indices of a sparse list. With `paired`, a distance over 2 selects the next context."""
    at, gap = -1, take(context)
    while gap:
        at += gap
        if at >= size:
            raise Malformed("an index past the end")
        yield at
        gap = take(context + (paired and gap > 2))
