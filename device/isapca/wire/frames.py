"""Frames that share a console with the REPL: COBS from the board, commented-out base64 lines to it."""

import binascii
import json
import struct

VERSION = 1

# The first byte of a frame. From DELTA up, its low bits are those of the block's number.
SCHEMA, KEY, EVENT, EVIDENCE, MESSAGE, BLOB = 1, 2, 3, 4, 5, 6
DELTA = 0x80

BLOB_BYTES = 192  # a chunk of this size fits in a command
COMMAND_BYTES = 1024  # the longest line that a board reads


def checked(body: bytes, seed: int = 0) -> bytes:
    return body + struct.pack("<I", binascii.crc32(body, seed))


def intact(frame: bytes, seed: int = 0) -> bool:
    return len(frame) > 4 and checked(frame[:-4], seed) == frame


def seed_of(boot: int, number: int) -> int:
    """A delta's CRC starts from this, so that it passes only in its own place in its own stream."""
    return (boot ^ number) & 0x3FFFFFFF


def pack(body: bytes, seed: int = 0) -> bytes:
    """The bytes to write for one frame from the board."""
    # Only deltas are common enough for an opening delimiter to cost anything.
    out = bytearray(0 if body[0] >= DELTA else 1)
    for run in checked(body, seed).split(b"\0"):
        at = 0
        while len(run) - at >= 254:
            out.append(255)
            out += run[at : at + 254]
            at += 254
        out.append(len(run) - at + 1)
        out += run[at:]
    out.append(0)
    return bytes(out)


def kind_of(frame: bytes) -> int:
    """The kind of a packed frame. After dropped blocks, nothing decodes until a KEY."""
    return DELTA if frame[0] else frame[2]


def varints(*numbers: int) -> bytes:
    out = bytearray()
    for number in numbers:
        while number > 127:
            out.append(number & 127 | 128)
            number >>= 7
        out.append(number)
    return bytes(out)


def message_body(message: dict) -> bytes:
    return bytes((MESSAGE,)) + json.dumps(message).encode()


def blob_body(offset: int, data: bytes) -> bytes:
    return struct.pack("<BI", BLOB, offset) + data


def command(body: bytes) -> bytes:
    """The line that carries a message or blob body to a board. It is printable, and to a REPL it is a comment."""
    line = b"#" + binascii.b2a_base64(checked(body))
    if len(line) > COMMAND_BYTES:
        raise ValueError("a command of %d bytes is over the limit of %d" % (len(line), COMMAND_BYTES))
    return line


class CommandReader:
    """Finds commands in whatever arrives on the console, and keeps at most one line of it."""

    def __init__(self) -> None:
        self._line = b""

    def feed(self, data: bytes) -> "list[dict | tuple[int, bytes]]":
        """Returns each message as a dict, and each blob chunk as (offset, bytes)."""
        lines = (self._line + data).split(b"\n")
        self._line = lines.pop()[-COMMAND_BYTES:]
        found: list[dict | tuple[int, bytes]] = []
        for line in lines:
            try:
                frame = binascii.a2b_base64(line[line.rfind(b"#") + 1 :])
                if not intact(frame):
                    continue
                if frame[0] == BLOB and len(frame) >= 9:
                    found.append((struct.unpack_from("<I", frame, 1)[0], frame[5:-4]))
                elif frame[0] == MESSAGE and frame[1] == ord("{"):
                    found.append(json.loads(frame[1:-4]))
            except (ValueError, RuntimeError):  # not base64, not JSON, or nested too deep
                pass
        return found
