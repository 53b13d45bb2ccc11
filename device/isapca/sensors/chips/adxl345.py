"""Analog Devices' ADXL345 accelerometer."""

from isapca.sensors.chips import named, reads_a_second
from isapca.sensors.chips.adxl import (
    BW_RATE,
    DATA,
    DATA_FORMAT,
    FIFO_CTL,
    FULL_RESOLUTION,
    MEASURE,
    RANGES,
    STEP,
    device,
)
from isapca.sensors.registers import RegisterChip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring
    from isapca.sensors.registers import Writes

_SLOWEST, _SLOWEST_CODE = 12.5, 7  # samples a second, which each higher code doubles


class Sensor(RegisterChip):
    blocks = ((DATA, 6),)
    big_endian = False

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        self._range = RANGES.index(table.get("range", 4))
        self.bits = 10 + self._range
        # Its filter is at half its rate, so take the slowest rate that has a new sample for each read.
        self._doublings = sum(_SLOWEST * 2**n < reads_a_second(table, config) for n in range(7))
        self.settle_ms = 10 + (int(2000 / _SLOWEST) >> self._doublings)
        fields = [("accel_" + axis, "m/s²", STEP) for axis in "xyz"]
        super().__init__(named(table), device(table, config, hardware), fields)

    def setup(self, part: int) -> "Writes":
        rate, form = _SLOWEST_CODE + self._doublings, FULL_RESOLUTION | self._range
        return MEASURE, (BW_RATE, bytes((rate,))), (DATA_FORMAT, bytes((form,))), (FIFO_CTL, b"\x00")
