"""Decides what each column of a table is (sensor, time, label or none of these) and reads it as that.

A column of numbers is a sensor unless its name, or its lack of one, says otherwise: real sensors also rise steadily,
stand still and start late.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import repeat
from unicodedata import normalize

import numpy as np

from isapca_sim.datasets import times
from isapca_sim.datasets.cells import is_absent, is_number, number, numbers, shared_unit
from isapca_sim.datasets.table import Cells, Chunk, Source, Table

INDEX_NAME = re.compile(
    r"#|unnamed: \d+|__index_level_\d+__|index|idx|id|i|n|nr\.?|no\.?|slot|seq(uence)?"
    r"|(row|record|sample|line|scan|entry|packet|frame)([ _]?(id|no|nr|num|number|index))?",
    re.I,
)
LABEL_NAME = re.compile(r"labels?|class|(is_)?anomaly|changepoint|fault_?number", re.I)
TAG_NAME = re.compile(r"(tag|sensor|point|variable|channel|signal|metric|item|field|parameter) ?(name|id|path)?|name")
VALUE_NAME = re.compile(r"(tag |float |numeric )?val(ue)?|reading|wert")
LARGEST = float(np.finfo(np.float32).max)
DATE_PARTS = ("year", "month", "day", "hour", "minute", "second")


def key(name: str) -> str:
    """Names match whatever their case, and whether spaces or underscores part their words."""
    return re.sub(r"[\s_]+", " ", normalize("NFKC", name)).strip().casefold()


def matching(patterns: Sequence[str], names: list[str], option: str | None = None) -> list[int]:
    """Where the names that fit the patterns are. With an `option` to blame, each pattern must fit some name."""
    found: list[int] = []
    for pattern in patterns:
        wanted = key(pattern).replace("[", "[[]")
        matches = [i for i, name in enumerate(names) if fnmatchcase(key(name), wanted)]
        if option and not matches:
            raise ValueError(f"{option} names {pattern!r}, which is not among: {', '.join(names[:60])}")
        found += [names.index(pattern)] if pattern in names else matches
    return list(dict.fromkeys(found))


def named(names: list[str], pattern: re.Pattern) -> int | None:
    return next((i for i, name in enumerate(names) if pattern.fullmatch(key(name))), None)


class Columns:
    """`sensors`, `time` and `labels` are column numbers, and `skipped` says why each other column is left out."""

    def __init__(self, table: Table) -> None:
        self.table, self.source, self.options = table, table.source, table.source.options
        self.names, self.units = _names_and_units(table)
        sample = next(iter(table), None)
        if sample is None or not self.names:
            raise self.source.error("found no rows of numbers")
        self.rows_seen = len(sample.lines)
        self.order = self.options.dates
        self.skipped: dict[int, str] = {}
        self.skipped.update(dict.fromkeys(self.find(self.options.drop), "dropped"))
        self.labels = self.find(self.options.label, "--label")
        self.time = [] if list(self.options.time) == ["none"] else self.find(self.options.time, "--time")
        wanted = self.find(self.options.columns)
        free = [i for i in range(len(self.names)) if i not in (*self.skipped, *self.labels, *self.time)]
        roles = {i: role for i in free if (role := self._role(i, sample.columns[i])) and i not in wanted}
        self.silent = [i for i, role in roles.items() if role == "empty" and table.names[i]]
        self.labels += [i for i, role in roles.items() if role == "label"]
        self.skipped |= {i: role for i, role in roles.items() if i not in self.silent}
        self._choose_time([i for i, role in roles.items() if role == "time"], sample, wanted)
        self.skipped |= dict.fromkeys(self.labels, "label") | dict.fromkeys(self.time, "time")
        self.tag = self._find_tag(sample) if self.time else None
        if self.tag is not None:
            # There the options choose among the channels that the tags make, and not among the columns.
            wanted, self.skipped[self.tag] = [], "names the channels"
        elif self.find(self.options.columns, "--columns"):
            self.skipped |= {i: "not in --columns" for i in free if i not in self.skipped and i not in wanted}
        self.sensors = [i for i in wanted or range(len(self.names)) if i not in self.skipped]
        self._sample = Cells(sample.lines[:2000], [sample.columns[i][:2000].copy() for i in self.time])

    def find(self, patterns: Sequence[str], option: str | None = None) -> list[int]:
        """The columns that an option names, with or without their units."""
        bare = dict(zip(self.table.names, self.names, strict=True))
        try:
            return matching([bare.get(pattern, pattern) for pattern in patterns], self.names, option)
        except ValueError as error:
            raise self.source.error(str(error)) from None

    def _role(self, i: int, column: np.ndarray) -> str | None:
        name = self.names[i]
        if column.dtype.kind == "M":
            return "time"
        if LABEL_NAME.fullmatch(name):
            return "label"
        if column.dtype == object:
            cells = [cell for cell in map(str.strip, dict.fromkeys(column.tolist())) if not is_absent(cell)][:200]
            if not cells:
                return "empty"
            if sum(map(times.is_time, cells)) > len(cells) / 2:
                return "time"
            if sum(map(is_number, cells)) < len(cells) / 2 and np.mean([*map(is_number, column[:2000])]) < 0.5:
                return "text"
            self.units[i] = shared_unit(cells) or self.units[i]
        first = i == 0 and not self.table.names[i] and not self.table.typed
        if times.TIME_NAME.fullmatch(name):
            return "time"
        unix = (first or re.search("_at$|time|date|stamp", name, re.I)) and column.dtype != object
        if not (first or unix or INDEX_NAME.fullmatch(name) or times.MAYBE_TIME_NAME.fullmatch(name)):
            return None
        values = numbers(self.table, column, np.arange(len(column)), name, quiet=True)
        steps = np.diff(values)
        if len(steps) and np.mean(steps >= 0) > 0.98 and np.mean(steps > 0) > 0.5:
            timed = times.MAYBE_TIME_NAME.fullmatch(name) and self.units[i].lower() in ("", *times.UNITS)
            if timed or (unix and times.is_unix(values[0])):
                return "time"
            # A name like `n`, or no header at all, is weak evidence: the column must then count in ones.
            certain = (INDEX_NAME.fullmatch(name) and len(name) > 2) or (first and any(self.table.names))
            likely = (INDEX_NAME.fullmatch(name) and not self.units[i]) or (first and values[0] in (0, 1))
            if (values % 1 == 0).all() and (certain or (likely and np.mean(steps == 1) > 0.9)):
                return "row number"
            if first and not self.options.columns and len(steps) > 20:
                self.source.remark(f"{name} keeps rising and is read as a sensor. If it is the time, add --time {name}")
        return "row number" if name.startswith(("Unnamed: ", "__index")) else None

    def _find_tag(self, sample: Cells) -> int | None:
        """In a long export, the column that says whose reading each line is."""
        tag, value = named(self.names, TAG_NAME), named(self.names, VALUE_NAME)
        if tag is not None and value is not None and self.skipped.get(tag) != "dropped":
            tags = sample.columns[tag]
            if tags.dtype == object or ((tags % 1 == 0).all() and len(self.names) <= 4):
                return tag
        # Whatever its name: the times come round again, once for each of its few values.
        stamps = list(zip(*(sample.columns[i].tolist() for i in self.time), strict=True))
        for i in (i for i, why in self.skipped.items() if why == "text"):
            tags = sample.columns[i].tolist()
            few = max(len(set(stamps)), len(set(tags))) < 0.7 * len(tags)
            if few and len(set(zip(stamps, tags, strict=True))) > 0.99 * len(tags):
                return i
        return None

    def _choose_time(self, stamps: list[int], sample: Cells, wanted: list[int]) -> None:
        """Takes a date with the time of day that goes with it, or else the first column that tells the time."""
        keys = [key(name) for name in self.names]
        parts = [keys.index(part) for part in DATE_PARTS if part in keys and keys.index(part) not in wanted]
        calendar = len(parts) > 2 and [keys[i] for i in parts] == list(DATE_PARTS[: len(parts)])
        self._forms = {i: self._form(i, sample.columns[i]) for i in [*stamps, *self.time]}
        if not self.options.time:
            dates = [i for i in stamps if self._forms[i] in ("date", "stamp")]
            clocks = [i for i in stamps if self._forms[i] == "clock"]
            full = [i for i in dates if self._forms[i] == "stamp"]
            self.time = full[:1] or dates[:1] + clocks[:1] or stamps[:1] or (parts if calendar else [])
        self._calendar = calendar and self.time == parts
        self.skipped.update(dict.fromkeys(stamps + parts * calendar, "another time"))
        self.dated = self._calendar or any(self._forms[i] in ("date", "stamp") for i in self.time)
        self._scales = {}
        for i in self.time:
            if not self._calendar and self._forms[i] == "number":
                values = numbers(self.table, sample.columns[i], sample.lines, self.names[i], quiet=True)
                self._scales[i] = times.numeric_scale(self.names[i], self.units[i], values)
                self.dated |= self._scales[i][2]

    def _form(self, i: int, column: np.ndarray) -> str:
        if column.dtype.kind == "M":
            return "date" if column.dtype == "M8[D]" else "stamp"
        cells = [cell for cell in (str(cell).strip() for cell in column[:50]) if not is_absent(cell)] or [""]
        cell = cells[len(cells) // 2]
        if re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d(\.0)?", cell) and "dat" in key(self.names[i]):
            return "date"
        if is_number(cell):
            return "number"
        date = times.DATE.match(cell)
        dotted = re.fullmatch(r"\d\d?\.\d\d\.\d\d", cell) and not re.search("dat[eu]", key(self.names[i]))
        return "clock" if not date or dotted else "date" if date.end() == len(cell) else "stamp"

    def dates(self) -> Iterator[tuple[Source, int, str]]:
        """The line and text of every date that may have its day or its month first."""
        for i, sample in zip(self.time, self._sample.columns, strict=True):
            if self._forms.get(i) in ("date", "stamp") and times.NUMERIC_DATE.match(str(sample[0])):
                for cells in self.table:
                    yield from zip(repeat(self.source), cells.lines, cells.columns[i])

    def period(self) -> float | None:
        seconds = self._seconds(self._sample.columns, self._sample.lines) if self.time else np.empty(0)
        seconds = seconds[np.isfinite(seconds)]
        if len(seconds) > 2 and np.mean(np.diff(seconds) < 0) > 0.9:
            self.source.remark("the newest row comes first, and rows are read in that order. --resample sorts them")
        return times.usual_step(seconds)

    def _seconds(self, columns: Sequence[np.ndarray] | np.ndarray, lines: np.ndarray) -> np.ndarray:
        if self._calendar:
            return times.from_parts([numbers(self.table, column, lines, "date") for column in columns])
        total = np.zeros(len(lines))
        for i, column in zip(self.time, columns, strict=True):
            if column.dtype.kind == "M":
                total += (column - np.datetime64(0, "s")) / np.timedelta64(1, "s")
            elif i in self._scales:
                scale, origin, _ = self._scales[i]
                seconds = (numbers(self.table, column, lines, self.names[i], self.units[i]) - origin) * scale
                # A spreadsheet's fraction of a day is rounded, and means a whole millisecond.
                total += seconds.round(3) if origin else seconds
            elif self._forms[i] == "clock":
                total += [times.clock(cell) for cell in column.tolist()]
            else:
                cells = column.tolist() if column.dtype == object else [f"{cell:.0f}" for cell in column]
                total += [times.stamp(cell, self.order) for cell in cells]
        return total

    def never_heard(self, names: list[str]) -> list[str]:
        """Those of the named columns that hold no number anywhere in the file."""
        left = {name: i for i, name in enumerate(self.names) if name in names}
        heard = {name for name, i in left.items() if i not in self.silent}
        for cells in self.table if left.keys() - heard else ():
            heard |= {name for name, i in left.items() if any(map(is_number, map(str, set(cells.columns[i]))))}
            if heard == left.keys():
                break
        return [name for name in names if name not in heard]

    def rows(self) -> Iterator[tuple[Cells, np.ndarray | None]]:
        """The table's rows with their times."""
        last, days = np.nan, 0.0
        for cells in self.table:
            if not self.time:
                yield cells, None
                continue
            seconds = self._seconds([cells.columns[i] for i in self.time], cells.lines)
            if not (known := np.isfinite(seconds)).all():
                for row in np.flatnonzero(~known):
                    text = " ".join(str(cells.columns[i][row]) for i in self.time)
                    self.source.bad_line(
                        f"{text!r} in column {self.names[self.time[0]]!r} is not a time", cells.lines[row]
                    )
                cells, seconds = Cells(cells.lines[known], [column[known] for column in cells.columns]), seconds[known]
            if len(seconds) and not self.dated and self._forms[self.time[0]] == "clock":
                midnights = days + np.cumsum(np.diff(seconds, prepend=last) < -times.DAY / 2)
                last, days, seconds = seconds[-1], midnights[-1], seconds + midnights * times.DAY
            if len(seconds):
                yield cells, seconds

    def values(self, cells: Cells, which: list[int]) -> np.ndarray:
        """Rows x the given columns, as numbers."""
        if isinstance(cells.columns, np.ndarray):
            values = (cells.columns if which == list(range(len(self.names))) else cells.columns[which]).T
        else:
            read = [numbers(self.table, cells.columns[i], cells.lines, self.names[i], self.units[i]) for i in which]
            values = np.array(read).T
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
        return np.ascontiguousarray(values, np.float32 if narrow else float)

    def chunks(self, which: list[int]) -> Iterator[Chunk]:
        for cells, seconds in self.rows():
            for i, why in self.skipped.items():
                if why == "text" and all(map(is_number, cells.columns[i][-20:])):
                    self.source.remark(f"{self.names[i]!r} began as text and now holds numbers: see --columns")
            labels = cells.columns[self.labels[0]] if self.labels else None
            if labels is not None and labels.dtype == object:
                # A word among numbers, like `leak` among zeros, is a label too.
                read = {cell: number(cell, self.table.decimal) for cell in set(labels)}
                if None not in read.values():
                    labels = np.array([read[cell] for cell in labels])
            yield Chunk(self.values(cells, which), seconds, labels)


def _names_and_units(table: Table) -> tuple[list[str], list[str]]:
    """Splits `Flow (l/s)` in two, unless the brackets are all that tells two columns apart, and numbers any twins."""
    given = [
        normalize("NFC", name).replace("\uff08", " (").replace("\uff09", ")").replace("  ", " ") or f"ch{i}"
        for i, name in enumerate(table.names)
    ]
    matches = [
        re.fullmatch(r"(.+?)(?: \(([^()]+)\)| ?\[([^\d\[\]][^\[\]]*)\]|\((.?[°%/].*|m?[sVAg])\))", n) for n in given
    ]
    bare = [match[1] if match else name for match, name in zip(matches, given, strict=True)]
    counts = Counter(bare)
    names: dict[str, str] = {}
    units = list(table.units)
    for i, match in enumerate(matches):
        name = stem = bare[i] if counts[bare[i]] == 1 else given[i]
        twin = 1
        while name in names:
            twin += 1
            name = f"{stem} {twin}"
        names[name] = name
        if match:
            units[i] = match[2] or match[3] or match[4]
    return list(names), units
