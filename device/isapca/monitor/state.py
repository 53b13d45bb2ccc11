"""A monitor as a flat dict of numbers and float32 arrays, for checkpoints. It moves between kernel sets."""

from array import array

from isapca import kernels
from isapca.monitor.alarm import Alarm
from isapca.monitor.reference import Reference
from isapca.monitor.signals import Signals
from isapca.monitor.table import FIELDS, LEVEL, MEAN, PREVIOUS, SLOW_VARIANCE, STEP_VARIANCE, VARIANCE
from isapca.pca import ISAPCA
from isapca.subspace import Subspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VERSION = 1
_COLUMNS = {"mean": MEAN, "level": LEVEL, "variance": VARIANCE, "step": STEP_VARIANCE, "slow": SLOW_VARIANCE}
_REFERENCE = ("seen", "left", "trial", "learned", "limit", "spe_variance", "weight")
_DRIFT = ("recent", "usual", "variance", "rows", "active")
_ALARM = ("rows", "peak", "lost", "raised", "moved")


def save(monitor: "Any") -> "dict[str, Any]":
    state = {"version": VERSION, "channels": monitor.n_channels, "components": monitor.n_components}
    reference, alarm = monitor.reference, monitor.open
    if not reference:
        for name, value in monitor.first.state().items():
            state["first." + name] = value
        return state
    signals, unpack = reference.signals, kernels.current().unpack
    state.update(origin=signals.origin, scale=signals.scale, patience=reference.stuck.patience)
    state.update(still=_floats(signals.still), patchy=_floats(reference.patchy))
    subspace = signals.subspace
    state.update(basis=unpack(subspace.basis), sums=unpack(subspace.sums), variances=_floats(subspace.variances))
    for name, field in _COLUMNS.items():
        state[name] = _floats(signals.table.column(field))
    for prefix, owner, names in (
        ("", reference, _REFERENCE),
        ("drift.", reference.drift, _DRIFT),
        ("alarm.", alarm, _ALARM),
    ):
        for name in names if owner else ():
            state[prefix + name] = getattr(owner, name) + 0
    if alarm:
        state["alarm.channels"] = _floats(alarm.channels)
    return state


def _floats(values: "Any") -> array:
    kernels.current().poll()
    return array("f", list(values))


def restore(monitor: "Any", state: "dict[str, Any]") -> None:
    """Raises ValueError, and leaves the monitor as it was, unless the state is whole and fits."""
    if state.get("version") != VERSION:
        raise ValueError("this monitor has version %r, and this ISAPCA reads %d" % (state.get("version"), VERSION))
    if (state.get("channels"), state.get("components")) != (monitor.n_channels, monitor.n_components):
        raise ValueError("this monitor is for other channels or another number of components")
    first = reference = alarm = None
    try:
        if "alarm.rows" in state:
            alarm = Alarm(0)
            _fill(alarm, state, "alarm.", _ALARM)
            alarm.channels = [int(i) % monitor.n_channels for i in state["alarm.channels"]]
        if "first.version" in state:
            first = ISAPCA.from_state({name[6:]: state[name] for name in state if name.startswith("first.")})
        else:
            reference = _reference(state, monitor)
    except (KeyError, TypeError) as error:
        raise ValueError("the monitor is damaged: %r" % error)
    monitor.first, monitor.reference, monitor.open = first, reference, alarm


def _fill(owner: "Any", state: "dict[str, Any]", prefix: str, names: "tuple[str, ...]") -> None:
    for name in names:
        setattr(owner, name, type(getattr(owner, name))(state[prefix + name]))


def _reference(state: "dict[str, Any]", monitor: "Any") -> Reference:
    def read(name: str, size: int) -> array:
        values = array("f", state[name])
        if len(values) != size or not all(x - x == 0 for x in values) or (name == "scale" and min(values) <= 0):
            raise ValueError("the monitor's %s is damaged" % name)
        return values

    kernel, width, k = kernels.current(), monitor.n_channels, monitor.n_components
    subspace = Subspace(k, width)
    subspace.basis, subspace.sums = kernel.pack(read("basis", k * width), k), kernel.pack(read("sums", k * width), k)
    subspace.variances = read("variances", k)
    still = bytearray([x != 0 for x in read("still", width)])
    signals = Signals(monitor.table, read("origin", width), read("scale", width), still, subspace)
    reference = Reference(signals, monitor.half_life, 0, 0)
    reference.stuck.patience = read("patience", width)
    reference.patchy = bytearray([x != 0 for x in read("patchy", width)])
    _fill(reference, state, "", _REFERENCE)
    _fill(reference.drift, state, "drift.", _DRIFT)
    columns = {field: read(name, signals.count) for name, field in _COLUMNS.items()}
    # The table is the monitor's own, so nothing may fail from here on.
    for field in range(FIELDS):
        signals.assign(field, columns.get(MEAN if field == PREVIOUS else field) or [0] * signals.count)
    signals.tune(signals.count)
    return reference
