"""One chip on an I2C bus."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Sequence
    from typing import Any

    from isapca.platform.seams import Table, Wiring

    Identity = tuple[int, int, Container[int]]


class Device:
    """`addresses` are those it can have, the default first. `identity` is a register, its bytes and what it may hold.

    With `either`, breakout boards differ in their address, so a table that names none gets the one that answers.
    """

    def __init__(
        self,
        table: "Table",
        config: "Table",
        hardware: "Wiring",
        addresses: "Sequence[int]",
        identity: "Identity | None" = None,
        either: bool = False,
    ) -> None:
        self._hardware, self._table = hardware, table.get("i2c") or config.get("i2c")
        self._identity = identity
        self._choices = [table.get("address", addresses[0])]
        if either and "address" not in table:
            taken = [other.get("address") for other in config["sensor"] if other.get("i2c") == table.get("i2c")]
            self._choices = [address for address in addresses if address not in taken] or self._choices
        self.address = self._choices[0]

    def open(self) -> int:
        """Returns the chip's identity, or 0 if it has none. A chip of another type is not written to."""
        self.bus = self._hardware.i2c(self._table)
        problems = []
        for address in self._choices:
            self.address = address
            try:
                part = self._part()
            except OSError as error:
                problems.append(str(error))
            else:
                self._choices = [address]  # never to swap one chip for another
                return part
        raise OSError("; ".join(problems))

    def _part(self) -> int:
        if not self._identity:
            return 0
        register, size, parts = self._identity
        part = int.from_bytes(self.read(register, bytearray(size)), "big")
        if part not in parts:
            raise OSError("the chip at 0x%02x is of another type (identity 0x%02x)" % (self.address, part))
        return part

    def read(self, register: "int | None", into: "Any") -> "Any":
        try:
            self.bus.read(self.address, register, into)
        except OSError as error:
            raise self._silent(error)
        return into

    def write(self, register: int, data: bytes = b"") -> None:
        """To a chip that takes commands, `register` is a command's first byte."""
        try:
            self.bus.write(self.address, register, data)
        except OSError as error:
            raise self._silent(error)

    def restarted(self) -> OSError:
        """A chip whose supply dipped still answers, but with its default settings or asleep."""
        return OSError("the chip at 0x%02x has restarted: check its supply" % self.address)

    def _silent(self, error: OSError) -> OSError:
        return OSError("no answer from I2C address 0x%02x (%s)" % (self.address, error))
