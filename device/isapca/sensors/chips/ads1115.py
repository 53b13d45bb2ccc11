"""Texas Instruments' ADS1115 converter. It has one converter for its inputs, so they are read in turn."""

import struct

from isapca.sensors.chips import named, reads_a_second
from isapca.sensors.converter import Converter
from isapca.sensors.i2c import Device

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring
    from isapca.sensors.converter import Steps

ADDRESSES = range(0x48, 0x4C)
INPUTS = "0-1", "0-3", "1-3", "2-3", 0, 1, 2, 3  # in the order of their codes, as are the ranges
RANGES = 6.144, 4.096, 2.048, 1.024, 0.512, 0.256  # volts
_WAITS_MS = 9, 5, 3, 2  # at 128, 250, 475 and 860 samples a second, with the tolerance of its clock
_SLOWEST_CODE = 4
_LONGEST_MS = 150
_TURN_MS = 2  # from one input to the next
_RESULT, _CONFIG = 0, 1
_ONCE = 0x8103  # one conversion, and no comparator. The first bit reads as set once it is done
_CLIPPED = 32752  # the most that the 12 bits of an ADS1015 give


class Sensor(Converter):
    usual_rate = None

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        inputs = table.get("inputs", INPUTS[4:])
        # The slowest conversion, which has the least noise, that gets round all inputs between two reads.
        room = 1000 / reads_a_second(table, config) / len(inputs) - _TURN_MS
        speed = sum(wait > room for wait in _WAITS_MS[:-1])
        self._wait = _WAITS_MS[speed]
        self.takes_ms = len(inputs) * (self._wait + _TURN_MS)
        names = table.get("channels") or ["a%s" % str(pins).replace("-", "_") for pins in inputs]
        super().__init__(named(table), config, names, table.get("units") or ["V"] * len(names))
        self.device = Device(table, config, hardware, ADDRESSES)
        gain = sum(volts > 1.1 * table.get("range", 4.096) for volts in RANGES)  # a board's floats may not be equal
        settings = _ONCE | gain << 9 | (_SLOWEST_CODE + speed) << 5
        self._commands = [struct.pack(">H", settings | INPUTS.index(pins) << 12) for pins in inputs]
        self._scales = [scale * RANGES[gain] / 32768 for scale in _each(table.get("scale", 1), len(inputs))]
        self._offsets = _each(table.get("offset", 0), len(inputs))

    def prepare(self) -> "Steps":
        self.device.open()
        self.device.write(_CONFIG, self._commands[0])
        yield _LONGEST_MS  # a conversion that an earlier program began must end first

    def measure(self) -> "Steps":
        device, word, values = self.device, bytearray(2), []
        for channel, command in enumerate(self._commands):
            device.write(_CONFIG, command)
            yield self._wait
            if device.read(_CONFIG, word) != command:
                raise device.restarted()
            count = struct.unpack(">h", device.read(_RESULT, word))[0]
            if abs(count) >= _CLIPPED:
                self.note("clipping", channels=[self.names[channel]])
            values.append(count * self._scales[channel] + self._offsets[channel])
        self.report(*values)


def _each(setting: "float | list[float]", count: int) -> "list[float]":
    return setting if isinstance(setting, list) else [setting] * count
