"""ST's LSM6DS3, LSM6DS3TR-C and LSM6DSOX."""

from isapca.sensors.chips import named, reads_a_second
from isapca.sensors.chips.lsm import CTRL1_XL, FIFO_MODE, LSM6DS3, RANGES, STEP_A_G, WHOLE_WORDS, device
from isapca.sensors.registers import RegisterChip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring
    from isapca.sensors.registers import Writes

_TEMPERATURE = 3  # its channel
_RATES = 12.5, 26, 52, 104, 208, 416, 833, 1666  # samples a second, from code 1


class Sensor(RegisterChip):
    blocks = (0x28, 6), (0x20, 8)
    big_endian = False
    offsets = ((_TEMPERATURE, 25),)

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        accel, gyro = table.get("range", 4), table.get("gyro_range", 500)
        # The slowest rate that has a new sample for each read.
        step = sum(rate < reads_a_second(table, config) for rate in _RATES)
        self.settle_ms = 100 + int(4000 / _RATES[step])  # the gyroscope starts, and its first samples are not valid
        codes = RANGES.index(accel), (250, 500, 1000, 2000).index(gyro)
        self._settings = bytes([(step + 1) << 4 | code << 2 for code in codes])
        fields = [("accel_" + axis, "m/s²", STEP_A_G * accel) for axis in "xyz"]
        fields.append(("temperature", "°C", 1))
        fields += [("gyro_" + axis, "°/s", 35e-6 * gyro) for axis in "xyz"]
        super().__init__(named(table), device(table, config, hardware), fields)

    def setup(self, part: int) -> "Writes":
        self.scales[_TEMPERATURE] = 1 / 16 if part == LSM6DS3 else 1 / 256
        return WHOLE_WORDS, (CTRL1_XL, self._settings), (FIFO_MODE, b"\x00")
