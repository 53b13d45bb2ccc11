"""The monitor as users and the firmware see it: its states, its learning policy and its events."""

from array import array
from math import sqrt

from isapca import kernels
from isapca.monitor.alarm import Alarm
from isapca.monitor.channels import Channels
from isapca.monitor.reference import Reference
from isapca.monitor.signals import Signals
from isapca.monitor.table import ANY_LEVEL, EPOCH, GROUP
from isapca.pca import ISAPCA
from isapca.pca import _require as require
from isapca.rows import Rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any

    Event = dict[str, Any]

FEWEST_ROWS = 128  # to learn what is normal from
_MOVED_ROWS = 1024


class Monitor:
    """Watches rows of readings for changes. After each call, `score` is the highest of its rows: over 1 is an alarm.

    The first `commission` rows show what is normal. `learning` says what is learned later, with `half_life` in rows:
    "normal" rows only, "always", or nothing ("frozen"). With a `run_channel`, the monitor pauses unless that channel
    has been over `run_above` for `settle` rows. `sensitivity` (0.25 to 4) and `learning` may be changed at any time.
    """

    def __init__(
        self,
        n_channels: int,
        n_components: int = 0,
        names: "Sequence[str] | None" = None,
        sensitivity: float = 1.0,
        learning: str = "normal",
        half_life: float = 512,
        commission: int = 1024,
        run_channel: "str | None" = None,
        run_above: float = 0.0,
        settle: int = 64,
    ) -> None:
        width = self.n_channels = require("n_channels", n_channels, 1, 1024, True)
        self.n_components = require("n_components", n_components, 0, width, True) or max(1, min(4, width // 2))
        self.names = list(names or ["ch%d" % i for i in range(width)])
        if len(self.names) != width:
            raise ValueError("got %d names for %d channels" % (len(self.names), width))
        if learning not in ("normal", "always", "frozen"):
            raise ValueError("learning must be 'normal', 'always' or 'frozen', not %r" % (learning,))
        if run_channel is not None and run_channel not in self.names:
            raise ValueError("run_channel %r is not one of the channels" % (run_channel,))
        self.sensitivity, self.learning = require("sensitivity", sensitivity, 0.25, 4), learning
        # A duration can come to very few rows on a slow board, which is no reason to stop it.
        self.half_life = max(int(require("half_life", half_life, 1, 1e9)), 2 * EPOCH)
        self.commission = max(require("commission", commission, 1, 1e9, True), 2 * FEWEST_ROWS)
        self.run_channel = None if run_channel is None else self.names.index(run_channel)
        self.run_above = require("run_above", run_above, -1e30, 1e30)
        self.settle = require("settle", settle, 0, 1e9, True)
        self.score = self._latest = 0.0
        self.scores: list[float] | None = None
        self.paused = False
        self.open: Alarm | None = None
        self._unsettled = self._slot = 0
        self._events: list[Event] = []
        self._waiting = array("f")
        kernel = __import__("isapca.monitor." + kernels.current().NAME, None, None, ["Table"])
        self.table = kernel.Table(width, self.n_components)
        self.relearn()

    @property
    def status(self) -> str:
        """One of "commissioning", "watching", "alarm" and "paused"."""
        if self.paused:
            return "paused"
        if not self.reference or self.reference.left > 0:
            return "commissioning"
        return "alarm" if self.alarm else "watching"

    @property
    def alarm(self) -> bool:
        return bool(self.open and self.open.raised and not self.paused)

    def relearn(self) -> None:
        """Forgets everything and commissions again."""
        self._close("relearned")
        self.reference: Any = None
        self.channels = Channels(self.n_channels)
        self.first: Any = ISAPCA(self.n_components, half_life=None, sparsity=0)  # finds the scales and the basis

    def accept(self) -> None:
        """Takes the process as it is from now on for normal. That needs half the commissioning time."""
        self._close("accepted")
        if self.reference:
            self.channels.stuck.clear()
            self.reference.calibrate(0, self.commission // 2)

    def train(self, blocks: "Callable[[], Iterable[Rows]]") -> None:
        """Commissions on normal rows, all of them. It reads them twice, so `blocks` must start afresh at each call."""
        self.relearn()
        for rows in blocks():
            if self._runs(rows):
                self.first.learn(rows)
        seen = self.first.n_samples_seen_
        if seen < FEWEST_ROWS:
            raise ValueError("training needs at least %d normal rows, and got %d" % (FEWEST_ROWS, seen))
        self._take_over(seen - seen % GROUP)
        self.paused, self._unsettled = False, 0
        for rows in blocks():
            self.watch(rows)
        if self.reference.left > 0:
            self._commissioned(0)
        self.paused, self._unsettled, self._slot, self._events, self._waiting = False, 0, 0, [], array("f")

    def update(self, X: "Any") -> "list[Event]":
        """Watches one row (d) or many (n x d). An event's "slot" counts rows. `scores` then has each row's score."""
        from isapca.matrices import flatten

        values, count, _ = flatten(X, self.n_channels, "channels")
        return self.watch(Rows(values, count, self._slot), True)

    def watch(self, rows: Rows, detailed: bool = False) -> "list[Event]":
        """Watches a block and returns its events. This is the firmware's way in. `detailed` fills `scores`."""
        width, count, start = self.n_channels, rows.count, 0
        self.score, self.scores = 0.0, [] if detailed else None
        for event in self._events:
            event["slot"] = rows.slot
        while start < count:
            size, before = min(EPOCH, count - start) & -GROUP, self._latest
            if size >= (16 if self._waiting else GROUP):
                # To finish a group here would split every later block, so its rows go unwatched.
                if self._waiting:
                    self._waiting = array("f")
                gaps = rows.gaps and tuple([(row - start, missed) for row, missed in rows.gaps])
                groups = self._step(
                    Rows(rows.values[start * width : (start + size) * width], size, rows.slot + start, gaps)
                )
            else:
                size, groups = 1, None
                self._waiting.extend(array("f", bytes(rows.values[start * width : (start + 1) * width])))
                if len(self._waiting) == GROUP * width:
                    self._step(Rows(memoryview(self._waiting), GROUP, rows.slot_of(start) - GROUP + 1))
                    self._waiting = array("f")
                self.score = max(self.score, self._latest)
            if self.scores is not None:
                # A group's score is known at its last row, and stands until the next one's.
                for score in groups or ():
                    self.scores += [before, before, before, score]
                    before = score
                self.scores += [self._latest] * (start + size - len(self.scores))
            start += size
        self._slot = rows.slot + count
        events, self._events = self._events, []
        return events

    def blamed(self) -> "list[str]":
        """Up to three channels that are the oddest now, the worst first."""
        return [self.names[i] for i in self.reference.signals.blame()] if self.reference else []

    def statistics(self, X: "Any") -> "tuple[list[float], list[float]]":
        """Hotelling's T2 and the squared prediction error (SPE) of each row. Nothing is learned."""
        from isapca.matrices import flatten
        from isapca.monitor.statistics import statistics

        if not self.reference:
            raise ValueError("the monitor is still commissioning")
        values, count, _ = flatten(X, self.n_channels, "channels")
        return statistics(self.reference.signals, Rows(values, count))

    def state(self) -> "dict[str, Any]":
        """What has been learned and any open alarm, as numbers and float32 arrays. It holds no settings."""
        from isapca.monitor.state import save

        return save(self)

    def restore(self, state: "dict[str, Any]") -> None:
        from isapca.monitor.state import restore

        restore(self, state)

    def _step(self, rows: Rows) -> "list[float] | None":
        """Takes whole groups. Returns their scores, if they have any and `scores` is wanted."""
        self._latest = 0.0
        if not self._runs(rows):
            return None
        reference, channels = self.reference, self.channels
        if not reference:
            self.first.learn(rows)
            if self.first.n_samples_seen_ >= self.commission // 2:
                self._take_over(self.commission // 2)
            return None
        signals, calibrating = reference.signals, reference.left > 0
        block, clipped, missing = kernels.current().scale(rows, signals.origin, signals.scale)
        if clipped and calibrating:
            for channel in clipped:
                # Only a new normal or a channel that wakes up gets a new range: an excursion comes back.
                if not reference.seen or signals.still[channel]:
                    signals.reach(rows, channel)
            block = kernels.current().scale(rows, signals.origin, signals.scale)[0]
        if missing or channels.absent:
            channels.bridge(rows, block, missing, self.table, calibrating)
        if channels.runs or not reference.epoch & 3:
            for channel, value in channels.check(rows, not reference.epoch & 3, calibrating):
                self._tell("stuck" if value is not None else "unstuck", rows.slot, channels=[self.names[channel]])
                if value is not None:
                    self._events[-1]["value"] = value

        limit = 1 + (reference.limit - 1) / sqrt(self.sensitivity)
        if calibrating or self.learning == "always":
            bound, steady = ANY_LEVEL, True
        elif self.learning == "frozen":
            bound, steady = 0, False
        elif self.open:
            # Signals that have no part in the alarm go on following their drift, or it would outlast the fault.
            bound, steady = 0.7 * limit, False
        else:
            bound, steady = limit, True
        steady = steady and not (channels.lost or channels.stuck)
        peak = reference.watch(block, rows.count, not channels.lost, limit, bound, steady)
        if reference.drifted:
            self._tell("drift", rows.slot, **reference.drifted)
            reference.drifted = None
        if not calibrating:
            return self._judge(rows, peak / limit, limit)
        if reference.left <= 0:
            self._commissioned(rows.slot_of(rows.count - 1))
        return None

    def _commissioned(self, slot: int) -> None:
        self.reference.finish()
        self.channels.excuse(self.reference.signals.still)
        self._tell("commissioned", slot)

    def _take_over(self, rows: int) -> None:
        seen, rule, self.first = self.first.n_samples_seen_, self.first.rule, None
        self.reference = Reference(Signals.of(self.table, rule), self.half_life, seen, rows)

    def _judge(self, rows: Rows, score: float, limit: float) -> "list[float] | None":
        signals, alarm = self.reference.signals, self.open
        if score > 1 and not alarm:
            alarm = self.open = Alarm(self.channels.lost)
        if alarm:
            last = rows.slot_of(rows.count - 1)
            if score > 1.05 * alarm.peak:
                alarm.channels = signals.blame()
            alarm.peak = max(alarm.peak, score)
            # A machine that is stopping looks faulty before it counts as stopped, so its alarms wait to see.
            if not alarm.raised and score > 1 and (self.run_channel is None or alarm.rows >= self.settle):
                first = GROUP * [level > limit for level in self.table.trace()].index(True) + GROUP - 1
                alarm.raised, alarm.rows = True, -first
                self._tell("alarm", rows.slot_of(first), score=round(score, 2), channels=self._named(alarm))
            if alarm.over(score, rows.count, self.channels.lost):
                self._close("learned" if self.learning == "always" else "recovered", last)
            elif alarm.raised and alarm.rows >= _MOVED_ROWS and not alarm.moved:
                alarm.moved = True
                if self.learning == "always":
                    self._close("learned", last)
                    self.accept()
                else:
                    self._report("moved", last, alarm)
        most = 1.0 if alarm and not alarm.raised else ANY_LEVEL
        self.score = max(self.score, min(score, most))
        if self.scores is None and rows.count > GROUP:
            self._latest = min(score, most)
            return None
        scores = [min(level / limit, most) for level in self.table.trace()]
        self._latest = scores[-1]
        return scores

    def _runs(self, rows: Rows) -> bool:
        """Whether the machine has been running for long enough, and still is throughout these rows."""
        if self.run_channel is None:
            return True
        paused, values, above = self._unsettled > 0, rows.values, self.run_above
        for at in range(self.run_channel, rows.count * self.n_channels, self.n_channels):
            if values[at] <= above:
                self._unsettled, paused = self.settle, True
            elif values[at] > above:
                self._unsettled = max(0, self._unsettled - 1)
            else:
                paused = paused or self.paused
        if paused != self.paused:
            self.paused = paused
            self._tell("paused" if paused else "resumed", rows.slot)
            if paused and self.reference and not (self.open and self.open.raised):
                self.open = None
                self.reference.signals.calm()
        return not paused

    def _close(self, cause: str, slot: int = 0) -> None:
        if self.open and self.open.raised:
            self._report("alarm_end", slot, self.open)
            self._events[-1]["cause"] = cause
        self.open = None

    def _report(self, kind: str, slot: int, alarm: Alarm) -> None:
        self._tell(kind, slot, rows=alarm.rows, peak=round(alarm.peak, 2), channels=self._named(alarm))

    def _named(self, alarm: Alarm) -> "list[str]":
        return [self.names[i] for i in alarm.channels]

    def _tell(self, kind: str, slot: int, **details: "Any") -> None:
        details.update(kind=kind, slot=slot)
        self._events.append(details)
