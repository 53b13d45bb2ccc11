"""InvenSense's MPU-6050, and the parts that are sold as one."""

from isapca.sensors.chips import GRAVITY, reads_a_second
from isapca.sensors.chips.mpu import RANGES, THERMOMETERS, WAKE, device
from isapca.sensors.registers import RegisterChip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring
    from isapca.sensors.registers import Writes

_TEMPERATURE = 3  # its channel


class Sensor(RegisterChip):
    blocks = ((0x3B, 14),)

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        accel = RANGES.index(table.get("range", 4))
        gyro = (250, 500, 1000, 2000).index(table.get("gyro_range", 500))
        # The widest of the chip's low-pass filters that is under half the rate, against aliasing.
        low_pass = 1 + sum(hertz > reads_a_second(table, config) / 2 for hertz in (184, 94, 44, 21, 10))
        # SMPLRT_DIV, CONFIG, GYRO_CONFIG, ACCEL_CONFIG, and the accelerometer's own filter on the later parts.
        self._settings = bytes((0, low_pass, gyro << 3, accel << 3, low_pass))
        fields = [("accel_" + axis, "m/s²", GRAVITY / (16384 >> accel)) for axis in "xyz"]
        fields.append(("temperature", "°C", 1))
        fields += [("gyro_" + axis, "°/s", 1 / (131, 65.5, 32.8, 16.4)[gyro]) for axis in "xyz"]
        super().__init__(table, device(table, config, hardware), fields)

    def setup(self, part: int) -> "Writes":
        counts, celsius = THERMOMETERS[part]
        self.scales[_TEMPERATURE], self.offsets = 1 / counts, ((_TEMPERATURE, celsius),)
        return WAKE, (0x19, self._settings)
