"""A board on MicroPython. The simulator runs this too, over its own `machine`."""

import select
import sys
from binascii import hexlify

from isapca.platform.clock import MASK
from isapca.platform.hardware import UART_BUFFER, WATCHDOG_SECONDS, Hardware

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.platform.clock import Clock
    from isapca.platform.seams import I2c, OneWire, Output, Table, Uart

_PACKET = 64  # of full-speed USB
_SINGLY = 16  # bytes that are written one by one before a row gets its turn
_STALL_MS = 180  # no write takes this long unless the host has stopped reading
_QUIET_MS = 600_000  # a stalled port is tried again after this, in case its host only listens
_VOLTS_A_COUNT = 3.3 / 65535
# The watchdog's control register, at the alias where a write clears bits.
_RP2040_WATCHDOG, _RP2350_WATCHDOG, _WATCHDOG_ENABLE = 0x4005B000, 0x400DB000, 1 << 30


class Console:
    """The REPL's own port. Ctrl-C is left alone, so it reaches the REPL."""

    def __init__(self, clock: "Clock") -> None:
        # The text streams would turn LF into CRLF, and CR into LF.
        self._input: Any = sys.stdin.buffer
        self._output: Any = sys.stdout.buffer
        self._readable = _readiness(sys.stdin, select.POLLIN)
        self._writable = _readiness(sys.stdout, select.POLLOUT)
        self._packet, self._byte = bytearray(_PACKET), bytearray(1)
        self.ms = clock.ms
        self._stalled: int | None = None

    def read(self) -> "bytes | None":
        count = 0
        # No call says how many bytes wait, and a read of more would block.
        while count < _PACKET and any(self._readable(0)) and self._input.readinto(self._byte):
            self._packet[count] = self._byte[0]
            self._stalled = None
            count += 1
        return bytes(memoryview(self._packet)[:count]) if count else None

    def write(self, data: memoryview, trusted: bool) -> int:
        began = self.ms()
        if self._stalled is not None and (began - self._stalled) & MASK < _QUIET_MS:
            return 0
        self._stalled = None
        # "Writable" promises room for one byte. A longer write waits 500 ms for a host that has stopped reading.
        written, step, most = 0, _PACKET if trusted else 1, min(len(data), _PACKET if trusted else _SINGLY)
        while written < most and any(self._writable(0)):
            self._output.write(data[written : written + step])
            written += step
            # A sleeping laptop's port polls as writable and takes nothing. Leave it until the host speaks.
            if (self.ms() - began) & MASK > _STALL_MS:
                self._stalled = began
                break
        return min(written, len(data))


def _readiness(stream: object, event: int) -> "Callable[[int], Any]":
    poller: Any = select.poll()
    poller.register(stream, event)
    return poller.ipoll


class MicroPython(Hardware):
    """As an RP2040 or RP2350 needs it."""

    def __init__(self, machine: "Any", clock: "Clock | None" = None) -> None:
        self._model = getattr(sys.implementation, "_machine", "")
        super().__init__(self._model, clock)
        self.machine = machine

    def console(self) -> Console:
        return Console(self.clock)

    def serial_number(self) -> str:
        return hexlify(self.machine.unique_id()).decode() if hasattr(self.machine, "unique_id") else sys.platform

    def arm(self) -> "Callable[[], None]":
        return self.machine.WDT(timeout=1000 * WATCHDOG_SECONDS).feed

    def disarm(self) -> None:
        """MicroPython has no call for this."""
        if sys.platform == "rp2":
            self.machine.mem32[_RP2350_WATCHDOG if "RP2350" in self._model else _RP2040_WATCHDOG] = _WATCHDOG_ENABLE

    def adc(self, pin: int) -> "Callable[[], float]":
        counts = self.machine.ADC(self.machine.Pin(pin)).read_u16
        return lambda: counts() * _VOLTS_A_COUNT

    def temperature(self) -> "Callable[[], float]":
        counts = self.machine.ADC(self.machine.ADC.CORE_TEMP).read_u16
        return lambda: 27 - (counts() * _VOLTS_A_COUNT - 0.706) / 0.001721  # from the RP2040's datasheet

    def pin(self, number: "int | str") -> "Output":
        return self.machine.Pin(number, self.machine.Pin.OUT, value=0).value

    def one_wire(self, pin: int) -> "OneWire":
        import onewire

        from isapca.platform.one_wire import Wire

        line = onewire.OneWire(self.machine.Pin(pin))
        return Wire(line.reset, line.readbit, line.writebit)

    def open_i2c(self, table: "Table") -> "I2c":
        from isapca.platform.micropython_i2c import I2c

        return I2c(self.machine, table)

    def open_uart(self, table: "Table") -> "Uart":
        machine = self.machine
        # Both pins are always named: the defaults of UART 1 are the I2C pins on a Pico and the flash's on an ESP32.
        uart = machine.UART(
            table.get("uart", (table["rx"] + 4) // 8 % 2 if sys.platform == "rp2" else 1),
            baudrate=table.get("baud", 9600),
            parity={"even": 0, "odd": 1}.get(table.get("parity", "none")),
            stop=table.get("stop_bits", 1),
            tx=machine.Pin(table["tx"]),
            rx=machine.Pin(table["rx"]),
            rxbuf=UART_BUFFER,
            timeout=0,
        )
        # Asked for more than it has, the rp2 port would wait for the next character.
        return lambda: uart.read(uart.any()), uart.write
