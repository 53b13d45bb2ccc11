"""The monitor's kernels on numpy or ulab."""

from isapca.kernels import arrays as kernel
from isapca.kernels.arrays import FLOAT, np
from isapca.monitor.table import ANY_LEVEL, EPOCH, FIELDS, GROUP, MEAN, PREVIOUS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.kernels import Stack

_GROUPS = EPOCH // GROUP
_LEAST = 2.0**-16  # lets a variance grow from zero

# Smoothing by 1/8 is one product: a group's level is a weighted sum of the level before and of the squares so far.
_WEIGHTS = np.array([[0.875 ** (i - j) / 8 * (j <= i) for j in range(_GROUPS)] for i in range(_GROUPS)], dtype=FLOAT)
_KEPT = np.array([[0.875 ** (i + 1)] for i in range(_GROUPS)], dtype=FLOAT)


class Table:
    """After `watch`, `pooled` has each channel's value for each group, and `scores` theirs on the basis."""

    def __init__(self, width: int, count: int) -> None:
        self.width = width
        self.fields = [np.zeros(2 * width + count, dtype=FLOAT) for _ in range(FIELDS)]
        self.pooled = self.scores = None
        self._trace: list[float] = []

    def get(self, field: int, signal: int) -> float:
        return float(self.fields[field][signal])

    def put(self, field: int, signal: int, value: float) -> None:
        self.fields[field][signal] = value

    def column(self, field: int) -> "list[float]":
        """One field of every signal."""
        return self.fields[field].tolist()

    def trace(self) -> "list[float]":
        """The combined level of each group that was last watched."""
        return self._trace

    def fill(self, block: "Stack", channel: int, row: int, hold: bool) -> None:
        """Replaces a scaled reading with the one before it, or else with its mean."""
        value = self.fields[PREVIOUS if hold else MEAN][channel]
        block[channel, row] = block[channel, row - 1] if hold and row else value

    def watch(
        self, block: "Stack", basis: "Stack", cap: float, weight: float, rate: float, bound: float
    ) -> "tuple[float, float, float]":
        """Takes in whole groups of rows, and may overwrite them. Without a `basis`, it leaves residuals and scores be.

        A group's square counts fully up to `cap` and only by its logarithm beyond, so that one wild reading is no alarm
        while the wilder of two signals still has the higher level. The combined level is the highest of the signals'
        levels and of `1 + weight * (SPE - 1)`, where SPE is the residuals' mean level. Signals that end at a level
        under `bound` move their variance and step variance by `rate`, towards at most 16 times what they were.

        Returns the highest combined level, and the last group's highest signal level and SPE.
        """
        width, rows = self.width, block.T
        lesson = cap, rate, bound
        # A quarter of the rows at a time spares a board's heap.
        parts = [rows[i::GROUP] for i in range(GROUP)]
        pooled, levels = self._take(parts, [field[:width] for field in self.fields], 0.25, lesson)
        # For a single group, CircuitPython's `max` gives a number and not an array.
        highest, spe = np.zeros(len(levels), dtype=FLOAT) + np.max(levels, axis=1), 0.0
        if basis is not None:
            scores = np.dot(pooled, basis.T)
            self.pooled, self.scores = pooled.T, scores.T
            kernel.poll()
            values = np.concatenate((pooled - np.dot(scores, basis), scores), axis=1)
            # One value a group scatters more than four, so it counts for a little less.
            levels = self._take([values], [field[width:] for field in self.fields], 0.75, lesson)[1]
            highest = np.maximum(highest, np.max(levels, axis=1))
            totals = np.sum(levels[:, :width], axis=1)
            spe = float(totals[-1]) / width
            totals *= weight / width
            totals += 1 - weight
        kernel.poll()
        self._trace = (highest if basis is None else np.maximum(highest, totals)).tolist()
        return max(self._trace), float(highest[-1]), spe

    def _take(self, parts: "list[Any]", fields: "list[Any]", share: float, lesson: "Any") -> "tuple[Any, Any]":
        """`parts[i]` has each group's ith value. Returns the groups' values and levels.

        It works in place where it can, because on a board garbage means collections, and those cost samples.
        """
        mean, previous, total, level, gain, carry, variance, step_variance, _ = fields
        cap, rate, bound = lesson
        count, last = len(parts[0]), parts[-1]
        before = np.concatenate((previous.reshape((1, len(mean))), last))[:count]
        before -= mean
        previous[:] = last[-1]
        sums = surprises = squares = steps = None
        for part in parts:
            away = part - mean
            if rate:
                squares, steps = _add_square(squares, away.copy()), _add_square(steps, away - before)
            before *= carry
            before -= away * gain
            surprises, before = _add_square(surprises, before), away
            if sums is None:
                sums = away.copy()
            else:
                sums += away
            kernel.poll()
        assert sums is not None and surprises is not None
        surprises *= share
        if len(parts) == GROUP:
            sums *= 1 / GROUP
        else:
            surprises += 1 - share
        if np.max(surprises) > cap:
            if len(parts) == GROUP:
                # A glitch would spread to the mean and to every residual, so a wild group's value is its median.
                a, b, c, d = parts
                low = np.maximum(np.minimum(a, b), np.minimum(c, d))
                high = np.minimum(np.maximum(a, b), np.maximum(c, d))
                sums += ((low + high) * 0.5 - mean - sums) * np.array(surprises > cap, dtype=FLOAT)
            surprises = np.minimum(surprises, np.log2(np.clip(surprises * (1 / cap), 1.0, 1024.0)) * 0.25 + cap)
        kernel.poll()
        total += np.sum(sums, axis=0)
        levels = np.dot(_WEIGHTS[:count, :count], surprises)
        levels += _KEPT[:count] * level
        level[:] = levels[-1]
        kernel.poll()
        if rate:
            rates = np.array(level < bound, dtype=FLOAT) * rate
            for field, samples in (variance, squares), (step_variance, steps):
                _approach(field, np.sum(samples, axis=0) * (1 / (count * len(parts))), rates, 16)
        kernel.poll()
        sums += mean
        return sums, levels

    def learn(self, signals: int, groups: int, mean_rate: float, rate: float, bound: float) -> None:
        """Ends an epoch. The first `signals` move their means by `mean_rate` and their slow variances by `rate`.

        A signal is left out if its level is over `bound`, or would get there if its average stayed as in this epoch.
        Under any bound but ANY_LEVEL, a slow variance moves towards at most 16 times what it was.
        """
        kernel.poll()
        mean, _, total, level, gain, carry, _, _, slow_variance = self.fields
        away = total * (1 / groups)
        total[:] = 0
        lasting = gain - carry
        lasting *= away
        lasting *= lasting
        lasting += 1
        normal = np.array(np.maximum(level, lasting) < bound, dtype=FLOAT)
        if signals < len(normal):
            normal[signals:] = 0
        kernel.poll()
        _approach(slow_variance, away * away, normal * rate, 16 if bound < ANY_LEVEL else 0)
        away *= normal
        away *= mean_rate
        mean += away


def _add_square(total: "Any", values: "Any") -> "Any":
    """Uses `values` up."""
    values *= values
    if total is not None:
        values += total
    return values


def _approach(variances: "Any", samples: "Any", rates: "Any", growth: int) -> None:
    if growth:
        samples = np.minimum(samples, variances * growth + _LEAST)
    samples = np.minimum(samples, 16.0)
    samples -= variances
    samples *= rates
    variances += samples
