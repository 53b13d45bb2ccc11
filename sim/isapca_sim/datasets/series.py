"""Columns that tell of the others: whose reading a line is, and whether the reading is good."""

import re

import numpy as np

from isapca_sim.datasets.cells import FAULT, is_absent, number
from isapca_sim.datasets.clock import Clock
from isapca_sim.datasets.names import key, matching, named
from isapca_sim.datasets.table import Cells, Table

TAG = r"(tag|sensor|point|variable|channel|signal|metric|item|field|parameter|entity) ?(name|id|path)?|name|topic"
VALUE = r"(tag |float |numeric )?val(ue)?|reading|wert|state|payload"
DEVICE = r"(device|node|host|board|station|logger|mote|asset|site|location|room|sensor) ?(id|name|no|number)?|id|mac"
NUMBERED_DEVICE = r"device|node|station|.*\bid|(device|node|sensor|mote|station) ?(id|no|number)"
QUALITY = re.compile(r"(.*?)[ .]?(?:opc ?)?(quality|status)( ?code)?")
OPC_GOOD = range(192, 256)
OPC_UA_NOT_GOOD = 1 << 30  # from here up


def spelt(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip(" \t\0")


class Series:
    """A table may hold many series, which `columns` tell apart. If each is a tag, `value` is the column of readings."""

    def __init__(self, table: Table, names: list[str], sample: Cells, skipped: dict[int, str], clock: Clock | None):
        self._table, self._sample, by = table, sample, list(table.source.options.by)
        self.tags: dict[tuple[str, ...], tuple[int, tuple[str, ...]]] = {}  # each one's number and first spelling
        free = [i for i in range(len(names)) if skipped.get(i, "text") in ("text", "bookkeeping")]
        texts = [i for i in free if skipped.get(i) == "text"]
        values = sorted(set(named(names, VALUE)) & {*free}, key=lambda i: (key(names[i]) == "state", i))
        tags = [i for i in named(names, TAG) if i in texts or (i in free and len(names) <= 4 and self._is_id(i))]
        devices = [i for i in named(names, DEVICE) if i in texts]
        devices += [i for i in named(names, NUMBERED_DEVICE) if i in free and i not in texts and self._is_id(i)]
        # A device's `state` beside its readings is not the value.
        self.value = next(
            (i for i in values if key(names[i]) != "state" or "entity_id" in names or len(free) < 3), None
        )
        if by:
            found = [] if by == ["none"] else matching(by, names, f"{table.source.name}: --by")
        elif tags and self.value is not None:
            found = [*(texts if "_field" in names else devices), *tags[:1]]
        else:
            found = [i for i in devices if self._varies(i)] or [i for i in texts if clock and self._in_turn(i, clock)][
                :1
            ]
        self.columns = [i for i in dict.fromkeys(found[::-1]) if i != self.value][::-1]
        self.value = self.value if self.columns and (tags or len(free) <= len(self.columns) + 1) else None
        if self.columns and not clock:
            remedy = "name the time with --time, or read the lines as they come with --by none"
            raise table.source.error(f"{names[self.columns[-1]]!r} names several series, which need times: {remedy}")

    def _is_id(self, i: int) -> bool:
        cells = [*map(spelt, self._sample.columns[i])]
        return all(map(str.isdigit, cells)) and len(set(cells)) <= len(cells) / 2

    def _varies(self, i: int) -> bool:
        first = {key(spelt(self._sample.columns[i][0]))}
        return any({key(spelt(cell)) for cell in set(cells.columns[i])} - first for cells in self._table)

    def _in_turn(self, i: int, clock: Clock) -> bool:
        """Whatever its name: its few values take turns, or the times come round again for each."""
        tags, stamps = self._sample.columns[i], clock.texts(self._sample, clock.columns)
        count = len(set(tags))
        if not 1 < count < 0.7 * len(tags):
            return False
        turns = len(tags) >= 4 * count and np.mean(tags[count:] == tags[:-count]) > 0.8 < np.mean(tags[1:] != tags[:-1])
        return turns or len(set(stamps)) / 0.7 < len(tags) < len(set(zip(stamps, tags, strict=True))) / 0.99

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

    def __init__(
        self, table: Table, names: list[str], sample: Cells, skipped: dict[int, str], value: int | None, kept: list[int]
    ) -> None:
        self._source, self._names = table.source, names
        self.columns: dict[int, int | None] = {}
        self._codes: dict[int, set[float]] = {}
        places = {re.sub(r"[ .]?value$", "", key(name)): i for i, name in enumerate(names)}
        for i, name in enumerate(names):
            match = QUALITY.fullmatch(key(name))
            if not match or i in kept or skipped.get(i, "text") != "text" or match[1] not in ("", *places):
                continue
            cells = {spelt(cell) for cell in set(sample.columns[i])}
            codes = {code for code in map(_code, cells) if code is not None and code < OPC_UA_NOT_GOOD}
            # Beside sensors, `quality` may be one too, and `status` the state of the machine.
            marks = (OPC_GOOD[0] in codes and len(codes) < 8) or "good" in map(key, cells) or table.source.options.good
            if value is not None or (marks and (match[2] == "quality" or match[1] in places)):
                self.columns[i], self._codes[i] = places.get(match[1]) if value is None else value, codes

    def mask(self, values: np.ndarray, cells: Cells, which: list[int]) -> np.ndarray:
        for i, target in self.columns.items():
            column = cells.columns[i].tolist()
            firsts = dict(zip(column[::-1], cells.lines[::-1], strict=True))
            bad = {cell for cell in dict.fromkeys(column) if not self._is_good(i, spelt(cell), firsts[cell])}
            if bad:
                self._source.remark(
                    f"readings whose {self._names[i]!r} is {min(map(spelt, bad))!r} are read as missing"
                )
                values[np.ix_([cell in bad for cell in column], [target in (None, j) for j in which])] = np.nan
        return values

    def _is_good(self, i: int, cell: str, line: int) -> bool:
        code, codes = _code(cell), self._codes[i]
        if good := self._source.options.good:
            return key(cell) in (key(spelt(word)) for word in good)
        if code is None:
            return not (FAULT.match(cell) or key(cell).startswith(("uncertain", "questionable")))
        if code >= OPC_UA_NOT_GOOD or codes & {*OPC_GOOD}:
            return code in OPC_GOOD
        if codes != {code}:
            seen = ", ".join(map(spelt, sorted(codes | {code})))
            raise self._source.error(f"{self._names[i]!r} has the codes {seen}: say which are good with --good", line)
        return True


def _code(cell: str) -> float | None:
    return (
        float(int(cell, 16)) if re.fullmatch(r"0x[\da-fA-F]{1,8}", cell) else None if is_absent(cell) else number(cell)
    )
