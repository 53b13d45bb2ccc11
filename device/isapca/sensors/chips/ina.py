"""Texas Instruments' meters for one supply.

The current comes from the shunt's voltage, and not from the chip's own arithmetic, whose calibration a dip in the
supply would wipe.
"""

import struct

from isapca.sensors.chips import named, reads_a_second
from isapca.sensors.i2c import Device
from isapca.sensors.registers import Chip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring
    from isapca.sensors.i2c import Identity
    from isapca.sensors.registers import Writes

ADDRESSES = range(0x40, 0x50)


class Meter(Chip):
    identity: "Identity | None" = None
    shunt_volts: float  # a count
    bus_volts: float
    flags = 0  # bits below the bus's count
    full_scale: int  # of the shunt, in counts
    round_ms: float  # to convert both voltages, with the tolerance of its clock
    averages: "tuple[tuple[int, int], ...]"  # (rounds, the configuration that averages them), rising

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        device = Device(table, config, hardware, ADDRESSES, self.identity)
        super().__init__(named(table), device, ["current", "voltage", "power"], ("A", "V", "W"))
        # As many rounds as fit between two reads.
        most = max(1, 1000 / reads_a_second(table, config) / self.round_ms)
        rounds, self._settings = max(choice for choice in self.averages if choice[0] <= most)
        self.settle_ms = int(rounds * self.round_ms) + 2
        self._amperes = self.shunt_volts / table.get("shunt", 0.1)
        self._word = bytearray(2)

    def setup(self, part: int) -> "Writes":
        return ((0x00, struct.pack(">H", self._settings)),)

    def read(self, now: int) -> None:
        shunt = struct.unpack(">h", self.device.read(0x01, self._word))[0]
        bus = struct.unpack(">H", self.device.read(0x02, self._word))[0] >> self.flags
        self.check(now, not bus)
        if abs(shunt) >= self.full_scale:
            self.note("clipping", channels=self.names[:1])
        values = self.values
        values[0], values[1] = shunt * self._amperes, bus * self.bus_volts
        values[2] = values[0] * values[1]
        self.found()
