"""What the page knows about one board, and the JSON in which it gets it."""

import base64
import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from isapca_host.items import Block, Event, Evidence, Gap, Item, Schema
from isapca_host.views.history import Buckets, History
from isapca_host.views.status import Status
from isapca_host.views.words import DATED, describe, level

# The history's first columns, which assets/charts.js knows too: the monitor's score, 1 during an alarm, and the error
# of rows that have no bound.
_MONITOR, _ALARM, _ERROR, _FIXED = range(4)
# Consecutive rows further apart than this many usual steps, as over a night in a file, are not joined by a line.
_JUMP = 10


class BoardView:
    """Bounded in memory: the `history` is, and only the newest `keep` events and sets of exact readings stay."""

    def __init__(self, name: str, history: History, keep: int) -> None:
        self.name = name
        self.status = Status()
        self._history = history
        self._schema: Schema | None = None
        # A channel (name, unit) or a score (its index) keeps its column when a board comes back with other sensors.
        self._columns: dict[tuple[str, str] | int, int] = {}
        self._channel_columns = self._score_columns = np.zeros(0, int)
        self._gap = False
        # Apart, so that a bad cable's flood of gaps cannot push the alarms out.
        self._findings: deque[dict[str, Any]] = deque(maxlen=keep)
        self._notes: deque[dict[str, Any]] = deque(maxlen=keep)
        self._event_count = 0
        self._evidence: deque[tuple[np.ndarray, np.ndarray, np.ndarray]] = deque(maxlen=keep)
        self.rows = 0
        self._widest_bounds = np.zeros(0)

    def put(self, item: Item) -> None:
        match item:
            case Schema():
                self._adopt(item)
            case Block() if len(item.slots):
                self._add_block(item)
            case Event() | Gap():
                self._add_event(item)
            case Evidence() if item.values.shape[1] == len(self._channel_columns):
                self._evidence.append((item.times, item.values.astype(np.float32), self._channel_columns))
        self.status.put(item)

    def _place(self, keys: Sequence[tuple[str, str] | int]) -> np.ndarray:
        return np.array([self._columns.setdefault(key, len(self._columns) + _FIXED) for key in keys], int)

    def _adopt(self, schema: Schema) -> None:
        self._schema = schema
        self._channel_columns = self._place(list(zip(schema.names, schema.units, strict=True)))

    def _add_block(self, block: Block) -> None:
        if block.schema is not self._schema:
            self._adopt(block.schema)
        if block.scores.shape[1] != len(self._score_columns):
            self._score_columns = self._place(range(block.scores.shape[1]))
        rows = np.full((len(block.slots), len(self._columns) + _FIXED), np.nan, np.float32)
        rows[:, self._channel_columns] = block.values
        rows[:, self._score_columns] = block.scores
        if block.state in ("watching", "alarm"):
            rows[:, _MONITOR], rows[:, _ALARM] = block.score, block.state == "alarm"
        if block.bounds is None:
            rows[:, _ERROR] = block.error
        else:
            bounds = np.full(rows.shape[1], np.nan)
            bounds[self._channel_columns] = block.bounds
            known = len(self._widest_bounds)
            bounds[:known] = np.fmax(bounds[:known], self._widest_bounds)
            self._widest_bounds = bounds
        self._history.add(block.times, rows, self._breaks(block))
        self._gap = False
        self.rows += len(rows)

    def _breaks(self, block: Block) -> np.ndarray:
        broken = np.zeros(len(block.slots), bool)
        broken[1:] = block.slots[1:] - block.slots[:-1] != 1
        steps = block.times[1:] - block.times[:-1]
        usual = max(block.schema.period, np.sort(steps)[(len(steps) - 1) // 2] if len(steps) else 0)
        broken[1:] |= steps > _JUMP * usual
        if (before := self.status.block) is not None and len(before.slots):
            broken[0] = (
                self._gap
                or before.schema.boot != block.schema.boot
                or block.slots[0] != before.slots[-1] + 1
                or block.times[0] - before.times[-1] > _JUMP * usual
            )
        return broken

    def _add_event(self, event: Event | Gap) -> None:
        self._gap |= isinstance(event, Gap)
        self._event_count += 1
        blamed = event.details.get("channels") if isinstance(event, Event) else None
        kind = event.kind if isinstance(event, Event) else "gap"
        if kind == "alarm":
            self._history.pin()
        (self._findings if kind in ("alarm", "alarm_end", "moved", "drift", "stuck") else self._notes).append(
            {
                "number": self._event_count,
                "time": finite(event.time),
                "level": level(event),
                "text": describe(event),
                "channels": [str(name) for name in blamed] if isinstance(blamed, list) else [],
            }
        )

    def summary(self) -> dict[str, Any]:
        status = self.status
        return {
            "name": self.name,
            "state": status.state,
            "score": finite(status.score),
            "alarms": status.alarms,
            "rows": self.rows,
            "rowsPerSecond": status.rows_per_second,
            "bytesPerRow": status.bytes_per_row,
            "lostFrames": status.health.lost_frames,
            "lostRows": status.health.lost_rows,
        }

    def details(self) -> dict[str, Any]:
        """Everything but the traces."""
        events = sorted([*self._findings, *self._notes], key=lambda event: -event["number"])
        details: dict[str, Any] = {"name": self.name, "events": events, "eventCount": self._event_count}
        if not self.rows or (block := self.status.block) is None:
            return details
        buckets = self._history.all()
        bounds = dict(enumerate(self._widest_bounds))
        return details | {
            "rows": self.rows,
            "extent": [float(buckets.first[0]), float(buckets.last.max())],
            "period": block.schema.period,
            "closeUps": self._history.close_ups(),
            "dated": bool(buckets.last[-1] >= DATED),
            "monitored": block.state is not None,
            "channels": [
                {"name": key[0], "unit": key[1], "column": column, "bound": finite(bounds.get(column))}
                for key, column in self._columns.items()
                if isinstance(key, tuple) and column < buckets.low.shape[1]
            ],
            "scores": [column for key, column in self._columns.items() if isinstance(key, int)],
            "loadings": {"names": block.schema.names, "components": rounded(block.model.components)},
        }

    def traces(self, size: int, columns: Sequence[int] | None = None, span: Sequence[float] | None = None) -> Any:
        """Some columns over `span` in at most `size` buckets, with the exact readings there. None before any row."""
        if not self.rows:
            return None
        start, end = span or (-math.inf, math.inf)
        buckets = self._history.between(start, end)
        width = buckets.low.shape[1]
        chosen = list(range(width)) if columns is None else [column for column in columns if 0 <= column < width]
        buckets = buckets._replace(low=buckets.low[:, chosen], high=buckets.high[:, chosen]).at_most(size)
        return _pack_buckets(buckets, chosen) | {"exact": self._exact(chosen, start, end)}

    def _exact(self, chosen: list[int], start: float, end: float) -> dict[str, Any]:
        found = [entry for entry in self._evidence if ((entry[0] >= start) & (entry[0] <= end)).any()]
        times = np.concatenate([np.zeros(0), *(entry[0] for entry in found)])
        table = np.full((len(times), len(self._columns) + _FIXED), np.nan, np.float32)
        row = 0
        for _, values, columns in found:
            table[row : row + len(values), columns] = values
            row += len(values)
        return {"times": _pack(times, "<f8"), "values": {column: _pack(table[:, column], "<f4") for column in chosen}}


def _pack_buckets(buckets: Buckets, columns: list[int]) -> dict[str, Any]:
    def by_column(table: np.ndarray) -> dict[int, str]:
        return {column: _pack(values, "<f4") for column, values in zip(columns, table.T, strict=True)}

    return {
        "first": _pack(buckets.first, "<f8"),
        "last": _pack(buckets.last, "<f8"),
        "broken": _pack(buckets.broken, "u1"),
        "low": by_column(buckets.low),
        "high": None if np.array_equal(buckets.low, buckets.high, equal_nan=True) else by_column(buckets.high),
    }


def _pack(values: np.ndarray, dtype: str) -> str:
    """Base64 is a third of the size of decimals, keeps every bit, and has NaN, which JSON lacks."""
    return base64.b64encode(values.astype(dtype).tobytes()).decode()


def finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def rounded(loadings: np.ndarray) -> list[Any]:
    return np.nan_to_num(loadings.astype(float)).round(4).tolist()
