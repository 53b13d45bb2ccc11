"""What the two uses of an MPU-6050 share."""

from isapca.sensors.i2c import Device

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring

ADDRESSES = 0x68, 0x69
MPU6050 = 0x68
# By identity: the counts in a degree, and the degrees at no count. 0x70 is an MPU-6500, 0x71 and 0x73 an MPU-9250 and
# -9255, and 0x98 an ICM-20689. 0x72 has no datasheet, and is taken for what it is sold as.
THERMOMETERS = {
    MPU6050: (340, 36.53),
    0x72: (340, 36.53),
    0x70: (333.87, 21),
    0x71: (333.87, 21),
    0x73: (333.87, 21),
    0x98: (326.8, 25),
}
IDENTITY = 0x75, 1, THERMOMETERS
RANGES = 2, 4, 8, 16  # g
WAKE = 0x6B, b"\x01"  # PWR_MGMT_1: awake, clocked by a gyroscope


def device(table: "Table", config: "Table", hardware: "Wiring") -> Device:
    return Device(table, config, hardware, ADDRESSES, IDENTITY)
