"""Checks a monitor's state, and takes it up."""

import sys
from array import array

from isapca import kernels, models
from isapca.kernels.monitor import BITS, FAR
from isapca.monitor.alarms import Alarm
from isapca.monitor.state import ARRAYS, COUNTS, VERSION, fields, stacks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.model import Model
    from isapca.monitor.state import State
    from isapca.monitor.watcher import Watcher


def restore(watcher: "Watcher", state: "State") -> None:
    if state.get("channels") != watcher.n_channels and state.get("version") in (1, VERSION):
        raise ValueError("this monitor is for other channels: it has %r" % (state.get("channels"),))
    try:
        if state.get("version") == 1:
            from isapca.monitor.migration import migrate

            del sys.modules["isapca.monitor.migration"], sys.modules["isapca.monitor"].migration  # it is needed once
            state = migrate(state, watcher.commission)
        if state.get("version") != VERSION:
            raise ValueError("this monitor has version %r, and this ISAPCA reads %d" % (state.get("version"), VERSION))
        alarms = _checked(watcher, state)
        model = watcher.model if watcher.shared else _own_model(watcher.model, state.get("model"))
    except (KeyError, TypeError, IndexError, ArithmeticError) as error:
        raise ValueError("the monitor is damaged: %r" % error)
    # Nothing may fail from here on.
    if watcher.ranges.age:
        watcher.start(model)
    elif not watcher.shared:
        watcher.attach(model)
    _fill(watcher, state, alarms)
    if state["seen"] != model.n_samples_seen_ and not watcher.left:
        _change_model(watcher)


def _own_model(present: "Model", saved: "State | None") -> "Model":
    k, width, half_life = present.n_components, present.width, present.half_life
    if saved and (saved["n_components"], saved["channels"]) == (k, width):
        return models.restore(dict(saved, half_life=half_life))
    return models.create(k, width, half_life, 0)


def _checked(watcher: "Watcher", state: "State") -> "list[Alarm]":
    width, alarms = watcher.n_channels, []
    for name in list(stacks(watcher)) + [name for _, name in fields(watcher, ARRAYS)]:
        values, most = state[name], FAR * 8 if "." in name else 3.4e38
        sides = 2 if "." in name and not name.endswith("level") else 1
        if len(values) != sides * width or not all(-most <= x <= most for x in values):
            raise ValueError("the monitor's %s is damaged" % name)
    for values in state["alarms"]:
        alarms.append(Alarm(*values[:5]))
        alarms[-1].rows, alarms[-1].peak, alarms[-1].raised, alarms[-1].moved = values[5:]
    channels = [each[0] for each in state["alarms"] + state["settling"] + state["spent"]]
    counts = [state[name] for _, name in fields(watcher, COUNTS)] + [state["seen"]]
    if min(counts) < -1 or not all(
        channel in range(width) for channel in channels + state["homeless"] + state["constant"]
    ):
        raise ValueError("the monitor's counts are damaged")
    return alarms


def _fill(watcher: "Watcher", state: "State", alarms: "list[Alarm]") -> None:
    for owner, name in fields(watcher, COUNTS):
        setattr(owner, name, state[name])
    for owner, name in fields(watcher, ARRAYS):
        setattr(owner, name, array("f", state[name]))
    for name, stack in stacks(watcher).items():
        kernels.current().pack(state[name], stack)
    watcher.settling, watcher.alarms.spent = dict(state["settling"]), dict(state["spent"])
    watcher.homeless, watcher.sensors.constant = set(state["homeless"]), set(state["constant"])
    watcher.alarms.open = [alarm for alarm in alarms if alarm.why != "limit"]
    watcher.ranges.tune(watcher.sensitivity)
    passed = [alarm.channel for alarm in alarms if alarm.why == "limit"]
    for alarm in watcher.limits.alarms if watcher.limits else ():
        alarm.raised = alarm.channel in passed


def _change_model(watcher: "Watcher") -> None:
    """A residual's range belongs to the model that it was learned on. The others hold on any."""
    ranges, rows = watcher.ranges, watcher.commission
    for stack in ranges.residual.edges, ranges.residual.peaks, ranges.residual.recent:
        kernels.current().clear(stack, BITS)
    ranges.age = min(ranges.age, max(watcher.model.n_samples_seen_, rows))
    watcher.unsettled, ranges.epoch_left = rows, min(ranges.epoch_left, rows)
