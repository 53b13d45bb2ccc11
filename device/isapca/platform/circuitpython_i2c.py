"""An I2C bus on CircuitPython."""

import busio
import digitalio

from isapca.platform.i2c import Bus, clock_free

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _setter(line: "Any") -> "Callable[[int], None]":
    return lambda level: setattr(line, "value", level)


class I2c(Bus):
    def __init__(self, table: "dict[str, Any]", gpio: "Callable[[int], Any]") -> None:
        self._pins, self._frequency = (gpio(table["sda"]), gpio(table["scl"])), table["frequency"]
        self._register = bytearray(1)

    def reset(self) -> None:
        self._close()
        sda_pin, scl_pin = self._pins
        with digitalio.DigitalInOut(sda_pin) as sda, digitalio.DigitalInOut(scl_pin) as scl:
            for line in sda, scl:
                line.switch_to_output(True, digitalio.DriveMode.OPEN_DRAIN)
            clock_free(_setter(sda), _setter(scl), lambda: sda.value and scl.value)
        self.native = busio.I2C(scl_pin, sda_pin, frequency=self._frequency)

    def _close(self) -> None:
        if self.native is not None:
            self.native.deinit()
            self.native = None

    def _locked(self, method: str, *arguments: "Any") -> "Any":
        native = self.ready()
        native.try_lock()  # there are no threads, so a lock that is held was left by a driver that failed
        try:
            result = getattr(native, method)(*arguments)
        except OSError:
            # The lines cannot be read while the bus has them, and a transfer on a held bus waits for a second.
            self._close()
            raise
        native.unlock()
        return result

    def read(self, address: int, register: "int | None", into: "Any") -> None:
        if register is None:
            self._locked("readfrom_into", address, into)
        else:
            self._register[0] = register
            self._locked("writeto_then_readfrom", address, self._register, into)

    def write(self, address: int, register: int, data: bytes) -> None:
        self._locked("writeto", address, bytes((register,)) + data)

    def addresses(self) -> "list[int]":
        return self._locked("scan")
