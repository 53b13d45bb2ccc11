"""Plain high and low limits. They hold from the first row, for every reading, and are never learned."""

from isapca.monitor.alarms import Alarm

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.monitor.watcher import Watcher
    from isapca.rows import Rows

_SCORE = 2.0  # of a reading beyond a limit
_NONE = 3e38


class Limits:
    """`alarms` has one for each limited channel. It is open while it is `raised`."""

    def __init__(self, names: "list[str]", high: "dict[str, float]", low: "dict[str, float]") -> None:
        self.alarms = []
        for name in sorted(set(high) | set(low)):
            if name not in names:
                raise ValueError("there is a limit for %r, which is not a channel" % (name,))
            if not low.get(name, -_NONE) < high.get(name, _NONE):
                raise ValueError("the low limit of %r must be under its high limit" % (name,))
            self.alarms.append(Alarm(names.index(name), "limit", low.get(name, -_NONE), high.get(name, _NONE), 0))
        self.beyond: list[int] = []  # the rows of the last block that count as beyond a limit

    def check(self, watcher: "Watcher", rows: "Rows") -> float:
        """Returns the rows' highest score."""
        self.beyond = []
        for alarm in self.alarms:
            self._check(watcher, rows, alarm)
        return _SCORE if self.beyond else 0.0

    def _check(self, watcher: "Watcher", rows: "Rows", alarm: Alarm) -> None:
        width, alarm.score = watcher.n_channels, 0.0
        for row in range(rows.count):
            value = rows.values[row * width + alarm.channel]
            if alarm.low <= value <= alarm.high:
                if (alarm.raised or alarm.rows) and alarm.over(0.0, 1):
                    self._end(watcher, alarm, rows.slot_of(row))
            elif value - value == 0:
                alarm.over(_SCORE, 1)
                if not alarm.raised and alarm.rows > watcher.delay:
                    alarm.raised, alarm.rows = True, 1
                    why, limit = ("over", alarm.high) if value > alarm.high else ("under", alarm.low)
                    slot = rows.slot_of(row)
                    watcher.tell("alarm", alarm.channel, slot, score=_SCORE, why=why, value=value, limit=limit)
                if alarm.raised:
                    self.beyond.append(row)

    def _end(self, watcher: "Watcher", alarm: Alarm, slot: int) -> None:
        if alarm.raised:
            watcher.tell("alarm_end", alarm.channel, slot, rows=alarm.rows, peak=_SCORE, cause="within")
        alarm.raised, alarm.rows = False, 0
