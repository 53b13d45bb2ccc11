"""A serial connection to a board that comes back by itself, and carries its stream and requests."""

import io
import re
import secrets
import struct
import threading
import time
from contextlib import suppress
from typing import Any

import serial

from isapca import packing as codec
from isapca.firmware import control
from isapca.wire import frames
from isapca_host.errors import UserError
from isapca_host.stream import ports
from isapca_host.stream.receiver import Receipt, Receiver

# With an acknowledgement behind it, a part still fits the 260 bytes that an ESP32 buffers.
_PART = 128
_RETRY_SECONDS = 0.5
_SILENT_SECONDS = 5.0
_READ_BYTES = 1 << 16


class Refused(UserError):
    """The board has answered a request, with an error."""


class _Stranger:
    """Rations the writes to a board that has sent no frame yet.

    It may be running a program that never reads its input. Once 260 to 512 bytes wait there, a USB board does not hear
    Ctrl-C until it is reset.
    """

    def __init__(self) -> None:
        self._bytes_left, self._pause, self._due = 140, 2.0, 0.0

    def takes(self, data: bytes) -> bool:
        now = time.monotonic()
        if self._bytes_left <= 0 or now < self._due:
            return False
        self._bytes_left -= len(data)
        self._due, self._pause = now + self._pause, 3 * self._pause
        return True


class Connection:
    """Nothing is acknowledged until `take` is first called, so requests alone leave the board's backlog in place."""

    def __init__(self, port: str, patience: float, listen_only: bool = False) -> None:
        self.port = port
        self.patience = patience
        self.receiver = Receiver()
        self._listen_only = listen_only
        self._serial: serial.SerialBase | None = ports.open_port(port)
        self._device = ports.identity(port)
        self._lock = threading.RLock()
        self._stream = bytearray()
        self._taking = self._closed = False
        self._opened = self._tried = time.monotonic()
        self._heard: float | None = None
        self._text = b""
        self._stranger: _Stranger | None = None if ports.is_broker(port) else _Stranger()

    @property
    def connected(self) -> bool:
        return bool(self._serial and self._heard and time.monotonic() - self._heard < _SILENT_SECONDS)

    def take(self, timeout: float) -> tuple[bytes, Receipt]:
        """The stream's next bytes, and the receipt that lets the board forget them."""
        deadline = time.monotonic() + timeout
        while True:
            with self._lock:
                if not self._taking:
                    self._taking, self._opened = True, time.monotonic()
                if not self._stream:
                    self._exchange()
                data, receipt = bytes(self._stream), self.receiver.receipt()
                self._stream.clear()
                if self._heard is None and not self._listen_only:
                    self._insist(self._opened)
            if data or time.monotonic() >= deadline:
                return data, receipt
            time.sleep(0.01)

    def request(self, request: dict[str, Any]) -> dict[str, Any]:
        data = b"".join(codec.pack(request))
        if len(data) > control.MAX_REQUEST:
            raise UserError(f"a board takes requests of up to {control.MAX_REQUEST} bytes, and this has {len(data)}")
        with self._lock:
            number, sent, size = secrets.randbits(30), 0, 0
            while not size:
                sent, size, reply = self._ask(control.PUT, number, sent, len(data), data[sent : sent + _PART])
            while len(reply) < size:
                reply += self._ask(control.GET, number, len(reply), size)[2]
            self._write(_part(control.GET, number, size, size))  # lets the board free the reply
        answer = codec.unpack(io.BytesIO(reply), size)
        if "error" in answer:
            raise Refused(answer["error"])
        return answer

    def clock(self) -> tuple[int, float]:
        """The board learns this computer's time in turn, to date rows that outlive a power cut."""
        with self._lock:
            now = round(1000 * time.time()).to_bytes(control.TIME_SIZE, "little")
            boot, slot, due_ms, period = self._ask(control.CLOCK, secrets.randbits(30), 0, 1, now)[2].split()
        return int(boot), int(slot) * float(period) - int(due_ms) / 1000

    def tell(self, request: dict[str, Any]) -> None:
        """Sends a small request once, and does not wait for its reply."""
        data = b"".join(codec.pack(request))
        with self._lock:
            if not self._listen_only:
                self._write(_part(control.PUT, secrets.randbits(30), 0, len(data), data))

    def close(self) -> None:
        with self._lock:
            if self._taking and not self._listen_only:
                self._write(self.receiver.farewell())
            self._drop()
            self._closed = True

    def _ask(self, kind: int, number: int, offset: int, total: int, part: bytes = b"") -> tuple[int, int, bytes]:
        if self._listen_only:
            raise UserError(f"{self.port} was opened to listen only")
        started, sent = time.monotonic(), -float("inf")
        while True:
            if time.monotonic() - sent > _RETRY_SECONDS:
                sent = time.monotonic()
                self._write(_part(kind, number, offset, total, part))
            self._exchange()
            while self.receiver.replies:
                reply = self.receiver.replies.popleft()
                _, answers, at, size = struct.unpack_from(control.PART_LAYOUT, reply)
                if answers == number and (at == offset if kind == control.GET else size or at > offset):
                    return at, size, reply[control.PART_SIZE :]
            if kind == control.CLOCK and self.receiver.fault:
                raise UserError(f"the firmware is not running: {self.receiver.fault}")
            self._insist(started)
            time.sleep(0.002)

    def _exchange(self) -> None:
        if self._closed:
            raise UserError(f"the connection to {self.port} is closed")
        now = time.monotonic()
        if self._serial is None and now - self._tried > _RETRY_SECONDS:
            self._tried = now
            with suppress(UserError, OSError):
                if port := ports.find_again(self.port, self._device):
                    self._serial, self.port = ports.open_port(port), port
                    self._stranger = self._stranger and _Stranger()
        if self._taking and not self._listen_only:
            self._write(self.receiver.acknowledgement(now))
        data, answers = self._read(), self.receiver.answers
        if 0 in data:  # unlike text, every frame ends in a zero
            self._stranger = None
        stream = self.receiver.feed(data)  # which also notes a fault, for one who only listens
        self._stream += data if self._listen_only else stream
        if self.receiver.answers > answers or (data and self._listen_only):
            self._heard, self._text = now, b""
        else:
            self._text = (self._text + data)[-1000:]

    def _read(self) -> bytes:
        data = b""
        try:
            while self._serial and len(data) < _READ_BYTES and (more := self._serial.read(_READ_BYTES)):
                data += more
        except OSError:
            self._drop()
        return data

    def _write(self, data: bytes) -> None:
        try:
            if data and self._serial and (not self._stranger or self._stranger.takes(data)):
                self._serial.write(data)
        except serial.SerialTimeoutException:
            pass  # the board is not reading; whatever matters is sent again
        except OSError:
            self._drop()

    def _drop(self) -> None:
        if self._serial:
            ports.close_port(self._serial)
        self._serial = None

    def _insist(self, since: float) -> None:
        if time.monotonic() - since < self.patience:
            return
        if self._serial is None:
            raise UserError(f"{self.port} has gone: is the board unplugged?")
        if self.receiver.busy:
            raise UserError(f"the board on {self.port} is streaming through its other port: stop that stream first")
        if ports.is_broker(self.port) and not self._heard:
            cause = "does not answer" if self._serial.was_online else "is offline"
            raise UserError(f"the board at {self.port} {cause}: `isapca doctor` on its cable says why")
        if self._heard:
            raise UserError(f"the board on {self.port} has not answered for {self.patience:g} s")
        lines = [line.strip() for line in self._text.decode(errors="replace").splitlines()]
        said = [line for line in lines if line and line.isprintable() and "#" not in line and line != ">>>"]
        # After a traceback the REPL greets, which says less than the exception does.
        said = [line for line in said if re.match(r"\w*(Error|Exception)\b", line)] or said
        raise UserError(
            f"the ISAPCA firmware is not running on {self.port}: install it with `isapca flash`, "
            "or restart the board if it is installed" + (f" (the board last said {said[-1][:200]!r})" if said else "")
        )


def _part(kind: int, number: int, offset: int, total: int, part: bytes = b"") -> bytes:
    return frames.command(struct.pack(control.PART_LAYOUT, kind, number, offset, total) + part)
