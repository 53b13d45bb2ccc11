"""Pins and buses on MicroPython. The simulator runs this too, over its own `machine`."""

import sys

from .hardware import UART_BUFFER, Bus, Hardware, clock_free

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .clock import Clock


class MicroPythonHardware(Hardware):
    def __init__(self, machine: "Any", clock: "Clock | None" = None) -> None:
        super().__init__(getattr(sys.implementation, "_machine", ""), lambda table: _I2c(machine, table), clock)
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

    def uart(self, table: "dict[str, Any]") -> "_Uart":
        return self.claim(("uart", table["rx"]), lambda: _Uart(self._machine, table))


class _Uart:
    def __init__(self, machine: "Any", table: "dict[str, Any]") -> None:
        # Both pins are always named: the defaults of UART 1 are the I2C pins on a Pico and the flash's on an ESP32.
        self._uart = machine.UART(
            table.get("uart", (table["rx"] + 4) // 8 % 2 if sys.platform == "rp2" else 1),
            baudrate=table.get("baud", 9600),
            parity={"none": None, "even": 0, "odd": 1}[table.get("parity", "none")],
            stop=table.get("stop_bits", 1),
            tx=machine.Pin(table["tx"]),
            rx=machine.Pin(table["rx"]),
            rxbuf=UART_BUFFER,
            timeout=0,
        )
        self.write = self._uart.write

    def receive(self) -> bytes:
        waiting = self._uart.any()  # asked for more than it has, the rp2 port waits for the next character
        return (waiting and self._uart.read(waiting)) or b""


class _I2c(Bus):
    def __init__(self, machine: "Any", table: "dict[str, Any]") -> None:
        self._machine = machine
        self._table = table
        self._sda = machine.Pin(table["sda"])
        self._scl = machine.Pin(table["scl"])

    def _is_free(self) -> bool:
        return self._sda.value() and self._scl.value()

    def reset(self) -> None:
        pin, table = self._machine.Pin, self._table
        self.native = None
        for line in self._sda, self._scl:
            line.init(pin.OPEN_DRAIN, pin.PULL_UP, value=1)
        clock_free(self._sda.value, self._scl.value, self._is_free)
        # On the rp2 port the timeout covers a whole transfer, so it allows for the longest.
        timeout_us = int(1e6 * (table["timeout"] + 2000 / table["frequency"]))
        self.native = self._machine.I2C(
            table["id"], sda=self._sda, scl=self._scl, freq=table["frequency"], timeout=timeout_us
        )

    def _ready(self) -> "Any":
        # On a held bus the ESP32's driver would wait 100 ms for every byte, so look before each transfer.
        if self.native is None or not self._is_free():
            self.reset()
        return self.native

    def read(self, address: int, register: int, into: "Any") -> None:
        self._ready().readfrom_mem_into(address, register, into)

    def write(self, address: int, register: int, data: bytes) -> None:
        self._ready().writeto_mem(address, register, data)

    def addresses(self) -> "list[int]":
        return self._ready().scan()
