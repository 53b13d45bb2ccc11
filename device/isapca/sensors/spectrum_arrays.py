"""The power of one axis of a window of samples, on ulab or numpy."""

from math import pi

from isapca.kernels.arrays import np

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Spectrum:
    """`edges` has the first bin of each band, and the bin after the last."""

    def __init__(self, size: int, edges: "list[int]") -> None:
        self._edges = edges
        # Hann's window, scaled so that the squares of one side of the spectrum sum to the mean square.
        self._window = (1 - np.cos(np.arange(size) * (2 * pi / size))) * ((4 / 3) ** 0.5 / size)

    def axis(self, samples: "Any", high: int, low: int, stride: int) -> "tuple[float, float, float, list[float]]":
        """The largest magnitude, and about the mean the peak, power and bands.

        `high` and `low` are where the first count has its two bytes, and the next lies `stride` bytes further.
        """
        end = stride * len(self._window)
        signal = np.frombuffer(samples, dtype=np.int8)[high:end:stride] * 256.0
        signal += np.frombuffer(samples, dtype=np.uint8)[low:end:stride]
        least, most, mean = np.min(signal), np.max(signal), np.mean(signal)
        signal -= mean
        spectrum = np.fft.fft(signal * self._window)
        # A ulab that was built without complex numbers gives the two parts.
        real, imaginary = spectrum if isinstance(spectrum, tuple) else (np.real(spectrum), np.imag(spectrum))
        bands = []
        for i in range(len(self._edges) - 1):
            x, y = real[self._edges[i] : self._edges[i + 1]], imaginary[self._edges[i] : self._edges[i + 1]]
            bands.append(np.dot(x, x) + np.dot(y, y))
        return max(most, -least), max(most - mean, mean - least), np.dot(signal, signal) / len(signal), bands
