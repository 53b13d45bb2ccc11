"""Sensirion's SCD40 and SCD41, which measure carbon dioxide every five seconds."""

from isapca.platform.clock import since
from isapca.sensors.chips import named
from isapca.sensors.chips.sensirion import BAD_CHECKSUM, ask, celsius
from isapca.sensors.converter import Converter
from isapca.sensors.i2c import Device

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring
    from isapca.sensors.converter import Steps

ADDRESSES = (0x62,)
IS_READY = b"\xe4\xb8"
_READ = b"\xec\x05"
_PATIENCE_MS = 12000  # two of its periods, and the tolerance of its clock


class Sensor(Converter):
    takes_ms, holds = 4, 5

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        super().__init__(named(table), config, ["co2", "temperature", "humidity"], ("ppm", "°C", "%"))
        self.device = Device(table, config, hardware, ADDRESSES)
        self._hardware = hardware

    def prepare(self) -> "Steps":
        self.device.open()
        self.device.write(0x3F, b"\x86")  # stop, since one that is measuring refuses to start
        yield 500
        self.device.write(0x21, b"\xb1")
        self._heard = self._hardware.clock.ms()
        yield 1

    def measure(self) -> "Steps":
        status = yield from ask(self.device, IS_READY, 1, 1)
        now = self._hardware.clock.ms()
        if status and not status[0] & 0x7FF:
            if since(now, self._heard) > _PATIENCE_MS:
                raise self.device.restarted()
            return
        words = status and (yield from ask(self.device, _READ, 1, 3))
        self._heard = now
        if words:
            self.report(words[0], celsius(words[1]), 100 * words[2] / 65535)
        else:
            self.lose(BAD_CHECKSUM)
