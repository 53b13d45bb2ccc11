"""The board's end of the serial link. It never waits for the host."""

import struct
from binascii import crc32

from isapca.firmware import control
from isapca.firmware.outbox import Outbox
from isapca.sensors.clock import since
from isapca.wire import frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SILENCE_MS = 3000
_LISTENER_BLOCKS = 32
# Operating systems buffer at least this much for a program that has stopped reading.
_WINDOW = 2048


class Link:
    """Writes frames whenever the console takes them, and keeps them until a host acknowledges them.

    `run` tells this stream's positions from those of an earlier start.
    """

    def __init__(self, console: "Any", clock: "Any", run: int) -> None:
        self.outbox = Outbox()
        self.attached = False
        self._console = console
        self._clock = clock
        self.run = run
        self._commands = frames.CommandReader()
        self._heard = 0
        self._complained = clock.ms() - _SILENCE_MS
        self._writing: Any = b""
        self._reply = self._beat = b""
        self._newcomer = True
        self._blocks = self._after_start = 0

    @property
    def busy(self) -> bool:
        return bool(self._writing or self._reply or self._beat) or self.outbox.sent < self.outbox.head

    def expect_newcomer(self) -> None:
        self._newcomer = True

    def restart_due(self) -> bool:
        """Call before each block. Says whether it must be one that a new host can start from."""
        box = self.outbox
        if self._blocks == 1:
            self._after_start = box.head
        if (
            self._newcomer
            or box.head - max(self._after_start, box.tail) > box.size >> 2
            or (box.lost == box.tail > 0 and not box.starts)
            or (self._blocks >= _LISTENER_BLOCKS and not self.attached)
        ):
            self._newcomer = False
            self._blocks = 1
            box.starts.append(box.head)
            return True
        self._blocks += 1
        return False

    def complain(self, text: str) -> None:
        """Repeats a fault every few seconds, when there is nothing else to send. A terminal shows it as a line."""
        if not self.busy and not 0 <= since(self._clock.ms(), self._complained) < _SILENCE_MS:
            self._complained = self._clock.ms()
            self.reply(bytes((control.FAULT,)) + ("\r\n%s\r\n" % text[:400]).encode())

    def listen(self) -> "list[bytes] | None":
        """Acts on acknowledgements and returns the host's other payloads, or None if no byte has come."""
        data = self._console.read()
        if not data:
            if self.attached and since(self._clock.ms(), self._heard) > _SILENCE_MS:
                self._detach()
            return None
        others = []
        for payload in self._commands.feed(data):
            if len(payload) == 14 and payload[0] == control.ACK:
                self._acknowledged(*struct.unpack(control.ACK_LAYOUT, payload)[1:])
            else:
                others.append(payload)
        return others

    def reply(self, payload: "bytes | None") -> None:
        """Sends it ahead of the waiting frames."""
        if payload:
            self._reply = frames.control(payload)

    def pump(self) -> bool:
        """Writes a little, and says whether the console took it."""
        box = self.outbox
        if not self._writing:
            if self._reply:
                data, self._reply = self._reply, b""
            elif self._beat:
                data, self._beat = self._beat, b""
            elif box.sent < box.head:
                start = box.sent
                segment = box.take()
                # The zero parts the first frame from any text that was printed before it.
                data = b"\0" + segment + (self._mark(start, segment) if self.attached else b"")
            else:
                return False
            self._writing = memoryview(data)
        written = self._console.write(self._writing, self.attached and box.sent - box.tail < _WINDOW)
        self._writing = self._writing[written:] if written < len(self._writing) else b""
        return written > 0

    def _acknowledged(self, run: int, position: int, flags: int) -> None:
        box = self.outbox
        self._heard = self._clock.ms()
        known = run == self.run and position <= box.head
        stuck = position <= box.tail
        if known:
            box.release(position)
        elif not box.starts:
            self._newcomer = True
        if flags & control.LEAVING:
            self._detach()
        elif flags & control.AGAIN or not self.attached:
            self.attached = True
            box.sent = box.tail
            self._beat = self._mark(box.sent, b"")
        elif stuck:
            # This shows a host that the board is alive, and whether the last segment went astray.
            self._beat = self._mark(box.sent, b"")

    def _detach(self) -> None:
        self.attached = False
        self._newcomer = True

    def _mark(self, start: int, segment: bytes) -> bytes:
        fields = self.run, start, len(segment), crc32(segment), start <= self.outbox.tail
        return frames.control(struct.pack(control.MARK_LAYOUT, control.MARK, control.VERSION, *fields))
