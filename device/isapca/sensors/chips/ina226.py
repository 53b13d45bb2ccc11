"""Texas Instruments' INA226."""

from isapca.sensors.chips.ina import Meter

IDENTITY = 0xFF, 2, (0x2260, 0x2261)


class Sensor(Meter):
    identity = IDENTITY
    shunt_volts, bus_volts, full_scale = 2.5e-6, 0.00125, 32767
    round_ms = 2.5
    # 1.1 ms a conversion, continuously.
    averages = tuple((rounds, 0x4127 | n << 9) for n, rounds in enumerate((1, 4, 16, 64, 128)))
