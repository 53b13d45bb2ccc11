"""Turns a monitor's version 1 state into version 2: each channel's variances give the ranges that it would have had."""

from array import array
from math import sqrt

from isapca.kernels import FINEST, SMALLEST
from isapca.monitor.ranges import YOUNGEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_REACH = 3  # standard deviations that a range spans on either side
_SMOOTHED = 0.025  # of the variance of a step from row to row, this much is left in a smoothed value
_EXEMPT = 1e29  # a patience over this marked a constant


def migrate(old: "dict[str, Any]", commission: int) -> "dict[str, Any]":
    """One that was still commissioning starts again."""
    width, ready = old["channels"], "first.version" not in old and old["left"] <= 0
    new: dict[str, Any] = {"version": 2, "channels": width, "seen": -1, "left": 0 if ready else commission}
    new.update(age=commission * ready, since=0, epoch_left=0, youngest=YOUNGEST, unsettled=0)
    new.update({name: [] for name in ("alarms", "settling", "spent", "homeless", "constant")})
    new.update({name: 0 for name in ("recent", "usual", "variance", "rows", "active")})
    sides = {name: 1 for name in ("origin", "scale", "home", "steps", "longest")}
    sides["value.told"] = 2
    for signal in "value.", "residual.", "roughness.":
        sides.update({signal + "level": 1, signal + "edges": 2, signal + "peaks": 2, signal + "recent": 2})
    new.update({name: array("f", [0] * (count * width)) for name, count in sides.items()})
    for channel in range(width if ready else 0):
        _channel(old, new, channel)
    return new


def _channel(old: "dict[str, Any]", new: "dict[str, Any]", channel: int) -> None:
    unit, step = old["scale"][channel], abs(old["step"][channel])
    mean = new["origin"][channel] = new["home"][channel] = old["origin"][channel] + old["mean"][channel] * unit
    slow = abs(old["slow"][channel])
    scale = max(sqrt(max(old["variance"][channel], slow, step / 2)) * unit, FINEST * abs(mean), SMALLEST)
    new["scale"][channel], gain = scale, unit / scale
    reach = _REACH * sqrt(slow + _SMOOTHED * step) * gain
    for name in "edges", "recent":
        new["roughness." + name][channel] = sqrt(step) * gain
        for side in channel, old["channels"] + channel:
            new["value." + name][side], new["value.told"][side] = reach, 2 * reach + 0.1
    if old["patience"][channel] > _EXEMPT:
        new["constant"].append(channel)
    else:
        new["longest"][channel] = old["patience"][channel] // 4
