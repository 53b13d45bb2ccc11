"""I2C chips that measure all the time, and keep their latest readings in registers."""

from array import array

from isapca import kernels
from isapca.platform.clock import since
from isapca.sensors.source import Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from isapca.platform.seams import Table
    from isapca.sensors.i2c import Device

    Writes = Sequence[tuple[int, bytes]]

_CHECK_MS = 1000


def companion(name: str) -> "Any":
    """The module of this package that does `name` in the way of the kernels in use."""
    return __import__("isapca.sensors.%s_%s" % (name, kernels.current().NAME), None, None, (name,))


class Chip(Source):
    """Sets a chip up, and notices when it has lost those settings."""

    settle_ms = 100  # how long it needs after `setup`

    def __init__(self, table: "Table", device: "Device", names: "list[str]", units: "Sequence[str]") -> None:
        super().__init__(table, names, units)
        self.device = device
        self._checked = 0

    def setup(self, part: int) -> "Writes":
        """The (register, bytes) to write to a chip of this identity. The first must read back as written."""
        raise NotImplementedError

    def start(self) -> int:
        writes = self.setup(self.device.open())
        for register, data in writes:
            self.device.write(register, data)
        self._witness = writes[0]
        return self.settle_ms

    def check(self, now: int, suspect: bool = False) -> None:
        if suspect or not 0 <= since(now, self._checked) < _CHECK_MS:
            self._checked = now
            register, written = self._witness
            if self.device.read(register, bytearray(len(written))) != written:
                raise self.device.restarted()


class RegisterChip(Chip):
    """A chip whose channels are 16-bit registers. `fields` has (name, unit, scale) for each."""

    blocks: "Sequence[tuple[int, int]]"  # (first register, bytes) for each transfer
    big_endian = True
    bits = 16  # of two's complement, at the low end
    offsets: "Sequence[tuple[int, float]]" = ()  # (channel, what is added to it)

    def __init__(self, table: "Table", device: "Device", fields: "list[tuple[str, str, float]]") -> None:
        super().__init__(table, device, [field[0] for field in fields], [field[1] for field in fields])
        self.scales = array("f", [field[2] for field in fields])
        self._data = bytearray(2 * len(fields))
        self._parts = []
        at = 0
        for register, size in self.blocks:
            self._parts.append((register, memoryview(self._data)[at : at + size]))
            at += size
        self._unpack = companion("unpack").unpack

    def read(self, now: int) -> None:
        for register, part in self._parts:
            self.device.read(register, part)
        values, scales = self.values, self.scales
        most = self._unpack(self._data, values, scales, len(scales), self.big_endian, self.bits)
        self.check(now, not most)
        full_scale = (1 << self.bits - 1) - 8  # the INA3221 counts in eights
        if most >= full_scale:
            clipped = [name for i, name in enumerate(self.names) if abs(values[i] / scales[i]) > full_scale - 1]
            self.note("clipping", channels=clipped[:4])
        for channel, offset in self.offsets:
            values[channel] += offset
        self.found()
