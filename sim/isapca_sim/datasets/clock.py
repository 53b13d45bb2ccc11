"""Turns a file's time columns into seconds: their form, unit and zone, and whether they are in order."""

import re
from collections.abc import Iterator
from datetime import timedelta, tzinfo
from itertools import repeat

import numpy as np

from isapca_sim.datasets import times
from isapca_sim.datasets.cells import is_absent, is_number, numbers
from isapca_sim.datasets.table import MAX_COLUMNS, Cells, Source, Table
from isapca_sim.datasets.times import DAY, EPOCH, UNITS

CALENDAR = ("year", "month", "day", "hour", "minute", "second")
SPREADSHEET_EPOCH = 25569
HOUR = 3600


def unix_scale(value: float) -> float | None:
    """The unit in which a number is a Unix time from 1989 to 2096."""
    return next((scale for scale in (1, 1e-3, 1e-6, 1e-9) if 6e8 < value * scale < 4e9), None)


def form_of(name: str, column: np.ndarray) -> str:
    """A "date", a "clock" with the time of day, a "stamp" with both, or a "number"."""
    if column.dtype.kind == "M":
        return "date" if column.dtype == "M8[D]" else "stamp"
    cells = [cell for cell in (str(cell).strip() for cell in column[:50]) if not is_absent(cell)] or [""]
    cell = cells[len(cells) // 2]
    if packed := re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d([0-2]\d[0-5]\d[0-5]\d)?(\.0)?", cell):
        return "stamp" if packed[2] else "date" if "dat" in name.lower() else "number"
    date = times.DATE.match(cell)
    if not date or (re.fullmatch(r"\d\d?\.\d\d\.\d\d", cell) and not re.search("dat[eu]", name, re.I)):
        return "number" if is_number(cell) else "clock"
    return "date" if date.end() == len(cell) else "stamp"


def _zone(name: str) -> tzinfo:
    from dateutil import tz

    if not (zone := tz.gettz(name)):
        raise ValueError(f"there is no time zone called {name!r}: give one like Europe/Berlin or UTC+2")
    return zone


class Clock:
    """`columns` are one column, a date and a time of day, or the parts of a `calendar`."""

    def __init__(self, table: Table, columns: list[int]) -> None:
        self.table, self.source, self.columns = table, table.source, columns
        options, names, sample = table.source.options, table.names, table.sample
        self.order = options.dates
        self._calendar = len(columns) > 2 and names[columns[0]].lower() == "year"
        self._formatted = "%" in (options.dates or "")
        forms = {i: "stamp" if self._formatted else form_of(names[i], sample.columns[i]) for i in columns}
        self._forms = {i: "part" if self._calendar else form for i, form in forms.items()}
        self._scales = {i: self._scale(i) for i in columns if self._forms[i] == "number"}
        origins = [origin for _, origin in self._scales.values()]
        self.dated = bool({"part", "date", "stamp"} & {*self._forms.values()}) or any(o is not None for o in origins)
        last = sample.columns[columns[-1]]
        offset = last.dtype.kind == "M" or re.search(r":[\d.,]+ ?(Z|(UTC|GMT)?[-+][\d:]+|UTC)$", str(last[0]).strip())
        self._local = self.dated and not offset and 0 not in origins
        heading = re.search(r"(GMT|UTC) ?[-+]\d[\d:]*", table.headings[columns[-1]] + table.units[columns[-1]])
        zone = options.zone or (heading and heading[0].replace(" ", ""))
        self._zone = _zone(zone) if zone and self._local else None
        if options.zone and not self._local:
            self.source.remark("--zone is not used, since these times are not local dates")

    @np.errstate(all="ignore")
    def _scale(self, i: int) -> tuple[float, int | None]:
        """For a time given as a number: seconds per unit, and the number at Unix time 0 if it is a date."""
        name, values = self.table.names[i], numbers(self.table, self.table.sample, i, quiet=True)
        words = [self.source.options.time_unit or "", self.table.units[i].lower(), *re.split("[ _/]", name.lower())]
        unit, typical = next((UNITS[word] for word in words if word in UNITS), None), np.fmax.reduce(values)
        if (scale := unix_scale(typical)) and unit in (None, scale):
            return scale, 0
        # A spreadsheet counts days, and a whole second is then a long fraction.
        fractions = (values.round(4) != values).any() and not (abs((values * DAY + 0.5) % 1 - 0.5) > 0.05).any()
        if 2e4 < typical < 8e4 and not unit and (fractions or re.search("dat[eu]", name, re.I)):
            return DAY, SPREADSHEET_EPOCH
        if not unit and (times.usual_step(values) or 0) > 1:
            self.source.remark(f"{name!r} gives no unit and is read as seconds. If it is not, add --time-unit")
        return unit or 1, None

    def dates(self) -> Iterator[tuple[Source, int, str]]:
        """The line and text of every date that may have its day, its month or its year first."""
        for i in self.columns:
            if self._forms[i] in ("date", "stamp") and times.NUMERIC_DATE.match(str(self.table.sample.columns[i][0])):
                for cells in self.table:
                    yield from zip(repeat(self.source), cells.lines, map(str, cells.columns[i]))

    def texts(self, cells: Cells, *columns: int) -> list[str]:
        parts = (cells.columns[i].tolist() for i in columns or self.columns)
        return [" ".join(str(cell).removesuffix(".0") for cell in row) for row in zip(*parts, strict=True)]

    @np.errstate(all="ignore")
    def read(self, cells: Cells) -> np.ndarray:
        """Seconds as they are written, or NaN."""
        if self._formatted:
            return np.array([times.stamp(text, self.order) for text in self.texts(cells)])
        if self._calendar:
            year, month, day, *rest = (numbers(self.table, cells, i) for i in self.columns)
            months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(int).astype("M8[M]")
            seconds = months.astype("M8[s]").astype(float) + (day - 1) * DAY + 0 * year * month
            return seconds + sum(part * scale for part, scale in zip(rest, (HOUR, 60, 1), strict=False))
        return sum((self._seconds(i, cells) for i in self.columns), np.zeros(len(cells.lines)))

    def _seconds(self, i: int, cells: Cells) -> np.ndarray:
        column = cells.columns[i]
        if column.dtype.kind == "M":
            return (column - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        if i in self._scales:
            scale, origin = self._scales[i]
            seconds = (numbers(self.table, cells, i, quiet=True) - (origin or 0)) * scale
            return seconds.round(3) if origin else seconds  # a spreadsheet's fraction of a day is rounded
        texts = column.tolist() if column.dtype == object else self.texts(cells, i)
        clock = self._forms[i] == "clock"
        return np.array([times.clock(text) if clock else times.stamp(text, self.order) for text in texts])

    def restart(self, resampled: bool) -> None:
        """Before each pass over the file with `place`."""
        self._resampled, self._previous, self._days = resampled, np.nan, 0.0
        self._latest = np.full(MAX_COLUMNS + 1, np.nan)
        self._twice: dict[tuple[int, float], tuple[float, bool]] = {}

    def place(self, seconds: np.ndarray, series: np.ndarray, lines: np.ndarray) -> np.ndarray:
        """Counts the midnights, takes local times to UTC, and says so if the times of any series are out of order."""
        if not self.dated and self._forms[self.columns[0]] == "clock":
            days = self._days + np.cumsum(np.diff(seconds, prepend=self._previous) < -DAY / 2)
            self._previous, self._days, seconds = seconds[-1], days[-1], seconds + days * DAY
        order = np.argsort(series, kind="stable")
        same, steps = np.diff(series[order], prepend=-1) == 0, np.empty(len(seconds))
        steps[order] = np.where(same, np.diff(seconds[order], prepend=0), np.nan)
        direction = -1 if (steps < 0).sum() > 3 * (steps > 0).sum() + 1 else 1
        if self._zone:
            seconds = self._in_utc(seconds, series, direction, (steps == 0).mean() < 0.4)
        steps[order] = seconds[order] - np.where(same, np.roll(seconds[order], 1), self._latest[series[order]])
        self._latest[series] = seconds
        self._check(seconds, steps * direction, lines, direction)
        return seconds

    def _in_utc(self, seconds: np.ndarray, series: np.ndarray, direction: int, distinct: bool) -> np.ndarray:
        """In the hour that comes twice, a series is in its second round once its time has stepped back."""
        quarters, which = np.unique(seconds // 900, return_inverse=True)
        moments = [(EPOCH + timedelta(minutes=15 * quarter)).replace(tzinfo=self._zone) for quarter in quarters]
        both = [[moment.replace(fold=fold).timestamp() for fold in (0, 1)[::direction]] for moment in moments]
        first, second = (np.array(both) - 900 * quarters[:, None])[which].T
        for row in np.flatnonzero(first != second):
            time, night = seconds[row] * direction, (series[row], seconds[row] // DAY)
            before, again = self._twice.get(night, (-np.inf, False))
            self._twice[night] = time, again or time < before
            if again or time < before or (time == before and distinct):
                first[row] = second[row]
        return seconds + first

    def _check(self, seconds: np.ndarray, steps: np.ndarray, lines: np.ndarray, direction: int) -> None:
        outcome = "They are sorted" if self._resampled else "Rows keep the file's order, and --resample sorts them"
        if direction < 0:
            self.source.remark(f"the newest row comes first. {outcome}")
        if self._local and not self._zone and (steps <= 0).mean() < 0.4:
            # Clocks go back between Saturday at 23:00 and Sunday at 04:00. Unix time starts on a Thursday.
            night = (seconds + HOUR - 3 * DAY) % (7 * DAY) < 5 * HOUR
            for line in lines[night & (steps >= -HOUR) & ((steps < -60) | ((steps == 0) & self._resampled))][:1]:
                cause = "the clocks seem to go back: add their --zone, such as Europe/Berlin, or --zone UTC if not"
                if self._resampled:
                    raise self.source.error(cause, line)
                self.source.remark(cause, line)
        for row in np.flatnonzero(steps < 0)[:1]:
            self.source.remark(f"times are out of order, here by {-steps[row]:g} s. {outcome}", lines[row])
