"""The power of one axis of a window of samples, on ulab or numpy."""

from math import pi

from ..kernels.arrays import ULAB, np

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _magnitudes(signal: "Any") -> "Any":
    if ULAB:  # what its `fft` returns depends on how it was built
        from ulab.utils import spectrogram

        return spectrogram(signal)
    return abs(np.fft.fft(signal))


class Spectrum:
    """`edges` has the first bin of each band, and the bin after the last."""

    def __init__(self, size: int, edges: "list[int]") -> None:
        self._edges = edges
        # Hann's window, scaled so that the squares of one side of the spectrum sum to the mean square.
        self._window = (1 - np.cos(np.arange(size) * (2 * pi / size))) * ((4 / 3) ** 0.5 / size)

    def axis(self, samples: "Any", axis: int) -> "tuple[float, float, float, list[float]]":
        """From big-endian (x, y, z) counts: the largest magnitude, and about the mean the peak, power and bands."""
        signal = np.frombuffer(samples, dtype=np.int16)[axis::3].copy().byteswap() * 1.0
        low, high, mean = np.min(signal), np.max(signal), np.mean(signal)
        signal -= mean
        magnitudes = _magnitudes(signal * self._window)
        bands = [magnitudes[self._edges[i] : self._edges[i + 1]] for i in range(len(self._edges) - 1)]
        power = np.dot(signal, signal) / len(signal)
        return max(high, -low), max(high - mean, mean - low), power, [np.dot(band, band) for band in bands]
