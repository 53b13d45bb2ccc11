"""MicroPython's console, id and watchdog."""

import select
import sys
import time
from binascii import hexlify

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PACKET = 64
_UART_FIFO = 120
_UART_BYTES_PER_MS = 11
_STALL_MS = 180
_QUIET_MS = 600_000

unlock = None  # the flash is always the board's to write


class Console:
    """The REPL's own port as a byte stream that does not block. Ctrl-C is left alone, so it reaches the REPL."""

    def __init__(self) -> None:
        # The text streams would turn LF into CRLF, and CR into LF.
        self._input: Any = sys.stdin.buffer
        self._output: Any = sys.stdout.buffer
        self._readable: Any = select.poll()
        self._readable.register(sys.stdin, select.POLLIN)
        self._writable: Any = select.poll()
        self._writable.register(sys.stdout, select.POLLOUT)
        self._time: Any = time
        # An ESP32 always polls as writable, and copies everything to its 115200-baud UART, which blocks when full.
        self._paced = sys.platform == "esp32"
        self._room = 0
        self._wrote = self._time.ticks_ms()
        self._stalled = False

    def read(self) -> "bytes | None":
        for _ in self._readable.ipoll(0):
            data = bytearray()
            while len(data) < _PACKET and self._readable.poll(0):
                byte = self._input.read(1)
                if not byte:
                    break
                data += byte
            self._stalled = False
            return bytes(data)
        return None

    def write(self, data: memoryview, trusted: bool) -> int:
        """Returns how many bytes went out. `trusted` says that a host is known to be reading."""
        ticks, diff = self._time.ticks_ms, self._time.ticks_diff
        elapsed = abs(diff(ticks(), self._wrote))
        if self._stalled and elapsed < _QUIET_MS:
            return 0
        count = min(len(data), _PACKET)
        if self._paced:
            self._room = min(_UART_FIFO, self._room + elapsed * _UART_BYTES_PER_MS)
            count = min(count, self._room)
        self._wrote = ticks()
        # "Writable" promises room for one byte. A longer write waits 500 ms for a host that has stopped reading.
        step = count if trusted else 1
        written = 0
        self._stalled = False
        while written < count and not self._stalled and self._writable.poll(0):
            self._output.write(data[written : written + step])
            written += step
            # A sleeping laptop's port polls as writable and takes nothing. Leave it until the host speaks.
            self._stalled = diff(ticks(), self._wrote) > _STALL_MS
        self._room -= written
        return written


def board_id() -> str:
    import machine

    return hexlify(machine.unique_id()).decode() if hasattr(machine, "unique_id") else sys.platform


def arm() -> "Any":
    import machine

    return machine.WDT(timeout=8000)  # about the most that an RP2040 can count


def disarm(watchdog: "Any") -> None:
    """MicroPython has no call for this."""
    import machine

    if sys.platform == "rp2":
        control = 0x400D8000 if "RP2350" in sys.implementation._machine else 0x40058000
        machine.mem32[control + 0x3000] = 1 << 30  # the register's atomic-clear alias, and its ENABLE bit
    else:
        machine.WDT(timeout=86_400_000)  # an ESP32 takes a new timeout: a day
