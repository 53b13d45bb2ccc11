"""Hands the firmware rows that already exist, in the place of its sampler."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from isapca.rows import Rows
from isapca.sensors.sampler import EARLIER_ROWS


def check_bounds(values: np.ndarray, names: list[str], max_error: Any) -> None:
    """A board holds float32, so it cannot keep a bound that the rounding to float32 breaks already."""
    if max_error is None or max_error == "auto":
        return
    with np.errstate(all="ignore"):
        lost = abs(values.astype(np.float32) - values)
    limits = np.broadcast_to(np.asarray(max_error, float), len(names))
    for row, j in np.argwhere(lost > limits)[:1]:
        raise ValueError(
            f"max_error {limits[j]:g} is finer than a board's float32 can hold for {names[j]!r}: "
            f"it stores the reading {float(values[row, j])!r} off by {lost[row, j]:.3g}. Give it a wider bound"
        )


class Feeder:
    """Cuts chunks of any length into float32 blocks. After the last row it reports the event "end".

    Only rows before slot `due` exist yet, and a block goes out short once `patience` rows of it do.
    """

    weights = None
    missed = late = 0
    slowest = 1

    def __init__(self, chunks: Iterable[np.ndarray], names: Sequence[str], units: Sequence[str], period: float) -> None:
        self.names, self.units, self.period = list(names), list(units), period
        self.block_rows = 32
        self.max_wait = self.due = self.patience = float("inf")
        self.slot = 0
        self.events: list[dict[str, Any]] = []
        self.ended = False
        self._chunks = iter(chunks)
        self._rows = np.empty((0, len(names)), np.float32)
        self._last = self._next = 0  # where in `_rows` the block last taken starts, and the next one
        self._origin = 0

    @property
    def exhausted(self) -> bool:
        self._fill()
        return self._next == len(self._rows)

    def restart(self) -> None:
        """Counts slots from 0 again, as a board that restarts does, and goes on with the next row."""
        self._origin += self.slot
        self.slot = 0
        self._rows, self._last, self._next = self._rows[self._next :], 0, 0

    def limit_wait(self, seconds: float) -> None:
        self.max_wait = seconds

    def lost_sensors(self) -> list[str]:
        return []

    def poll(self) -> None:
        pass

    def idle(self) -> None:
        pass

    def due_in(self) -> int:
        waiting = self.due - self._origin - self.slot
        return -round(1000 * self.period * waiting) if waiting < float("inf") else 0

    def take(self, force: bool = False) -> Rows | None:
        if self.exhausted and not self.ended:
            self.ended = True
            self.events.append({"kind": "end", "slot": self.slot})
        left = len(self._rows) - self._next
        count = int(min(left, self.block_rows, self.due - self._origin - self.slot))
        # `force` asks for rows that are waiting, and here none ever wait: they stay in the data.
        if force or count < max(1, min(left, self.block_rows, self.patience)):
            return None
        self._last, self._next = self._next, self._next + count
        self.slot += count
        return self._view(self._last, self._next)

    def before(self) -> Rows:
        return self._view(max(0, self._last - EARLIER_ROWS), self._last)

    def _view(self, first: int, end: int) -> Rows:
        return Rows(self._rows[first:end].reshape(-1).data, end - first, self.slot - self._next + first)

    def _fill(self) -> None:
        while len(self._rows) - self._next < self.block_rows and (chunk := next(self._chunks, None)) is not None:
            chunk = np.asarray(chunk)
            if chunk.ndim != 2 or chunk.shape[1] != len(self.names):
                raise ValueError(f"expected chunks of rows x {len(self.names)} channels, not shape {chunk.shape}")
            keep = max(0, self._next - EARLIER_ROWS)
            with np.errstate(over="ignore"):
                self._rows = np.concatenate([self._rows[keep:], chunk], dtype=np.float32, casting="unsafe").copy("C")
            self._next -= keep
            self._last = self._next
