"""The host's end of the link's rules, apart from any port or clock. It hands over each byte of the stream once."""

import re
import struct
from binascii import crc32
from collections import deque
from typing import NamedTuple

from isapca.firmware import control
from isapca.wire import frames
from isapca_host.decoder.frames import MAX_FRAME, control_payload
from isapca_host.decoder.places import Place
from isapca_host.errors import UserError

_CONTROL_FRAME = re.compile(b"\0([^\0]%c[^\0]{4,1000})\0" % frames.CONTROL)
_ACK_BYTES = 512
_ACK_SECONDS = 0.25
_IDLE_SECONDS = 1.0


class Receipt(NamedTuple):
    """Stands for a stream up to `position`. The board keeps `place` for the next host; 0.1.0's firmware takes none."""

    run: int = 0
    position: int = 0
    place: Place | None = None


class Receiver:
    """`feed` returns the stream's new bytes. They are acknowledged once their receipt is put in `confirmed`."""

    def __init__(self) -> None:
        self.replies: deque[bytes] = deque(maxlen=64)
        self.fault: str | None = None
        self.run = 0  # 0 until the board has answered an acknowledgement
        self.answers = 0
        self.busy = False  # a stream on the board's other port has it
        self.confirmed = Receipt()
        self._buffer = bytearray()
        self._searched = 0
        self._first = self._position = self._acknowledged = 0
        self._lost = True
        self._asked = self._spoke = -float("inf")

    def feed(self, data: bytes) -> bytes:
        self._buffer += data
        stream, used = [], 0
        for found in _CONTROL_FRAME.finditer(bytes(self._buffer), self._searched):
            payload = control_payload(found[1])
            if not payload:
                continue
            self.busy = payload[0] == control.BUSY
            self.answers += not self.busy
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

    def receipt(self, place: Place | None = None) -> Receipt:
        """For everything that `feed` has returned."""
        return Receipt(self.run, self._position, place)

    def acknowledgement(self, now: float) -> bytes:
        """What to write to the board now, if anything."""
        again = self._lost and now - self._asked >= _IDLE_SECONDS
        news = self._safe(self.confirmed) - self._acknowledged
        if not again and news < _ACK_BYTES and now - self._spoke < (_ACK_SECONDS if news else _IDLE_SECONDS):
            return b""
        self._spoke = now
        if again:
            self._asked = now
        return self._command(control.AGAIN if again else 0)

    def farewell(self) -> bytes:
        return self._command(control.LEAVING)

    def _command(self, flags: int) -> bytes:
        receipt = self.confirmed  # read once, since another thread may confirm
        self._acknowledged = self._safe(receipt)
        fields = struct.pack(control.ACK_LAYOUT, control.ACK, self.run, self._acknowledged, flags)
        return frames.command(fields + (frames.varints(*receipt.place) if receipt.place else b""))

    def _safe(self, receipt: Receipt) -> int:
        return receipt.position if receipt.run == self.run else self._first

    def _marked(self, mark: bytes, before: bytearray) -> bytes:
        if mark[1:2] > bytes([control.VERSION]) or len(mark) != struct.calcsize(control.MARK_LAYOUT):
            raise UserError("the board's firmware is newer than this isapca: update isapca, or run `isapca flash`")
        _, _, run, start, length, check, oldest = struct.unpack(control.MARK_LAYOUT, mark)
        if self._spoke == -float("inf"):
            return b""  # it was meant for another host
        segment = bytes(before[max(0, len(before) - length) :])
        if crc32(segment) != check or not (oldest or (run == self.run and start <= self._position)):
            self._lost = True
            return b""
        # The first segments may have been on their way to the last host, before the board went back for this one.
        if run != self.run or (oldest and start < self._first):
            self.run = run
            self._first = self._position = self._acknowledged = start
        self._lost, self._asked = False, -float("inf")
        news = segment[max(0, self._position - start) :]
        self._position = max(self._position, start + length)
        if news:
            self.fault = None
        return news
