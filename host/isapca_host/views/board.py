"""What the page knows about one board, and the JSON in which it gets it."""

import base64
import math
import sys
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from isapca_host.items import Block, Event, Evidence, Gap, Item, Schema
from isapca_host.storage import basis
from isapca_host.views.alarms import Alarms
from isapca_host.views.history import CLOSE_UP_ROWS, Buckets, History
from isapca_host.views.readings import Readings, add_evidence
from isapca_host.views.status import Status
from isapca_host.words import DATED, describe, level

# The history's first columns, which assets/charts.js knows too: the monitor's score, and the error of rows that have
# no bound.
_MONITOR, _ERROR, _FIXED = range(3)
# Consecutive rows further apart than this many usual steps, as over a night in a file, are not joined by a line.
_JUMP = 10
_RESTART_ROWS = 32  # the width of the gap before a start whose times had to be moved
_CLOCK_SLACK = 1.0  # seconds by which a real board's starts may overlap, each being matched to the clock on its own
_FEWEST_BUCKETS = 200  # that still make a plot
_FINDINGS = ("alarm", "in_alarm", "alarm_end", "moved", "creep", "drift", "stuck", "missing")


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
        self._gap = self._restarted = False
        self._latest = -math.inf  # the last row's time
        self._shift = 0.0  # seconds that are added to the board's times
        self._alarms = Alarms()
        # Apart, so that a bad cable's flood of gaps cannot push the alarms out.
        self._findings: deque[dict[str, Any]] = deque(maxlen=keep)
        self._notes: deque[dict[str, Any]] = deque(maxlen=keep)
        self._event_count = 0
        self._readings: deque[Readings] = deque(maxlen=keep)
        self.rows = 0
        self._widest_bounds = np.zeros(0)

    def put(self, item: Item) -> None:
        match item:
            case Schema():
                self._adopt(item)
            case Block():
                if not len((item := _timed(item)).slots):
                    return
                self._add_block(item)
            case Event() | Gap():
                self._add_event(item)
            case Evidence() if item.values.shape[1] == len(self._channel_columns):
                add_evidence(self._readings, item, item.times + self._shift, self._channel_columns)
        self.status.put(item)

    def _place(self, keys: Sequence[tuple[str, str] | int]) -> np.ndarray:
        return np.array([self._columns.setdefault(key, len(self._columns) + _FIXED) for key in keys], int)

    def _adopt(self, schema: Schema) -> None:
        self._restarted |= self._schema is not None and schema.boot != self._schema.boot
        self._schema = schema
        self._channel_columns = self._place(list(zip(schema.names, schema.units, strict=True)))

    def _follow_on(self, time: float, schema: Schema) -> None:
        """A board that is faster than life has run ahead of the clock, and starts again in its own past."""
        self._restarted, self._shift = False, 0.0
        if self._latest - time > max(schema.period, 0 if schema.speed > 1 else _CLOCK_SLACK):
            self._shift = self._latest + _RESTART_ROWS * schema.period - time
            self._add_event(Event("shifted", 0, time, {"seconds": self._shift}))

    def _add_block(self, block: Block) -> None:
        if block.schema is not self._schema:
            self._adopt(block.schema)
        if self._restarted or (block.schema.speed > 1 and block.times[0] + self._shift < self._latest):
            self._follow_on(float(block.times[0]), block.schema)
        if block.scores.shape[1] != len(self._score_columns):
            self._score_columns = self._place(range(block.scores.shape[1]))
        rows = np.full((len(block.slots), len(self._columns) + _FIXED), np.nan, np.float32)
        rows[:, self._channel_columns] = block.values
        rows[:, self._score_columns] = block.scores
        if block.state in ("watching", "alarm"):
            rows[:, _MONITOR] = block.score
        if block.bounds is None:
            rows[:, _ERROR] = block.error
        else:
            bounds = np.full(rows.shape[1], np.nan)
            bounds[self._channel_columns] = block.bounds
            known = len(self._widest_bounds)
            bounds[:known] = np.fmax(bounds[:known], self._widest_bounds)
            self._widest_bounds = bounds
        times = block.times + self._shift
        self._history.add(times, rows, self._breaks(block))
        self._gap, self._latest = False, float(times[-1])
        self._alarms.block(block, float(times[0]), self._latest)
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
                or not -block.schema.period <= block.times[0] - before.times[-1] <= _JUMP * usual
            )
        return broken

    def _time_of(self, event: Event | Gap) -> float:
        if isinstance(event, Event) and self._schema and self.rows:
            # The link's events have the laptop's time, which a virtual board at another speed does not keep.
            if event.kind == "link":
                return event.time if self._schema.speed == 1 else self._latest
            if self._restarted and not event.uncertain:
                self._follow_on(event.time, self._schema)
        return event.time + self._shift

    def _add_event(self, event: Event | Gap) -> None:
        self._gap |= isinstance(event, Gap)
        time = self._time_of(event)
        self._event_count += 1
        kind, details = (event.kind, event.details) if isinstance(event, Event) else ("gap", {})
        blamed = [*map(str, details["channels"])] if isinstance(details.get("channels"), list) else []
        entry: dict[str, Any] = {"number": self._event_count, "time": finite(time), "channels": blamed}
        entry |= {"level": level(event), "text": describe(event)}
        if blamed and math.isfinite(time):
            if kind == "alarm":
                self._history.pin()
                self._alarms.begin(blamed[0], time, self._latest)
                entry["alarm"] = self._alarm(blamed[0], details)
            elif kind == "alarm_end":
                self._alarms.finish(blamed[0], time)
        (self._findings if kind in _FINDINGS else self._notes).append(entry)

    def _alarm(self, channel: str, details: dict[str, Any]) -> dict[str, Any]:
        """The channel's column, its reading and the range that was expected, which a plain limit leaves open."""
        names = self._schema.names if self._schema else []
        match details:
            case {"expected": [low, high]}:
                pass
            case _:
                low, high = (details.get("limit") if details.get("why") == why else None for why in ("under", "over"))
        return {
            "column": int(self._channel_columns[names.index(channel)]) if channel in names else None,
            "value": finite(details.get("value")),
            "low": finite(low),
            "high": finite(high),
            "noisy": details.get("why") == "noisy",
        }

    def summary(self) -> dict[str, Any]:
        status = self.status
        return {
            "name": self.name,
            "state": status.state,
            "inAlarm": status.in_alarm,
            "blamed": self._alarms.channels,
            "quietSeconds": status.quiet_seconds,
            "score": finite(status.score),
            "alarms": status.alarms,
            "rows": self.rows,
            "rowsPerSecond": status.rows_per_second,
            "bytesPerRow": status.bytes_per_row,
            "lostFrames": status.health.lost_frames,
            "lostRows": status.health.lost_rows,
        }

    def details(self) -> dict[str, Any]:
        """Everything but the traces and the exact readings."""
        events = sorted([*self._findings, *self._notes], key=lambda event: -event["number"])
        details: dict[str, Any] = {"name": self.name, "events": events, "eventCount": self._event_count}
        if not self.rows or (block := self.status.block) is None:
            return details
        buckets = self._history.all()
        bounds = dict(enumerate(self._widest_bounds))
        return details | {
            "rows": self.rows,
            "extent": [float(buckets.first[0]), float(buckets.last.max())],
            "id": block.schema.id,
            "period": block.schema.period,
            "speed": finite(block.schema.speed),
            "closeUps": self._history.close_ups(),
            "alarms": self._alarms.spans(),
            "dated": bool(buckets.last[-1] >= DATED),
            "monitored": block.state is not None,
            "fixedBasis": block.model.number == basis.NUMBER,
            "channels": [
                {"name": key[0], "unit": key[1], "column": column, "bound": finite(bounds.get(column))}
                for key, column in self._columns.items()
                if isinstance(key, tuple) and column < buckets.low.shape[1]
            ],
            "scores": [column for key, column in self._columns.items() if isinstance(key, int)],
            "loadings": {"names": block.schema.names, "components": rounded(block.model.components)},
        }

    def traces(self, size: int, columns: Sequence[int] | None = None, span: Sequence[float] | None = None) -> Any:
        """Some columns over `span` in at most `size` buckets. None before any row."""
        if not self.rows:
            return None
        start, end = span or (-math.inf, math.inf)
        buckets = self._history.between(start, end)
        width = buckets.low.shape[1]
        chosen = list(range(width)) if columns is None else [column for column in columns if 0 <= column < width]
        buckets = buckets._replace(low=buckets.low[:, chosen], high=buckets.high[:, chosen]).at_most(size)
        return _pack_buckets(buckets, chosen)

    def exact(self, columns: Sequence[int] | None = None) -> list[dict[str, Any]]:
        """Each set of exact readings, with those of its columns that are asked for."""
        return [
            {
                "times": _pack(readings.times, "<f8"),
                "values": {
                    column: _pack(values, "<f4")
                    for column, values in zip(readings.columns.tolist(), readings.values.T, strict=True)
                    if columns is None or column in columns
                },
            }
            for readings in self._readings
        ]

    def whole(self, buckets: int, cells: int) -> dict[str, Any]:
        """All that a page needs to show this board without a server, in about `cells` buckets over all columns."""
        details = self.details()
        traces = self.traces(min(buckets, max(cells // max(len(self._columns), 1), _FEWEST_BUCKETS)))
        close_ups = []
        if traces and traces["high"] is not None:  # else no row was thinned
            details["closeUps"] = details["closeUps"][-max(cells // (CLOSE_UP_ROWS * len(self._columns)), 1) :]
            close_ups = [self.traces(buckets, span=span) for span in details["closeUps"]]
        return {"view": details, "traces": traces, "exact": self.exact(), "closeUps": close_ups}


def _timed(block: Block) -> Block:
    """Without the rows whose times a damaged recording has lost, since a plot has no place for them."""
    if (timed := np.isfinite(block.times)).all():
        return block
    return replace(block, **{part: getattr(block, part)[timed] for part in ("slots", "times", "scores", "values")})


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


def finite(value: object) -> float | None:
    """A number that JSON can hold, or None."""
    return float(value) if isinstance(value, int | float) and abs(value) <= sys.float_info.max else None


def rounded(loadings: np.ndarray) -> list[Any]:
    return np.nan_to_num(loadings.astype(float)).round(4).tolist()
