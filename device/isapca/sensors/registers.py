"""The one reader behind every built-in I2C chip."""

from array import array

from isapca import kernels
from isapca.platform.clock import since
from isapca.sensors.source import Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.platform.seams import Table, Wiring

_CHECK_MS = 1000


def companion(name: str) -> "Any":
    """The module of this package that does `name` in the way of the kernels in use."""
    return __import__("isapca.sensors.%s_%s" % (name, kernels.current().NAME), None, None, (name,))


class Chip(Source):
    """Finds a chip, sets it up, and notices when it has lost those settings. `chip` describes it:

    addresses  those it can have; the first is the default
    identity   a register and what it always holds, if it has one
    setup      (register, bytes) to write; the first must read back as written
    settle_ms  how long it then needs
    """

    def __init__(
        self, table: "Table", config: "Table", hardware: "Wiring", chip: "Table", names: "list[str]", units: "list[str]"
    ) -> None:
        super().__init__(table, names, units)
        self.chip = chip
        self.address = table.get("address", chip["addresses"][0])
        self._hardware, self._table = hardware, table.get("i2c") or config.get("i2c")
        self._checked = 0

    def start(self) -> int:
        self.bus = self._hardware.i2c(self._table)
        if "identity" in self.chip and not self._holds(*self.chip["identity"]):
            raise OSError("the chip at 0x%02x is of another type" % self.address)
        for register, data in self.chip["setup"]:
            self.transfer(self.bus.write, register, data)
        return self.chip["settle_ms"]

    def transfer(self, method: "Any", register: int, data: "Any") -> None:
        try:
            method(self.address, register, data)
        except OSError as error:
            raise OSError("no answer from I2C address 0x%02x (%s)" % (self.address, error))

    def check(self, now: int, suspect: bool = False) -> None:
        """A chip whose supply dipped still answers, but with its default settings or asleep."""
        if suspect or not 0 <= since(now, self._checked) < _CHECK_MS:
            self._checked = now
            if not self._holds(*self.chip["setup"][0]):
                raise OSError("the chip at 0x%02x has restarted: check its supply" % self.address)

    def _holds(self, register: int, expected: bytes) -> bool:
        data = bytearray(len(expected))
        self.transfer(self.bus.read, register, data)
        return data == expected


class RegisterChip(Chip):
    """A chip whose channels are 16-bit registers. `fields` has (name, unit, scale, offset) for each, and `chip` adds:

    blocks      (first register, bytes) for each transfer
    big_endian  true unless given
    bits        of two's complement, at the low end; 16 unless given
    """

    def __init__(
        self,
        table: "Table",
        config: "Table",
        hardware: "Wiring",
        chip: "Table",
        fields: "list[tuple[str, str, float, float]]",
    ) -> None:
        super().__init__(table, config, hardware, chip, [f[0] for f in fields], [f[1] for f in fields])
        self.big_endian, self.bits = chip.get("big_endian", True), chip.get("bits", 16)
        self._scales = array("f", [field[2] for field in fields])
        self._offsets = [(channel, field[3]) for channel, field in enumerate(fields) if field[3]]
        self._data = bytearray(2 * len(fields))
        self._parts = []
        at = 0
        for register, size in chip["blocks"]:
            self._parts.append((register, memoryview(self._data)[at : at + size]))
            at += size
        self._unpack = companion("unpack").unpack

    def read(self, now: int) -> None:
        for register, part in self._parts:
            self.transfer(self.bus.read, register, part)
        values, scales = self.values, self._scales
        most = self._unpack(self._data, values, scales, len(scales), self.big_endian, self.bits)
        self.check(now, not most)
        full_scale = (1 << self.bits - 1) - 8  # the INA3221 counts in eights
        if most >= full_scale:
            clipped = [name for i, name in enumerate(self.names) if abs(values[i] / scales[i]) > full_scale - 1]
            self.note("clipping", channels=clipped[:4])
        for channel, offset in self._offsets:
            values[channel] += offset
        self.found()
