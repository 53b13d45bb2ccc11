"""Maxim's DS18B20 thermometers, any number of them on one wire."""

import struct
from binascii import hexlify, unhexlify

from isapca.platform.one_wire import crc
from isapca.sensors.chips import named
from isapca.sensors.converter import Converter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring
    from isapca.sensors.converter import Steps

FAMILY = 0x28
_CONVERT_ALL, _MATCH, _READ = b"\xcc\x44", b"\x55", b"\xbe"
_CONVERSION_MS = 750
_PROBE_MS = 40  # to read one, a byte at a time
_COLDEST, _HOTTEST = -55 * 16, 125 * 16
_POWER_ON = 85 * 16, 0x0C  # the temperature and byte 6. A true 85 degrees has 0x10 there


class Sensor(Converter):
    """Without `ids`, the channels are the probes in the order of their ids."""

    usual_rate = 0.5  # faster, it warms itself

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        names = table.get("channels") or ["temperature"]
        self.takes_ms = _CONVERSION_MS + _PROBE_MS * len(names)
        super().__init__(named(table), config, names, ["°C"] * len(names))
        self._table, self._hardware = table, hardware

    def prepare(self) -> "Steps":
        self._wire = self._hardware.one_wire(self._table["pin"])
        self._ids = [unhexlify(text) for text in self._table.get("ids", ())]
        self._failing: set[int] = set()
        if self._ids:
            return
        self._begin()
        found: list[bytes] = []
        yield from self._wire.search(found)
        self._ids = sorted(rom for rom in found if rom[0] == FAMILY)
        # With one too few, the others would move up into its channel.
        if len(self._ids) != len(self.names):
            counts = self._table["pin"], len(self._ids), len(self.names), self._table["pin"]
            raise OSError("pin %d has %d probes for %d channels: `isapca doctor --pin %d` lists them" % counts)

    def _begin(self) -> None:
        if not self._wire.reset():
            raise OSError("no probe answers on pin %d: check the wiring, and the 4.7k pull-up" % self._table["pin"])

    def measure(self) -> "Steps":
        self._begin()
        self._wire.write(_CONVERT_ALL)
        yield _CONVERSION_MS
        for channel, rom in enumerate(self._ids):
            self._begin()
            for byte in _MATCH + rom + _READ:
                yield 0  # a byte takes a millisecond, and the wire may rest between two
                self._wire.write(bytes((byte,)))
            data = b""
            for _ in range(9):
                yield 0
                data += self._wire.read(1)
            self._take(channel, data)
        if not self._failing:
            self.found()

    def _take(self, channel: int, data: bytes) -> None:
        count = struct.unpack("<h", data[:2])[0]
        if data == b"\xff" * 9:
            problem = "does not answer"
        elif crc(data) or not any(data):
            problem = "gave a bad checksum: check the wiring"
        elif (count, data[6]) == _POWER_ON or not _COLDEST <= count <= _HOTTEST:
            problem = "did not convert: check its supply"
        else:
            self.values[channel] = count / 16
            self._failing.discard(channel)
            return
        if channel not in self._failing:
            self._failing.add(channel)
            self.lost = False  # each further probe that goes is news
        self.lose("%s (%s) %s" % (self.names[channel], hexlify(self._ids[channel]).decode(), problem), [channel])
