"""A monitor as JSON values and float32 arrays, for checkpoints and files. It moves between kernel sets."""

from isapca import kernels

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.monitor.watcher import Watcher

    State = dict[str, Any]

VERSION = 2
_ALARM = "channel why low high scale rows peak raised moved"
COUNTS = (
    ("watcher", "left unsettled"),
    ("ranges", "age since epoch_left youngest"),
    ("drift", "recent usual variance rows active"),
)
ARRAYS = ("ranges", "origin scale home"), ("sensors", "steps")


def fields(watcher: "Watcher", groups: "tuple[tuple[str, str], ...]") -> "list[tuple[object, str]]":
    return [(getattr(watcher, owner, watcher), name) for owner, names in groups for name in names.split()]


def stacks(watcher: "Watcher") -> "State":
    return dict(watcher.ranges.stacks(), longest=watcher.sensors.longest)


def save(watcher: "Watcher") -> "State":
    kernel, model = kernels.current(), watcher.model
    state: State = {"version": VERSION, "channels": watcher.n_channels, "seen": model.n_samples_seen_}
    for owner, name in fields(watcher, COUNTS + ARRAYS):
        state[name] = getattr(owner, name)
    for name, stack in stacks(watcher).items():
        state[name] = kernel.unpack(stack)
        kernel.poll()
    state["alarms"] = [[getattr(alarm, name) for name in _ALARM.split()] for alarm in watcher.raised()]
    state.update(settling=list(watcher.settling.items()), spent=list(watcher.alarms.spent.items()))
    state.update(homeless=list(watcher.homeless), constant=list(watcher.sensors.constant))
    if model.age and not watcher.shared:
        state["model"] = model.state()
    return state
