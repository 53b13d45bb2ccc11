"""The part of a board's pins and buses that is the same on every runtime."""

from .clock import Clock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

I2C_DEFAULTS = {"id": 0, "sda": 4, "scl": 5, "frequency": 400000, "timeout": 0.025}
UART_BUFFER = 1024

# Pins that are on a header of the usual boards, and that neither strap the boot mode nor share the radio's converter.
_ADC_PINS = (("RP2", (26, 27, 28)), ("ESP32C", (0, 1, 3)), ("ESP32S", (4, 5, 6)), ("ESP32", (32, 33, 34)))


class Hardware:
    """Each runtime's subclass adds these:

    adc(pin)       a function that reads volts
    temperature()  a function that reads the chip's temperature in degrees Celsius
    pin(number)    a function that sets an output's level
    """

    if TYPE_CHECKING:

        def open_i2c(self, table: dict[str, Any]) -> "Bus": ...
        def open_uart(self, table: dict[str, Any]) -> Any: ...

    def __init__(self, chip: str, clock: "Any" = None) -> None:
        self.clock = clock or Clock()
        chip = chip.split(" with ")[-1].upper().replace("-", "")
        self.adc_pins = ([pins for family, pins in _ADC_PINS if family in chip] or [_ADC_PINS[0][1]])[0]
        self._claimed: dict[Any, Any] = {}

    def i2c(self, table: "dict[str, Any] | None" = None) -> "Bus":
        """The bus that an [i2c] table describes."""
        settings = dict(I2C_DEFAULTS)
        settings.update(table or {})
        return self.claim(("i2c", settings["sda"]), lambda: self.open_i2c(settings))

    def uart(self, table: "dict[str, Any]") -> "tuple[Callable[[], bytes | None], Callable[[bytes], Any]]":
        """A function for the bytes that have arrived, if any, and one that sends."""
        return self.claim(("uart", table["rx"]), lambda: self.open_uart(table))

    def claim(self, key: "Any", make: "Callable[[], Any]") -> "Any":
        """Makes a peripheral once: sensors share buses and start many times, but a pin can be claimed only once."""
        if key not in self._claimed:
            self._claimed[key] = make()
        return self._claimed[key]


class Bus:
    """An I2C bus that frees itself after a fault. To a third party's driver it looks like the runtime's own class.

    Each runtime's subclass adds `read(address, register, into)`, `write(address, register, data)`, `addresses()`, and
    `reset()`, which raises OSError if the bus stays held.
    """

    native: "Any" = None

    def ready(self) -> "Any":
        """The runtime's own bus."""
        if self.native is None:
            self.reset()
        return self.native

    def __getattr__(self, name: str) -> "Any":
        return getattr(self.ready(), name)


def clock_free(sda: "Callable[[int], Any]", scl: "Callable[[int], Any]", is_free: "Callable[[], bool]") -> None:
    """Frees SDA from a chip that was cut off in the middle of a byte. Both lines are open-drain outputs, set high."""
    for _ in range(9):
        if is_free():
            break
        scl(0)
        scl(1)
    if not is_free():
        raise OSError("the I2C bus is held low: check the wiring and the pull-up resistors")
    sda(0)  # a start and a stop condition, which end any transfer
    sda(1)
