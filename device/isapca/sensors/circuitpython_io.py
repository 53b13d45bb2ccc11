"""Pins and buses on CircuitPython."""

import os

import board
import busio
import digitalio
import microcontroller

from .hardware import UART_BUFFER, Bus, Hardware, clock_free

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _gpio(pin: "int | str") -> "Any":
    return getattr(board, pin) if isinstance(pin, str) else getattr(microcontroller.pin, "GPIO%d" % pin)


def _setter(line: "Any") -> "Callable[[int], None]":
    return lambda level: setattr(line, "value", level)


class CircuitPythonHardware(Hardware):
    def __init__(self) -> None:
        super().__init__(os.uname().sysname, _I2c)

    def adc(self, pin: int) -> "Callable[[], float]":
        import analogio

        line = self.claim(("adc", pin), lambda: analogio.AnalogIn(_gpio(pin)))
        volts = line.reference_voltage / 65535
        return lambda: line.value * volts

    def temperature(self) -> "Callable[[], float]":
        return lambda: microcontroller.cpu.temperature

    def pin(self, number: "int | str") -> "Callable[[int], None]":
        line = self.claim(("pin", number), lambda: digitalio.DigitalInOut(_gpio(number)))
        line.switch_to_output(False)
        return _setter(line)

    def uart(self, table: "dict[str, Any]") -> "_Uart":
        return self.claim(("uart", table["rx"]), lambda: _Uart(table))


class _Uart:
    def __init__(self, table: "dict[str, Any]") -> None:
        parity = busio.UART.Parity
        self._uart = busio.UART(
            _gpio(table["tx"]),
            _gpio(table["rx"]),
            baudrate=table.get("baud", 9600),
            parity={"none": None, "even": parity.EVEN, "odd": parity.ODD}[table.get("parity", "none")],
            stop=table.get("stop_bits", 1),
            timeout=0,
            receiver_buffer_size=UART_BUFFER,
        )
        self.write = self._uart.write

    def receive(self) -> bytes:
        waiting = self._uart.in_waiting
        return (waiting and self._uart.read(waiting)) or b""


class _I2c(Bus):
    def __init__(self, table: "dict[str, Any]") -> None:
        self._table = table
        self._register = bytearray(1)

    def reset(self) -> None:
        self._close()
        sda_pin, scl_pin = _gpio(self._table["sda"]), _gpio(self._table["scl"])
        with digitalio.DigitalInOut(sda_pin) as sda, digitalio.DigitalInOut(scl_pin) as scl:
            for line in sda, scl:
                line.switch_to_output(True, digitalio.DriveMode.OPEN_DRAIN)
            clock_free(_setter(sda), _setter(scl), lambda: sda.value and scl.value)
        self.native = busio.I2C(scl_pin, sda_pin, frequency=self._table["frequency"])

    def _close(self) -> None:
        if self.native is not None:
            self.native.deinit()
            self.native = None

    def _locked(self, method: str, *arguments: "Any") -> "Any":
        if self.native is None:
            self.reset()
        native = self.native
        native.try_lock()  # there are no threads, so a lock that is held was left by a driver that failed
        try:
            result = getattr(native, method)(*arguments)
        except OSError:
            # The lines cannot be read while the bus has them, and a transfer on a held bus waits for a second.
            self._close()
            raise
        native.unlock()
        return result

    def read(self, address: int, register: int, into: "Any") -> None:
        self._register[0] = register
        self._locked("writeto_then_readfrom", address, self._register, into)

    def write(self, address: int, register: int, data: bytes) -> None:
        self._locked("writeto", address, bytes((register,)) + data)

    def addresses(self) -> "list[int]":
        return self._locked("scan")
