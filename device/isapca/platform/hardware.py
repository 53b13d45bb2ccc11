"""The part of a board that is the same on every runtime."""

from isapca.platform.clock import Clock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from isapca.platform.seams import I2c, Table, Uart

    Peripheral = TypeVar("Peripheral")

UART_BUFFER = 1024
WATCHDOG_SECONDS = 8  # about the most that an RP2040 can count


class Hardware:
    """Each runtime's subclass makes a `seams.Board` of this."""

    if TYPE_CHECKING:

        def open_i2c(self, table: Table) -> I2c: ...
        def open_uart(self, table: Table) -> Uart: ...

    def __init__(self, chip: str, clock: "Clock | None" = None) -> None:
        self.clock = clock or Clock()
        self.adc_pins = usual_adc_pins(chip)
        self._claimed: dict[tuple[str, int | str], Any] = {}

    def i2c(self, table: "Table | None" = None) -> "I2c":
        from isapca.platform.i2c import I2C_DEFAULTS

        settings = dict(I2C_DEFAULTS, **(table or {}))
        return self.claim(("i2c", settings["sda"]), lambda: self.open_i2c(settings))

    def uart(self, table: "Table") -> "Uart":
        return self.claim(("uart", table["rx"]), lambda: self.open_uart(table))

    def claim(self, key: "tuple[str, int | str]", make: "Callable[[], Peripheral]") -> "Peripheral":
        """Makes a peripheral once: sensors share buses and start many times, but a pin can be claimed only once."""
        if key not in self._claimed:
            self._claimed[key] = make()
        return self._claimed[key]

    def unlock(self, unlocked: bool) -> None:
        pass

    def release(self) -> None:
        pass


def usual_adc_pins(chip: str) -> "tuple[int, ...]":
    """Pins on a header of the usual boards, which neither strap the boot mode nor share the radio's converter."""
    _, esp32, model = chip.upper().replace("-", "").rpartition("ESP32")
    if not esp32:
        return 26, 27, 28
    return (0, 1, 3) if model[:1] == "C" else (4, 5, 6) if model[:1] == "S" else (32, 33, 34)
