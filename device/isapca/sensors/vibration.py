"""Vibration from the MPU-6050's FIFO: 1,000 samples a second become an RMS, a peak and an RMS for each band."""

from isapca.platform.clock import since
from isapca.sensors.chips import ACCEL_RANGES, GRAVITY, MPU6050, MPU_WAKE
from isapca.sensors.registers import Chip, companion

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.platform.seams import Table, Wiring

RATE = 1000
BANDS = (10, 40, 80, 160, 260)

_USER_CTRL = 0x6A
_FIFO_COUNT = 0x72
_FIFO = 0x74
_SAMPLE_BYTES = 6
_NEARLY_FULL = 996  # of 1024: from here it may overflow before it is read, and then the axes are out of step
_CHUNK = 24  # samples in one transfer, which at 400 kHz delays a row by 3.3 ms


class Vibration(Chip):
    """Each window's mean is gravity, and is removed. A row sums up the windows that ended since the one before."""

    background = True

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        edges = table.get("bands", BANDS)
        names = ["rms", "peak"] + ["band_%g_%g" % (edges[i], edges[i + 1]) for i in range(len(edges) - 1)]
        accel = ACCEL_RANGES.index(table.get("range", 8))
        # With the widest filter the sample clock runs at 8 kHz, so divide it by 8. Only acceleration goes to the FIFO.
        setup = (MPU_WAKE, (0x19, bytes((7, 0, 0, accel << 3))), (0x23, b"\x08"))
        super().__init__(
            table, config, hardware, dict(MPU6050, setup=setup, settle_ms=100), names, ["m/s²"] * len(names)
        )
        self.window = table.get("window", 256)
        self._edges = [max(1, -int(-hertz * self.window // RATE)) for hertz in edges]  # each band's first bin
        if len(set(self._edges)) < len(edges):
            raise ValueError("a band is narrower than the %.1f Hz that this window resolves" % (RATE / self.window))
        self._scale = GRAVITY / (16384 >> accel)
        self._spectrum = companion("spectrum").Spectrum(self.window, self._edges)
        self._samples = memoryview(bytearray(self.window * _SAMPLE_BYTES))
        self._count = bytearray(2)

    def start(self) -> int:
        self._filled: int | None = None  # None until the FIFO has been emptied
        self._totals = [0.0] * len(self.names)
        self._windows = 0
        self._progress: int | None = None
        return super().start()

    def read(self, now: int) -> None:
        if self._windows:
            for channel, total in enumerate(self._totals):
                self.values[channel] = self._scale * (total if channel == 1 else (total / self._windows) ** 0.5)
            self._totals = [0.0] * len(self.names)
            self._windows = 0
            self.found()

    def service(self, now: int) -> int:
        if self._progress is None:
            self._progress = now
        if since(now, self._progress) > 1000 + 2 * self.window:
            raise OSError("the FIFO at 0x%02x stands still or keeps overflowing" % self.address)
        if self._filled is None:
            for command in b"\x00", b"\x04", b"\x40":  # it resets only while it is off
                self.transfer(self.bus.write, _USER_CTRL, command)
            self._filled = 0
            self._axes: list[Any] = []
            return _CHUNK
        if self._filled < self.window:
            return self._drain(self._filled, now)
        self._axes.append(self._spectrum.axis(self._samples, len(self._axes)))  # one at a time, with rows in between
        if len(self._axes) == 3:
            self._add(self._axes)
            self._axes, self._filled, self._progress = [], 0, now
        return 0

    def _drain(self, filled: int, now: int) -> int:
        self.check(now)
        self.transfer(self.bus.read, _FIFO_COUNT, self._count)
        size = self._count[0] << 8 | self._count[1]
        if size >= _NEARLY_FULL:
            self.note("overflow")
            self._filled = None
            return 0
        waiting = size // _SAMPLE_BYTES
        count = min(waiting, _CHUNK, self.window - filled)
        if count:
            self.transfer(
                self.bus.read, _FIFO, self._samples[filled * _SAMPLE_BYTES : (filled + count) * _SAMPLE_BYTES]
            )
        self._filled = filled + count
        return 0 if waiting > count or self._filled == self.window else _CHUNK - 6

    def _add(self, axes: "list[Any]") -> None:
        """Powers add over the axes, so the channels do not depend on how the chip is mounted."""
        totals = self._totals
        for _, peak, power, bands in axes:
            totals[0] += power
            totals[1] = max(totals[1], peak)
            for band, share in enumerate(bands):
                totals[2 + band] += share
        if max(axis[0] for axis in axes) >= 32767:
            self.note("clipping")
        self._windows += 1
