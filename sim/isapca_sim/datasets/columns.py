"""Decides what each column of a table is (sensor, time, label or none of these) and reads it as that.

A column of numbers is a sensor unless its name, or its lack of one, says otherwise: real sensors also rise steadily,
stand still and start late.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from isapca_sim.datasets import times
from isapca_sim.datasets.cells import is_absent, is_number, number, numbers, shared_unit
from isapca_sim.datasets.clock import CALENDAR, Clock, form_of, unix_scale
from isapca_sim.datasets.names import key, matching, names_and_units
from isapca_sim.datasets.series import Quality, Series
from isapca_sim.datasets.table import Cells, Chunk, Table

INDEX_NAME = re.compile(
    r"#|index|idx|id|i|n|nr\.?|no\.?|slot|seq(uence)?"
    r"|(row|record|sample|line|scan|entry|packet|frame)([ _]?(id|no|nr|num|number|index))?",
    re.I,
)
LABEL_NAME = re.compile(r"labels?|class|(is_)?anomaly|changepoint|fault_?number", re.I)
# These could name a sensor, so they count as time only in a column that rises. `T` is a temperature.
MAYBE_TIME_NAME = re.compile(
    r"t|(?i:ts|(t|ts|ticks|uptime)_[mun]?s|uptime|millis|micros|ms|secs?|seconds"
    r"|\w+[ _](elapsed|timestamp)|time[ _]since.*)"
)
CLOCK_WORDS = re.compile(r"time|elapsed|stamp|clock|tick|epoch|milli|micro|x value|\b([mun]?s|sec\w*|minutes|hours)\b")
# Columns that come together, and tell of the rows without being readings: InfluxDB's, and our own.
BOOKKEEPING = [
    ({"result", "table"}, set()),
    ({"model", "error", "gap", "monitor"}, {"state", "estimate"}),
    ({"boot", "board_time"}, set()),
]
LARGEST = float(np.finfo(np.float32).max)
CENTURIES = 1e10  # seconds: a date so far from 1970 is a mistake


class Columns:
    """`sensors` and `labels` are column numbers, and `skipped` says why each other column is left out."""

    def __init__(self, table: Table) -> None:
        self.table, self.source, self.options = table, table.source, table.source.options
        self.source.check_width(len(table.headings))
        self.names, self.units = table.names, table.units = names_and_units(table)
        first = next(iter(table), None)
        if first is None or not self.names:
            raise self.source.error("found no rows of numbers")
        self.sample = table.sample = first.rows(slice(2000))
        self.skipped = dict.fromkeys(self.find(self.options.drop), "dropped")
        self.labels = self.find(self.options.label, "--label")
        time = [] if list(self.options.time) == ["none"] else self.find(self.options.time, "--time")
        self._wanted = self.find(self.options.columns)
        taken = {*self.skipped, *self.labels, *time, *self._wanted}
        roles = {i: role for i in range(len(self.names)) if (role := self._role(i, first)) and i not in taken}
        self.silent = [i for i, role in roles.items() if role == "empty" and table.headings[i]]
        self.labels += [i for i, role in roles.items() if role == "label"]
        self.skipped |= {i: role for i, role in roles.items() if i not in self.silent}
        time = self._choose_time(time, [i for i, role in roles.items() if role == "time"])
        self.skipped |= dict.fromkeys(self.labels, "label") | dict.fromkeys(time, "time")
        self.clock = Clock(table, time) if time else None

    def settle(self, order: str) -> None:
        """Goes on from where the order of day and month is known, which another file may have shown."""
        self.seconds = np.empty(0)
        if self.clock:
            self.clock.order = order
            self.seconds = self.clock.read(self.sample)
            if not np.isfinite(self.seconds).any():
                raise self.source.error(_unknown_time(self.clock.texts(self.sample)[0]))
        self.series = series = Series(self.table, self.skipped, self.seconds)
        self.skipped |= dict.fromkeys(series.columns, "names the channels")
        free = [i for i in range(len(self.names)) if i not in self.skipped]
        if self.clock:
            self.skipped |= {i: "another time" for i in free if i not in self._wanted and self._keeps_time(i)}
        self.quality = Quality(self.table, self.skipped, series.value, self._wanted)
        self.skipped |= dict.fromkeys(self.quality.columns, "quality")
        # In a long export the options choose among the channels that the tags make, and not among the columns.
        if series.value is not None:
            self.skipped = {i: "not the value" for i in free} | self.skipped
            del self.skipped[series.value]
        elif not series.columns and self.find(self.options.columns, "--columns"):
            self.skipped = {i: "not in --columns" for i in free if i not in self._wanted} | self.skipped
        wanted = [] if series.columns else self._wanted
        self.sensors = [i for i in wanted or range(len(self.names)) if i not in self.skipped]

    def find(self, patterns: Sequence[str], option: str | None = None) -> list[int]:
        """The columns that an option names, with or without their units."""
        bare = dict(zip(self.table.headings, self.names, strict=True))
        return matching([bare.get(x, x) for x in patterns], self.names, option and f"{self.source.name}: {option}")

    def _role(self, i: int, cells: Cells) -> str | None:
        name, column = self.names[i], cells.columns[i]
        if LABEL_NAME.fullmatch(name):
            return "label"
        if name.startswith(("Unnamed: ", "__index")) and column.dtype.kind in "iuf":  # as pandas saves its index
            return "row number"
        if any(name in needed | more and needed <= {*self.names} for needed, more in BOOKKEEPING):
            return "bookkeeping"
        if column.dtype == object and (role := self._role_of_text(i, column)):
            return role
        return "time" if column.dtype.kind == "M" or times.TIME_NAME.fullmatch(name) else self._role_if_rising(i, cells)

    def _role_of_text(self, i: int, column: np.ndarray) -> str | None:
        cells = [cell for cell in map(str.strip, dict.fromkeys(column.tolist())) if not is_absent(cell)][:200]
        if not cells:
            return "empty"
        if sum(map(times.is_time, cells)) > len(cells) / 2:
            return "time"
        if sum(map(is_number, cells)) < len(cells) / 2 and np.mean([*map(is_number, column[:2000])]) < 0.5:
            if times.TIME_NAME.fullmatch(self.names[i]) and not self.options.time:
                if "%" in (self.options.dates or ""):
                    return "time"
                self.source.remark(_unknown_time(cells[0]))
            return "text"
        self.units[i] = shared_unit(cells) or self.units[i]
        return None

    def _role_if_rising(self, i: int, cells: Cells) -> str | None:
        name, first = self.names[i], i == 0 and not self.table.headings[i]
        unix = first or re.search("_at$|time|date|stamp|^last_|^ts$", name, re.I)
        index, timely = INDEX_NAME.fullmatch(name), MAYBE_TIME_NAME.fullmatch(name)
        if not (unix or index or timely):
            return None
        values = numbers(self.table, cells, i, quiet=True)
        steps = np.diff(values)
        # In a long export a time stands still from one tag to the next, or starts again with each.
        if not len(steps) or np.mean(steps >= 0) < 0.9 or not (steps > 0).any():
            return None
        steady = np.mean(steps >= 0) > 0.98 and np.mean(steps > 0) > 0.5
        if (timely and self.units[i].lower() in ("", *times.UNITS)) or (unix and unix_scale(values[0])):
            return "time" if steady or (unix_scale(values[0]) and not first) else None
        # A name like `n`, or no header at all, is weak evidence: the column must then count in ones.
        heads = first and self.table.delimited
        certain = (index and len(name) > 2) or (heads and any(self.table.headings))
        likely = (index and not self.units[i]) or (heads and values[0] in (0, 1))
        if steady and (values % 1 == 0).all() and (certain or (likely and np.mean(steps == 1) > 0.9)):
            return "row number"
        if steady and first and not (self.options.columns or self.options.time) and len(steps) > 10:
            self.source.remark(f"{name} keeps rising and is read as a sensor. If it is the time, add --time {name}")
        return None

    def _choose_time(self, given: list[int], found: list[int]) -> list[int]:
        """Takes a date with the time of day that goes with it, or else the first column that tells the time."""
        keys = [key(name) for name in self.names]
        parts = [keys.index(part) for part in CALENDAR if part in keys and keys.index(part) not in self._wanted]
        parts = parts if len(parts) > 2 and [keys[i] for i in parts] == list(CALENDAR[: len(parts)]) else []
        self.skipped |= dict.fromkeys(found + parts, "another time")
        if self.options.time:
            return given
        forms = {i: form_of(self.names[i], self.sample.columns[i]) for i in found}
        # The start and the end of a query are stamps too, but they stand still.
        counts = {i: len(set(self.sample.columns[i].tolist())) for i in found if forms[i] == "stamp"}
        stamps = [i for i, count in counts.items() if count > max(counts.values()) / 2]
        dates, clocks = ([i for i in found if forms[i] == form][:1] for form in ("date", "clock"))
        return stamps[:1] or dates + clocks or found[:1] or parts

    def _keeps_time(self, i: int) -> bool:
        """Whether a column is a second clock. One that only rises with the time may be a meter."""
        named = CLOCK_WORDS.search(key(self.names[i])) or self.units[i].lower() in times.UNITS
        column = self.sample.columns[i]
        unix = column.dtype.kind in "fiu" and unix_scale(float(column[0])) and (column[1:] > column[:-1]).all()
        if not (named or unix):
            return False
        values = numbers(self.table, self.sample, i, quiet=True)
        known = np.isfinite(values + self.seconds)
        with np.errstate(all="ignore"):
            return known.sum() > 4 and np.corrcoef(values[known], self.seconds[known])[0, 1] > 0.99

    def never_heard(self, names: list[str]) -> list[str]:
        """Those of the named columns that hold no number anywhere in the file."""
        left = {i for i in self.silent if self.names[i] in names}
        for cells in self.table if left else ():
            if not (left := {i for i in left if not any(map(is_number, map(str, set(cells.columns[i]))))}):
                break
        return [name for name in names if name not in self.names or self.names.index(name) in left]

    def rows(self, resampled: bool = False) -> Iterator[tuple[Cells, np.ndarray, np.ndarray]]:
        """The rows of a table that has a clock, with their times and the numbers of their series."""
        assert self.clock
        self.clock.restart(resampled)
        for cells in self.table:
            seconds = self.clock.read(cells)
            if not (known := abs(seconds) < (CENTURIES if self.clock.dated else 1e300)).all():
                bad = cells.rows(~known)
                for line, text in zip(bad.lines, self.clock.texts(bad), strict=True):
                    if re.search(r"\d", text):
                        self.source.bad_line(f"{text!r} is not a time", line)
                    else:
                        self.source.remark("left out a row that has no time", line)
                cells, seconds = cells.rows(known), seconds[known]
            if len(seconds):
                series = self.series.numbers(cells)
                yield cells, self.clock.place(seconds, series, cells.lines), series

    def values(self, cells: Cells, which: list[int]) -> np.ndarray:
        """Rows x the given columns, as numbers."""
        if isinstance(cells.columns, np.ndarray):
            values = (cells.columns if which == list(range(len(self.names))) else cells.columns[which]).T
        else:
            read = [numbers(self.table, cells, i) for i in which]
            values = self.quality.mask(np.array(read).reshape(len(which), len(cells.lines)).T, cells, which)
        for code in self.options.missing:
            values = np.where(values == code, np.nan, values)
        if values.dtype == float and (beyond := abs(values) > LARGEST).any():
            for row, j in np.argwhere(beyond & np.isfinite(values))[:1]:
                raise self.source.error(
                    f"{values[row, j]:g} in column {self.names[which[j]]!r} is more than float32 holds. "
                    f"If it means no reading, add --missing={float(values[row, j])!r}",
                    cells.lines[row],
                )
        narrow = self.options.keep_float32 and values.dtype == np.float32
        return np.require(values, np.float32 if narrow else float, ["C", "W"])

    def chunks(self, which: list[int]) -> Iterator[Chunk]:
        for cells, seconds, _ in self.rows() if self.clock else ((cells, None, None) for cells in self.table):
            for i, why in self.skipped.items():
                if why == "text" and all(is_number(str(cell)) for cell in cells.columns[i][-20:]):
                    self.source.remark(f"{self.names[i]!r} began as text and now holds numbers: see --columns")
            labels = cells.columns[self.labels[0]] if self.labels else None
            if labels is not None and labels.dtype == object:
                # A word among numbers, like `leak` among zeros, is a label too.
                read = {cell: number(cell, self.table.decimal) for cell in set(labels)}
                if None not in read.values():
                    labels = np.array([read[cell] for cell in labels])
            yield Chunk(self.values(cells, which), seconds, labels)


def _unknown_time(text: str) -> str:
    remedy = "Give its form, as in --dates '%d %b %Y %Hh%M', or read the rows without times: --time none"
    return f"{text!r} is not a time in any known form. {remedy}"
