"""The monitor as the firmware runs it: what happens to each block, and when it learns."""

from isapca import kernels, models
from isapca.kernels import BLOCK_BITS, monitor
from isapca.kernels.monitor import ALARMED, BITS, FAR, GROUP, LOST, SETTLING, WATCHED
from isapca.monitor.alarms import Alarm, Alarms
from isapca.monitor.drift import Drift
from isapca.monitor.ranges import IN_ALARM, Ranges
from isapca.monitor.residuals import Residuals
from isapca.monitor.sensors import Sensors
from isapca.monitor.state import save

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from isapca.kernels import Stack
    from isapca.model import Model
    from isapca.monitor import grouping, limits, running
    from isapca.rows import Rows

    Event = dict[str, Any]

SETTLING_ROWS = 512  # for which a new state is learned whole, unwatched
_LEAST_COMMISSION, _LEAST_HALF_LIFE = 256, 64  # a duration can come to very few rows on a slow board
_STEP_ROOM = 1.25  # a margin holds one step of its sensor, and not two
_WOKEN = 8  # by so much a scale grows only when its channel has been all but still
_DRIFT_ROWS = 256  # between looks at the share that the model explains


class Watcher:
    """Watches blocks on a model. If that is `shared`, its owner calls `see`, `watch`, and `learn` with `restraint()`.

    The other arguments are `Monitor`'s. Three counts of rows say what is being learned unwatched: `left` for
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
        commission: int = 1024,
        run_channel: "str | None" = None,
        run_above: float = 0.0,
        settle: int = 64,
        high: "dict[str, float] | None" = None,
        low: "dict[str, float] | None" = None,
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
        self.series = kernels.current().zeros(model.width, 8, BLOCK_BITS)
        monitor.current()  # a board may have no room to load it later
        self.events: list[Event] = []
        self.score = self.latest = 0.0  # with and without the plain limits
        self.slot, self.paused = 0, False
        self.start(model)

    def start(self, model: "Model") -> None:
        """Starts from nothing on this model."""
        self.attach(model)
        self.ranges = Ranges(model.width, self.half_life)
        self.sensors, self.alarms, self.drift = Sensors(self), Alarms(self), Drift()
        self.left, self.unsettled, self._drift_rows = self.commission, 0, 0
        self.settling: dict[int, int] = {}
        self.homeless: set[int] = set()  # settling channels whose creep is to be measured from their new state
        self.moving: list[Alarm] = []  # accepted levels, until the next rows show where they are
        self.stale = set(range(model.width))  # channels whose coordinates the model has changed
        self._grouped = self._rescaled = False
        self._tuned = self._total = 0.0

    def attach(self, model: "Model") -> None:
        self.model, self.n_components, self.residuals = model, model.n_components, Residuals(model)
        model.scaler.listeners["monitor"] = self._hear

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
        return save(self)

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
        self.settling[channel], self.unsettled = rows, max(self.unsettled, rows)
        self.regroup()

    def regroup(self) -> None:
        """Has the next block find out again which channels are scored, and which are trusted to explain the others."""
        self._grouped = False

    def resolve(self, channel: int) -> None:
        """Takes up a channel's resolution."""
        room = _STEP_ROOM * self.sensors.steps[channel] / self.model.scaler.scale[channel]
        kernels.current().put(self.ranges.resolution, 0, channel, min(room, FAR))

    def rescale(self, channel: int, mean: float, scale: float) -> None:
        """Overrules the model on a channel."""
        self.model.scaler.resize(channel, mean, scale, 1.0)
        kernels.current().put(self.model.scaler.offset, 0, channel, 0)
        self._rescaled = True

    def _hear(self, channel: int, gain: float, shift: float) -> None:
        self.stale.add(channel)

    def _whole(self, rows: "Rows") -> "Rows":
        if not self.grouper:
            from isapca.monitor.grouping import Grouper

            self.grouper = Grouper(self.n_channels)
        return self.grouper.whole(rows)

    def _step(self, whole: "Rows", given: "Rows") -> None:
        model, self.slot = self.model, whole.slot_of(whole.count - 1)
        self._prepare(whole)
        if self._rescaled or whole is not given or not self.shared:
            model.see(whole)
        self._rescaled = False
        self.sensors.check(whole, model.scaler.missing)
        if not self._grouped or self._tuned != self.sensitivity:
            self._group()
        highest = self._track(whole.count) if model.age else 0.0
        if highest > 1 or self.alarms.open:
            self.alarms.judge(whole, highest)
        self.latest = highest if highest <= 1 or self.raised() else 1.0
        self._learn(whole.count)
        if self._rescaled or (self.shared and whole is not given):
            model.see(given if self.shared else whole)
        if not self.shared and (self.learning != "frozen" or self.left or self.unsettled):
            model.learn(whole, self.restraint())

    def _prepare(self, rows: "Rows") -> None:
        if self.moving:
            from isapca.monitor.requests import move

            move(self, rows)
        for channel in list(self.stale) if self.stale and self.model.age else ():
            self._convert(channel)

    def _convert(self, channel: int) -> None:
        """Takes a channel's ranges into the model's coordinates. If those are too narrow, they give way."""
        ranges, scaler = self.ranges, self.model.scaler
        if scaler.unread[channel]:
            return
        if scaler.scale[channel] > _WOKEN * ranges.scale[channel] and not (self.left or self.alarms.open):
            # It has woken up within its limits, and the basis will turn towards it.
            self.unsettled, self.drift = max(self.unsettled, SETTLING_ROWS), Drift()
            self.regroup()
        fits = ranges.fits(channel, scaler)
        if not fits and ranges.scale[channel] and not self.left:
            self.rescale(channel, ranges.origin[channel], ranges.scale[channel])
        else:
            ranges.convert(channel, scaler, fits)
            if not fits and self.left < SETTLING_ROWS < ranges.age:
                self.homeless.add(channel)
                self.settle(channel)
        self.stale.remove(channel)
        self.resolve(channel)
        if ranges.modes[channel] == LOST:
            self.regroup()

    def _group(self) -> None:
        ranges, lost, alarmed = self.ranges, set(self.sensors.lost) | self.stale, self.alarms.channels()
        ranges.set_modes((ALARMED, alarmed), (SETTLING, self.settling), (LOST, lost))
        suspects = alarmed + [channel for channel in self.sensors.stuck if channel not in alarmed]
        self.residuals.leave_out(lost if self.model.age else (), [each for each in suspects if each not in lost])
        for signal in ranges.signals:
            signal.scored = ALARMED if self.left else SETTLING
        if self.unsettled and not self.left:
            ranges.residual.scored = WATCHED
        ranges.tune(self.sensitivity)
        self._grouped, self._tuned = True, self.sensitivity

    def _track(self, rows: int) -> float:
        ranges, kernel = self.ranges, monitor.current()
        ranges.begin(rows)
        highest = kernel.track(kernel.steps(self.model.block, self.series), None, ranges.roughness, ranges)
        self.series = kernel.medians(self.model.block, self.series)
        highest = max(highest, kernel.track(self.series, self.model.scaler.offset, ranges.value, ranges))
        self._drift_rows += rows
        total = kernel.energy(self.series) if self._drift_rows >= _DRIFT_ROWS else 0
        self.residuals.take(self.series)
        if total:
            self._drift(kernel.energy(self.series) / rows, total / rows)
        return max(highest, kernel.track(self.series, None, ranges.residual, ranges))

    def _drift(self, unexplained: float, total: float) -> None:
        """A cycle passes through its mean, where there is little to explain. So the total is at least its average."""
        drift, self._drift_rows = self.drift, 0
        self._total += (total - self._total) * (_DRIFT_ROWS / max(self.ranges.age, _DRIFT_ROWS) if self._total else 1)
        explained = max(0.0, 1 - unexplained / max(total, self._total))
        if not self.sensors.lost and drift.update(explained, _DRIFT_ROWS) and not self.left:
            self.tell("drift", explained=round(drift.recent, 3), usual=round(drift.usual, 3), degrees=drift.degrees())

    def _restrain(self, block: "Stack") -> None:
        """The model does not learn a fault in a few channels. If more are in alarm, the process has moved."""
        if not self._grouped:
            self._group()
        if self.residuals.room >= 0:
            self.residuals.replace(block, self.alarms.channels())

    def _learn(self, rows: int) -> None:
        due = self.ranges.due(rows)
        if self.left:
            self._commission(rows)
        elif self.unsettled or self.settling:
            self._count_down(rows)
        elif due:
            self._lesson()

    def _commission(self, rows: int) -> None:
        ranges, before = self.ranges, self.left
        self.left = max(0, before - rows)
        if self.left <= self.commission // 2 < before:
            kernels.current().clear(ranges.residual.peaks, BITS)  # the first half met a poor model
        if not self.left:
            ranges.epoch_left += ranges.since + 1
            ranges.learn(0)
            ranges.tune(self.sensitivity)
            for channel in range(self.n_channels):
                self.homeless.add(channel)
                self.settling[channel] = SETTLING_ROWS
                if ranges.modes[channel] != LOST:
                    self._settled(channel)
            self.tell("commissioned")

    def _count_down(self, rows: int) -> None:
        if self.ranges.due(0) or 0 < self.unsettled <= rows:
            self._lesson()
        if 0 < self.unsettled <= rows:
            self.regroup()
        self.unsettled = max(0, self.unsettled - rows)
        for channel in list(self.settling):
            if self.ranges.modes[channel] != LOST:
                self.settling[channel] -= rows
                if self.settling[channel] <= 0:
                    self.ranges.take_in(channel)
                    self._settled(channel)

    def _settled(self, channel: int) -> None:
        homeless = channel in self.homeless
        if homeless:
            self.homeless.remove(channel)
            self.sensors.excuse(channel, self.ranges.age)
        del self.settling[channel]
        self.ranges.mark(channel, homeless)
        self.regroup()

    def _lesson(self) -> None:
        ranges, alarms = self.ranges, self.alarms
        for alarm in alarms.open:
            alarms.hold_back(alarm, IN_ALARM)
        for channel in self.sensors.lost:
            ranges.pace(channel, 0)
        for channel in self.settling:
            ranges.take_in(channel)
        if ranges.learn(0 if self.learning == "frozen" else 1):
            alarms.forgive()
        ranges.tune(self.sensitivity)
        for channel in set(monitor.current().above(ranges.value.edges, ranges.told)):
            self._creep(channel)
        alarms.lately = alarms.channels()

    def _creep(self, channel: int) -> None:
        ranges = self.ranges
        low, high = ranges.usual(ranges.value, channel)
        edge = high if high > kernels.current().get(ranges.told, 0, channel) else low
        value = ranges.in_units(ranges.value, channel, edge)
        known = channel in self.settling or channel in self.alarms.lately  # an alarm has said more than this would
        if not known and abs(value - ranges.home[channel]) > _STEP_ROOM * self.sensors.steps[channel]:
            self.tell("creep", channel, value=value, by=value - ranges.home[channel])
        ranges.mark(channel, False)
