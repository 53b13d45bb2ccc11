"""The REPL's own serial port as a byte stream that does not block. Ctrl-C is left alone, so it reaches the REPL.

`read()` returns what has arrived. `write(data, trusted)` returns how many bytes went out; `trusted` says that a host
is known to be reading.
"""

import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PACKET = 64
_UART_FIFO = 120
_UART_BYTES_PER_MS = 11
_STALL_MS = 180
_QUIET_MS = 600_000


class MicroPythonConsole:
    def __init__(self) -> None:
        import select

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


class CircuitPythonConsole:
    def __init__(self) -> None:
        import supervisor
        import usb_cdc

        # The status bar's writes wait for ever on a host that has stopped reading.
        supervisor.status_bar.console = False
        self._port = usb_cdc.console
        self._port.timeout = self._port.write_timeout = 0

    def read(self) -> "bytes | None":
        return self._port.read(_PACKET) if self._port.in_waiting else None

    def write(self, data: memoryview, trusted: bool) -> int:
        return (self._port.write(data) or 0) if self._port.connected else 0
