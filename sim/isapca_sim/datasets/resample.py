"""Puts readings that each have their own time onto one grid: a historian's long export, or files side by side."""

import re
import sqlite3
import weakref
from collections.abc import Iterator
from itertools import repeat

import numpy as np

from isapca_sim.datasets.cells import FAULT, is_absent
from isapca_sim.datasets.columns import VALUE_NAME, Columns, key, named
from isapca_sim.datasets.table import CHUNK_CELLS, MAX_COLUMNS, Chunk
from isapca_sim.datasets.times import usual_step

QUALITY = re.compile("quality|status")
UNIT = re.compile("(eng ?)?units?|uom")
MAX_ROWS_PER_READING = 1000


class Grid:
    """Readings in, rows out. Each row holds every channel's latest reading.

    Exports come sorted by tag as often as by time, so the readings are sorted in a temporary database on disk.
    """

    def __init__(self) -> None:
        self.channels: dict[str, int] = {}
        self.units: list[str] = []
        self._lifetimes: list[float] = []
        self._spellings: dict[str, str] = {}
        self._store = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._store.close)
        self._store.execute("create table readings (channel integer, time real, value real)")

    def _channel(self, name: str, unit: str, lifetime: float) -> int:
        if name not in self.channels:
            if len(self.units) == MAX_COLUMNS:
                raise ValueError(f"more than {MAX_COLUMNS:,} tags, the last of them {name!r}")
            self.channels[name] = len(self.units)
            self.units.append(unit)
            self._lifetimes.append(lifetime)
        return self.channels[name]

    def add_long(self, file: Columns) -> None:
        """A value that is logged on change holds until the next one."""
        assert file.tag is not None
        value, quality, unit = (named(file.names, pattern) for pattern in (VALUE_NAME, QUALITY, UNIT))
        which = [i for i in file.sensors if i not in (*file.silent, quality)] if value is None else [value]
        file.skipped |= {i: "not the value" for i in file.sensors if i not in which}
        for cells, times in file.rows():
            assert times is not None
            values = file.values(cells, which)
            if quality is not None and cells.columns[quality].dtype == object:
                bad = [cell for cell in set(cells.columns[quality]) if FAULT.match(cell.strip())]
                values[np.isin(cells.columns[quality], bad)] = np.nan
            tags = [f"{cell:.0f}" if isinstance(cell, float) else str(cell).strip() for cell in cells.columns[file.tag]]
            # A tag is the same in any letter case, and keeps its first spelling.
            spelled = {tag: self._spellings.setdefault(key(tag), tag) for tag in dict.fromkeys(tags)}
            tags = [spelled[tag] for tag in tags]
            for i, column in zip(which, values.T, strict=True):
                names = [f"{tag} {file.names[i]}" for tag in tags] if len(which) > 1 else tags
                units = (
                    repeat(file.units[i])
                    if unit is None
                    else ("" if is_absent(str(cell)) else str(cell) for cell in cells.columns[unit])
                )
                self._insert(map(self._channel, names, units, repeat(np.inf)), times, column)

    def add_wide(self, file: Columns, names: list[str]) -> None:
        """A value that is logged regularly holds only until the next is overdue, so that an outage stays a gap."""
        lifetime = 1.5 * (file.period() or 0)
        channels = [self._channel(name, file.units[i], lifetime) for i, name in zip(file.sensors, names, strict=True)]
        for chunk in file.chunks(file.sensors):
            assert chunk.times is not None
            for channel, values in zip(channels, chunk.values.T, strict=True):
                self._insert(repeat(channel), chunk.times, values)

    def _insert(self, channels: Iterator[int], times: np.ndarray, values: np.ndarray) -> None:
        readings = zip(channels, times.tolist(), values.tolist(), strict=False)
        self._store.executemany("insert into readings values (?, ?, ?)", readings)

    def settle(self, period: float | None) -> float:
        """Fixes the grid. Without a `period` it takes the usual step of the channel that is logged most often."""
        self._store.execute("create index by_time on readings (time)")
        count, self._start, end = self._store.execute("select count(), min(time), max(time) from readings").fetchone()
        if not period:
            busiest = "select channel from readings group by channel order by count() desc limit 1"
            query = f"select distinct time from readings where channel = ({busiest}) order by time limit 10000"
            period = usual_step(np.array(self._store.execute(query).fetchall())[:, 0]) or 1.0
        self._period = period
        self.rows = int(np.ceil((end - self._start) / period - 1e-3)) + 1
        if self.rows > MAX_ROWS_PER_READING * count:
            raise ValueError(
                f"{count:,} readings would make {self.rows:,} rows of {period:g} s. "
                "Look for a wrong date, or give a longer step with --resample"
            )
        return period

    def chunks(self, which: list[int]) -> Iterator[Chunk]:
        width, slack = len(self.units), self._period * 1e-3
        step = max(1, CHUNK_CELLS // 8 // width)
        query = "select channel, time, value from readings where time > ? and time <= ? order by time, rowid"
        latest, since = np.full((width, 2), np.nan), -np.inf
        for start in range(0, self.rows, step):
            times = self._start + np.arange(start, min(start + step, self.rows)) * self._period
            # For each row and channel: the time and value of the last reading, at first only in the row that got it.
            held = np.full((len(times) + 1, width, 2), np.nan)
            held[0] = latest
            cursor = self._store.execute(query, (since, since := times[-1] + slack))
            while some := cursor.fetchmany(1 << 15):
                readings = np.array(some, float)
                held[1 + np.searchsorted(times + slack, readings[:, 1]), readings[:, 0].astype(int)] = readings[:, 1:]
            rows = np.maximum.accumulate(np.arange(len(held))[:, None] * ~np.isnan(held[:, :, 0]))
            held = held[rows[1:], np.arange(width)]
            latest = held[-1]
            values = np.where(times[:, None] - held[:, :, 0] > self._lifetimes, np.nan, held[:, :, 1])
            yield Chunk(np.ascontiguousarray(values[:, which]), times)
