"""Turns a monitor's version 1 state into version 2: each channel's variances give the ranges that it would have had."""

from array import array
from math import sqrt

from isapca.kernels import FINEST, SMALLEST
from isapca.kernels.monitor import HIGH, LOW, RECENT, ROUGHNESS, TOLD, VECTORS
from isapca.monitor.ranges import YOUNGEST
from isapca.monitor.watcher import COUNTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_REACH = 3  # standard deviations that a range spans on either side
_SMOOTHED = 0.025  # of the variance of a step from row to row, this much is left in a smoothed value
_EXEMPT = 1e29  # a patience over this marked a constant


def migrate(old: "dict[str, Any]", commission: int) -> "dict[str, Any]":
    """One that was still commissioning gives nothing."""
    if "first.version" in old or old["left"] > 0:
        return {}
    new: dict[str, Any] = {name: 0 for _, names in COUNTS for name in names.split()}
    new.update(version=2, channels=old["channels"], seen=-1, age=commission, youngest=YOUNGEST)
    new.update({name: [] for name in ("alarms", "settling", "spent", "constant")})
    for name, count in ("table", VECTORS), ("runs", 2), ("origin", 1), ("scale", 1), ("home", 1), ("steps", 1):
        new[name] = array("f", [0] * (count * old["channels"]))
    for channel in range(old["channels"]):
        _channel(old, new, channel)
    return new


def _channel(old: "dict[str, Any]", new: "dict[str, Any]", channel: int) -> None:
    unit, step = old["scale"][channel], abs(old["step"][channel])
    mean = new["origin"][channel] = new["home"][channel] = old["origin"][channel] + old["mean"][channel] * unit
    slow = abs(old["slow"][channel])
    scale = max(sqrt(max(old["variance"][channel], slow, step / 2)) * unit, FINEST * abs(mean), SMALLEST)
    new["scale"][channel], gain = scale, unit / scale
    reach = _REACH * sqrt(slow + _SMOOTHED * step) * gain
    table, width = new["table"], old["channels"]
    for field in HIGH, RECENT:
        table[(field + ROUGHNESS) * width + channel] = sqrt(step) * gain
        table[field * width + channel] = table[(field + LOW) * width + channel] = reach
    table[TOLD * width + channel] = table[(TOLD + 1) * width + channel] = 2 * reach + 0.1
    if old["patience"][channel] > _EXEMPT:
        new["constant"].append(channel)
    else:
        new["runs"][width + channel] = old["patience"][channel] // 4
