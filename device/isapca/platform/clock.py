"""Milliseconds that wrap, alike on every runtime.

CircuitPython's ticks wrap at 2**29 and MicroPython's at a multiple of that, so all arithmetic is modulo 2**29: it is
right for spans of up to three days, and never leaves the small integers that need no heap.
"""

import time

MASK = (1 << 29) - 1
HALF = 1 << 28


def since(now: int, then: int) -> int:
    """Milliseconds from `then` to `now`; negative if `then` is still to come."""
    span = (now - then) & MASK
    return span if span < HALF else span - MASK - 1


def after(now: int, ms: int) -> int:
    return ((now & MASK) + ms) & MASK


class Clock:
    """`ms()` reads the ticks, and `sleep(ms)` waits."""

    def __init__(self) -> None:
        try:
            from supervisor import ticks_ms
        except ImportError:
            ticks_ms = getattr(time, "ticks_ms", lambda: time.monotonic_ns() // 1000000)
        self.ms = ticks_ms
        self.sleep = getattr(time, "sleep_ms", lambda ms: time.sleep(ms / 1000))
