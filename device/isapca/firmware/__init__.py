"""The program that a board runs. `node` is its loop, and `start` gives that the board's own hardware."""

import sys

_PASSING = "firmware.assembly firmware.changes firmware.checks firmware.config firmware.settings sensors.checks rules"


def unload() -> None:
    """Gives a board back the memory of the modules that only start the firmware or change its settings."""
    if sys.implementation.name != "cpython":
        for name in _PASSING.split():
            package, _, module = ("isapca." + name).rpartition(".")
            if sys.modules.pop("isapca." + name, None) and hasattr(sys.modules[package], module):
                delattr(sys.modules[package], module)
