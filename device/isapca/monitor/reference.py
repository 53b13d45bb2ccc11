"""Learns what is normal, slowly, and measures rows against it."""

from math import sqrt

from isapca import kernels
from isapca.monitor.drift import Drift
from isapca.monitor.gaps import bridge
from isapca.monitor.ranges import centre, reach
from isapca.monitor.stuck import Stuck
from isapca.monitor.table import EPOCH, GROUP
from isapca.monitor.turn import Turn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.kernels import Stack
    from isapca.monitor.signals import Signals
    from isapca.rows import Rows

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
        self.learned = self.lost = 0
        self.stuck, self.patchy = Stuck(signals.width), bytearray(signals.width)
        self.absent: dict[int, int] = {}  # rows since each missing channel was last read
        self.calibrate(seen, left)

    def calibrate(self, seen: int, left: int) -> None:
        """Learns from the next rows whatever they hold. The second half of them also sets the limits."""
        self.seen, self.left, self.trial = seen, left, left // 2
        self.learned = min(self.learned, 128)
        self.limit, self.spe_variance, self.weight = _LOWEST_LIMIT, 0.0, 0.0
        self.epoch = self._rows = 0
        self._explained = self._total = 0.0
        self.drift = Drift()
        self.drifted: dict[str, float] | None = None  # the details of a drift that has just begun
        self._turn: Any = None

    def watch(self, rows: "Rows", limit: float, bound: float, steady: bool) -> float:
        """Returns the rows' highest combined level. While a sensor is `lost`, only the channels are watched.

        A signal's mean learns while its level is under `bound`, and everything else only if `steady` too.
        """
        kernel, signals, count, block = kernels.current(), self.signals, rows.count, self._scale(rows)
        table, subspace = signals.table, signals.subspace
        calibrating, epoch, rate = self.left > 0, self.epoch, 0.0
        steady = steady and not (self.lost or self.stuck.channels)
        if steady and self.seen:
            self.learned = min(self.learned + count, _VARIANCES * self.half_life)
            if calibrating or not epoch & 3:
                rate = min(1.0, (count if calibrating else 4 * count) / self.learned)
        basis = None if self.lost else subspace.basis
        peak, highest, spe = table.watch(block, basis, _CAP * limit, self.weight, rate, bound)
        if epoch & 1 and not self.lost:
            self._explained += kernel.energy(table.scores)
            self._total += kernel.energy(table.pooled)
            if not (self.drift.steady or self.drift.active):
                try:
                    self._turn = self._turn or Turn(subspace, signals.width)
                    self._turn.learn(kernel.scale(rows, signals.origin, signals.scale)[0], count)
                except MemoryError:
                    self._turn = None  # a full heap may cost the angle, but not the alarm that often comes with it
        if epoch == 1 and steady and not calibrating and peak < bound:
            # The table has used the block up.
            block = kernel.scale(rows, signals.origin, signals.scale)[0]
            subspace.learn(block, count, 16 * count / (_BASIS * self.half_life))
        self._rows += count
        if calibrating and self.left <= self.trial:
            self.limit = min(max(self.limit, peak), _HIGHEST_LIMIT)
        if self._rows >= EPOCH:
            if not steady and highest < limit < peak:
                bound = 0  # SPE alone holds the alarm up: every signal has a part, and learning would wear it away
            self._end_epoch(bound, steady, spe)
        if calibrating:
            self.left -= count
            if self.left <= 0:
                self.learned += 1024  # from here on, slowly enough that a ramp is not taken for wander
                self._weigh()
                signals.calm()
                for channel in self.stuck.runs:
                    if signals.still[channel]:
                        self.stuck.patience[channel] = 1e30  # a constant cannot get stuck
        return peak

    def _scale(self, rows: "Rows") -> "Stack":
        signals, scale = self.signals, kernels.current().scale
        block, clipped, missing = scale(rows, signals.origin, signals.scale)
        # Only a new normal or a channel that wakes up gets a new range: an excursion comes back.
        for channel in clipped if self.left > 0 else ():
            if not self.seen or signals.still[channel]:
                reach(signals, rows, channel)
                block = None
        if block is None:
            block = scale(rows, signals.origin, signals.scale)[0]
        if missing or self.absent:
            self.lost = bridge(self, rows, block, missing)
        return block

    def _end_epoch(self, bound: float, steady: bool, spe: float) -> None:
        signals, rows, calibrating = self.signals, self._rows, self.left > 0
        mean_rate = rows / (1.44 * self.half_life + 16)
        rate = min(1.0, rows / self.learned) if steady and self.seen else 0.0
        if calibrating:
            self.seen += rows
            mean_rate = max(mean_rate, rows / self.seen)
        signals.table.learn(signals.width if self.lost else signals.count, rows // GROUP, mean_rate, rate, bound)
        if bound:
            signals.tune(signals.count // (4 if calibrating else 64) + 1)
        if calibrating:
            rate = rows / (self.trial - self.left + rows) if self.left <= self.trial else 0
        if rate:
            excess = max(0.0, spe - 1)
            self.spe_variance += rate * (2 * excess * excess - self.spe_variance)
        if self.epoch & 3 == 3:
            drift = self.drift
            if self._total and drift.update(min(1.0, self._explained / self._total), 4 * rows):
                self.drifted = {"explained": round(drift.recent, 3), "usual": round(drift.usual, 3)}
                if self._turn:
                    self.drifted["degrees"] = self._turn.degrees()
            if drift.steady or drift.active:
                self._turn = None
            self._explained = self._total = 0.0
        if not self.epoch:
            self._weigh()
            if signals.off_centre:
                centre(signals)
        self.epoch = (self.epoch + 1) & 15
        self._rows = 0

    def _weigh(self) -> None:
        """Puts SPE on the scale of a level: as if the residuals were independent, or less keen if they are not."""
        if self.left <= 0:
            scatter = _SPE_SCATTERS * sqrt(self.spe_variance) + 1e-6
            self.weight = min(sqrt(self.signals.width), (self.limit - 1) / scatter)
