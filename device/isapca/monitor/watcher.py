"""The monitor as the firmware runs it: what happens to each block, and when it learns."""

from isapca import kernels, models
from isapca.kernels import BLOCK_BITS, monitor
from isapca.kernels.monitor import (
    ALARMED,
    FAR,
    GROUP,
    HIGH,
    LOST,
    LOW,
    PEAKS,
    RESIDUAL,
    RESOLUTION,
    ROUGHNESS,
    SETTLING,
    TOLD,
    VALUE,
    WATCHED,
)
from isapca.monitor.alarms import IN_ALARM, Alarm, Alarms
from isapca.monitor.drift import Drift
from isapca.monitor.ranges import NO_HOME, Ranges
from isapca.monitor.residuals import Residuals
from isapca.monitor.sensors import LONGEST, Sensors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from isapca.kernels import Stack
    from isapca.model import Model
    from isapca.monitor import grouping, limits, running
    from isapca.rows import Rows

    Event = dict[str, Any]

VERSION = 2  # of a state
# What a state holds besides the tables: for each part of the watcher, and for each alarm, the names of attributes.
COUNTS = (
    ("watcher", "left unsettled"),
    ("ranges", "age since epoch_left youngest"),
    ("drift", "recent usual variance rows active"),
)
ALARM = "channel why low high scale rows peak raised moved"

COMMISSION = 1024  # rows
SETTLING_ROWS = 512  # for which a new state is learned whole, unwatched
_LEAST_COMMISSION, _LEAST_HALF_LIFE = 256, 64  # a duration can come to very few rows on a slow board
_STEP_ROOM = 1.25  # a margin holds one step of its sensor, and not two
_WOKEN = 8  # by so much a scale grows only when its channel has been all but still
_DRIFT_ROWS = 256  # between looks at the share that the model explains


class Watcher:
    """Watches blocks on a model. If that is `shared`, its owner calls `see`, `watch`, and `learn` with `restraint()`.

    `table` is that of an earlier watcher's ranges, to use again, and the other arguments are `Monitor`'s.

    Three counts of rows say what is being learned unwatched: `left` for
    everything, in commissioning, `unsettled` for the residuals, and `settling` for single channels.
    """

    def __init__(
        self,
        model: "Model",
        shared: bool,
        names: "Sequence[str]",
        units: "Sequence[str] | None" = None,
        sensitivity: float = 1.0,
        learning: str = "normal",
        half_life: "int | None" = None,
        commission: int = COMMISSION,
        run_channel: "str | None" = None,
        run_above: float = 0.0,
        settle: int = 64,
        high: "dict[str, float] | None" = None,
        low: "dict[str, float] | None" = None,
        table: "Stack" = None,
    ) -> None:
        self.shared, self.names, self.units, self.n_channels = shared, names, units, model.width
        self.sensitivity, self.learning = sensitivity, learning
        self.half_life = half_life and max(half_life, _LEAST_HALF_LIFE)
        self.commission = max(commission, _LEAST_COMMISSION)
        self.run: running.RunCondition | None = None
        self.limits: limits.Limits | None = None
        self.grouper: grouping.Grouper | None = None
        self.delay = 0  # rows that an alarm must last: a machine looks faulty before it counts as stopped
        if run_channel is not None:
            from isapca.monitor.running import RunCondition

            self.run, self.delay = RunCondition(list(names), run_channel, run_above, settle), settle
        if high or low:
            from isapca.monitor.limits import Limits

            self.limits = Limits(list(names), high or {}, low or {})
        self.series = kernels.current().zeros(model.width, 0, BLOCK_BITS)  # it grows with the first block
        monitor.current()  # a board may have no room to load it later
        self.events: list[Event] = []
        self.score = self.latest = 0.0  # with and without the plain limits
        self.slot, self.paused = 0, False
        self._table = table
        self.start(model)

    def start(self, model: "Model") -> None:
        """Starts from nothing on this model."""
        self.model, self.n_components, self.residuals = model, model.n_components, Residuals(model)
        self.ranges = Ranges(model.scaler, self.half_life, self._table)
        self._table = self.ranges.table
        self.sensors, self.alarms, self.drift = Sensors(self), Alarms(self), Drift()
        self.left, self.unsettled, self._drift_rows = self.commission, 0, 0
        self.settling: dict[int, int] = {}
        self.moving: list[Alarm] = []  # accepted levels, until the next rows show where they are
        self._tuned = self._total = 0.0
        self._drifted = False
        self.attach()

    def attach(self) -> None:
        self.model.scaler.listeners["monitor"], self.model.scaler.least_scale = self.rescaled, self._least_scale

    def detach(self) -> None:
        """Stops following the model, which then no longer keeps this monitor in memory."""
        self.model.scaler.listeners.pop("monitor")
        self.model.scaler.least_scale = None

    @property
    def alarm(self) -> bool:
        return not self.paused and bool(self.raised())

    @property
    def status(self) -> str:
        """One of "commissioning", "watching", "alarm" and "paused"."""
        return "paused" if self.paused else "alarm" if self.alarm else "commissioning" if self.left else "watching"

    def raised(self) -> "list[Alarm]":
        alarms = self.alarms.open + self.limits.alarms if self.limits else self.alarms.open
        return alarms and [alarm for alarm in alarms if alarm.raised]

    def relearn(self, model: "Model | None" = None) -> None:
        """Forgets everything and commissions again. A shared model is replaced by the one given."""
        for alarm in self.alarms.open[:]:
            self.alarms.close(alarm, "relearned")
        old = self.model
        self.start((model or old) if self.shared else models.create(old.n_components, old.width, old.half_life, 0))

    def accept(self, channel: "str | None" = None) -> None:
        """Takes the process, or one channel, as it now is for normal. That needs half the commissioning time."""
        from isapca.monitor.requests import accept

        accept(self, channel)

    def smallest_changes(self) -> "list[float | None]":
        """For each channel, the least lasting change of it alone that would now be caught, or None if unwatched."""
        from isapca.monitor.requests import smallest_changes

        return smallest_changes(self)

    def state(self) -> "dict[str, Any]":
        """What has been learned and any open alarms, as JSON values and float32 arrays. It holds no settings."""
        kernel, model = kernels.current(), self.model
        state = {name: getattr(getattr(self, part, self), name) for part, names in COUNTS for name in names.split()}
        state.update(version=VERSION, channels=self.n_channels, seen=model.n_samples_seen_)
        state.update(origin=model.scaler.origin, scale=model.scaler.scale, home=self.ranges.home)
        state.update(longest=kernel.unpack(kernel.vector(self.sensors.runs, LONGEST)), steps=self.sensors.steps)
        for name, part in self.ranges.parts().items():
            state[name] = kernel.unpack(part)
        state.update(settling=list(self.settling.items()), spent=list(self.alarms.spent.items()))
        state["alarms"] = [[getattr(alarm, name) for name in ALARM.split()] for alarm in self.raised()]
        state["constant"] = list(self.sensors.constant)
        if model.age and not self.shared:
            state["model"] = model.state()
        return state

    def restore(self, state: "dict[str, Any]") -> None:
        """Raises ValueError, and leaves the monitor as it was, unless the state is whole and fits."""
        from isapca.monitor.restoring import restore

        restore(self, state)

    def watch(self, rows: "Rows") -> "list[Event]":
        """Returns the rows' events, and leaves their highest `score`. A group's score holds until the next is whole."""
        whole = self._whole(rows) if rows.count % GROUP or (self.grouper and self.grouper.waiting) else rows
        if self.run:
            self.run.check(self, rows)
        if not self.paused and whole.count:
            self._step(whole, rows)
        self.score = self.latest
        if self.limits and not self.paused:
            self.score = max(self.score, self.limits.check(self, rows))
        events, self.events = self.events, []
        return events

    def restraint(self) -> "Callable[[Stack], None] | None":
        return self._restrain if self.alarms.open and self.learning != "always" else None

    def tell(self, kind: str, channel: "int | None" = None, slot: "int | None" = None, **details: "Any") -> None:
        details.update(kind=kind, slot=self.slot if slot is None else slot)
        if channel is not None:
            details["channels"] = [self.names[channel]]
            if "value" in details and self.units and self.units[channel]:
                details["unit"] = self.units[channel]
        self.events.append(details)

    def settle(self, channel: int, rows: int = SETTLING_ROWS) -> None:
        """Learns a channel's new state. That is new to the model too, so it shows in all the residuals."""
        self.settling[channel] = rows
        self.unsettle(rows)

    def unsettle(self, rows: int = SETTLING_ROWS) -> None:
        """Learns the residuals anew, and does not watch them meanwhile."""
        self.unsettled = max(self.unsettled, rows)
        self.regroup()

    def regroup(self) -> None:
        """Has the next block find out again which channels are scored, and which are trusted to explain the others."""
        self._tuned = 0.0

    def resolve(self, channel: int) -> None:
        """Takes up a channel's resolution."""
        if step := self.sensors.steps[channel]:
            self.ranges.put(RESOLUTION, channel, _STEP_ROOM * step / self.model.scaler.scale[channel])

    def rescaled(self, channel: int, gain: float, shift: float) -> None:
        """Takes a channel's ranges into the model's new coordinates. Ranges that do not fit those start again."""
        ranges, unread = self.ranges, self.model.scaler.unread[channel]
        if gain * _WOKEN < 1 and not (self.left or self.alarms.open):
            # It has woken up within its limits, and the basis will turn towards it.
            self.drift = Drift()
            self.unsettle()
        if self.is_learning(channel) and (unread or ranges.extent(channel, gain, shift) > FAR):
            gain = shift = 0
            if self.left < SETTLING_ROWS < ranges.age:
                ranges.home[channel] = NO_HOME
                self.settle(channel)
        ranges.convert(channel, gain, shift)
        self.resolve(channel)
        if ranges.modes[channel] == LOST:
            self.regroup()

    def is_learning(self, channel: int) -> bool:
        return bool(self.left) or channel in self.settling

    def _least_scale(self, channel: int, origin: float) -> float:
        """The model's coordinates must hold the ranges of a channel that is watched."""
        if self.is_learning(channel):
            return 0.0
        scaler = self.model.scaler
        return self.ranges.extent(channel, scaler.scale[channel], scaler.origin[channel] - origin) / FAR

    def _whole(self, rows: "Rows") -> "Rows":
        if not self.grouper:
            from isapca.monitor.grouping import Grouper

            self.grouper = Grouper(self.n_channels)
        return self.grouper.whole(rows)

    def _step(self, whole: "Rows", given: "Rows") -> None:
        model, self.slot = self.model, whole.slot_of(whole.count - 1)
        if self.moving:
            from isapca.monitor.requests import move

            move(self, whole)
        if whole is not given or not self.shared:
            model.see(whole)
        self.sensors.check(whole, model.scaler.missing)
        highest = self._track(whole.count) if model.age else 0.0
        if highest > 1 or self.alarms.open:
            self.alarms.judge(whole, highest)
        self.latest = highest if highest <= 1 or self.raised() else 1.0
        self._learn(whole.count)
        if self.shared:
            if whole is not given:
                model.see(given)
        elif self.learning != "frozen" or self.left or self.unsettled:
            model.learn(whole, self.restraint())

    def _group(self) -> None:
        ranges, alarmed, unread = self.ranges, self.alarms.channels(), self.model.scaler.unread
        lost = [channel for channel in range(len(unread)) if unread[channel] or channel in self.sensors.lost]
        ranges.modes[:] = bytes([WATCHED]) * len(unread)
        for mode, channels in (ALARMED, alarmed), (SETTLING, self.settling), (LOST, lost):
            for channel in channels:
                ranges.modes[channel] = mode
        ranges.highest_mode = max(ranges.modes)
        suspects = alarmed + [channel for channel in self.sensors.stuck if channel not in alarmed]
        self.residuals.leave_out(lost, [channel for channel in suspects if channel not in lost])
        self.tune()
        self._tuned = self.sensitivity

    def tune(self) -> None:
        scored = ALARMED if self.left else SETTLING
        self.ranges.tune(self.sensitivity, (scored, min(scored, WATCHED) if self.unsettled else scored, scored))

    def _track(self, rows: int) -> float:
        ranges, kernel = self.ranges, monitor.current()
        if self._tuned != self.sensitivity:
            self._group()
        ranges.begin(rows)
        highest = kernel.track(kernel.steps(self.model.block, self.series), None, ROUGHNESS, ranges)
        self.series = kernel.medians(self.model.block, self.series)
        highest = max(highest, kernel.track(self.series, self.model.scaler.offset, VALUE, ranges))
        self._drift_rows += rows
        total = kernel.energy(self.series) if self._drift_rows >= _DRIFT_ROWS else 0
        self.residuals.take(self.series)
        if total:
            self._drift(kernel.energy(self.series) / rows, total / rows)
        return max(highest, kernel.track(self.series, None, RESIDUAL, ranges))

    def _drift(self, unexplained: float, total: float) -> None:
        """A cycle passes through its mean, where there is little to explain. So the total is at least its average."""
        drift, self._drift_rows = self.drift, 0
        self._total += (total - self._total) * (_DRIFT_ROWS / max(self.ranges.age, _DRIFT_ROWS) if self._total else 1)
        explained = max(0.0, 1 - unexplained / max(total, self._total))
        if not self.sensors.lost and drift.update(explained, _DRIFT_ROWS) and not (self.left or self._drifted):
            self._drifted = True  # until the epoch ends, or a cycle would have it told every day
            self.tell("drift", explained=round(drift.recent, 3), usual=round(drift.usual, 3), degrees=drift.degrees())

    def _restrain(self, block: "Stack") -> None:
        """The model does not learn a fault in a few channels. If more are in alarm, the process has moved."""
        if not self._tuned:
            self._group()
        if self.residuals.room >= 0:
            self.residuals.replace(block, self.alarms.channels())

    def _learn(self, rows: int) -> None:
        due = self.ranges.due(rows)
        if self.left:
            self._commission(rows)
            return
        if due or 0 < self.unsettled <= rows:
            self._lesson()
        if self.unsettled or self.settling:
            self._count_down(rows)

    def _commission(self, rows: int) -> None:
        ranges, before = self.ranges, self.left
        self.left = max(0, before - rows)
        if self.left <= self.commission // 2 < before:
            ranges.clear_residuals(PEAKS)  # the first half met a poor model
        if not self.left:
            ranges.epoch_left += ranges.since + 1
            ranges.learn(0)
            self.tune()
            for channel in range(self.n_channels):
                ranges.home[channel] = NO_HOME
                self.settling[channel] = SETTLING_ROWS
                if ranges.modes[channel] != LOST:
                    self._settled(channel)
            self.tell("commissioned")

    def _count_down(self, rows: int) -> None:
        if 0 < self.unsettled <= rows:
            self.ranges.renew_residuals()  # they met a model that had not learned the new state
            self.model.hurry()
            self.regroup()
        self.unsettled = max(0, self.unsettled - rows)
        for channel in list(self.settling):
            if self.ranges.modes[channel] != LOST:
                self.settling[channel] -= rows
                if self.settling[channel] <= 0:
                    self.ranges.pace(channel, 1, True)
                    self._settled(channel)

    def _settled(self, channel: int) -> None:
        if self.ranges.home[channel] == NO_HOME:
            self.sensors.excuse(channel, self.ranges.age)
        del self.settling[channel]
        self.ranges.mark(channel)
        self.regroup()

    def _lesson(self) -> None:
        ranges, alarms, above = self.ranges, self.alarms, monitor.current().above
        for alarm in alarms.open:
            alarms.hold_back(alarm, IN_ALARM)
        for channel in self.sensors.lost:
            ranges.pace(channel, 0)
        for channel in self.settling:
            ranges.pace(channel, 1, True)
        if ranges.learn(0 if self.learning == "frozen" else 1):
            alarms.forgive()
            self._drifted = False
        self.tune()
        for channel in set(above(ranges.table, HIGH, TOLD) + above(ranges.table, LOW, TOLD + 1)):
            if channel not in self.settling:
                self._creep(channel)
        alarms.lately = alarms.channels()

    def _creep(self, channel: int) -> None:
        ranges = self.ranges
        low, high = ranges.usual(VALUE, channel)
        (value,) = ranges.in_units(VALUE, channel, high if high > ranges.get(TOLD, channel) else low)
        by, known = value - ranges.home[channel], channel in self.alarms.lately  # an alarm says more than this would
        if not known and abs(by) > _STEP_ROOM * self.sensors.steps[channel]:
            self.tell("creep", channel, value=value, by=by)
        ranges.mark(channel)
