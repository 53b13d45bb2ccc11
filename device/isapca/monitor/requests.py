"""What a person may tell a monitor, or ask it. Most boards never load this."""

from isapca import kernels
from isapca.kernels import FINEST
from isapca.kernels.monitor import LEVEL, RESIDUAL, SETTLING, VALUE
from isapca.monitor.ranges import HASTE, NO_HOME
from isapca.monitor.sensors import coarsest, column

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.monitor.watcher import Watcher
    from isapca.rows import Rows

_CHASE_ROWS = 32  # a limit runs ahead of a change while that shows, as if for this long


def accept(watcher: "Watcher", name: "str | None") -> None:
    names, rows = list(watcher.names), watcher.commission // 2
    if name is not None and name not in names:
        raise ValueError("there is no channel %r" % (name,))
    channels = range(len(names)) if name is None else [names.index(name)]
    for alarm in watcher.alarms.open[:]:
        if alarm.channel in channels:
            watcher.alarms.close(alarm, "accepted")
            watcher.alarms.spent.pop(alarm.channel, None)
            if alarm.why in ("high", "low"):
                watcher.moving.append(alarm)
    if name is None:
        watcher.left = max(watcher.left, rows)
        watcher.regroup()
    else:
        watcher.ranges.home[channels[0]] = NO_HOME
        watcher.settle(channels[0], rows)


def move(watcher: "Watcher", rows: "Rows") -> None:
    """An accepted level takes its ranges and the model's mean along, so it is watched as keenly as the old one."""
    while watcher.moving:
        alarm = watcher.moving.pop()
        channel, readings = alarm.channel, sorted(column(rows, watcher.n_channels, alarm.channel))
        if readings:
            mean, scaler = readings[len(readings) // 2], watcher.model.scaler
            scaler.resize(channel, scaler.mean(channel), max(alarm.scale, FINEST * abs(mean)), 1.0)
            scaler.origin[channel] = mean  # behind the back of the ranges, which so move with it
            watcher.ranges.put(LEVEL, channel, 0)
    watcher.model.see(rows)


def smallest_changes(watcher: "Watcher") -> "list[float | None]":
    ranges, changes = watcher.ranges, []
    chase = 0 if watcher.learning == "frozen" else ranges.widening(_CHASE_ROWS)

    def room(signal: int, channel: int) -> float:
        low, high = ranges.limits(signal, channel)
        level = ranges.get(LEVEL + signal, channel)
        return max(high - level, level - low) * watcher.model.scaler.scale[channel] * (1 + chase * HASTE[signal])

    for channel in range(watcher.n_channels):
        change = None
        if not (watcher.left or watcher.model.scaler.unread[channel] or ranges.modes[channel] >= SETTLING):
            change = room(VALUE, channel)
            if not watcher.unsettled:
                change = min(change, room(RESIDUAL, channel) / watcher.residuals.share(channel))
            if channel in watcher.sensors.constant and not watcher.sensors.steps[channel]:
                change = max(change, coarsest(ranges.home[channel]))  # a smaller first step would pass for resolution
        changes.append(change)
        kernels.current().poll()
    return changes
