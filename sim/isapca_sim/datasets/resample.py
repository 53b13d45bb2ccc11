"""Puts readings that each have their own time onto one grid: a historian's long export, or files side by side."""

import sqlite3
import weakref
from collections.abc import Callable, Iterator

import numpy as np

from isapca_sim.datasets.cells import is_absent
from isapca_sim.datasets.columns import Columns
from isapca_sim.datasets.names import key, named
from isapca_sim.datasets.table import CHUNK_CELLS, Chunk
from isapca_sim.datasets.times import usual_step

MAX_ROWS_PER_READING = 1000


class Grid:
    """Readings in, rows out. Each row holds every channel's latest reading.

    Exports come sorted by tag as often as by time, so the readings are sorted in a temporary database on disk.
    """

    def __init__(self, note: Callable[[str], None], dated: bool) -> None:
        self._note, self._dated = note, dated
        self._channels: dict[tuple[str, ...], int] = {}
        self._parts: list[tuple[str, ...]] = []
        self._lifetimes: list[float] = []
        self.units: list[str] = []
        self.heard: set[int] = set()
        self._store = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._store.close)
        self._store.execute("create table readings (channel integer, time real, value real)")

    def add(self, file: Columns, names: dict[int, str]) -> None:
        units = named(file.names, "(eng ?)?units?|uom|unit of measurement") if file.series.value is not None else []
        for cells, times, series in file.rows(resampled=True):
            tags = [tag for _, tag in file.series.tags.values()]
            numbers, firsts, places = np.unique(series, return_index=True, return_inverse=True)
            for (i, name), values in zip(names.items(), file.values(cells, [*names]).T, strict=True):
                found = []
                for number, row in zip(numbers, firsts, strict=True):
                    unnamed = not tags[number] or (file.series.value is None and tags[number][-1].isdigit())
                    parts = tags[number] + (name,) * (len(names) > 1 or unnamed)
                    found.append(self._channels.setdefault((*map(key, parts),), len(self._channels)))
                    if found[-1] == len(self._parts):
                        unit = str(cells.columns[units[0]][row]) if units else file.units[i]
                        self.units.append("" if is_absent(unit) and units else file.source.legible(unit))
                        self._parts.append(parts)
                        self._lifetimes.append(_lifetime(file, times[series == number]))
                channels = np.array(found)[places]
                self.heard.update(np.unique(channels[~np.isnan(values)]).tolist())
                readings = zip(channels.tolist(), times.tolist(), values.tolist(), strict=True)
                self._store.executemany("insert into readings values (?, ?, ?)", readings)
            file.source.check_width(len(self._parts))

    def names(self) -> list[str]:
        """Each has as few of its tags as tell it from the others."""
        parts = self._parts
        for at in reversed(range(max(map(len, parts), default=0) - 1)):
            shorter = [(*each[:at], *each[at + 1 :]) if at < len(each) - 1 else each for each in parts]
            parts = shorter if len(set(shorter)) == len(parts) else parts
        return [" ".join(each) for each in parts]

    def settle(self, period: float | None) -> float:
        """Fixes the grid. Without a `period` it takes the usual step of the channel that is logged most often."""
        self._store.execute("create index by_time on readings (time)")
        count, self._start, end = self._store.execute("select count(), min(time), max(time) from readings").fetchone()
        if not period:
            busiest = "select channel from readings group by channel order by count() desc limit 1"
            query = f"select distinct time from readings where channel = ({busiest}) order by time limit 10000"
            period = usual_step(np.array(self._store.execute(query).fetchall())[:, 0]) or 1.0
        self._period, rows = period, np.ceil((end - self._start) / period - 1e-3) + 1
        if rows > MAX_ROWS_PER_READING * count:
            remedy = "Look for a wrong date, or give a longer step with --resample"
            raise ValueError(f"{count:,} readings would make {rows:,.0f} rows of {period:g} s. {remedy}")
        self.rows = int(rows)
        return period

    def chunks(self, which: list[int]) -> Iterator[Chunk]:
        width, slack = len(self.units), self._period * 1e-3
        step = max(1, CHUNK_CELLS // 8 // width)
        query = "select channel, time, value from readings where time > ? and time <= ? order by time, rowid"
        latest, since, lost = np.full((width, 2), np.nan), -np.inf, _Excursions(width)
        for start in range(0, self.rows, step):
            times = self._start + np.arange(start, min(start + step, self.rows)) * self._period
            # For each row and channel: the time and value of the last reading, at first only in the row that got it.
            held = np.full((len(times) + 1, width, 2), np.nan)
            held[0] = latest
            low, high = np.full((2, len(times), width), np.nan)
            cursor = self._store.execute(query, (since, since := times[-1] + slack))
            while some := cursor.fetchmany(1 << 15):
                readings = np.array(some, float)
                at = np.searchsorted(times + slack, readings[:, 1]), readings[:, 0].astype(int)
                held[1:][at] = readings[:, 1:]
                np.fmin.at(low, at, readings[:, 2])
                np.fmax.at(high, at, readings[:, 2])
            held = held[np.maximum.accumulate(np.arange(len(held))[:, None] * ~np.isnan(held[:, :, 0])), range(width)]
            lost.add(times, held[:, :, 1], low, high)
            latest, held = held[-1], held[1:]
            values = np.where(times[:, None] - held[:, :, 0] > self._lifetimes, np.nan, held[:, :, 1])
            yield Chunk(np.ascontiguousarray(values[:, which]), times)
        names = self.names()
        for j, (value, time) in lost.worst(which):
            when = np.datetime64(int(time), "s") if self._dated else f"{time:g} s"
            self._note(
                f"{names[j]!r} reaches {value:g} just before {when}, but no row shows it: it is over in less than "
                f"a step of {self._period:g} s. Give a shorter --resample"
            )


def _lifetime(file: Columns, times: np.ndarray) -> float:
    """A value that is logged on change holds until the next. A regular one lapses, so that an outage stays a gap."""
    step = usual_step(times) or 0
    if not file.series.columns:
        return 1.5 * step
    regular = step and len(file.sensors) > 1 and np.mean(abs(abs(np.diff(times)) - step) < step / 4) > 0.8
    return 2 * step if regular else np.inf


class _Excursions:
    """For each channel, the reading that lies farthest outside the values of the rows before and after it."""

    def __init__(self, width: int) -> None:
        self._sizes, self._moves = np.zeros((2, width))
        self._found = np.zeros((width, 2))

    @np.errstate(invalid="ignore")
    def add(self, times: np.ndarray, held: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
        self._moves += np.nansum(abs(np.diff(held, axis=0)), axis=0)
        for extremes, sizes in (low, np.fmin(held[:-1], held[1:]) - low), (high, high - np.fmax(held[:-1], held[1:])):
            sizes = np.nan_to_num(sizes)
            for j in np.flatnonzero(sizes.max(0) > self._sizes):
                row = sizes[:, j].argmax()
                self._sizes[j], self._found[j] = sizes[row, j], (extremes[row, j], times[row])

    def worst(self, which: list[int]) -> list[tuple[int, np.ndarray]]:
        """The channels that have one, with its value and time. Those in which it stands out most come first."""
        ranked = sorted((self._moves[j] / self._sizes[j], j) for j in which if self._sizes[j])
        return [(j, self._found[j]) for _, j in ranked]
