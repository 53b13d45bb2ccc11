"""What the two uses of an ADXL345 share."""

from isapca.sensors.chips import GRAVITY
from isapca.sensors.i2c import Device

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring

ADDRESSES = 0x53, 0x1D
IDENTITY = 0x00, 1, (0xE5,)
RANGES = 2, 4, 8, 16  # g
STEP = GRAVITY / 256  # in every range, at full resolution; drivers that round it to 4 mg read 2.4% high
MEASURE = 0x2D, b"\x08"  # POWER_CTL
BW_RATE, DATA_FORMAT, DATA, FIFO_CTL = 0x2C, 0x31, 0x32, 0x38
FULL_RESOLUTION = 0x08


def device(table: "Table", config: "Table", hardware: "Wiring") -> Device:
    return Device(table, config, hardware, ADDRESSES, IDENTITY)
