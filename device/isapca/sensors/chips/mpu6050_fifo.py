"""Vibration from an MPU-6050."""

from isapca.sensors.chips import GRAVITY
from isapca.sensors.chips.mpu import MPU6050, RANGES, WAKE, device
from isapca.sensors.vibration import Vibration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring
    from isapca.sensors.registers import Writes

_FIFO_EN, _USER_CTRL, _FIFO_COUNT, _FIFO = 0x23, 0x6A, 0x72, 0x74
_SPARE_BYTES = 28  # with less room it may overflow before it is read, and then the axes are out of step


class Sensor(Vibration):
    sample_rate = 1000
    bands = 10, 40, 80, 160, 260
    high, low = 0, 1

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        self._range = RANGES.index(table.get("range", 8))
        super().__init__(table, config, device(table, config, hardware), GRAVITY / (16384 >> self._range))

    def setup(self, part: int) -> "Writes":
        # With the widest filter the sample clock runs at 8 kHz, which only a true MPU-6050 can divide. The later parts
        # have a filter of their own for the accelerometer, and half the FIFO.
        divider, low_pass, self._fifo_bytes = (7, 0, 1024) if part == MPU6050 else (0, 1, 512)
        return WAKE, (0x19, bytes((divider, low_pass, 0, self._range << 3, 0))), (_FIFO_EN, b"\x08")

    def empty(self) -> None:
        for command in b"\x00", b"\x04", b"\x40":  # it resets only while it is off
            self.device.write(_USER_CTRL, command)

    def waiting(self) -> "int | None":
        high, low = self.device.read(_FIFO_COUNT, bytearray(2))
        size = high << 8 | low
        return size // self.stride if size < self._fifo_bytes - _SPARE_BYTES else None

    def fetch(self, into: memoryview) -> None:
        self.device.read(_FIFO, into)
