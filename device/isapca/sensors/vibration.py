"""Vibration from an accelerometer's FIFO: its samples become an RMS, a peak and an RMS for each band."""

from isapca.platform.clock import since
from isapca.sensors.registers import Chip, companion

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.platform.seams import Table
    from isapca.sensors.i2c import Device

_SPARE = 64  # samples of the next window, which arrive while one is analysed and would overflow a small FIFO
_FAST_RATE = 100  # rows a second that can wait for one chunk
_CLIPPED = 32700  # counts. The coarsest chip's last step is 64 of them


class Vibration(Chip):
    """Each window's mean is gravity, and is removed. A row sums up the windows that ended since the one before.

    A subclass describes its chip's FIFO. `scale` is the m/s² of a count.
    """

    background = True
    sample_rate: int
    bands: "tuple[float, ...]"  # the default edges, up to the chip's bandwidth
    stride, high, low = 6, 1, 0  # a sample's bytes, and where the two of its first axis lie
    chunk = 24  # samples fetched at once, which at 400 kHz delays a row by some 3.5 ms

    def __init__(self, table: "Table", config: "Table", device: "Device", scale: float) -> None:
        edges, rate = table.get("bands", self.bands), self.sample_rate
        names = ["rms", "peak"] + ["band_%g_%g" % (edges[i], edges[i + 1]) for i in range(len(edges) - 1)]
        super().__init__(table, device, names, ["m/s²"] * len(names))
        self.window = table.get("window", 256)
        if 2 * edges[-1] > rate:
            raise ValueError("with this chip the bands go up to %d Hz" % (rate // 2))
        bins = [max(1, -int(-hertz * self.window // rate)) for hertz in edges]  # each band's first
        if len(set(bins)) < len(edges):
            raise ValueError("a band is narrower than the %.1f Hz that this window resolves" % (rate / self.window))
        self._scale = scale
        # Slow rows can wait for more at once, which helps to catch up while a block is worked on.
        self._most = self.chunk * max(1, int(_FAST_RATE / (config.get("rate") or 20)))
        self._spectrum = companion("spectrum").Spectrum(self.window, bins)
        self._samples = memoryview(bytearray((self.window + _SPARE) * self.stride))

    def empty(self) -> None:
        """Starts the FIFO afresh."""
        raise NotImplementedError

    def waiting(self) -> "int | None":
        """The samples in the FIFO, or None if it may have lost one."""
        raise NotImplementedError

    def fetch(self, into: memoryview) -> None:
        raise NotImplementedError

    def start(self) -> int:
        self._filled = -1  # until the FIFO has been emptied
        self._totals = [0.0] * len(self.names)
        self._windows = 0
        self._axes: list[Any] = []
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
            raise OSError("the FIFO at 0x%02x stands still or keeps overflowing" % self.device.address)
        if self._filled < 0:
            self.empty()
            self._filled = 0
        elif self._drain(now):
            return 0
        elif self._filled >= self.window:
            self._analyse(now)
            if self._most > self.chunk:
                self._drain(now)  # that took up to half the time that the smallest FIFO lasts
            return 0
        return 750 * self.chunk // self.sample_rate  # until three quarters of a chunk have come

    def _drain(self, now: int) -> bool:
        """Returns whether it is behind: more is left, or has come in the time that a long fetch took."""
        self.check(now)
        waiting = self.waiting()
        if waiting is None:
            self.note("overflow")
            self.empty()
            self._filled = self.window if self._filled >= self.window else 0  # a whole window has no hole
            return False
        wanted = min(waiting, self.window + _SPARE - self._filled)
        count = min(wanted, self._most)
        if count:
            self.fetch(self._samples[self._filled * self.stride : (self._filled + count) * self.stride])
        self._filled += count
        return wanted > self.chunk

    def _analyse(self, now: int) -> None:
        """One axis at a time, with rows in between."""
        samples, stride, at = self._samples, self.stride, 2 * len(self._axes)
        self._axes.append(self._spectrum.axis(samples, at + self.high, at + self.low, stride))
        if len(self._axes) == 3:
            self._add(self._axes)
            rest = samples[self.window * stride : self._filled * stride]
            samples[: len(rest)] = rest
            self._axes, self._filled, self._progress = [], self._filled - self.window, now

    def _add(self, axes: "list[Any]") -> None:
        """Powers add over the axes, so the channels do not depend on how the chip is mounted."""
        totals = self._totals
        for _, peak, power, bands in axes:
            totals[0] += power
            totals[1] = max(totals[1], peak)
            for band, share in enumerate(bands):
                totals[2 + band] += share
        if max(axis[0] for axis in axes) >= _CLIPPED:
            self.note("clipping")
        self._windows += 1
