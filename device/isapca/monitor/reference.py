"""Learns what is normal, slowly, and measures rows against it."""

from math import acos, degrees, sqrt

from isapca import kernels
from isapca.monitor.drift import Drift
from isapca.monitor.table import EPOCH
from isapca.scaler import forgotten
from isapca.subspace import Subspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.kernels import Stack
    from isapca.monitor.signals import Signals

ANY_LEVEL = 8000.0
_LOWEST_LIMIT = 3.4  # a level of white noise is 1, and scatters by 0.17
_HIGHEST_LIMIT = 5.0
_SPE_SCATTERS = 5
# Memories as multiples of the means' half-life. The basis is slowest, so that the variances can keep up with it.
_VARIANCES = 12
_BASIS = 48


class Reference:
    """Calibrates for `left` more rows, and then has a `limit` on the combined level.

    `seen` and `learned` count the rows behind the means and the variances. What is dear is done in turns: the variances
    and the drift are measured in every fourth epoch, and the basis learns from every sixteenth.
    """

    def __init__(self, signals: "Signals", seen: int, left: int) -> None:
        self.signals = signals
        self.learned = 0
        self.calibrate(seen, left)

    def calibrate(self, seen: int, left: int) -> None:
        """Learns from the next rows whatever they hold. The second half of them also sets the limits."""
        self.seen, self.left, self.trial = seen, left, left // 2
        self.learned = min(self.learned, 128)
        self.limit, self.spe_variance, self.weight = _LOWEST_LIMIT, 0.0, 0.0
        self.epoch = self._rows = 0
        self._explained = self._total = self._peak = 0.0
        self.drift = Drift()
        self.drifted: dict[str, float] | None = None  # the details of a drift that has just begun
        self._turned: Any = None

    def watch(self, block: "Stack", count: int, whole: bool, half_life: float, bound: float, steady: bool) -> float:
        """Returns the rows' highest combined level. Unless the block is `whole`, only the channels are watched.

        A signal's mean learns while its level is under `bound`, and everything else only if `steady` too.
        """
        kernel, signals, calibrating = kernels.current(), self.signals, self.left > 0
        subspace, survey = signals.subspace, whole and not self.epoch & 3
        scores = None
        if whole:
            scores = subspace.scores = kernel.mix(subspace.basis, block, subspace.scores)
        rate = 0.0
        if steady and self.seen:
            self.learned = min(self.learned + count, int(_VARIANCES * half_life))
            rate = 1 / self.learned
        share = min(1.0, rate * count * (1 if calibrating else 4 * survey))
        peak, highest, spe = signals.table.watch(block, scores, subspace.basis, self.weight, share, bound)
        if survey:
            self._explained += kernel.energy(scores)
            self._total += kernel.energy(block)
            if not (self.drift.steady or self.drift.active):
                self._turn(block, count)
        if steady and not calibrating and self.epoch & 15 == 1:
            subspace.learn(block, count, min(0.5, 16 * count / (_BASIS * half_life)))
            subspace.spare = None
        self._rows += count
        self._peak = max(self._peak, peak)
        if self._rows >= EPOCH:
            # When SPE alone holds an alarm up, every signal has a part in it, and learning any would wear it away.
            self._end_epoch(half_life, bound if steady or peak < bound or highest > bound else 0, rate, spe)
        if calibrating:
            self.left -= count
            if self.left <= 0:
                self.learned += 1024  # from here on, slowly enough that a ramp is not taken for wander
                self._weigh()
        return peak

    def _end_epoch(self, half_life: float, bound: float, rate: float, spe: float) -> None:
        signals, rows = self.signals, self._rows
        mean_rate, rate = forgotten(rows, half_life), min(1.0, rate * rows)
        if self.left > 0:
            self.seen += rows
            signals.table.learn(rows, max(mean_rate, rows / self.seen), rate, bound)
            signals.tune(signals.count // 4 + 1)
            rate = 0
            if self.left <= self.trial:
                self.limit = min(max(self.limit, self._peak), _HIGHEST_LIMIT)
                rate = min(1.0, rows / (self.trial - self.left + rows))
        elif bound:
            signals.table.learn(rows, mean_rate, rate, bound)
            signals.tune(signals.count // 32 + 2 if rate else 0)
        else:
            signals.table.learn(rows, 0, 0, 0)
        if rate:
            self.spe_variance += rate * (2 * max(0.0, spe - 1) ** 2 - self.spe_variance)
        if not self.epoch & 3:
            self._check_drift(rows)
        if not self.epoch & 15:
            self._weigh()
            signals.centre()
        self.epoch = (self.epoch + 1) & 15
        self._rows, self._peak = 0, 0.0

    def _weigh(self) -> None:
        """Puts SPE on the scale of a level: as if the residuals were independent, or less keen if they are not."""
        if self.left <= 0:
            scatter = _SPE_SCATTERS * sqrt(self.spe_variance) + 1e-6
            self.weight = min(sqrt(self.signals.width), (self.limit - 1) / scatter)

    def _turn(self, block: "Stack", count: int) -> None:
        """While the basis explains less than usual, finds the one that fits the rows now."""
        subspace, rows = self._turned or (Subspace(len(self.signals.subspace.variances), self.signals.width), 0)
        subspace.learn(block, count, count / (rows + count))
        self._turned = subspace, rows + count

    def _check_drift(self, rows: int) -> None:
        drift = self.drift
        if self._total and drift.update(min(1.0, self._explained / self._total), 4 * rows):
            self.drifted = {
                "explained": round(drift.recent, 3),
                "usual": round(drift.usual, 3),
                "degrees": self._angle(),
            }
        if drift.steady or drift.active:
            self._turned = None
        self._explained = self._total = 0.0

    def _angle(self) -> float:
        """The angle between the basis and the one that fits now, with each component weighted by its variance."""
        kernel, subspace = kernels.current(), self.signals.subspace
        overlaps = kernel.energies(kernel.cross(subspace.basis, self._turned[0].basis))
        kept = sum([a * b for a, b in zip(overlaps, subspace.variances)]) / (sum(subspace.variances) or 1)
        return round(degrees(acos(sqrt(min(1.0, kept)))), 1)
