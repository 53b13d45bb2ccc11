"""How one board is doing at this moment."""

import time
from collections import deque
from dataclasses import replace

from isapca_host.items import Block, Event, Health, Item

# Rates are taken over this many reports of health, at least a second apart.
_READINGS = 20
_SILENT_SECONDS = 10.0


class Status:
    def __init__(self) -> None:
        self.block: Block | None = None
        self.health = Health()
        self.alarms = 0
        self._heard = time.monotonic()
        self._readings: deque[tuple[float, Health]] = deque(maxlen=_READINGS)

    def put(self, item: Item) -> None:
        if isinstance(item, Block):
            self.block, self._heard = item, time.monotonic()
        elif isinstance(item, Event) and item.kind == "alarm":
            self.alarms += 1

    def update(self, health: Health) -> None:
        # Links keep counting in the object that they hand over.
        health, now = replace(health), time.monotonic()
        if health.rows != self.health.rows and (not self._readings or now - self._readings[-1][0] >= 1):
            self._readings.append((now, health))
        self.health = health

    @property
    def state(self) -> str:
        """The monitor's state, or "waiting", "silent" or "streaming" where there is none to go by."""
        if self.block is None:
            return "waiting"
        block_seconds = len(self.block.slots) * self.block.schema.period
        if time.monotonic() - self._heard > max(_SILENT_SECONDS, 3 * block_seconds):
            return "silent"
        return self.block.state or "streaming"

    @property
    def score(self) -> float | None:
        return self.block.score if self.block and self.state in ("watching", "alarm") else None

    @property
    def rows_per_second(self) -> float | None:
        if len(self._readings) < 2:
            return None
        (start, first), (end, last) = self._readings[0], self._readings[-1]
        return 0.0 if self.state == "silent" else (last.rows - first.rows) / (end - start)

    @property
    def bytes_per_row(self) -> float | None:
        return self.health.bytes / self.health.rows if self.health.rows and self.health.bytes else None
