"""Code takes most of a board's heap, so what the loop does not use in every block is imported where it is used."""

import gc
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# Needed only to start or to change a setting.
PASSING = "firmware.assembly firmware.changes firmware.checks firmware.config firmware.settings rules"
PASSING += " sensors.checks monitor.checks"
# Needed for requests, alarms and checkpoints. Loading costs samples, so these stay if there is room.
OCCASIONAL = "firmware.commands firmware.evidence firmware.journal firmware.requests"
OCCASIONAL += " firmware.state firmware.storage state monitor.state"

threshold = getattr(gc, "threshold", bool)  # only MicroPython has one
_roots: dict = {"chain": (), "modules": 0}
_names: "list[str]" = []


def unload(modules: str) -> None:
    """Gives a board back the memory of modules that nothing refers to any more."""
    if sys.implementation.name != "cpython":
        _roots["chain"] = ()
        for name in modules.split():
            package, _, module = ("isapca." + name).rpartition(".")
            if sys.modules.pop("isapca." + name, None) and hasattr(sys.modules[package], module):
                delattr(sys.modules[package], module)


def collect() -> None:
    """`gc.collect`, in half the time. Under `run`, so are the collections that a full heap forces.

    The collector's stack holds 64 objects. `sys.modules` overflows it, and then it scans the whole heap again. But it
    starts from the current locals and globals, and through a chain it meets the modules one at a time.
    """
    if not _roots["chain"] or _roots["modules"] != len(sys.modules):
        chain: tuple = ()
        for module in sys.modules.values():
            chain = chain, module
        for at in range(0, len(_names), 32):
            chain = chain, _names[at : at + 32]
        _roots["chain"], _roots["modules"] = chain, len(sys.modules)
    gc.collect()


def chain_names(names: "list[str]") -> None:
    """A long list of channel names overflows the collector's stack as well."""
    global _names
    _names, _roots["chain"] = names, ()


def run(loop: "Callable[[], None]") -> None:
    """Calls `loop` with the chain among the locals, which a call leaves as they are."""
    eval("loop()", {"loop": loop}, _roots)
