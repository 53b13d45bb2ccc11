"""Bosch's BME280, and the BMP280, which is the same without humidity."""

import struct

from isapca.sensors.chips import named
from isapca.sensors.converter import Converter
from isapca.sensors.i2c import Device
from isapca.sensors.source import NAN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from isapca.platform.seams import Table, Wiring
    from isapca.sensors.converter import Steps

ADDRESSES = 0x76, 0x77
BME280, BMP280 = 0x60, 0x58
IDENTITY = 0xD0, 1, (BME280, BMP280)
_RESET, _CTRL_HUM, _CTRL_MEAS, _DATA = 0xE0, 0xF2, 0xF4, 0xF7
_FORCED = b"\x2d"  # one measurement, with one sample of the temperature and four of the pressure
_UNMEASURED = b"\x80\0\0\x80\0\0"


class Sensor(Converter):
    takes_ms = 17

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        count = 2 if table["type"] == "bmp280" else 3
        names, units = ["temperature", "pressure", "humidity"], ("°C", "hPa", "%")
        super().__init__(named(table), config, names[:count], units[:count])
        self.device = Device(table, config, hardware, ADDRESSES, IDENTITY, True)

    def prepare(self) -> "Steps":
        device = self.device
        self._humid = device.open() == BME280
        device.write(_RESET, b"\xb6")
        yield 4
        trims = struct.unpack("<HhhH8hBB", device.read(0x88, bytearray(26)))
        self._temperature_trims, self._pressure_trims = trims[:3], trims[3:12]
        if self._humid:
            h2, h3, h4, shared, h5, h6 = struct.unpack("<hBbBbb", device.read(0xE1, bytearray(7)))
            self._humidity_trims = trims[13], h2, h3, h4 << 4 | shared & 15, h5 << 4 | shared >> 4, h6
        elif len(self.names) > 2:
            self.note("no_channel", channels=self.names[2:], reason='the chip is a BMP280: use type = "bmp280"')

    def measure(self) -> "Steps":
        if self._humid:
            self.device.write(_CTRL_HUM, b"\x01")
        self.device.write(_CTRL_MEAS, _FORCED)
        yield self.takes_ms
        data = self.device.read(_DATA, bytearray(8))
        if data[:6] == _UNMEASURED:
            raise self.device.restarted()
        fine = fine_temperature(data[3] << 12 | data[4] << 4 | data[5] >> 4, self._temperature_trims)
        pressure = pascals(data[0] << 12 | data[1] << 4 | data[2] >> 4, fine, self._pressure_trims)
        wetness = humidity(data[6] << 8 | data[7], fine, self._humidity_trims) if self._humid else NAN
        self.report(*(fine / 5120, pressure / 100, wetness)[: len(self.names)])


def fine_temperature(count: int, trims: "Sequence[int]") -> float:
    """In 5,120ths of a degree, as the other two formulas take it."""
    t1, t2, t3 = trims
    rise = (count - 16 * t1) / 16384
    return rise * (t2 + rise * t3 / 64)


def pascals(count: int, fine: float, trims: "Sequence[int]") -> float:
    p1, p2, p3, p4, p5, p6, p7, p8, p9 = trims
    warmth = (fine - 128000) / 1048576
    zero = 16 * p4 + warmth * (64 * p5 + warmth * 512 * p6)
    gain = p1 * (1 + warmth * (p2 + warmth * p3) / 32768)
    rough = (1048576 - count - zero) * 6250 / gain
    return rough + (p7 + rough * (p8 + rough * p9 / 65536) / 32768) / 16


def humidity(count: int, fine: float, trims: "Sequence[int]") -> float:
    h1, h2, h3, h4, h5, h6 = trims
    warmth = (fine - 76800) / 16384
    bend = 1 + warmth * h3 / 4096
    rough = (count - 64 * h4 - warmth * h5) * h2 / 65536 * bend * (1 + warmth * h6 / 4096 * bend)
    return min(max(rough * (1 - rough * h1 / 524288), 0), 100)
