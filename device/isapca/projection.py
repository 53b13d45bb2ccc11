"""Users' rows as least-squares scores on sparse loadings, which are not quite orthogonal."""

from array import array

from isapca import kernels
from isapca.kernels import LIMIT, OFFSET_BITS, UNIT_BITS, bits_for
from isapca.matrices import matrix, np
from isapca.rows import Rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.model import Model

_RIDGE = 1e-5  # keeps the scores finite where two components have come to the same channels
_CHUNK = 32  # rows that a board scales at a time


def least_squares(loadings: "Any") -> "Any":
    """The k x d weights that give least-squares scores. A channel without loadings has weights of exactly zero."""
    gram = np.dot(loadings, loadings.T)
    inverse = np.linalg.inv(gram + np.eye(len(gram), dtype=gram.dtype) * _RIDGE)
    # The second term gives back what the ridge takes from the scores of components that are distinct.
    return np.dot(inverse + np.dot(inverse, inverse) * _RIDGE, loadings)


class ArrayProjection:
    """Called with flat float32 values, it gives the matrix of `(rows - mean) / scale` on the loadings.

    A missing reading counts as its mean. With `saturate`, a reading counts for LIMIT of the model's scales at most.
    """

    def __init__(self, model: "Model", mean: "Any", scale: "Any", saturate: bool) -> None:
        self._weights, self._mean = (least_squares(model.loadings) / scale).T, mean
        self._reach = kernels.current().floats(model.scaler.scale) * LIMIT if saturate else None

    def __call__(self, values: memoryview, count: int) -> "Any":
        shape = count, len(self._mean)
        flat = (kernels.current().floats(values).reshape(shape) - self._mean).reshape((len(values),))
        if not np.all(np.isfinite(flat)):
            flat[np.isfinite(flat) == 0] = 0.0
        rows = flat.reshape(shape)
        if self._reach is not None:
            rows = np.maximum(np.minimum(rows, self._reach), -self._reach)
        return np.dot(rows, self._weights)


class IntegerProjection:
    """The same on the integer kernels. They saturate, so a reading that far out is added in floats."""

    def __init__(self, model: "Model", mean: "Any", scale: "Any", saturate: bool) -> None:
        loadings, spread = model.loadings, model.scaler.scale
        kernel, k = kernels.current(), loadings.count
        gram = kernel.zeros(k, k, 2 * UNIT_BITS)
        kernel.cross(loadings, loadings, gram)
        inverse = _inverse(kernel.unpack(gram), k)
        gain = max([inverse[i * (k + 1)] for i in range(k)])
        inverse = kernel.pack(inverse, kernel.zeros(k, k, bits_for(k * gain, 17)))
        self._weights = kernel.mix(inverse, loadings, kernel.zeros(k, 1, bits_for(gain**0.5, UNIT_BITS + 1)))
        self._mean, self._offset = array("f", list(mean)), kernel.zeros(1, len(mean), OFFSET_BITS)
        self._unit = 1.0 if any([a != 1 for a in scale]) else max(spread)  # the one that all channels share
        self._scale, self._saturate = array("f", [a * self._unit for a in scale]), saturate
        self._block = model.block  # idle between batches, and a board may have no room for a second
        self._scores = kernel.zeros(k, 1, self._weights.bits)

    def __call__(self, values: memoryview, count: int) -> "Any":
        width, scores = len(self._mean), array("f")
        for start in range(0, count, _CHUNK):
            scores.extend(self._chunk(Rows(values[start * width :], min(_CHUNK, count - start))))
        return matrix(scores, self._weights.count)

    def _chunk(self, rows: Rows) -> array:
        kernel, k, width = kernels.current(), self._weights.count, len(self._mean)
        block, saturated, missing = kernel.scale(rows, self._mean, self._scale, self._offset, self._block)
        outside = []
        for channel in set(saturated + missing):
            for row in kernel.beyond(block, channel, LIMIT):
                reading = rows.values[row * width + channel]
                if reading - reading != 0 or not self._saturate:
                    kernel.put(block, channel, row, 0)
                    if reading - reading == 0:
                        outside.append((row, channel, reading - self._mean[channel]))
        self._block, self._scores = block, kernel.mix(self._weights, block, self._scores)
        scores = kernel.unpack(self._scores, True)
        for row, channel, distance in outside:
            for i in range(k):
                scores[row * k + i] += kernel.get(self._weights, i, channel) * distance / self._scale[channel]
        return scores if self._unit == 1 else array("f", [score * self._unit for score in scores])


def _inverse(a: array, k: int) -> array:
    """Gauss-Jordan in place, in floats: k x k is small, and its range is too wide for fixed point."""
    for i in range(k):
        row = i * k
        gain = 1 / max(a[row + i], 100 * _RIDGE)
        a[row + i] = 1
        for j in range(row, row + k):
            a[j] *= gain
        for other in range(0, k * k, k):
            factor = a[other + i]
            if other != row and factor:
                a[other + i] = 0
                for j in range(k):
                    a[other + j] -= factor * a[row + j]
    return a
