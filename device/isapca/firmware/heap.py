"""Code takes most of a board's heap, so what the loop does not use in every block is imported where it is used."""

import gc
import sys

# Needed only to start or to change a setting.
PASSING = "firmware.assembly firmware.changes firmware.checks firmware.config firmware.settings rules"
PASSING += " sensors.checks monitor.checks"
# Needed for requests, alarms and checkpoints. Loading costs samples, so these stay if there is room.
OCCASIONAL = "firmware.commands firmware.evidence firmware.journal firmware.requests"
OCCASIONAL += " firmware.state firmware.storage state monitor.state"

threshold = getattr(gc, "threshold", bool)  # only MicroPython has one
_chain: tuple = ()


def unload(modules: str) -> None:
    """Gives a board back the memory of modules that nothing refers to any more."""
    if sys.implementation.name != "cpython":
        for name in modules.split():
            package, _, module = ("isapca." + name).rpartition(".")
            if sys.modules.pop("isapca." + name, None) and hasattr(sys.modules[package], module):
                delattr(sys.modules[package], module)


def collect() -> None:
    """`gc.collect`, in half the time.

    The collector's stack holds 64 objects. `sys.modules` overflows it, and then it scans the whole heap again. But it
    starts from the caller's globals, and through a chain it meets the modules one at a time.
    """
    global _chain
    for module in sys.modules.values():
        _chain = _chain, module
    gc.collect()
    _chain = ()
