"""Dates and times as seconds. A time without a zone counts as UTC, so that it reads the same on every machine."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from itertools import groupby, islice

import numpy as np

from isapca_sim.datasets.table import Source

DAY = 86400
EPOCH = datetime(1970, 1, 1)
SPREADSHEET_EPOCH = 25569
UNITS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "millis", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "µs", "μs", "micros", "microseconds"], 1e-6),
    **{"ns": 1e-9, "min": 60.0, "minutes": 60.0, "h": 3600.0, "hours": 3600.0, "d": 86400.0, "days": 86400.0},
}
TIME_NAME = re.compile(
    r"_?((unix|epoch|utc|local|elapsed|relative|sample)[ _]?)?"
    r"(time[ _]?stamp|date[ _/]?time|time|date|epoch|elapsed|zeit|datum|zeitstempel|fecha)"
    rf"([ _/]?(utc|local|{'|'.join(UNITS)}))?",
    re.I,
)
# These could name a sensor, so they count as time only in a column that rises. `T` is a temperature.
MAYBE_TIME_NAME = re.compile(r"t|(?i:ts|(t|ts|ticks|uptime)_[mun]?s|uptime|millis|micros|ms|secs?|seconds)")
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(\w{{3,9}},? )?(\d{{1,4}}([-/.])\d\d?\3\d{{1,4}}|\d\d?[-. ]*{MONTH}[-, ]*\d{{2,4}}|{MONTH} +\d\d?,? \d{{4}}"
    r"|\d{8}(?=[T _]\d))",
    re.I,
)
CLOCK = re.compile(
    r"(\d+)[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)? ?(?:Z|UTC|[A-Z]{2,3}T)?(?:([-+])(\d\d):?(\d\d)?)?",
    re.I,
)
NUMERIC_DATE = re.compile(r"\s*(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b")


def is_time(cell: str) -> bool:
    return bool(DATE.match(cell) or (":" in cell and CLOCK.fullmatch(cell)))


@lru_cache(maxsize=2048)
def _clock(text: str) -> float:
    if not (match := CLOCK.fullmatch(text)):
        return np.nan
    hour, minute, second, half, sign, zone_hours, zone_minutes = match.groups("")
    if re.fullmatch(r"\d+:\d\d\.\d+", text):
        return int(hour) * 60 + float(text.partition(":")[2])
    hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
    zone = int(sign + "60") * (60 * int(zone_hours) + int(zone_minutes or 0)) if sign else 0
    return hours * 3600 + int(minute) * 60 + float(second.replace(",", ".") or 0) - zone


@lru_cache(maxsize=2048)
def _date(text: str, order: str | None) -> float:
    from dateutil import parser

    try:
        if match := NUMERIC_DATE.fullmatch(text):
            part = dict(zip(order or "dmy", map(int, match.group(1, 3, 4)), strict=True))
            year = part["y"] + (0 if part["y"] > 99 else 2000 if part["y"] < 70 else 1900)
            return (datetime(year, part["m"], part["d"]) - EPOCH).total_seconds()
        return (parser.parse(text, default=EPOCH) - EPOCH).total_seconds()
    except (ValueError, OverflowError):
        return np.nan


def stamp(cell: str, order: str | None) -> float:
    """Unix time of a date with or without a time of day, or NaN."""
    try:
        moment = datetime.fromisoformat(cell)
        return (moment - EPOCH.replace(tzinfo=moment.tzinfo and UTC)).total_seconds()
    except ValueError:
        if not (date := DATE.match(cell := cell.strip())):
            return np.nan
        rest = cell[date.end() :].lstrip("T_,- ")
        return _date(date[2], order) + (_clock(rest) if rest else 0)


def clock(cell: str) -> float:
    """Seconds since midnight, or NaN."""
    return _clock(cell.strip())


def date_order(cells: Iterable[tuple[Source, int, str]]) -> str:
    """Whether 01/02/2024 is "dmy" or "mdy". Reads only as many (file, line, cell) as it takes to be sure."""
    orders, doubt, before, repeated = ["dmy", "mdy", "ymd"], None, "", False
    for date, group in groupby(cells, lambda cell: (match := NUMERIC_DATE.match(cell[2])) and match[0].strip()):
        (source, line, _), *more = islice(group, 2)
        if not date:
            continue
        orders = [order for order in orders if not np.isnan(_date(date, order))] or orders
        # With several rows a day, the date that follows is the next day.
        following = [order for order in orders if repeated and abs(_date(date, order) - _date(before, order)) == DAY]
        if len(following or orders) == 1:
            return (following or orders)[0]
        if "." not in date and _date(date, "dmy") != _date(date, "mdy"):
            doubt = doubt or source.error(f"{date} may have the day or the month first: add --dates dmy or mdy", line)
        before, repeated = date, bool(more)
    if doubt and orders[:2] == ["dmy", "mdy"]:
        raise doubt
    return orders[0]


def is_unix(value: float) -> bool:
    return any(6e8 < value * scale < 4e9 for scale in (1, 1e-3, 1e-6, 1e-9))


def numeric_scale(name: str, unit: str, values: np.ndarray) -> tuple[float, float, bool]:
    """For a time given as a number: seconds per unit, the number at time 0, and whether that makes it Unix time."""
    typical = np.fmax.reduce(values)
    for scale in (1, 1e-3, 1e-6, 1e-9):
        if 6e8 < typical * scale < 4e9 and _unit(name, unit) in (None, scale):
            return scale, 0, True
    # A spreadsheet counts days, and a whole second is then a long fraction.
    seconds = values * DAY
    fractions = (values.round(4) != values).any() and not (abs(seconds - seconds.round()) > 0.05).any()
    if 2e4 < typical < 8e4 and not _unit(name, unit) and (fractions or re.search("dat[eu]", name, re.I)):
        return DAY, SPREADSHEET_EPOCH, True
    return _unit(name, unit) or 1, 0, False


def _unit(name: str, unit: str) -> float | None:
    return UNITS.get(unit.lower()) or UNITS.get(re.split(r"[ _/]", name.lower())[-1])


def from_parts(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Unix time from columns of year, month and day, and any of hour, minute and second that follow."""
    months = np.nan_to_num((parts[0] - 1970) * 12 + parts[1] - 1).astype(int).astype("M8[M]")
    seconds = months.astype("M8[s]").astype(float) + (parts[2] - 1) * DAY + 0 * parts[0] * parts[1]
    return seconds + sum(part * scale for part, scale in zip(parts[3:], (3600, 60, 1), strict=False))


def usual_step(times: np.ndarray) -> float | None:
    steps = abs(np.diff(times))
    if not steps.any():
        return None
    # Stamps coarser than the sampling repeat, and only their average step means anything.
    step = np.median(steps) if np.mean(steps > 0) > 0.9 else np.mean(np.minimum(steps, np.median(steps[steps > 0])))
    return float(f"{round(step, 6 if abs(times[0]) > 1e8 else 12):.6g}") or None
