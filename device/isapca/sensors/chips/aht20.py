"""Aosong's AHT20, and the AHT21, AHT25 and DHT20 that have it inside."""

from isapca.sensors.chips import named
from isapca.sensors.chips.sensirion import BAD_CHECKSUM, crc
from isapca.sensors.converter import Converter
from isapca.sensors.i2c import Device

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring
    from isapca.sensors.converter import Steps

ADDRESSES = (0x38,)
BUSY, CALIBRATED = 0x80, 0x08
_FULL_SCALE = 1 << 20


class Sensor(Converter):
    takes_ms = 80
    usual_rate = 0.5  # faster, it warms itself

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        super().__init__(named(table), config, ["temperature", "humidity"], ("°C", "%"))
        self.device = Device(table, config, hardware, ADDRESSES)

    def prepare(self) -> "Steps":
        self.device.open()
        if not self.device.read(None, bytearray(1))[0] & CALIBRATED:
            self.device.write(0xBE, b"\x08\x00")
            yield 10

    def measure(self) -> "Steps":
        self.device.write(0xAC, b"\x33\x00")
        for wait in self.takes_ms, 20, 50, 100:  # its maker gives no longest time
            yield wait
            data = self.device.read(None, bytearray(7))
            if not data[0] & BUSY:
                break
        if crc(data):
            self.lose(BAD_CHECKSUM)
        elif data[0] & (BUSY | CALIBRATED) != CALIBRATED:
            raise self.device.restarted()
        else:
            wetness, warmth = data[1] << 12 | data[2] << 4 | data[3] >> 4, (data[3] & 15) << 16 | data[4] << 8 | data[5]
            self.report(200 * warmth / _FULL_SCALE - 50, 100 * wetness / _FULL_SCALE)
