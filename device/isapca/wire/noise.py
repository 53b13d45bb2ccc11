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


class Noise:
    """Averages the logarithm of second differences, which a trend does not raise and a spike hardly does.

    A channel that mostly repeats its value gets a bound of about 15 parts in a million.
    """

    def __init__(self, width: int) -> None:
        self._older, self._old = array("f", [float("nan")] * width), array("f", [float("nan")] * width)
        self._logs = array("f", bytes(4 * width))
        self._counts = bytearray(width)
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
        for j, x in enumerate(new):
            size = abs(x - old[j] - (old[j] - older[j])) or abs(x) / 50000
            if 1e-29 < size < 1e30:
                counts[j] = count = min(counts[j] + 1, _MEMORY)
                logs[j] += (min(log(size) - logs[j], 3) if count > 4 else log(size) - logs[j]) / count
            if not j & 15:
                kernels.current().poll()

    def bound(self, channel: int) -> float:
        """The noise's standard deviation, or 0 while too little is known."""
        return exp(self._logs[channel]) / _GAIN if self._counts[channel] >= _FIRST // 2 else 0.0
