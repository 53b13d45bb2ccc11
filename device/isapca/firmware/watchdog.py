"""A watchdog that cannot lock the user out: it arms late, and Ctrl-C disarms it."""

import sys

from isapca.sensors.clock import since

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_GRACE_MS = 30_000
_TIMEOUT_S = 8  # the most that an RP2040 can count
_DAY_MS = 86_400_000


class Watchdog:
    def __init__(self, clock: "Any") -> None:
        self._clock = clock
        self._born = clock.ms()
        self._timer: Any = None

    def feed(self) -> None:
        if self._timer:
            self._timer.feed()
        elif not 0 <= since(self._clock.ms(), self._born) < _GRACE_MS:
            self._timer = _arm()

    def disarm(self) -> None:
        if self._timer:
            _disarm(self._timer)
            self._timer = None


def _arm() -> "Any":
    if sys.implementation.name == "circuitpython":
        from microcontroller import watchdog
        from watchdog import WatchDogMode

        watchdog.timeout = _TIMEOUT_S
        watchdog.mode = WatchDogMode.RESET
        return watchdog
    import machine

    return machine.WDT(timeout=1000 * _TIMEOUT_S)


def _disarm(timer: "Any") -> None:
    if sys.implementation.name == "circuitpython":
        timer.mode = None
        return
    import machine

    # MicroPython has no call for this.
    if sys.platform == "rp2":
        control = 0x400D8000 if "RP2350" in sys.implementation._machine else 0x40058000
        machine.mem32[control + 0x3000] = 1 << 30  # the register's atomic-clear alias, and its ENABLE bit
    else:
        machine.WDT(timeout=_DAY_MS)
