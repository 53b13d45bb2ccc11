"""The power of one axis of a window of samples, by a fixed-point FFT in viper."""

from array import array
from math import cos, pi

from isapca.kernels.portable import SPARE_BITS, micropython, ptr8, ptr16, ptr32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


@micropython.viper
def _unpack(samples: ptr8, high: int, low: int, stride: int, size: int, signal: ptr32) -> int:
    """Returns the sum. Counts are kept 32768 higher, so that none is negative."""
    total = 0
    at = 0
    for i in range(size):
        count = (samples[at + high] << 8 | samples[at + low]) ^ 0x8000
        signal[i] = count
        total += count
        at += stride
    return total


@micropython.viper
def _shape(signal: ptr32, size: int, mean: int, shift: int, cosines: ptr16, real: ptr32) -> int:
    """Centres, scales to 15 bits, applies Hann's window and reverses the index bits. Returns the squares' sum / 512."""
    squares = 0
    to = 0
    for i in range(size):
        value = ((signal[i] - mean) << 14) >> shift
        squares += (value * value) >> 9
        real[to] = (value * (32768 - cosines[i]) + 16384) >> 15
        signal[i] = 0
        bit = size >> 1
        while to & bit:
            to ^= bit
            bit >>= 1
        to |= bit
    return squares


@micropython.viper
def _transform(real: ptr32, imaginary: ptr32, size: int, cosines: ptr16):  # type: ignore[no-untyped-def]
    """Each stage halves, so no magnitude grows and the result is the transform divided by `size`."""
    spare = int(SPARE_BITS)
    half = 1
    stride = size >> 1
    while half < size:
        for k in range(half):
            cosine = cosines[k * stride] - 16384
            sine = cosines[k * stride + (size >> 2)] - 16384
            a = k
            while a < size:
                b = a + half
                x = real[b]
                y = imaginary[b]
                turned_x = ((cosine * x - sine * y + 8192) << spare) >> spare >> 14
                turned_y = ((cosine * y + sine * x + 8192) << spare) >> spare >> 14
                x = (real[a] << spare) >> spare
                y = (imaginary[a] << spare) >> spare
                real[a] = (x + turned_x) >> 1
                real[b] = (x - turned_x) >> 1
                imaginary[a] = (y + turned_y) >> 1
                imaginary[b] = (y - turned_y) >> 1
                a = b + half
        half <<= 1
        stride >>= 1


@micropython.viper
def _power(real: ptr32, imaginary: ptr32, first: int, end: int) -> int:
    """By Parseval's theorem the sum over one side of the spectrum stays below 2**29."""
    total = 0
    for i in range(first, end):
        total += real[i] * real[i] + imaginary[i] * imaginary[i]
    return total & 0x3FFFFFFF


class Spectrum:
    """As `spectrum_arrays.Spectrum`."""

    def __init__(self, size: int, edges: "list[int]") -> None:
        self._size, self._edges = size, edges
        self._cosines = array("H", (round(16384 * (1 + cos(2 * pi * i / size))) for i in range(size)))
        self._real, self._imaginary = array("i", range(size)), array("i", range(size))

    def axis(self, samples: "Any", high: int, low: int, stride: int) -> "tuple[float, float, float, list[float]]":
        size, edges, real, imaginary = self._size, self._edges, self._real, self._imaginary
        mean = (_unpack(samples, high, low, stride, size, imaginary) + size // 2) // size
        least, most = min(imaginary), max(imaginary)
        peak = max(most - mean, mean - least)
        shift = 0
        while peak >> shift > 1:
            shift += 1
        unit = 4.0 ** (shift - 14)
        power = _shape(imaginary, size, mean, shift, self._cosines, real) * unit * 512 / size
        _transform(real, imaginary, size, self._cosines)
        # Two sides, over the 3/8 of the power that the window keeps.
        bands = [_power(real, imaginary, edges[i], edges[i + 1]) * unit * 16 / 3 for i in range(len(edges) - 1)]
        return max(most - 32768, 32768 - least), peak, power, bands
