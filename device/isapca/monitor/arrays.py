"""The monitor's kernels on numpy or ulab."""

from isapca.kernels import arrays as kernel
from isapca.kernels.arrays import FLOAT, ULAB, np
from isapca.monitor.table import EPOCH, FIELDS, MEAN, PREVIOUS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.kernels import Stack

_SMOOTHING = 1 / 32
_LEAST = 2.0**-16  # lets a variance grow from zero
_ROWS = 4 if ULAB else EPOCH  # at a time: ulab must poll often and spare the heap

# Smoothing is one product: a row's level is a weighted sum of the level before and of the squares so far.
_WEIGHTS = np.array(
    [[_SMOOTHING * (1 - _SMOOTHING) ** (i - j) * (j <= i) for j in range(_ROWS)] for i in range(_ROWS)], dtype=FLOAT
)
_KEPT = np.array([[(1 - _SMOOTHING) ** (i + 1)] for i in range(_ROWS)], dtype=FLOAT)


class Table:
    def __init__(self, width: int, count: int) -> None:
        self.width = width
        self.fields = [np.zeros(2 * width + count, dtype=FLOAT) for _ in range(FIELDS)]
        self._trace: list[float] = []

    def get(self, field: int, signal: int) -> float:
        return float(self.fields[field][signal])

    def put(self, field: int, signal: int, value: float) -> None:
        self.fields[field][signal] = value

    def column(self, field: int) -> "list[float]":
        """One field of every signal."""
        return self.fields[field].tolist()

    def trace(self) -> "list[float]":
        """The combined level of each row that was last watched."""
        return self._trace

    def fill(self, block: "Stack", channel: int, row: int, value: "float | None") -> None:
        """Replaces a scaled reading with `value`, or else with the one before it."""
        if value is None:
            value = block[channel, row - 1] if row else self.fields[PREVIOUS][channel]
        block[channel, row] = value

    def watch(
        self, block: "Stack", scores: "Stack", basis: "Stack", weight: float, rate: float, bound: float
    ) -> "tuple[float, float, float]":
        """Takes in a block and its scores on `basis`. Without them, the residuals and scores sit at their means.

        A square counts fully up to 9, and hardly more beyond, so that one wild reading is no alarm while the wilder of
        two signals still has the higher level. A row's combined level is the highest of the signals' levels and of
        `1 + weight * (SPE - 1)`, where SPE is the residuals' mean level. Signals that end at a level under `bound` move
        their variance and step variance by `rate`, towards at most 16 times what they were.

        Returns the highest combined level, and the last row's highest signal level and SPE.
        """
        mean, previous, total, level, gain, carry, variance, step_variance, _ = self.fields
        width, count = self.width, block.shape[1]
        squares = steps = 0
        self._trace = []
        for start in range(0, count, _ROWS):
            values = self._signals(block, scores, basis, start)
            size = len(values)
            away = values - mean
            before = np.concatenate(((previous - mean).reshape((1, len(mean))), away))[:size]
            previous[:] = values[-1]
            total += np.sum(values, axis=0)
            surprise = np.minimum(abs(away * gain - before * carry), 64.0)
            capped = np.minimum(surprise * surprise, surprise * (1 / 16) + (9 - 3 / 16))
            levels = np.dot(_WEIGHTS[:size, :size], capped) + _KEPT[:size] * level
            level[:] = levels[-1]
            highest, spe = np.max(levels, axis=1), np.sum(levels[:, width : 2 * width], axis=1) * (1 / width)
            self._trace += np.maximum(highest, (spe - 1) * weight + 1).tolist()
            if rate:
                before -= away
                squares += np.sum(away * away, axis=0)
                steps += np.sum(before * before, axis=0)
            kernel.poll()
        if rate:
            rates = np.array(level < bound, dtype=FLOAT) * rate
            if scores is None:
                rates[width:] = 0
            _approach(variance, squares * (1 / count), rates)
            _approach(step_variance, steps * (1 / count), rates)
        return max(self._trace), float(highest[-1]), float(spe[-1])

    def _signals(self, block: "Stack", scores: "Stack", basis: "Stack", start: int) -> "Any":
        rows = block.T[start : start + _ROWS]
        if scores is None:
            rest = np.zeros((len(rows), 1), dtype=FLOAT) + self.fields[MEAN][self.width :]
            return np.concatenate((rows, rest), axis=1)
        scores = scores.T[start : start + _ROWS]
        return np.concatenate((rows, rows - np.dot(scores, basis), scores), axis=1)

    def learn(self, rows: int, mean_rate: float, rate: float, bound: float) -> None:
        """Ends an epoch of `rows` rows, and moves the means by `mean_rate` and the slow variances by `rate`.

        A signal is left out if its level is over `bound`, or would get there if its average stayed as in this epoch.
        """
        mean, _, total, level, gain, carry, _, _, slow_variance = self.fields
        away = total * (1 / rows) - mean
        total[:] = 0
        lasting = away * (gain - carry)
        normal = np.array(np.maximum(level, lasting * lasting + 1) < bound, dtype=FLOAT)
        mean += away * normal * mean_rate
        _approach(slow_variance, away * away, normal * rate)
        kernel.poll()


def _approach(variances: "Any", samples: "Any", rates: "Any") -> None:
    variances += (np.minimum(np.minimum(samples, variances * 16 + _LEAST), 16.0) - variances) * rates
