"""A board on CircuitPython."""

import os
import sys
from binascii import hexlify

import board
import busio
import digitalio
import microcontroller
import storage
import supervisor
import usb_cdc

from isapca.platform.hardware import UART_BUFFER, WATCHDOG_SECONDS, Hardware

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.platform.seams import I2c, OneWire, Output, Table, Uart

_PACKET = 64  # of full-speed USB
# From this version on, each remount offers an ejected drive to the computer again, which then keeps it.
_REOFFERS_FROM = 10


def gpio(pin: "int | str") -> "Any":
    return getattr(board, pin) if isinstance(pin, str) else getattr(microcontroller.pin, "GPIO%d" % pin)


class Console:
    def __init__(self) -> None:
        # The status bar's writes wait for ever on a host that has stopped reading.
        supervisor.status_bar.console = False
        self._port: Any = usb_cdc.console
        self._port.timeout = self._port.write_timeout = 0

    def read(self) -> "bytes | None":
        return self._port.read(_PACKET) if self._port.in_waiting else None

    def write(self, data: memoryview, trusted: bool) -> int:
        return (self._port.write(data) or 0) if self._port.connected else 0


class CircuitPython(Hardware):
    def __init__(self) -> None:
        super().__init__(os.uname().sysname)
        # Or any write to the drive, even an indexer's, would restart the program.
        supervisor.runtime.autoreload = False
        self._has_drive = False

    def console(self) -> Console:
        return Console()

    def serial_number(self) -> str:
        return hexlify(microcontroller.cpu.uid).decode()

    def unlock(self, unlocked: bool) -> None:
        """The board gets the drive only while no computer has it mounted.

        Where giving it back would mount it again, the board keeps it until `release`, and computers may only read it.
        """
        if unlocked or sys.implementation.version[0] < _REOFFERS_FROM:
            self._own_drive(unlocked)

    def release(self) -> None:
        self._own_drive(False)

    def _own_drive(self, wanted: bool) -> None:
        if wanted != self._has_drive:
            try:
                storage.remount("/", readonly=not wanted)
            except RuntimeError:
                raise OSError("a computer has the CIRCUITPY drive mounted: eject it to let the board save")
            self._has_drive = wanted

    def arm(self) -> "Callable[[], None]":
        from watchdog import WatchDogMode

        self._watchdog: Any = microcontroller.watchdog
        self._watchdog.timeout = WATCHDOG_SECONDS
        self._watchdog.mode = WatchDogMode.RESET
        return self._watchdog.feed

    def disarm(self) -> None:
        self._watchdog.mode = None

    def adc(self, pin: int) -> "Callable[[], float]":
        import analogio

        line = self.claim(("adc", pin), lambda: analogio.AnalogIn(gpio(pin)))
        volts = line.reference_voltage / 65535
        return lambda: line.value * volts

    def temperature(self) -> "Callable[[], float]":
        return lambda: microcontroller.cpu.temperature

    def pin(self, number: "int | str") -> "Output":
        line = self.claim(("pin", number), lambda: digitalio.DigitalInOut(gpio(number)))
        line.switch_to_output(False)
        return lambda level: setattr(line, "value", level)

    def one_wire(self, pin: int) -> "OneWire":
        import onewireio

        from isapca.platform.one_wire import Wire

        line = self.claim(("wire", pin), lambda: onewireio.OneWire(gpio(pin)))
        return Wire(lambda: not line.reset(), line.read_bit, line.write_bit)

    def open_i2c(self, table: "Table") -> "I2c":
        from isapca.platform.circuitpython_i2c import I2c

        return I2c(table, gpio)

    def open_uart(self, table: "Table") -> "Uart":
        parity = busio.UART.Parity
        uart = busio.UART(
            gpio(table["tx"]),
            gpio(table["rx"]),
            baudrate=table.get("baud", 9600),
            parity={"even": parity.EVEN, "odd": parity.ODD}.get(table.get("parity", "none")),
            stop=table.get("stop_bits", 1),
            timeout=0,
            receiver_buffer_size=UART_BUFFER,
        )
        return lambda: uart.read(uart.in_waiting), uart.write
