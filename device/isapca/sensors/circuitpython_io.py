"""Pins and buses on CircuitPython."""

import os

import board
import busio
import digitalio
import microcontroller

from .hardware import UART_BUFFER, Hardware

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def gpio(pin: "int | str") -> "Any":
    return getattr(board, pin) if isinstance(pin, str) else getattr(microcontroller.pin, "GPIO%d" % pin)


def setter(line: "Any") -> "Callable[[int], None]":
    return lambda level: setattr(line, "value", level)


class CircuitPythonHardware(Hardware):
    def __init__(self) -> None:
        super().__init__(os.uname().sysname)

    def adc(self, pin: int) -> "Callable[[], float]":
        import analogio

        line = self.claim(("adc", pin), lambda: analogio.AnalogIn(gpio(pin)))
        volts = line.reference_voltage / 65535
        return lambda: line.value * volts

    def temperature(self) -> "Callable[[], float]":
        return lambda: microcontroller.cpu.temperature

    def pin(self, number: "int | str") -> "Callable[[int], None]":
        line = self.claim(("pin", number), lambda: digitalio.DigitalInOut(gpio(number)))
        line.switch_to_output(False)
        return setter(line)

    def open_i2c(self, table: "dict[str, Any]") -> "Any":
        from .circuitpython_i2c import I2c

        return I2c(table)

    def open_uart(self, table: "dict[str, Any]") -> "Any":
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
