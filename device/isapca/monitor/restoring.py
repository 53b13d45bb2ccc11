"""Checks a monitor's state, and takes it up."""

import sys
from array import array

from isapca import kernels, models
from isapca.kernels.monitor import FAR, HIGH, PEAKS, RECENT
from isapca.monitor.alarms import Alarm
from isapca.monitor.ranges import PARTS
from isapca.monitor.sensors import LONGEST
from isapca.monitor.watcher import ALARM, COUNTS, VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.model import Model
    from isapca.monitor.watcher import Watcher

    State = dict[str, Any]

_LARGEST = 3.4e38


def restore(watcher: "Watcher", state: "State") -> None:
    if state.get("channels") != watcher.n_channels and state.get("version") in (1, VERSION):
        raise ValueError("this monitor is for other channels: it has %r" % (state.get("channels"),))
    try:
        if state.get("version") == 1:
            from isapca.monitor.migration import migrate

            del sys.modules["isapca.monitor.migration"], sys.modules["isapca.monitor"].migration  # it is needed once
            state = migrate(state, watcher.commission)
            if not state:
                return watcher.relearn()
        if state.get("version") != VERSION:
            raise ValueError("this monitor has version %r, and this ISAPCA reads %d" % (state.get("version"), VERSION))
        alarms = _checked(watcher, state)
        model = watcher.model if watcher.shared else _own_model(watcher.model, state.get("model"))
    except (KeyError, TypeError, IndexError, ArithmeticError) as error:
        raise ValueError("the monitor is damaged: %r" % error)
    # Nothing may fail from here on.
    if watcher.ranges.age or not watcher.shared:
        watcher.start(model)
    _fill(watcher, state, alarms)
    _adopt_coordinates(watcher, state)
    if state["seen"] != model.n_samples_seen_ and not watcher.left:
        _change_model(watcher)


def _own_model(present: "Model", saved: "State | None") -> "Model":
    k, width, half_life = present.n_components, present.width, present.half_life
    if saved and (saved["n_components"], saved["channels"]) == (k, width):
        return models.restore(dict(saved, half_life=half_life))
    return models.create(k, width, half_life, 0)


def _checked(watcher: "Watcher", state: "State") -> "list[Alarm]":
    width, alarms = watcher.n_channels, []
    for name in PARTS + ("origin", "scale", "home", "steps", "longest"):
        size, most = (PEAKS * width, 8 * FAR) if name in PARTS else (width, 1 << 30 if name == "longest" else _LARGEST)
        if len(state[name]) != size or not all(-most <= x <= most for x in state[name]):
            raise ValueError("the monitor's %s is damaged" % name)
    for values in state["alarms"]:
        alarms.append(Alarm(*values[:5]))
        for name, value in zip(ALARM.split(), values):
            setattr(alarms[-1], name, value)
    channels = [each[0] for each in state["alarms"] + state["settling"] + state["spent"]] + state["constant"]
    counts = [state[name] for _, names in COUNTS for name in names.split()] + [state["seen"]]
    if min(counts) < -1 or min(state["scale"]) <= 0 or not all(channel in range(width) for channel in channels):
        raise ValueError("the monitor's counts are damaged")
    return alarms


def _fill(watcher: "Watcher", state: "State", alarms: "list[Alarm]") -> None:
    for part, names in COUNTS:
        for name in names.split():
            setattr(getattr(watcher, part, watcher), name, state[name])
    kernel, ranges, sensors = kernels.current(), watcher.ranges, watcher.sensors
    for name, part in ranges.parts().items():
        kernel.pack(state[name], part)
    kernel.pack(state["longest"], kernel.vector(sensors.runs, LONGEST))
    ranges.home, sensors.steps = array("f", state["home"]), array("f", state["steps"])
    watcher.settling, watcher.alarms.spent = dict(state["settling"]), dict(state["spent"])
    sensors.constant = set(state["constant"])
    watcher.alarms.open = [alarm for alarm in alarms if alarm.why != "limit"]
    passed = [alarm.channel for alarm in alarms if alarm.why == "limit"]
    for alarm in watcher.limits.alarms if watcher.limits else ():
        alarm.raised = alarm.channel in passed
    watcher.tune()


def _adopt_coordinates(watcher: "Watcher", state: "State") -> None:
    """The ranges go into the model's coordinates. A model that has none yet, or none that can hold them, gives way."""
    ranges, scaler = watcher.ranges, watcher.model.scaler
    watcher.detach()
    for channel, (origin, scale) in enumerate(zip(state["origin"], state["scale"])):
        gain, shift = scale / scaler.scale[channel], (origin - scaler.origin[channel]) / scaler.scale[channel]
        fits = not scaler.unread[channel] and ranges.extent(channel, gain, shift) < FAR
        if not fits and watcher.is_learning(channel):
            ranges.convert(channel, 0, 0)
        elif not fits:
            scaler.resize(channel, origin, scale, 1.0)
            kernels.current().put(scaler.offset, 0, channel, 0)
        elif (gain, shift) != (1, 0):
            ranges.convert(channel, gain, shift)
        watcher.resolve(channel)
    watcher.attach()


def _change_model(watcher: "Watcher") -> None:
    """A residual's range belongs to the model that it was learned on. The others hold on any."""
    ranges, rows = watcher.ranges, watcher.commission
    for field in HIGH, PEAKS, RECENT:
        ranges.clear_residuals(field)
    ranges.age = min(ranges.age, max(watcher.model.n_samples_seen_, rows))
    watcher.unsettled, ranges.epoch_left = rows, min(ranges.epoch_left, rows)
