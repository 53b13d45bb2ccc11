"""Finds a board's frames in a byte stream, and reads their fields."""

from isapca.wire import frames

MAX_FRAME = 4 << 20


class Malformed(ValueError):
    """A frame passed its CRC, but no encoder writes what it holds."""


class Splitter:
    """Cuts a stream at its zero bytes. Of a run that never ends it keeps only as much as could be a frame."""

    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        *pieces, rest = bytes(data).split(b"\0")
        if pieces:
            pieces[0] = bytes(self._pending) + pieces[0]
            self._pending.clear()
        self._pending += rest
        del self._pending[:-MAX_FRAME]
        return [piece[-MAX_FRAME:] for piece in pieces if piece]


def unstuff(piece: bytes) -> bytes:
    """Undoes COBS. Returns nothing if `piece` is not COBS."""
    runs, at, end = [], 0, len(piece)
    while at < end:
        code = piece[at]
        runs.append(piece[at + 1 : at + code])
        at += code
        if code < 255 and at < end:
            runs.append(b"\0")
    return b"".join(runs) if at == end else b""


def control_payload(piece: bytes) -> bytes | None:
    """What a control frame carries, given the bytes between two zeros. None for anything else."""
    frame = unstuff(piece) if piece[1:2] == bytes([frames.CONTROL]) else b""
    return frame[1:-4] if frames.intact(frame) else None


def read_varints(data: bytes, count: int) -> tuple[list[int], bytes]:
    """The first `count` numbers, each below 2**56, and the bytes after them."""
    numbers: list[int] = []
    at = number = shift = 0
    while len(numbers) < count:
        if at == len(data) or shift == 56:
            raise Malformed("a number is cut short or too long")
        number |= (data[at] & 127) << shift
        shift += 7
        if data[at] < 128:
            numbers.append(number)
            number = shift = 0
        at += 1
    return numbers, data[at:]
