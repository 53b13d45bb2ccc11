"""Turns high scores into an alarm for each channel, and says what is wrong with it."""

from isapca import kernels
from isapca.kernels.monitor import GROUP, LEVEL, RESIDUAL, ROUGHNESS, SCORE, VALUE
from isapca.monitor.sensors import column

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.monitor.watcher import Watcher
    from isapca.rows import Rows

# An alarm ends after some rows well under the limit, or more rows just under it.
_CLEAR, _CLEAR_ROWS, _LOW_ROWS = 0.8, 32, 128
MOVED_ROWS = 1024  # an alarm that lasts so long is told again. It is also the least patience
LASTING = 16  # a state is learned once its channel has been in alarm for 1/16 of the monitor's age
RETURNS = 4  # or so many times: what keeps coming back is a state too
FADE = 0.9  # of both counts, this share outlives an epoch
HELD = 8  # that last alarm still stays on for 1/8 of the patience. If it is shorter, the next is learned at once
IN_ALARM = 0.15  # the pace at which a channel in alarm widens its ranges, beside the others'
MATURE = 6500  # rows. In a plain alarm none widens faster than at this age: the fault would be learned before it showed
PASSING = 8192  # rows. A monitor younger than this has seen little, and learns from what comes and goes by itself
KNEE = 2  # a score. Up to here an alarm is marginal
HUSH_ROWS = 64  # after a new alarm, the other residuals still hold its traces
_LEAST_SHARE = 0.15  # a channel with less in its residual is a component by itself, with no others to be in step with
_MOST_NEW = 4  # alarms from one block, so that a stop of the whole plant floods nothing


class Alarm:
    """`low` and `high` are the limits that it broke, and `scale` the model's at the time, in the channel's units."""

    def __init__(self, channel: int, why: str, low: float, high: float, scale: float) -> None:
        self.channel, self.why, self.low, self.high, self.scale = channel, why, low, high, scale
        self.rows = self.clear_rows = self.low_rows = 0
        self.score = self.peak = 0.0
        self.raised = self.moved = False

    def over(self, score: float, rows: int) -> bool:
        """Takes the highest score of the next rows, and says whether the alarm has ended."""
        self.score, self.peak, self.rows = score, max(self.peak, score), min(self.rows + rows, 1 << 29)
        self.clear_rows = self.clear_rows + rows if score < _CLEAR else 0
        self.low_rows = self.low_rows + rows if score <= 1 else 0
        return self.clear_rows >= _CLEAR_ROWS or self.low_rows >= _LOW_ROWS


class Alarms:
    """`open` has the oldest first. `spent` is the share of the monitor's patience that earlier alarms have used."""

    def __init__(self, watcher: "Watcher") -> None:
        self._watcher, self._ranges = watcher, watcher.ranges
        self.open: list[Alarm] = []
        self.spent: dict[int, float] = {}
        self.lately: list[int] = []  # the channels that have been in alarm since the last lesson
        self._hush, self._waited, self._learned_at = 0, False, -2 * HUSH_ROWS

    def channels(self) -> "list[int]":
        return [alarm.channel for alarm in self.open]

    def scores(self, channel: int) -> "list[float]":
        """Those of its value, its residual and its roughness."""
        return [self._ranges.get(SCORE + signal, channel) for signal in (VALUE, RESIDUAL, ROUGHNESS)]

    def judge(self, rows: "Rows", highest: float) -> None:
        # With no other alarm open, the first group over the limit is where a new one began.
        fresh = not self.open
        hushed, self._hush = self._hush, max(0, self._hush - rows.count)
        if highest > 1:
            self._find(rows, hushed)
        for alarm in self.open[:]:
            if alarm.channel not in self._watcher.sensors.lost:
                self._follow(alarm, rows, fresh)
            kernels.current().poll()

    def forgive(self) -> None:
        """An epoch has passed."""
        for channel in self.spent:
            self.spent[channel] *= FADE

    def hold_back(self, alarm: Alarm, share: float) -> None:
        """Slows a channel's next lesson. The haste of youth is only for alarms that barely passed their limit."""
        ranges = self._ranges
        if self._watcher.learning != "always":
            haste = max(max(ranges.age, ranges.youngest) / MATURE, (KNEE / max(1, alarm.peak)) ** 2)
            ranges.pace(alarm.channel, share * min(1, haste))

    def close(self, alarm: Alarm, cause: str) -> None:
        watcher = self._watcher
        self.open.remove(alarm)
        self.hold_back(alarm, max(IN_ALARM, min(1, PASSING / (self._ranges.age + 1))))
        if alarm.raised:
            watcher.tell("alarm_end", alarm.channel, rows=alarm.rows, peak=round(alarm.peak, 2), cause=cause)
        watcher.regroup()

    def _beyond(self, signal: int, score: float) -> "list[int]":
        known, over = self.channels(), kernels.current().beyond(self._ranges.table, SCORE + signal, score)
        kernels.current().poll()
        return [channel for channel in over if channel not in known]

    def _find(self, rows: "Rows", hushed: int) -> None:
        """A fault shows in every residual, so those raise one alarm at a time, and only if nothing plainer does."""
        for channel in set(self._beyond(VALUE, 1) + self._beyond(ROUGHNESS, 1)):
            self._begin(channel, self._plain_fault(rows, channel))
        over = [] if hushed or self._hush or self._watcher.residuals.room < 0 else self._apart(1)
        if over:
            # The culprit may pass its limit a little after those that it has disturbed.
            culprit = max(over if self._waited else self._apart(_CLEAR / 2), key=self._oddness)
            self._waited = culprit not in over
            if self._waited:
                self._hush = max(0, _CLEAR_ROWS - rows.count)
            else:
                self._begin(culprit, "apart")

    def _apart(self, score: float) -> "list[int]":
        share = self._watcher.residuals.share
        return [channel for channel in self._beyond(RESIDUAL, score) if share(channel) > _LEAST_SHARE]

    def _oddness(self, channel: int) -> float:
        """How much of the block's mean squared error goes away if this channel alone is corrected."""
        watcher = self._watcher
        total = sum(kernels.current().unpack(kernels.current().vector(watcher.series, channel)))
        return total * total / watcher.residuals.share(channel)

    def _plain_fault(self, rows: "Rows", channel: int) -> str:
        ranges, (value, _, roughness) = self._ranges, self.scores(channel)
        low, high = ranges.in_units(VALUE, channel, *ranges.usual(VALUE, channel))
        latest = column(rows, len(ranges.modes), channel, max(0, rows.count - 2 * GROUP)) or [low]
        if value < roughness or (min(latest) < low and max(latest) > high and roughness > _CLEAR):
            return "noisy"
        return "high" if 2 * ranges.get(LEVEL, channel) > sum(ranges.usual(VALUE, channel)) else "low"

    def _begin(self, channel: int, why: str) -> None:
        ranges, signal = self._ranges, _signal(why)
        low, high = ranges.in_units(signal, channel, *ranges.limits(signal, channel))
        self.open.append(Alarm(channel, why, low, high, self._watcher.model.scaler.scale[channel]))
        self.lately.append(channel)
        self._hush = HUSH_ROWS
        self._watcher.regroup()
        kernels.current().poll()

    def _follow(self, alarm: Alarm, rows: "Rows", fresh: bool) -> None:
        watcher, channel = self._watcher, alarm.channel
        ended = alarm.over(max(self.scores(channel)), rows.count)
        if not alarm.raised and alarm.score > 1 and alarm.rows > watcher.delay and len(watcher.events) < _MOST_NEW:
            self._raise(alarm, rows, fresh)
        if ended:
            self._end(alarm)
        elif alarm.raised:
            held = HELD * alarm.rows >= self._patience() or self.spent.get(channel, 0) >= 1
            # A state that shows in many channels is learned by all of them.
            joins = 0 <= watcher.slot - self._learned_at <= HUSH_ROWS and watcher.residuals.room < len(watcher.settling)
            learned = joins or (held and self._spent(alarm) >= 1)
            if not alarm.moved and (learned or alarm.rows >= MOVED_ROWS):
                alarm.moved = True
                watcher.tell("moved", channel, rows=alarm.rows, peak=round(alarm.peak, 2))
            if learned:
                self.spent.pop(channel, None)
                self._learned_at = self._learned_at if joins else watcher.slot
                self.close(alarm, "learned")
                watcher.settle(channel)

    def _patience(self) -> int:
        return MOVED_ROWS if self._watcher.learning == "always" else max(MOVED_ROWS, self._ranges.age // LASTING)

    def _spent(self, alarm: Alarm) -> float:
        """The share of the monitor's patience that the channel has used. At 1 its state is learned."""
        if self._watcher.learning == "frozen":
            return 0.0
        return self.spent.get(alarm.channel, 0) + max(alarm.rows / self._patience(), 1 / RETURNS)

    def _end(self, alarm: Alarm) -> None:
        ranges, channel, signal = self._ranges, alarm.channel, _signal(alarm.why)
        if alarm.raised:
            self.spent[channel] = self._spent(alarm)
        if alarm.low <= ranges.in_units(signal, channel, ranges.get(LEVEL + signal, channel))[0] <= alarm.high:
            self.close(alarm, "recovered")
            scaler = self._watcher.model.scaler
            if scaler.scale[channel] > 2 * alarm.scale:  # which would blunt the channel for many half-lives
                scaler.resize(channel, scaler.mean(channel), alarm.scale, 1.0)
        else:
            self.close(alarm, "learned")

    def _raise(self, alarm: Alarm, rows: "Rows", fresh: bool) -> None:
        ranges, watcher, channel, why = self._ranges, self._watcher, alarm.channel, alarm.why
        signal, readings = _signal(why), column(rows, watcher.n_channels, channel)
        low, high = ranges.in_units(signal, channel, *ranges.usual(signal, channel))
        if why == "noisy":
            readings = [abs(a - b) for a, b in zip(readings, readings[1:])] or [0.0]
        medians = [_median(readings[start : start + GROUP]) for start in range(0, len(readings), GROUP)]
        kernels.current().poll()
        over = kernels.current().beyond(ranges.worst, 0, 1.0) if fresh else None
        group = over[0] if over else ranges.groups - 1
        row, value = GROUP * group + GROUP - 1, min(medians) if why == "low" else max(medians)
        if why == "apart":
            value, scaled = medians[min(group, len(medians) - 1)], kernels.current().get(watcher.series, channel, group)
            (residual,) = ranges.in_units(signal, channel, scaled)
            low, high = (value + (edge - residual) / watcher.residuals.share(channel) for edge in (low, high))
        alarm.raised, alarm.rows = True, rows.count - row
        watcher.tell(
            "alarm", channel, rows.slot_of(row), score=round(alarm.score, 2), why=why, value=value, expected=[low, high]
        )


def _signal(why: str) -> int:
    return RESIDUAL if why == "apart" else ROUGHNESS if why == "noisy" else VALUE


def _median(values: "list[float]") -> float:
    ordered = sorted(values)
    return (ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2
