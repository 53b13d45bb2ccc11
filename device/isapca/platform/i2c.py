"""The part of an I2C bus that is the same on every runtime."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.platform.seams import Output, Table

I2C_DEFAULTS: "Table" = {"id": 0, "sda": 4, "scl": 5, "frequency": 400000, "timeout": 0.025}
_CLOCKS_IN_A_BYTE = 9


class Bus:
    """Each runtime's subclass makes a `seams.I2c` of this."""

    native: "Any" = None

    def ready(self) -> "Any":
        """The runtime's own bus."""
        if self.native is None:
            self.reset()
        return self.native

    def __getattr__(self, name: str) -> "Any":
        return getattr(self.ready(), name)


def clock_free(sda: "Output", scl: "Output", is_free: "Callable[[], bool]") -> None:
    """Frees SDA from a chip that was cut off in the middle of a byte. Both lines are open-drain outputs, set high."""
    for _ in range(_CLOCKS_IN_A_BYTE):
        if is_free():
            break
        scl(0)
        scl(1)
    if not is_free():
        raise OSError("the I2C bus is held low: check the wiring and the pull-up resistors")
    sda(0)  # a start and a stop condition, which end any transfer
    sda(1)
