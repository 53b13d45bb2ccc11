"""Columns that tell of the others: whose reading a line is, and whether the reading is good."""

import re

import numpy as np

from isapca_sim.datasets.cells import FAULT, is_absent, number
from isapca_sim.datasets.names import key, matching, named
from isapca_sim.datasets.table import Cells, Table

TAG = r"(tag|sensor|point|variable|channel|signal|metric|item|field|parameter|entity) ?(name|id|path)?|name|topic"
VALUE = r"(tag |float |numeric )?val(ue)?|reading|wert|payload"
DEVICE = r"(device|node|host|board|station|logger|mote|asset|site|location|room|sensor) ?(id|name|no|number)?|id|mac"
NUMBERED = r"device|node|station|.*\bid|(device|node|sensor|mote|station) ?(id|no|number)"
# These may name a state as well as a device.
MACHINE = r"(pump|motor|machine|unit|probe|meter|tank|line|zone|source) ?(name|no|number)?|measurement|tags"
QUALITY = re.compile(r"(.*?)[ .]?(?:opc ?)?(quality|status|valid|\bq)( ?code)?")
OPC_GOOD = range(192, 256)
OPC_UA_NOT_GOOD = 1 << 30  # from here up


def spelt(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip(" \t\0")


def _count(*columns: np.ndarray) -> int:
    """Of distinct rows."""
    return len(set(zip(*(column.tolist() for column in columns), strict=True))) or 1


class Series:
    """A table may hold many series, which `columns` tell apart. If each is a tag, `value` is the column of readings."""

    def __init__(self, table: Table, skipped: dict[int, str], seconds: np.ndarray) -> None:
        self._table, self._seconds = table, seconds
        names, sample, by = table.names, table.sample, list(table.source.options.by)
        self.tags: dict[tuple[str, ...], tuple[int, tuple[str, ...]]] = {}  # each one's number and first spelling
        free = [i for i in range(len(names)) if skipped.get(i, "text") == "text"]
        texts = [i for i in free if i in skipped]
        numbered = [i for i in named(names, f"{TAG}|{NUMBERED}|{MACHINE}") if i in free and i not in texts]
        self._cells = {i: np.array([key(spelt(cell)) for cell in sample.columns[i]]) for i in texts + numbered}
        numbered = [i for i in numbered if np.char.isdigit(self._cells[i]).all() and self._is_few(i)]
        tags = [i for i in named(names, TAG) if i in texts or (i in numbered and len(names) <= 4)]
        # A device's `state` beside its readings is not the value.
        values = named(names, VALUE) + named(names, "state") * ("entity_id" in names or len(free) < 3)
        self.value = next((i for i in values if i in free), None)
        devices = [i for i in named(names, DEVICE) if i in texts] + [i for i in named(names, NUMBERED) if i in numbered]
        devices = [i for i in devices if self._is_few(i)]
        if "_field" in names:  # all of InfluxDB's text is tags
            tags, devices = [names.index("_field")], texts
        tags = tags[:1] * (self.value is not None)
        # Beside a tag, a device that never changes does no harm: names leave out what is constant.
        self.columns = [i for i in devices if i not in (self.value, *tags) and (tags or self._varies(i))] + tags
        for i in texts + numbered:
            if i not in (self.value, *self.columns) and self._is_few(i) and self._splits(i, i in texts):
                self.columns.insert(len(self.columns) - len(tags), i)
        if by:
            self.columns = [] if by == ["none"] else matching(by, names, f"{table.source.name}: --by")
        self.value = self.value if self.columns and (tags or len(free) <= len(self.columns) + 1) else None
        if self.columns and not len(seconds):
            remedy = "name the time with --time, or read the lines as they come with --by none"
            raise table.source.error(f"{names[self.columns[-1]]!r} names several series, which need times: {remedy}")

    def _is_few(self, i: int) -> bool:
        return len(set(self._cells[i])) < 0.7 * len(self._cells[i])

    def _varies(self, i: int) -> bool:
        first = {self._cells[i][0]}
        return any({key(spelt(cell)) for cell in set(cells.columns[i])} != first for cells in self._table)

    def _splits(self, i: int, text: bool) -> bool:
        """Whether the rows show that this column parts series which those found so far do not."""
        cells, others = self._cells[i], [self._cells[j] for j in self.columns]
        name = key(self._table.names[i])
        if not len(self._seconds) or QUALITY.fullmatch(name) or _count(cells, *others) == _count(*others):
            return False
        count, changes, back = len(set(cells)), cells[1:] != cells[:-1], np.diff(self._seconds) < 0
        in_turn = len(cells) >= 4 * count and np.mean(cells[count:] == cells[:-count]) > 0.8 < changes.mean()
        same_times = _count(self._seconds, *others) / 0.7 < len(cells) < _count(self._seconds, cells, *others) / 0.99
        one_after_another = (changes == back).all()
        machine = text and re.fullmatch(f"{TAG}|{MACHINE}", name) and changes.mean() > 0.3
        return bool(in_turn or same_times or one_after_another or machine)

    def numbers(self, cells: Cells) -> np.ndarray:
        """Each row's series. A tag is the same in any letter case."""
        rows = list(zip(*(cells.columns[i].tolist() for i in self.columns), strict=True))
        found = {}
        for row in dict.fromkeys(rows or [()]):
            tag = tuple(self._table.source.legible(spelt(cell)) for cell in row)
            found[row] = self.tags.setdefault(tuple(map(key, tag)), (len(self.tags), tag))[0]
        self._table.source.check_width(len(self.tags))
        return np.array([found[row] for row in rows]) if rows else np.zeros(len(cells.lines), int)


class Quality:
    """`columns` maps each column of quality codes to the one that it tells of, or to None for all."""

    def __init__(self, table: Table, skipped: dict[int, str], value: int | None, kept: list[int]) -> None:
        self._source, self._names = table.source, table.names
        self.columns: dict[int, int | None] = {}
        self._codes: dict[int, set[float]] = {}
        places = {re.sub(r"[ .]?value$", "", key(name)): i for i, name in enumerate(table.names)}
        for i, name in enumerate(table.names):
            match = QUALITY.fullmatch(key(name))
            if not match or i in kept or skipped.get(i, "text") != "text" or match[1] not in ("", *places):
                continue
            cells = {spelt(cell) for cell in set(table.sample.columns[i])}
            codes = {code for code in map(_code, cells) if code is not None and code < OPC_UA_NOT_GOOD}
            # Beside sensors, `quality` may be one too, and `status` the state of the machine.
            marks = (OPC_GOOD[0] in codes and len(codes) < 8) or "good" in map(key, cells) or table.source.options.good
            if value is not None or (marks and (match[2] == "quality" or match[1] in places)):
                self.columns[i], self._codes[i] = places.get(match[1]) if value is None else value, codes

    def mask(self, values: np.ndarray, cells: Cells, which: list[int]) -> np.ndarray:
        for i, target in self.columns.items():
            column = cells.columns[i].tolist()
            if bad := {cell for cell in dict.fromkeys(column) if not self._is_good(i, spelt(cell))}:
                example = min(map(spelt, bad))
                self._source.remark(f"readings whose {self._names[i]!r} is {example!r} are read as missing")
                values[np.ix_([cell in bad for cell in column], [target in (None, j) for j in which])] = np.nan
        return values

    def _is_good(self, i: int, cell: str) -> bool:
        code, codes = _code(cell), self._codes[i]
        if good := [*map(spelt, self._source.options.good)]:
            return key(cell) in map(key, good) or (code is not None and code in map(_code, good))
        if code is None:
            return not (FAULT.match(cell) or key(cell).startswith(("uncertain", "questionable")))
        if code >= OPC_UA_NOT_GOOD or codes & {*OPC_GOOD}:
            return code in OPC_GOOD
        if codes != {code}:
            seen = ", ".join(map(spelt, sorted(codes | {code})))
            raise self._source.error(f"{self._names[i]!r} has the codes {seen}: say which are good with --good")
        return True


def _code(cell: str) -> float | None:
    if re.fullmatch(r"0x[\da-fA-F]{1,8}", cell):
        return float(int(cell, 16))
    return None if is_absent(cell) else number(cell)
