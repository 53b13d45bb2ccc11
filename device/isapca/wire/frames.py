"""Frames that share a console with the REPL: COBS from the board, commented-out base64 lines to it."""

import binascii
import struct

from isapca.wire.writer import stuff

VERSION = 2

# The first byte of a frame. From DELTA up, its low bits are those of the block's number.
SCHEMA, KEY, EVENT, EVIDENCE, CONTROL = 1, 2, 3, 4, 5
DELTA = 0x80

COMMAND_BYTES = 180  # its line then has 250 bytes, and fits the ESP32's input buffer


def checked(body: bytes, seed: int = 0) -> bytes:
    return body + struct.pack("<I", binascii.crc32(body, seed))


def intact(frame: bytes, seed: int = 0) -> bool:
    return len(frame) > 4 and checked(frame[:-4], seed) == frame


def seed_of(boot: int, number: int) -> int:
    """A delta's CRC starts from this, so that it passes only in its own place in its own stream."""
    return (boot ^ number) & 0x3FFFFFFF


def pack(body: bytes) -> bytes:
    """The bytes to write for one frame from the board."""
    return bytes(seal(memoryview(bytearray(body + bytes(4))), 0))


def seal(body: memoryview, seed: int) -> bytearray:
    """Like `pack` for a body with room for its CRC at the end. A board is slow to allocate, so this does it once."""
    struct.pack_into("<I", body, len(body) - 4, binascii.crc32(body[:-4], seed))
    # Only deltas are common enough for an opening delimiter to cost anything.
    return _stuffed(body, int(body[0] < DELTA))


def _stuffed(body: memoryview, start: int) -> bytearray:
    out = bytearray(start + len(body) + len(body) // 254 + 2)
    end = stuff(0, start, body, len(body), out) + 1
    return out if end == len(out) else out[:end]


def varints(*numbers: int) -> bytes:
    out = bytearray()
    for number in numbers:
        while number > 127:
            out.append(number & 127 | 128)
            number >>= 7
        out.append(number)
    return bytes(out)


def control(payload: bytes) -> bytes:
    """A frame from the board that stands outside the stream of blocks and events."""
    return pack(bytes((CONTROL,)) + payload)


def command(payload: bytes) -> bytes:
    """The line that carries `payload` to a board. It is printable, and to a REPL it is a comment."""
    if len(payload) > COMMAND_BYTES:
        raise ValueError("a command of %d bytes is over the limit of %d" % (len(payload), COMMAND_BYTES))
    return b"#" + binascii.b2a_base64(checked(payload))
