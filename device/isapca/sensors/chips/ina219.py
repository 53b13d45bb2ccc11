"""Texas Instruments' INA219."""

from isapca.sensors.chips.ina import Meter

WIDEST = 0x3807  # 32 V on the bus, 320 mV on the shunt, continuously


class Sensor(Meter):
    shunt_volts, bus_volts, flags, full_scale = 10e-6, 0.004, 3, 32000
    round_ms = 1.2
    averages = tuple((1 << n, WIDEST | (8 + n) << 7 | (8 + n) << 3) for n in range(8))
