"""Turns a monitor's version 1 state into version 2: each channel's variances give the ranges that it would have had."""

from array import array
from math import sqrt

from isapca.kernels import FINEST, SMALLEST
from isapca.kernels.monitor import LEVEL, LOW, PEAKS, ROUGHNESS, TOLD
from isapca.monitor.ranges import PARTS, YOUNGEST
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
    zeros = array("f", [0] * old["channels"])
    new.update({name: zeros[:] for name in ("longest", "origin", "scale", "home", "steps")})
    new.update({name: array("f", [0] * (PEAKS * old["channels"])) for name in PARTS})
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
    width, told = old["channels"], (TOLD - LEVEL) * old["channels"] + channel
    for part in new["edges"], new["epoch"]:
        part[ROUGHNESS * width + channel] = sqrt(step) * gain
        part[channel] = part[LOW * width + channel] = reach
    new["levels"][told] = new["levels"][told + width] = 2 * reach + 0.1
    if old["patience"][channel] > _EXEMPT:
        new["constant"].append(channel)
    else:
        new["longest"][channel] = old["patience"][channel] // 4
