"""The power of one axis of a window of samples, on ulab or numpy."""

from math import pi

try:
    from ulab import numpy as np
    from ulab.utils import spectrogram
except ImportError:
    import numpy as np

    def spectrogram(signal: "Any") -> "Any":
        return abs(np.fft.fft(signal))


TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Spectrum:
    """`edges` has the first bin of each band, and the bin after the last."""

    def __init__(self, size: int, edges: "list[int]") -> None:
        self._edges = edges
        # Hann's window, scaled so that the squares of one side of the spectrum sum to the mean square.
        self._window = (1 - np.cos(np.arange(size) * (2 * pi / size))) * ((4 / 3) ** 0.5 / size)

    def axis(self, samples: "Any", axis: int) -> "tuple[float, float, float, list[float]]":
        """From big-endian (x, y, z) counts: the largest magnitude, and about the mean the peak, power and bands."""
        signal = np.array(np.frombuffer(samples, dtype=np.int16).byteswap()[axis::3]) * 1.0
        low, high, mean = np.min(signal), np.max(signal), np.mean(signal)
        signal -= mean
        magnitudes = spectrogram(signal * self._window)
        bands = [magnitudes[self._edges[i] : self._edges[i + 1]] for i in range(len(self._edges) - 1)]
        power = np.dot(signal, signal) / len(signal)
        return max(high, -low), max(high - mean, mean - low), power, [np.dot(band, band) for band in bands]
