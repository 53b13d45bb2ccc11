"""Rohm's BH1750 light meter."""

from isapca.sensors.chips import named
from isapca.sensors.converter import Converter
from isapca.sensors.i2c import Device

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring
    from isapca.sensors.converter import Steps

ADDRESSES = 0x23, 0x5C
_POWER_ON, _MEASURE_ONCE = 0x01, 0x20
_COUNTS_A_LUX = 1.2


class Sensor(Converter):
    takes_ms = 180

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        super().__init__(named(table), config, ["light"], ("lx",))
        self.device = Device(table, config, hardware, ADDRESSES)

    def prepare(self) -> "tuple[()]":
        self.device.open()
        return ()

    def measure(self) -> "Steps":
        self.device.write(_POWER_ON)
        self.device.write(_MEASURE_ONCE)
        yield self.takes_ms
        high, low = self.device.read(None, bytearray(2))
        if high == low == 0xFF:
            self.note("clipping", channels=self.names)
        self.report((high << 8 | low) / _COUNTS_A_LUX)
