"""Vibration from an LSM6DS3, LSM6DS3TR-C or LSM6DSOX."""

from isapca.sensors.chips.lsm import CTRL1_XL, FIFO_MODE, LSM6DSOX, RANGES, STEP_A_G, WHOLE_WORDS, device
from isapca.sensors.vibration import Vibration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring
    from isapca.sensors.registers import Writes

_RATE_CODE = 8
_CONTINUOUS = 6
_FIFO_STATUS, _OVERRUN = 0x3A, 0x40


class Sensor(Vibration):
    """The LSM6DSOX counts samples, and puts a tag before each. The others count words, which are all alike."""

    sample_rate = 1666  # twice that would take all of a Pico's time
    bands = 10, 40, 80, 160, 400, 800
    stride = 7  # the most, for which room is made

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        self._range = table.get("range", 8)
        super().__init__(table, config, device(table, config, hardware), STEP_A_G * self._range)

    def setup(self, part: int) -> "Writes":
        tag = self._tagged = int(part == LSM6DSOX)
        self.stride, self.high, self.low = 6 + tag, 1 + tag, tag
        # Every sample of the accelerometer goes to the FIFO, and the gyroscope is off.
        batching = (0x09, bytes((_RATE_CODE,))) if tag else (0x08, b"\x01")
        return WHOLE_WORDS, (CTRL1_XL, bytes((_RATE_CODE << 4 | RANGES.index(self._range) << 2, 0))), batching

    def empty(self) -> None:
        for mode in 0, _CONTINUOUS if self._tagged else _RATE_CODE << 3 | _CONTINUOUS:
            self.device.write(FIFO_MODE, bytes((mode,)))
        self._doubtful = True  # the first sample after a change of mode

    def waiting(self) -> "int | None":
        low, high, axis = self.device.read(_FIFO_STATUS, bytearray(3))
        count = (high & 0x03) << 8 | low if self._tagged else ((high & 0x0F) << 8 | low) // 3
        if high & _OVERRUN or (count and axis and not self._tagged):
            return None
        if self._doubtful and count > 1:
            self.fetch(memoryview(bytearray(self.stride)))
            self._doubtful, count = False, count - 1
        return max(0, count - 1)  # the newest may still be being written

    def fetch(self, into: memoryview) -> None:
        self.device.read(0x78 if self._tagged else 0x3E, into)  # the pointer goes round
