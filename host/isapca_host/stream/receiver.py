"""The host's end of the link's rules, apart from any port or clock. It hands over each byte of the stream once."""

import re
import struct
from binascii import crc32
from collections import deque

from isapca.firmware import control
from isapca.wire import frames
from isapca_host.decoder.frames import MAX_FRAME, control_payload
from isapca_host.errors import UserError

_CONTROL_FRAME = re.compile(b"\0([^\0]%c[^\0]{5,1000})\0" % frames.CONTROL)
_ACK_BYTES = 512
_ACK_SECONDS = 0.25
_IDLE_SECONDS = 1.0


class Receiver:
    """`feed` returns the stream's new bytes. Only those that `confirm` was called after are acknowledged."""

    def __init__(self) -> None:
        self.replies: deque[bytes] = deque(maxlen=64)
        self.fault: str | None = None
        self.run = 0  # 0 until the board has answered an acknowledgement
        self.answers = 0
        self._buffer = bytearray()
        self._searched = 0
        self._position = self._confirmed = self._acknowledged = 0
        self._lost = True
        self._asked = self._spoke = -float("inf")

    def feed(self, data: bytes) -> bytes:
        self._buffer += data
        stream, used = [], 0
        for found in _CONTROL_FRAME.finditer(bytes(self._buffer), self._searched):
            payload = control_payload(found[1])
            if not payload:
                continue
            self.answers += 1
            if payload[0] == control.MARK:
                stream.append(self._marked(payload, self._buffer[used : found.start()]))
            elif payload[0] == control.REPLY and len(payload) >= control.PART_SIZE:
                self.replies.append(payload)
            elif payload[0] == control.FAULT:
                self.fault = payload[1:].decode(errors="replace").strip()
            used = found.end()
        del self._buffer[: max(used, len(self._buffer) - MAX_FRAME)]
        self._searched = max(0, len(self._buffer) - 1004)
        return b"".join(stream)

    def confirm(self) -> None:
        """Everything that `feed` has returned is safe, so the board may forget it."""
        self._confirmed = self._position

    def acknowledgement(self, now: float) -> bytes:
        """What to write to the board now, if anything."""
        again = self._lost and now - self._asked >= _IDLE_SECONDS
        news = self._confirmed - self._acknowledged
        if not again and news < _ACK_BYTES and now - self._spoke < (_ACK_SECONDS if news else _IDLE_SECONDS):
            return b""
        self._spoke = now
        if again:
            self._asked = now
        return self._command(control.AGAIN if again else 0)

    def farewell(self) -> bytes:
        return self._command(control.LEAVING)

    def _command(self, flags: int) -> bytes:
        self._acknowledged = self._confirmed
        return frames.command(struct.pack(control.ACK_LAYOUT, control.ACK, self.run, self._confirmed, flags))

    def _marked(self, mark: bytes, before: bytearray) -> bytes:
        if mark[1:2] > bytes([control.VERSION]) or len(mark) != struct.calcsize(control.MARK_LAYOUT):
            raise UserError("the board's firmware is newer than this isapca: update isapca, or run `isapca flash`")
        _, _, run, start, length, check, oldest = struct.unpack(control.MARK_LAYOUT, mark)
        segment = bytes(before[max(0, len(before) - length) :])
        if crc32(segment) != check or not (oldest or (run == self.run and start <= self._position)):
            self._lost = True
            return b""
        if run != self.run:
            self.run = run
            self._position = self._confirmed = self._acknowledged = start
        self._lost, self._asked = False, -float("inf")
        news = segment[max(0, self._position - start) :]
        self._position = max(self._position, start + length)
        if news:
            self.fault = None
        return news
