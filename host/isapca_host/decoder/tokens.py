"""The range coder's reading end."""

import struct
from collections.abc import Callable, Generator, Iterator

from isapca.wire.writer import HALF, SIGNED
from isapca_host.decoder.frames import Malformed

Take = Callable[[int], int]

# What a context's odds become after a 0 and after a 1. A table is the quickest way in Python.
_AFTER = [[0] * 65536, [0] * 65536]
for _uses in range(13):
    _rate, _step = _uses // 4 + 6, _uses < 12
    _words = range(_uses + _step, 65536, 16)
    _AFTER[0][_uses::16] = [word + ((word ^ 0xFFFF) >> _rate << 4) for word in _words]
    _AFTER[1][_uses::16] = [word - (word >> _rate << 4) for word in _words]


def tokens(payload: bytes, odds: list[int]) -> Take:
    """A function that takes a context and returns the payload's next token. It updates `odds`."""
    reader = _read(payload, odds)
    next(reader)
    return reader.send


def _read(payload: bytes, odds: list[int]) -> Generator[int, int, None]:
    # A generator keeps the coder's state in local variables.
    after_zero, after_one = _AFTER
    data = payload + bytes(4)
    code, span, at, size = int.from_bytes(data[:4]) >> 4, 1 << 28, 4, 0
    try:
        while True:
            context = yield size
            slot, plain, size = (context & 255) << 3, context >> 8, 0
            while True:
                while span < 0x100000:
                    code = code << 8 | (data[at - 1] & 15) << 4 | data[at] >> 4
                    span <<= 8
                    at += 1
                word = odds[slot]
                cut = (span >> 12) * (word >> 4)
                if code < cut:
                    odds[slot] = after_zero[word]
                    span = cut
                    break
                odds[slot] = after_one[word]
                code -= cut
                span -= cut
                plain += size
                size = 1
                if slot & 7 != 7:
                    slot += 1
                elif plain > 27:
                    raise Malformed("a token is too large")
            while plain:
                while span < 0x100000:
                    code = code << 8 | (data[at - 1] & 15) << 4 | data[at] >> 4
                    span <<= 8
                    at += 1
                bits = plain if plain < 8 else 8
                plain -= bits
                span >>= bits
                digit, code = divmod(code, span)
                size = size << bits | digit & 255
            if size and context & 255 >= SIGNED:
                span >>= 1
                if code >= span:
                    code -= span
                    size = -size
    except IndexError:
        raise Malformed("a block is cut short") from None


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
