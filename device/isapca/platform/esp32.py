"""What the ESP32 family does differently on MicroPython."""

from isapca.platform.clock import MASK
from isapca.platform.micropython import Console, MicroPython

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.platform.clock import Clock

_UART_FIFO = 120
_UART_BYTES_PER_MS = 11  # at 115200 baud
_LULLED_MS = 86_400_000  # the timeout of a watchdog that is not wanted
_FEEDING_MS = 60_000
_LULLED = b"isapca watchdog"


class PacedConsole(Console):
    """The port always polls as writable, and copies everything to a UART, which blocks when it is full."""

    _room = _wrote = 0

    def write(self, data: memoryview, trusted: bool) -> int:
        now = self.ms()
        self._room = min(_UART_FIFO, self._room + ((now - self._wrote) & MASK) * _UART_BYTES_PER_MS)
        self._wrote = now
        written = super().write(data[: self._room], trusted)
        self._room -= written
        return written


class Esp32(MicroPython):
    """Its watchdog runs until the chip resets, so a timer feeds one that is not wanted.

    A soft reset stops the timer and not the watchdog. A mark in the real-time clock's memory tells the next start.
    """

    def __init__(self, machine: "Any", clock: "Clock | None" = None) -> None:
        super().__init__(machine, clock)
        self._feeder: Any = None
        if machine.RTC().memory() == _LULLED:
            if machine.reset_cause() == machine.SOFT_RESET:
                self.disarm()
            else:
                machine.RTC().memory(b"")

    def console(self) -> Console:
        return PacedConsole(self.clock)

    def arm(self) -> "Callable[[], None]":
        if self._feeder:
            self._feeder.deinit()
        return super().arm()

    def disarm(self) -> None:
        feed = self.machine.WDT(timeout=_LULLED_MS).feed
        self.machine.RTC().memory(_LULLED)
        self._feeder = self.machine.Timer(0, period=_FEEDING_MS, callback=lambda timer: feed())

    def adc(self, pin: int) -> "Callable[[], float]":
        # Only `read_uv` applies the factory calibration, and only 11 dB spans most of the supply.
        microvolts = self.machine.ADC(self.machine.Pin(pin), atten=self.machine.ADC.ATTN_11DB).read_uv
        return lambda: microvolts() * 1e-6

    def temperature(self) -> "Callable[[], float]":
        import esp32

        # The first ESP32 has only the uncalibrated sensor, which reads in Fahrenheit.
        return getattr(esp32, "mcu_temperature", lambda: (esp32.raw_temperature() - 32) / 1.8)
