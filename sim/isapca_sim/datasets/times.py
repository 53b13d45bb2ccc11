"""What the text of a date or a time says, in seconds. A time without a zone counts as UTC here."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from itertools import groupby, islice

import numpy as np

from isapca_sim.datasets.table import Source

DAY = 86400
EPOCH = datetime(1970, 1, 1)
UNITS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "millis", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "µs", "μs", "micros", "microseconds"], 1e-6),
    **{"ns": 1e-9, "min": 60.0, "minutes": 60.0, "h": 3600.0, "hours": 3600.0, "d": 86400.0, "days": 86400.0},
}
TIME_NAME = re.compile(
    r"_?((unix|epoch|utc|local|elapsed|relative|sample)[ _]?)?"
    r"(time[ _]?stamp|date[ _/]?time|time|date|epoch|elapsed|zeit|datum|zeitstempel|fecha|x_value)"
    rf"([ _/]?(utc|local|{'|'.join(UNITS)}))?",
    re.I,
)
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(\w{{3,9}},? )?(\d{{1,4}}([-/._])\d\d?\3\d{{1,4}}|\d\d?[-. ]*{MONTH}[-, ]*\d{{2,4}}|{MONTH} +\d\d?,? \d{{4}}"
    rf"|{MONTH} +\d\d? [\d:]{{8}}( \w+)? \d{{4}}"
    r"|(19|20)\d\d[01]\d[0-3]\d(?=[-T _]\d|\d{6}$))",
    re.I,
)
CLOCK = re.compile(
    r"(\d{1,9}(?=:)|\d\d?)([-:._]?)(\d\d?)(?:\2(\d\d?)(?:([.,]\d+)|::?(\d{1,3}))?)? ?(?:([ap])\.?m\.?)? ?"
    r"(?:Z|UTC|[A-Z]{2,3}T)?(?:([-+])(\d\d):?(\d\d)?)?",
    re.I,
)
NUMERIC_DATE = re.compile(r"\s*(\d\d?)([-/._])(\d\d?)\2(\d{4}|\d\d?)(?!\d)")


def is_time(cell: str) -> bool:
    return bool(DATE.match(cell) or (":" in cell and not np.isnan(clock(cell))))


@lru_cache(maxsize=2048)
def clock(text: str) -> float:
    """Seconds since midnight, or NaN."""
    if re.fullmatch(r"\d{1,9}:\d\d\.\d+", text := text.strip()):
        return int(text.partition(":")[0]) * 60 + float(text.partition(":")[2])
    if not (match := CLOCK.fullmatch(text)):
        return np.nan
    hour, _, minute, second, fraction, millis, half, sign, zone_hours, zone_minutes = match.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
    zone = int(sign + "60") * (60 * int(zone_hours) + int(zone_minutes or 0)) if sign else 0
    seconds = float(second + fraction.replace(",", ".") or 0) + int(millis or 0) / 1000
    return hours * 3600 + int(minute) * 60 + seconds - zone if int(minute) < 60 and seconds < 61 else np.nan


@lru_cache(maxsize=2048)
def _date(text: str, order: str | None) -> float:
    from dateutil import parser

    try:
        if match := NUMERIC_DATE.fullmatch(text):
            part = dict(zip(order or "dmy", match.group(1, 3, 4), strict=True))
            moment = datetime.strptime("{d} {m} {y}".format(**part), "%d %m %y" if len(part["y"]) < 4 else "%d %m %Y")
        else:
            moment = parser.parse(text.replace("_", "-"), default=EPOCH, ignoretz=True)
        return (moment - EPOCH).total_seconds()
    except (ValueError, OverflowError):
        return np.nan


def stamp(cell: str, order: str | None) -> float:
    """Unix time of a date with or without a time of day, or NaN. `order` may be a format for `strptime`."""
    try:
        if order and "%" in order:
            moment = datetime.strptime(cell.strip(), order)
        else:
            moment = datetime.fromisoformat(cell if cell[13:14] == ":" else "")  # it takes 10.30 for 10:00:00.3
        return (moment - EPOCH.replace(tzinfo=moment.tzinfo and UTC)).total_seconds()
    except ValueError:
        if "%" in (order or "") or not (date := DATE.match(cell := cell.strip()) or re.match(r"()(\d{8})$", cell)):
            return np.nan
        rest = cell[date.end() :].lstrip("T_,.-: ")
        return _date(date[2], order) + (clock(rest) if rest else 0)


def date_order(cells: Iterable[tuple[Source, int, str]]) -> str:
    """Whether 01/02/03 is "dmy", "mdy" or "ymd". Reads only as many (file, line, cell) as it takes to be sure."""
    orders, before, repeated = ["dmy", "mdy", "ymd"], "", False
    seen: dict[str, tuple[Source, int]] = {}
    for date, group in groupby(cells, lambda cell: (match := NUMERIC_DATE.match(cell[2])) and match[0].strip()):
        (source, line, _), *more = islice(group, 2)
        if not date:
            continue
        orders = [order for order in orders if not np.isnan(_date(date, order))] or orders
        # With several rows a day, the date that follows is the next day.
        following = [order for order in orders if repeated and abs(_date(date, order) - _date(before, order)) == DAY]
        if len(following or orders) == 1:
            return (following or orders)[0]
        before, repeated = date, bool(more)
        seen.setdefault(date, (source, line))
    for date, (source, line) in seen.items():
        days = {order: _date(date, order) for order in orders if not np.isnan(_date(date, order))}
        if len(set(days.values())) > 1:
            choices = " or ".join(f"--dates {order} ({np.datetime64(int(days[order] // DAY), 'D')})" for order in days)
            if "." not in date or orders[0] != "dmy":
                raise source.error(f"{date} can be read in several ways: add {choices}", line)
            if "ymd" in days:
                source.remark(f"{date} is read with the day first. It may be {choices}", line)
            break
    return orders[0]


def usual_step(times: np.ndarray) -> float | None:
    steps = abs(np.diff(times[np.isfinite(times)]))
    if not steps.any():
        return None
    # Stamps coarser than the sampling repeat, and only their average step means anything.
    step = np.median(steps) if np.mean(steps > 0) > 0.9 else np.mean(np.minimum(steps, np.median(steps[steps > 0])))
    return float(f"{round(step, 6 if np.nanmax(abs(times)) > 1e8 else 12):.6g}") or None
