"""All that differs from one runtime to the next: the clock, console, pins, buses, watchdog and flash."""

import gc
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from isapca.platform.seams import Board

ON_LAPTOP = sys.implementation.name == "cpython"
collect: "Callable[[], object]" = int if ON_LAPTOP else gc.collect
# Bytes, or 0 on a laptop. Counting them takes a Pico some milliseconds.
free_heap: "Callable[[], int]" = getattr(gc, "mem_free", int)
# Sets the bytes allocated after which garbage is collected. Only MicroPython has this.
collect_after: "Callable[[int], object]" = getattr(gc, "threshold", int)


def chain_modules() -> None:
    """Halves the pause of every collection of garbage.

    The collector's stack holds 64 objects. `sys.modules` overflows it, and then it scans the whole heap again. But it
    starts from the main program's names, and through a chain there it meets the modules one at a time.
    """
    chain: tuple = ()
    for module in sys.modules.values():
        chain = chain, module
    __import__("__main__").modules = chain  # type: ignore[attr-defined]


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
