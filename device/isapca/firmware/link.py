"""The board's end of the serial link. It never waits for the host."""

import struct
from binascii import a2b_base64, crc32

from isapca.firmware.control import ACK, ACK_LAYOUT, ACK_SIZE, AGAIN, FAULT, LEAVING, MARK, MARK_LAYOUT, VERSION
from isapca.firmware.outbox import SMALLEST, Outbox
from isapca.platform.clock import MASK
from isapca.wire import frames
from isapca.wire.encoder import KEY_BLOCKS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from isapca.platform.seams import Console

_SILENCE_MS = 3000
_LISTENER_BLOCKS = 32  # a host that only listens can join this often
_WINDOW = 2048  # operating systems buffer at least this much for a program that has stopped reading
_LONGEST_LINE = 360
_LONGEST_FAULT = 400
_CRC_SIZE = 4
_SEGMENT_LAYOUT, _SEGMENT_AT = "<QII", 7  # the fields of a mark that describe its segment, and their place in its frame
_INTACT = 0x2144DF1C  # the CRC-32 of any bytes that end in their own


class Link:
    """Writes frames whenever the console takes them, and keeps them until a host acknowledges them.

    `run` tells this stream's positions from those of an earlier start. `answer` gets the host's other payloads, and
    what it returns is sent ahead of the waiting frames. `bookmark` is what the last host said of how far it had come.
    It means nothing here, and is kept for the next host.
    """

    def __init__(
        self,
        console: "Console",
        ms: "Callable[[], int]",
        run: int,
        answer: "Callable[[bytes], bytes | None]",
        size: int = SMALLEST,
    ) -> None:
        self.outbox = Outbox(size)
        self.run = run
        self.attached = False
        self.bookmark = b"\0"
        self.left: Callable[[], object] = int  # called when a host has gone
        self.newcomer = True  # whether the next block must be one that a new host can start from
        self.console, self._ms, self._answer = console, ms, answer
        self._heard = self._complained = ms() - _SILENCE_MS
        self._line = self._reply = b""
        self._writing: bytes | bytearray | memoryview = b""
        self._following: bytes | bytearray | memoryview = b""
        self._beat = False
        mark = struct.pack(MARK_LAYOUT, MARK, VERSION, run, 0, 0, 0, 0)
        self._marking = memoryview(bytearray(bytes((frames.CONTROL,)) + mark + bytes(_CRC_SIZE)))
        self._blocks = self._after_start = 0

    def busy(self) -> bool:
        return (
            bool(self._writing or self._following or self._reply or self._beat) or self.outbox.sent < self.outbox.head
        )

    def restart_due(self) -> bool:
        """Call before each block. Says whether it must be one that a new host can start from."""
        box = self.outbox
        if self._blocks == 1:
            self._after_start = box.head
        if (
            self.newcomer
            or box.head - max(self._after_start, box.tail) > box.size >> 2
            or (box.lost == box.low > 0 and not box.starts)
            or self._blocks >= (KEY_BLOCKS if self.attached else _LISTENER_BLOCKS)
        ):
            self.newcomer = False
            self._blocks = 0
            box.starts.append(box.head)
        self._blocks += 1
        return self._blocks == 1

    def complain(self, text: str) -> None:
        """Repeats a fault every few seconds, when there is nothing else to send. A terminal shows it as a line."""
        if not self.busy() and (self._ms() - self._complained) & MASK >= _SILENCE_MS:
            self._complained = self._ms()
            self._reply = frames.control(("%c\r\n%s\r\n" % (FAULT, text[:_LONGEST_FAULT])).encode())

    def listen(self) -> bool:
        """Acts on the host's lines, and says whether any byte has come."""
        data = self.console.read()
        if not data:
            if self.attached and (self._ms() - self._heard) & MASK > _SILENCE_MS:
                self._detach()
            return False
        self._line += data
        while (end := self._line.find(b"\n")) >= 0:
            frame, self._line = _decoded(self._line, end), self._line[end + 1 :]
            self._obey(frame)
        if len(self._line) > _LONGEST_LINE:
            self._line = self._line[-_LONGEST_LINE:]
        return True

    def pump(self) -> bool:
        """Writes a little, and says whether the console took it."""
        if not (self._writing or self._next()):
            return False
        trusted = self.attached and self.outbox.sent - self.outbox.tail < _WINDOW
        data = memoryview(self._writing)
        written = self.console.write(data, trusted)
        self._writing = data[written:] if written < len(data) else b""
        return written > 0

    def _next(self) -> bool:
        """Chooses what to write next, if there is anything."""
        box = self.outbox
        if self._following:
            self._writing, self._following = self._following, b""
        elif self._reply:
            self._writing, self._reply = self._reply, b""
        elif self._beat:
            self._writing, self._beat = self._mark(b""), False
        elif box.sent == box.head:
            return False
        elif self.attached:
            self._writing = box.take()
            self._following = self._mark(self._writing)
        else:
            box.sent = max(box.sent, box.low)
            # The zero parts the first frame from any text that was printed before it.
            self._writing, self._following = b"\0", box.take()
        return True

    def _obey(self, frame: bytes) -> None:
        if len(frame) >= ACK_SIZE + _CRC_SIZE and frame[0] == ACK:
            self.acknowledged(frame)
        elif frame and (reply := self._answer(frame[:-_CRC_SIZE])):
            self._reply = frames.control(reply)

    def acknowledged(self, frame: bytes) -> None:
        _, run, position, flags = struct.unpack_from(ACK_LAYOUT, frame)
        box = self.outbox
        self._heard = self._ms()
        # An empty mark shows a host that the board is alive, and whether the last segment went astray.
        self._beat = position <= box.tail
        if run == self.run and position <= box.head:
            self.bookmark = frame[ACK_SIZE:-_CRC_SIZE] or (self.bookmark if self._beat else b"")
            box.release(position)
        else:
            box.rewind()
            self.newcomer |= not box.starts or box.starts[-1] < box.tail
        if flags & LEAVING:
            self._detach()
        elif flags & AGAIN or not self.attached:
            self.attached = self._beat = True
            box.sent = box.tail

    def _detach(self) -> None:
        self.attached = self._beat = False
        self.newcomer = True
        self.outbox.rewind()
        self.left()

    def _mark(self, segment: "bytes | memoryview") -> bytearray:
        """Made in place, since a board is slow to allocate."""
        start = self.outbox.sent - len(segment)
        struct.pack_into(_SEGMENT_LAYOUT, self._marking, _SEGMENT_AT, start, len(segment), crc32(segment))
        self._marking[-_CRC_SIZE - 1] = start <= self.outbox.tail
        return frames.seal(self._marking, 0)


def _decoded(text: bytes, end: int) -> bytes:
    """A command's payload and CRC, or nothing if the line up to `end` is no whole command."""
    try:
        frame = a2b_base64(memoryview(text)[text.rfind(b"#", 0, end) + 1 : end])
    except ValueError:
        return b""
    return frame if len(frame) > _CRC_SIZE and crc32(frame) == _INTACT else b""
