"""The monitor as users and the firmware see it: its states, its learning policy and its events."""

from math import sqrt

from isapca import kernels
from isapca.monitor.alarm import Alarm
from isapca.monitor.reference import Reference
from isapca.monitor.signals import adopt
from isapca.monitor.table import ANY_LEVEL, EPOCH, GROUP
from isapca.pca import ISAPCA

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from isapca.rows import Rows

    Event = dict[str, Any]


class Monitor:
    """Watches rows of readings for changes. After each call, `score` is the highest of its rows: over 1 is an alarm.

    The first `commission` rows show what is normal. `learning` says what is learned later, with `half_life` in rows:
    "normal" rows only, "always", or nothing ("frozen"). With a `run_channel`, the monitor pauses unless that channel
    has been over `run_above` for `settle` rows. `sensitivity` (0.25 to 4) and `learning` may be changed at any time.

    Modules that a board's usual run does not need are imported where they are used, to spare its heap.
    """

    def __init__(
        self,
        n_channels: int,
        n_components: int = 0,
        names: "Sequence[str] | None" = None,
        sensitivity: float = 1.0,
        learning: str = "normal",
        half_life: int = 512,
        commission: int = 1024,
        run_channel: "str | None" = None,
        run_above: float = 0.0,
        settle: int = 64,
    ) -> None:
        from isapca.monitor.checks import check, run_condition

        self.n_channels, self.n_components, self.half_life = n_channels, n_components, half_life
        self.sensitivity, self.learning, self.commission = sensitivity, learning, commission
        self.names: Any = names
        check(self)
        self.run = None if run_channel is None else run_condition(self.names, run_channel, run_above, settle)
        kernel = __import__("isapca.monitor." + kernels.current().NAME, None, None, ["Table"])
        self.table = kernel.Table(self.n_channels, self.n_components)
        self.score = self.latest = self.limit = 0.0
        self.scores: list[float] = []
        self.slot, self.paused, self.waiting = 0, False, None
        self.open: Alarm | None = None
        self.events: list[Event] = []
        self.relearn()

    @property
    def status(self) -> str:
        """One of "commissioning", "watching", "alarm" and "paused"."""
        if self.paused:
            return "paused"
        if self.reference is None or self.reference.left > 0:
            return "commissioning"
        return "alarm" if self.alarm else "watching"

    @property
    def alarm(self) -> bool:
        return self.open is not None and self.open.raised and not self.paused

    def relearn(self) -> None:
        """Forgets everything and commissions again."""
        self._close("relearned", self.slot)
        self.reference: Any = None
        self.first: Any = ISAPCA(self.n_components, half_life=None, sparsity=0)  # finds the scales and the basis

    def accept(self) -> None:
        """Takes the process as it is from now on for normal. That needs half the commissioning time."""
        self._close("accepted", self.slot)
        if self.reference:
            self.reference.calibrate(0, self.commission // 2)

    def update(self, X: "Any") -> "list[Event]":
        """Watches one row (d) or many (n x d). An event's "slot" counts rows. `scores` then has each row's score."""
        from isapca.monitor.offline import rows_of

        return self.watch(rows_of(self, X, self.slot), True)

    def watch(self, rows: "Rows", detailed: bool = False) -> "list[Event]":
        """Watches a block and returns its events. This is the firmware's way in. `detailed` fills `scores`."""
        if detailed or rows.count != EPOCH:
            from isapca.monitor.rowwise import feed

            self.scores = feed(self, rows)
            self.score = max(self.scores or [0.0])
        else:
            self.score = self.latest = self.step(rows)
            self.waiting = None
        self.slot = rows.slot_of(rows.count)
        events, self.events = self.events, []
        return events

    def blamed(self) -> "list[str]":
        """Up to three channels that are the oddest now, the worst first."""
        return [self.names[i] for i in self.reference.signals.blame()] if self.reference else []

    def state(self) -> "dict[str, Any]":
        """What has been learned and any open alarm, as numbers and float32 arrays. It holds no settings."""
        from isapca.monitor.state import save

        return save(self)

    def restore(self, state: "dict[str, Any]") -> None:
        from isapca.monitor.state import restore

        restore(self, state)

    def calibrate(self, rows: int) -> None:
        """Ends the first half of commissioning. The second takes `rows` rows."""
        first, self.first = self.first, None
        self.reference = Reference(adopt(self.table, first.rule), self.half_life, first.n_samples_seen_, rows)

    def step(self, rows: "Rows") -> float:
        """Takes whole groups, an epoch at most. Returns their highest score, or 0 if they were not watched."""
        reference = self.reference
        if self.run and self.run.stopped(rows, self.paused) != self.paused:
            self.paused = not self.paused
            self._tell("paused" if self.paused else "resumed", rows.slot)
            if reference and not (self.open and self.open.raised):
                self.open = None
                reference.signals.calm()
        if self.paused:
            return 0.0
        if reference is None:
            self.first.learn(rows)
            if self.first.n_samples_seen_ >= self.commission // 2:
                self.calibrate(self.commission // 2)
            return 0.0

        calibrating, stuck, search = reference.left > 0, reference.stuck, not reference.epoch & 3
        if search or stuck.runs:
            for channel in stuck.check(rows, search, calibrating):
                if channel in stuck.channels:
                    self._tell("stuck", rows.slot, [channel], value=stuck.runs[channel][0])
                else:
                    self._tell("unstuck", rows.slot, [channel])
        limit = self.limit = 1 + (reference.limit - 1) / sqrt(self.sensitivity)
        if calibrating or self.learning == "always":
            peak = reference.watch(rows, limit, ANY_LEVEL, True)
        elif self.learning == "frozen":
            peak = reference.watch(rows, limit, 0, False)
        else:
            # In an alarm, signals that have no part in it go on following their drift, or it would outlast the fault.
            peak = reference.watch(rows, limit, 0.7 * limit if self.open else limit, not self.open)
        if reference.drifted:
            self._tell("drift", rows.slot, **reference.drifted)
            reference.drifted = None
        if not calibrating:
            return self._judge(rows, peak / limit) if peak > limit or self.open else peak / limit
        if reference.left <= 0:
            self._tell("commissioned", rows.slot_of(rows.count - 1))
        return 0.0

    def _judge(self, rows: "Rows", score: float) -> float:
        lost, last = self.reference.lost, rows.slot_of(rows.count - 1)
        alarm = self.open = self.open or Alarm(lost)
        if score > 1.05 * alarm.peak:
            alarm.channels = self.reference.signals.blame()
        alarm.peak = max(alarm.peak, round(score, 2))
        # A machine that is stopping looks faulty before it counts as stopped, so its alarms wait to see.
        if not alarm.raised and score > 1 and not (self.run and alarm.rows < self.run.settle):
            first = GROUP * [level > self.limit for level in self.table.trace()].index(True) + GROUP - 1
            alarm.raised, alarm.rows = True, -first
            self._tell("alarm", rows.slot_of(first), alarm.channels, score=round(score, 2))
        always = self.learning == "always"
        if alarm.over(score, rows.count, lost):
            self._close("learned" if always else "recovered", last)
        elif alarm.raised and alarm.rows >= 1024 and not alarm.moved:
            alarm.moved = True
            if always:
                self._close("learned", last)
                self.accept()
            else:
                self._tell("moved", last, alarm.channels, rows=alarm.rows, peak=alarm.peak)
        return score if alarm.raised else min(score, 1.0)

    def _close(self, cause: str, slot: int) -> None:
        alarm, self.open = self.open, None
        if alarm and alarm.raised:
            self._tell("alarm_end", slot, alarm.channels, rows=alarm.rows, peak=alarm.peak, cause=cause)

    def _tell(self, kind: str, slot: int, channels: "Sequence[int]" = (), **details: "Any") -> None:
        details.update(kind=kind, slot=slot)
        if channels:
            details["channels"] = [self.names[i] for i in channels]
        self.events.append(details)
