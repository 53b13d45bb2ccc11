"""Time for a simulated board."""

import time

from isapca.platform.clock import Clock


class SimulatedClock(Clock):
    """Time passes only in `sleep` and `spend`, so a run repeats exactly. `paced` holds it back to the wall clock."""

    def __init__(self, start_ms: int = 0, paced: bool = False) -> None:
        self._start_ms = start_ms
        self._us = 0
        self._began = time.monotonic() if paced else None
        self.ms = lambda: (self._start_ms + self._us // 1000) % (1 << 30)  # wraps as MicroPython's ticks do
        self.sleep = self._sleep

    @property
    def seconds(self) -> float:
        return self._us / 1e6

    def set(self, seconds: float) -> None:
        """Follows another clock, such as an emulator's."""
        self._us = round(seconds * 1e6)

    def spend(self, seconds: float) -> None:
        """Stands for work that takes this long."""
        self._us += round(seconds * 1e6)

    def _sleep(self, ms: int) -> None:
        self._us += 1000 * ms - self._us % 1000 * (ms > 0)
        if self._began is not None:
            time.sleep(max(0, self._began + self.seconds - time.monotonic()))
