"""How one board is doing at this moment."""

import time
from collections import deque
from dataclasses import replace

from isapca_host.items import Block, Event, Health, Item

# Rates are taken over this many reports of health, at least a second apart.
_READINGS = 20
_SILENT_SECONDS = 10.0
_SILENT_BLOCKS = 3


class Status:
    def __init__(self) -> None:
        self.block: Block | None = None
        self.health = Health()
        self.alarms = 0
        self._ended = self._unreachable = False
        self._heard = time.monotonic()
        self._readings: deque[tuple[float, Health]] = deque(maxlen=_READINGS)

    def put(self, item: Item) -> None:
        match item:
            case Block():
                self.block, self._heard = item, time.monotonic()
                self._ended = self._unreachable = False
            case Event(kind="alarm"):
                self.alarms += 1
            case Event(kind="end", uncertain=False):
                self.end()
            case Event(kind="error"):
                self._unreachable = True
            # The link misses a board within seconds, even one whose next row is an hour away.
            case Event(kind="link", details={"silent": bool(silent)}):
                self._unreachable = silent

    def end(self) -> None:
        self._ended = True

    def update(self, health: Health) -> None:
        # Links keep counting in the object that they hand over.
        health, now = replace(health), time.monotonic()
        if health.rows != self.health.rows and (not self._readings or now - self._readings[-1][0] >= 1):
            self._readings.append((now, health))
        self.health = health

    @property
    def quiet_seconds(self) -> float:
        return time.monotonic() - self._heard

    @property
    def state(self) -> str:
        """The monitor's state, or "waiting", "ended", "silent" or "streaming" where there is none to go by."""
        if self._ended:
            return "ended"
        if self.block is None:
            return "silent" if self._unreachable else "waiting"
        block_seconds = len(self.block.slots) * self.block.schema.period / self.block.schema.speed
        if self._unreachable or self.quiet_seconds > max(_SILENT_SECONDS, _SILENT_BLOCKS * block_seconds):
            return "silent"
        return self.block.state or "streaming"

    @property
    def in_alarm(self) -> bool:
        """As of the last rows: a board that falls silent has not recovered."""
        return self.block is not None and self.block.state == "alarm"

    @property
    def urgency(self) -> tuple[bool, bool]:
        """Sorts the boards in alarm first, and then the silent ones."""
        return not self.in_alarm, self.state != "silent"

    @property
    def score(self) -> float | None:
        return self.block.score if self.block and self.state in ("watching", "alarm") else None

    @property
    def rows_per_second(self) -> float | None:
        if len(self._readings) < 2 or self._ended:
            return None
        (start, first), (end, last) = self._readings[0], self._readings[-1]
        return 0.0 if self.state == "silent" else (last.rows - first.rows) / (end - start)

    @property
    def bytes_per_row(self) -> float | None:
        return self.health.bytes / self.health.rows if self.health.rows and self.health.bytes else None
