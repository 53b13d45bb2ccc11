"""Checks a monitor's settings."""

from isapca.pca import _require as require

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def check(monitor: "Any") -> None:
    """Raises ValueError for a wrong setting, and fills in those that follow from others."""
    width = monitor.n_channels = require("n_channels", monitor.n_channels, 1, 4096, True)
    k = require("n_components", monitor.n_components, 0, min(width, 512), True)
    monitor.n_components = k or max(1, min(4, width // 2))
    if monitor.names is None:
        monitor.names = ["ch%d" % i for i in range(width)]
    if len(monitor.names) != width:
        raise ValueError("got %d names for %d channels" % (len(monitor.names), width))
    if monitor.learning not in ("normal", "always", "frozen"):
        raise ValueError("learning must be 'normal', 'always' or 'frozen', not %r" % (monitor.learning,))
    require("sensitivity", monitor.sensitivity, 0.25, 4)
    # A duration can come to very few rows on a slow board, which is no reason to stop it.
    monitor.half_life = max(int(require("half_life", monitor.half_life, 1, 1e9)), 64)
    monitor.commission = max(require("commission", monitor.commission, 1, 1e9, True), 256)


def run_condition(names: "Any", channel: str, above: float, settle: int) -> "Any":
    from isapca.monitor.running import RunCondition

    if channel not in list(names):
        raise ValueError("run_channel %r is not one of the channels" % (channel,))
    above, settle = require("run_above", above, -1e30, 1e30), require("settle", settle, 0, 1e9, True)
    return RunCondition(list(names).index(channel), len(names), above, settle)
