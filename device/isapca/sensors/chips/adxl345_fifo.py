"""Vibration from an ADXL345."""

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
from isapca.sensors.vibration import Vibration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring
    from isapca.sensors.registers import Writes

_FIFO_STATUS, _FIFO_SAMPLES = 0x39, 32
_LEFT_JUSTIFIED = 0x04  # so that the end of every range is that of 16 bits


class Sensor(Vibration):
    sample_rate = 800  # the most that its maker allows on a 400 kHz bus
    bands = 10, 40, 80, 160, 260, 400
    chunk = 8

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        self._range = RANGES.index(table.get("range", 8))
        super().__init__(table, config, device(table, config, hardware), STEP / (64 >> self._range))

    def setup(self, part: int) -> "Writes":
        return MEASURE, (BW_RATE, b"\x0d"), (DATA_FORMAT, bytes((FULL_RESOLUTION | _LEFT_JUSTIFIED | self._range,)))

    def empty(self) -> None:
        for mode in b"\x00", b"\x80":  # bypass, and stream
            self.device.write(FIFO_CTL, mode)

    def waiting(self) -> "int | None":
        count = self.device.read(_FIFO_STATUS, bytearray(1))[0] & 0x3F
        return count if count < _FIFO_SAMPLES else None

    def fetch(self, into: memoryview) -> None:
        for at in range(0, len(into), self.stride):  # a transfer gives one sample
            self.device.read(DATA, into[at : at + self.stride])
