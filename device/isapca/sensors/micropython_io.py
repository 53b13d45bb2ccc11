"""Pins and buses on MicroPython. The simulator runs this too, over its own `machine`."""

import sys

from .hardware import UART_BUFFER, Hardware

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .clock import Clock


class MicroPythonHardware(Hardware):
    def __init__(self, machine: "Any", clock: "Clock | None" = None) -> None:
        super().__init__(getattr(sys.implementation, "_machine", ""), clock)
        self._machine = machine

    def adc(self, pin: int) -> "Callable[[], float]":
        machine = self._machine
        if sys.platform == "esp32":
            # Only `read_uv` applies the factory calibration, and only 11 dB spans most of the supply.
            microvolts = machine.ADC(machine.Pin(pin), atten=machine.ADC.ATTN_11DB).read_uv
            return lambda: microvolts() * 1e-6
        counts = machine.ADC(machine.Pin(pin)).read_u16
        return lambda: counts() * (3.3 / 65535)

    def temperature(self) -> "Callable[[], float]":
        if sys.platform == "esp32":
            import esp32

            # The first ESP32 has only the uncalibrated sensor, which reads in Fahrenheit.
            return getattr(esp32, "mcu_temperature", lambda: (esp32.raw_temperature() - 32) / 1.8)
        counts = self._machine.ADC(self._machine.ADC.CORE_TEMP).read_u16
        return lambda: 27 - (counts() * (3.3 / 65535) - 0.706) / 0.001721

    def pin(self, number: "int | str") -> "Callable[[int], Any]":
        return self._machine.Pin(number, self._machine.Pin.OUT, value=0).value

    def open_i2c(self, table: "dict[str, Any]") -> "Any":
        from .micropython_i2c import I2c

        return I2c(self._machine, table)

    def open_uart(self, table: "dict[str, Any]") -> "Any":
        machine = self._machine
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
