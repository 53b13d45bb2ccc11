"""What the two uses of an LSM6DS share."""

from isapca.sensors.chips import GRAVITY
from isapca.sensors.i2c import Device

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring

ADDRESSES = 0x6A, 0x6B
LSM6DS3, LSM6DS3TR_C, LSM6DSOX = 0x69, 0x6A, 0x6C
IDENTITY = 0x0F, 1, (LSM6DS3, LSM6DS3TR_C, LSM6DSOX)
RANGES = 2, 16, 4, 8  # g, in the order of their codes
STEP_A_G = 0.0305e-3 * GRAVITY  # a count, for each g of the range
WHOLE_WORDS = 0x12, b"\x44"  # CTRL3_C: a reading's two bytes belong together, and the pointer advances
CTRL1_XL, FIFO_MODE = 0x10, 0x0A


def device(table: "Table", config: "Table", hardware: "Wiring") -> Device:
    return Device(table, config, hardware, ADDRESSES, IDENTITY, True)
