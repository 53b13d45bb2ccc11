"""Measures each channel's noise, for `max_error = "auto"`."""

from array import array
from math import exp, log

from isapca import kernels

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.rows import Rows

_FIRST = 24  # rows that are all looked at
_MEMORY = 64
# The geometric mean size of the second differences of Gaussian noise, in standard deviations: sqrt(6) * 0.53.
_GAIN = 1.298
_FLOOR = 2**-22  # of a reading: less is float32's own rounding, and so fine a bound would cost all 32 bits


class Noise:
    """Averages the logarithm of second differences, which a trend does not raise and a spike hardly does.

    A difference of 0 has no logarithm, so it counts as one that is well under the channel's resolution. Whole numbers
    with less noise than that need no bound: they go exactly, and in fewer bits.
    """

    def __init__(self, width: int) -> None:
        self._older, self._old = array("f", [float("nan")] * width), array("f", [float("nan")] * width)
        self._logs = array("f", bytes(4 * width))
        self._finest = array("f", bytes(4 * width))  # the smallest second difference that was not 0
        self._counts, self._fractional = bytearray(width), bytearray(width)
        self._rows = self._wait = 0

    def add(self, rows: "Rows") -> bool:
        """Says whether the first measurement has just been completed."""
        width, starting = len(self._logs), self._rows < _FIRST
        self._wait -= 1
        # Floats are slow on a board. After the start it looks at one row in a block, or fewer if rows are wide.
        for row in range(min(rows.count, _FIRST)) if starting else range(max(0, rows.count - 3), rows.count):
            new = array("f", bytes(rows.values[row * width : (row + 1) * width]))
            if starting or (self._wait <= 0 and row == rows.count - 1):
                self._measure(new)
                self._wait = width >> 4
            self._older, self._old = self._old, new
        self._rows = min(self._rows + rows.count, _FIRST)
        return starting and self._rows == _FIRST

    def _measure(self, new: array) -> None:
        logs, counts, old, older = self._logs, self._counts, self._old, self._older
        finest, fractional = self._finest, self._fractional
        for j, x in enumerate(new):
            if not fractional[j] and abs(x) < 1e30 and x % 1:
                fractional[j] = 1
            size = abs(x - old[j] - (old[j] - older[j]))
            if size <= (abs(x) * _FLOOR if fractional[j] else 0):
                size = min(abs(x) / 50000, max(finest[j] / 4, abs(x) * _FLOOR) if fractional[j] else 0.25)
            elif size < (finest[j] or 1e30):
                finest[j] = size
            if 1e-29 < size < 1e30:
                counts[j] = count = min(counts[j] + 1, _MEMORY)
                logs[j] += (min(log(size) - logs[j], 3) if count > 4 else log(size) - logs[j]) / count
            if not j & 15:
                kernels.current().poll()

    def bound(self, channel: int) -> float:
        """The noise's standard deviation, or 0 while too little is known."""
        noise = exp(self._logs[channel]) / _GAIN if self._counts[channel] >= _FIRST // 2 else 0.0
        return noise if self._fractional[channel] or noise >= 0.5 else 0.0
