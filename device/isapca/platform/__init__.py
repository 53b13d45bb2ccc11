"""All that differs from one runtime to the next: the clock, console, pins, buses, watchdog and flash."""

import gc
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from isapca.platform.seams import Board

ON_LAPTOP = sys.implementation.name == "cpython"
SPREADS_WEAR = sys.implementation.name != "circuitpython"  # littlefs does, and FAT does not
# Bytes, or 0 on a laptop. Counting them takes a Pico some milliseconds.
free_heap: "Callable[[], int]" = getattr(gc, "mem_free", int)
# Sets the bytes allocated after which garbage is collected. Only MicroPython has this.
collect_after: "Callable[[int], object]" = getattr(gc, "threshold", int)


_chain: tuple = ()


def collect() -> None:
    """Collects a board's garbage. The collector starts from the names of the module that calls it, so from `_chain`."""
    if not ON_LAPTOP:
        gc.collect()


def chain_modules() -> None:
    """Halves the pause of `collect`.

    The collector's stack holds 64 objects, and if they overflow it scans the whole heap again. Through a chain it meets
    the modules one at a time, and the firmware's, which lead to all the others, last.
    """
    global _chain
    _chain = ()
    for name in sorted(sys.modules):
        _chain = _chain, sys.modules[name]
    # A collection that a full heap forces comes here before it comes to `sys.modules`.
    __import__("__main__").modules = _chain  # type: ignore[attr-defined]


def open_board() -> "Board":
    """The board that this runs on."""
    if sys.implementation.name == "circuitpython":
        from isapca.platform.circuitpython import CircuitPython

        return CircuitPython()
    import machine

    if sys.platform == "esp32":
        from isapca.platform.esp32 import Esp32

        return Esp32(machine)
    from isapca.platform.micropython import MicroPython

    return MicroPython(machine)
