"""Panasonic's AMG8833 thermal camera."""

from isapca.sensors.i2c import Device
from isapca.sensors.registers import RegisterChip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring
    from isapca.sensors.registers import Writes

ADDRESSES = 0x69, 0x68
_FRAMES_A_SECOND = 10


class Sensor(RegisterChip):
    blocks = ((0x80, 128),)
    big_endian = False
    bits = 12
    settle_ms = 250  # the first two frames are not valid

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        fields = [("pixel_%d_%d" % divmod(i, 8), "°C", 0.25) for i in range(64)]
        super().__init__(table, Device(table, config, hardware, ADDRESSES), fields)
        self.rate = min(self.rate or _FRAMES_A_SECOND, _FRAMES_A_SECOND)

    def setup(self, part: int) -> "Writes":
        # Normal mode, initial reset, 10 frames a second, no interrupt.
        return (0x00, b"\x00"), (0x01, b"\x3f"), (0x02, b"\x00"), (0x03, b"\x00")
