"""The one reader behind every built-in I2C chip."""

import struct
from array import array

from .. import kernels
from .clock import since
from .source import Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CHECK_MS = 1000


def unpack(data: "Any", out: "Any", scales: "Any", count: int, big_endian: int, bits: int) -> int:
    """Scales 16-bit words whose low `bits` are a two's complement number. Returns the largest number's magnitude."""
    numbers: Any = struct.unpack("%s%dh" % ("<>"[big_endian], count), data)
    sign = 1 << bits - 1
    most = max(max(numbers), -min(numbers))
    if most >= sign:
        numbers = [(number + sign) % (2 * sign) - sign for number in numbers]
        most = max(max(numbers), -min(numbers))
    for i in range(count):
        out[i] = scales[i] * numbers[i]
    return most


class Chip(Source):
    """Finds a chip, sets it up, and notices when it has lost those settings."""

    addresses: "tuple[int, ...]"  # the first is the default
    identity: "tuple[int, bytes] | None" = None  # a register, and what it always holds
    setup: "tuple[tuple[int, bytes], ...]"  # (register, bytes) to write; the first must read back as written
    settle_ms = 0

    def __init__(
        self, table: "dict[str, Any]", config: "dict[str, Any]", hardware: "Any", names: "list[str]", units: "list[str]"
    ) -> None:
        super().__init__(table, names, units)
        self.address = table.get("address", self.addresses[0])
        self._open_bus = lambda: hardware.i2c(table.get("i2c") or config.get("i2c"))
        self._checked = 0

    def start(self) -> int:
        self.bus = self._open_bus()
        if self.identity and not self._holds(*self.identity):
            raise OSError("the chip at 0x%02x is of another type" % self.address)
        for register, data in self.setup:
            self.transfer(self.bus.write, register, data)
        return self.settle_ms

    def transfer(self, method: "Any", register: int, data: "Any") -> None:
        try:
            method(self.address, register, data)
        except OSError as error:
            raise OSError("no answer from I2C address 0x%02x (%s)" % (self.address, error))

    def check(self, now: int, suspect: bool = False) -> None:
        """A chip whose supply dipped still answers, but with its default settings or asleep."""
        if suspect or not 0 <= since(now, self._checked) < _CHECK_MS:
            self._checked = now
            if not self._holds(*self.setup[0]):
                raise OSError("the chip at 0x%02x has restarted: check its supply" % self.address)

    def _holds(self, register: int, expected: bytes) -> bool:
        data = bytearray(len(expected))
        self.transfer(self.bus.read, register, data)
        return data == expected


class RegisterChip(Chip):
    """A chip whose channels are 16-bit registers."""

    blocks: "tuple[tuple[int, int], ...]"  # (first register, bytes) for each transfer
    big_endian = True
    bits = 16  # of two's complement, at the low end
    full_scale = 32760

    def __init__(
        self,
        table: "dict[str, Any]",
        config: "dict[str, Any]",
        hardware: "Any",
        fields: "list[tuple[str, str, float, float]]",
    ) -> None:
        """`fields` has (name, unit, scale, offset) for each register, in order."""
        super().__init__(table, config, hardware, [field[0] for field in fields], [field[1] for field in fields])
        self._scales = array("f", [field[2] for field in fields])
        self._offsets = [(channel, field[3]) for channel, field in enumerate(fields) if field[3]]
        self._data = bytearray(2 * len(fields))
        self._parts = []
        at = 0
        for register, size in self.blocks:
            self._parts.append((register, memoryview(self._data)[at : at + size]))
            at += size

    def start(self) -> int:
        self._unpack: Any = unpack
        if kernels.current().NAME == "integers":
            from . import unpack_viper

            self._unpack = unpack_viper.unpack
        return super().start()

    def read(self, now: int) -> None:
        for register, part in self._parts:
            self.transfer(self.bus.read, register, part)
        values, scales = self.values, self._scales
        most = self._unpack(self._data, values, scales, len(scales), self.big_endian, self.bits)
        self.check(now, not most)
        if most >= self.full_scale:
            clipped = [name for i, name in enumerate(self.names) if abs(values[i] / scales[i]) > self.full_scale - 1]
            self.note("clipping", channels=clipped[:4])
        for channel, offset in self._offsets:
            values[channel] += offset
        self.found()
