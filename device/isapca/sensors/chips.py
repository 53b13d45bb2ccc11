"""The registers of the built-in I2C chips."""

from isapca.sensors.registers import RegisterChip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring

GRAVITY = 9.80665
ACCEL_RANGES = (2, 4, 8, 16)  # g
MPU_WAKE = (0x6B, b"\x01")  # PWR_MGMT_1: awake, clocked by a gyroscope
# How each chip is found. The keys are those of `registers.Chip`.
MPU6050: "Table" = {"addresses": (0x68, 0x69), "identity": (0x75, b"\x68")}
AMG8833: "Table" = {"addresses": (0x69, 0x68)}
INA3221: "Table" = {"addresses": (0x40, 0x41, 0x42, 0x43), "identity": (0xFF, b"\x32\x20")}


def _rate(table: "Table", config: "Table") -> float:
    return table.get("rate") or config.get("rate") or 20


def mpu6050(table: "Table", config: "Table", hardware: "Wiring") -> RegisterChip:
    accel = ACCEL_RANGES.index(table.get("range", 4))
    gyro = (250, 500, 1000, 2000).index(table.get("gyro_range", 500))
    # The widest of the chip's low-pass filters that is under half the rate, against aliasing.
    low_pass = 1 + sum(hertz > _rate(table, config) / 2 for hertz in (184, 94, 44, 21, 10))
    # SMPLRT_DIV, CONFIG, GYRO_CONFIG and ACCEL_CONFIG lie side by side.
    setup = (MPU_WAKE, (0x19, bytes((0, low_pass, gyro << 3, accel << 3))))
    fields = [("accel_" + axis, "m/s²", GRAVITY / (16384 >> accel), 0.0) for axis in "xyz"]
    fields.append(("temperature", "°C", 1 / 340, 36.53))
    fields += [("gyro_" + axis, "°/s", 1 / (131, 65.5, 32.8, 16.4)[gyro], 0.0) for axis in "xyz"]
    chip = dict(MPU6050, setup=setup, settle_ms=100, blocks=((0x3B, 14),))
    return RegisterChip(table, config, hardware, chip, fields)


def amg8833(table: "Table", config: "Table", hardware: "Wiring") -> RegisterChip:
    # Normal mode, initial reset, 10 frames a second, no interrupt. The first two frames are not valid.
    setup = ((0x00, b"\x00"), (0x01, b"\x3f"), (0x02, b"\x00"), (0x03, b"\x00"))
    fields = [("pixel_%d_%d" % divmod(i, 8), "°C", 0.25, 0.0) for i in range(64)]
    chip = dict(AMG8833, setup=setup, settle_ms=250, blocks=((0x80, 128),), big_endian=False, bits=12)
    return RegisterChip(dict(table, rate=min(table.get("rate", 10), 10)), config, hardware, chip, fields)


def ina3221(table: "Table", config: "Table", hardware: "Wiring") -> RegisterChip:
    # A round of six conversions takes 6.6 ms. Average as many rounds as fit between two reads.
    rounds = (1, 4, 16, 64, 128)
    average = sum(0.0066 * count * _rate(table, config) <= 1 for count in rounds[1:])
    setup = ((0x00, bytes((0x71 | average << 1, 0x27))),)  # all inputs, 1.1 ms each, continuously
    shunts = table.get("shunt", 0.1)
    fields = []
    for i, ohms in enumerate(shunts if isinstance(shunts, list) else [shunts] * 3):
        # Steps of 40 uV and 8 mV, above three bits that are always zero.
        fields += [("current_%d" % (i + 1), "A", 5e-6 / ohms, 0.0), ("voltage_%d" % (i + 1), "V", 0.001, 0.0)]
    blocks = [(register, 2) for register in range(1, 7)]  # its register pointer does not advance
    chip = dict(INA3221, setup=setup, settle_ms=8 * rounds[average], blocks=blocks)
    return RegisterChip(table, config, hardware, chip, fields)
