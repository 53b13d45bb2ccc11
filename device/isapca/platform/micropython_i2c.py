"""An I2C bus on MicroPython."""

from isapca.platform.i2c import Bus, clock_free

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class I2c(Bus):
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

    def ready(self) -> "Any":
        # On a held bus the ESP32's driver would wait 100 ms for every byte, so look before each transfer.
        if self.native is None or not self._is_free():
            self.reset()
        return self.native

    def read(self, address: int, register: "int | None", into: "Any") -> None:
        if register is None:
            self.ready().readfrom_into(address, into)
        else:
            self.ready().readfrom_mem_into(address, register, into)

    def write(self, address: int, register: int, data: bytes) -> None:
        self.ready().writeto_mem(address, register, data)

    def addresses(self) -> "list[int]":
        return self.ready().scan()
