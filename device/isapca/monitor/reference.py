"""Learns what is normal, slowly, and measures rows against it."""

from math import acos, degrees, sqrt

from isapca import kernels
from isapca.monitor.drift import Drift
from isapca.monitor.table import EPOCH, GROUP
from isapca.subspace import Subspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.kernels import Stack
    from isapca.monitor.signals import Signals

_LOWEST_LIMIT = 3.6  # white noise has a level of 1
_HIGHEST_LIMIT = 5.0
_SPE_SCATTERS = 6
_CAP = 1.6  # times the limit; a low cap ends an alarm soon after its fault
# Memories as multiples of the means' half-life. The basis is slowest, so that the variances can keep up with it.
_VARIANCES = 8
_BASIS = 48


class Reference:
    """Calibrates for `left` more rows, and then has a `limit` on the combined level.

    `seen` and `learned` count the rows behind the means and the variances. What is dear is done in turns: the drift
    is measured in every second epoch, the variances in every fourth, and the basis learns from every sixteenth.
    """

    def __init__(self, signals: "Signals", half_life: int, seen: int, left: int) -> None:
        self.signals, self.half_life = signals, half_life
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

    def finish(self) -> None:
        """Ends calibration."""
        self.left = 0
        self.learned += 1024  # from here on, slowly enough that a ramp is not taken for wander
        self._weigh()
        self.signals.calm()

    def watch(self, block: "Stack", count: int, whole: bool, limit: float, bound: float, steady: bool) -> float:
        """Returns the rows' highest combined level. Unless the block is `whole`, only the channels are watched.

        A signal's mean learns while its level is under `bound`, and everything else only if `steady` too.
        """
        kernel, table, subspace = kernels.current(), self.signals.table, self.signals.subspace
        calibrating, epoch, rate = self.left > 0, self.epoch, 0.0
        if steady and self.seen:
            self.learned = min(self.learned + count, _VARIANCES * self.half_life)
            if calibrating or not epoch & 3:
                rate = min(1.0, (count if calibrating else 4 * count) / self.learned)
        basis = subspace.basis if whole else None
        peak, highest, spe = table.watch(block, basis, _CAP * limit, self.weight, rate, bound)
        if whole and epoch & 1:
            self._explained += kernel.energy(table.scores)
            self._total += kernel.energy(table.pooled)
            if not (self.drift.steady or self.drift.active):
                self._turn(block, count)
        if peak > self._peak:
            self._peak = peak
        if epoch == 1 and steady and not calibrating and peak < bound:
            subspace.learn(block, count, 16 * count / (_BASIS * self.half_life))
            subspace.spare = subspace.scores = None
        self._rows += count
        if self._rows >= EPOCH:
            if not steady and highest < limit < peak:
                bound = 0  # SPE alone holds the alarm up: every signal has a part, and learning would wear it away
            self._end_epoch(whole, bound, steady, spe)
        if calibrating:
            self.left -= count
        return peak

    def _end_epoch(self, whole: bool, bound: float, steady: bool, spe: float) -> None:
        signals, rows, calibrating = self.signals, self._rows, self.left > 0
        mean_rate = rows / (1.44 * self.half_life + 16)
        rate = min(1.0, rows / self.learned) if steady and self.seen else 0.0
        if calibrating:
            self.seen += rows
            mean_rate = max(mean_rate, rows / self.seen)
        signals.table.learn(signals.count if whole else signals.width, rows // GROUP, mean_rate, rate, bound)
        if bound:
            signals.tune(signals.count // (4 if calibrating else 64) + 1)
        if calibrating:
            rate = 0
            if self.left <= self.trial:
                self.limit = min(max(self.limit, self._peak), _HIGHEST_LIMIT)
                rate = rows / (self.trial - self.left + rows)
        if rate:
            excess = max(0.0, spe - 1)
            self.spe_variance += rate * (2 * excess * excess - self.spe_variance)
        if self.epoch & 3 == 3:
            self._check_drift(rows)
        if not self.epoch:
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
