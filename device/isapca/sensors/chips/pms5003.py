"""Plantower's PMS5003 dust sensor, which sends a frame every second or two. The PMS7003 and PMSA003 send the same."""

import struct

from isapca.platform.clock import since
from isapca.sensors.chips import named
from isapca.sensors.source import Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring

HEADER = b"BM\x00\x1c"
FRAME_BYTES = 32
_SERVICE_MS = 100
_PATIENCE_MS = 5000  # two of its slowest frames
_MASSES = "pm1", "pm2_5", "pm10"
_SIZES = "0_3", "0_5", "1", "2_5", "5", "10"  # micrometres


class Sensor(Source):
    background = True
    holds = 3  # in steady air

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        names = list(_MASSES) + [mass + "_cf1" for mass in _MASSES] + ["over_" + size for size in _SIZES]
        super().__init__(named(table), names, ["µg/m³"] * 6 + ["/0.1L"] * 6)
        self._table, self._hardware = table, hardware

    def start(self) -> int:
        self._receive = self._hardware.uart(self._table)[0]
        self._received = b""
        self._heard = self._hardware.clock.ms()
        return 0

    def service(self, now: int) -> int:
        data = self._received + (self._receive() or b"")
        # The newest frame that has arrived whole.
        at = data.rfind(HEADER, 0, max(0, len(data) - FRAME_BYTES + len(HEADER)))
        if at >= 0:
            self._heard = now
            self._take(data[at : at + FRAME_BYTES])
        elif since(now, self._heard) > _PATIENCE_MS:
            self._heard = now
            self.lose("no frame for 5 s: its TX goes to pin %d, and its fan needs 5 V" % self._table["rx"])
        self._received = data[1 - FRAME_BYTES :]
        return _SERVICE_MS

    def _take(self, frame: bytes) -> None:
        words = struct.unpack(">16H", frame)
        if sum(frame[:-2]) != words[-1]:
            return self.lose("a frame had a bad checksum: check the wiring")
        # The masses for the open air come second in a frame, and are the ones that people quote.
        for channel, word in enumerate(words[5:8] + words[2:5] + words[8:14]):
            self.values[channel] = word
        self.found()
