"""Text in which each line stands by itself: what a serial monitor saves, JSON, JSON Lines and libsvm."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from typing import Any

import numpy as np

from isapca.sensors.lines import readings, split
from isapca.sensors.named_lines import labelled
from isapca_sim.datasets.cells import is_number
from isapca_sim.datasets.table import CHUNK_CELLS, Cells, Source, Table

Record = dict[str | int, Any]  # values by their label, or by their place in the line
TIME = "time stamp"
LIBSVM = re.compile(r"[-+\d.,;eE]+(\s+\d+:[-+\w.]+)+\s*(#.*)?\s*")
# What a serial monitor puts before each line: a time, in brackets or before an arrow or a blank.
STAMP = re.compile(
    r"\s*\[?((?:\d[\d/.-]+[T ]+)?\d\d?:\d\d:\d\d(?:\.\d+|[,:]\d{3}(?=[] ]))?+(?: ?(?:[AP]M|Z|[-+]\d\d:?\d\d))?+)"
    r"(?:(\]:?|\s*-?>)|:?\s|[,;](?=\D+[:=]))\s*"
)


class Records(Table):
    absent: float | None = None  # what a line means by leaving a name out

    def _records(self) -> Iterator[tuple[int, Record]]:
        raise NotImplementedError

    def _survey(self) -> None:
        found: Record = {}
        for _, record in self._records():
            found |= record
            self.source.check_width(len(found))
        self.keys = sorted(found, key=lambda key: key == TIME)
        self.headings = [key if isinstance(key, str) else "" for key in self.keys]

    def __iter__(self) -> Iterator[Cells]:
        records = self._records()
        while some := list(islice(records, CHUNK_CELLS // 8 // max(1, len(self.keys)) + 1)):
            rows = (map(record.get, self.keys, repeat(self.absent)) for _, record in some)
            yield Cells(np.array([line for line, _ in some]), [*map(_column, zip(*rows, strict=True))])


def _column(cells: tuple) -> np.ndarray:
    try:
        return np.array(cells, float)
    except (ValueError, OverflowError):
        return np.array(["" if cell is None else str(cell) for cell in cells], object)


def _flat(value: Any, path: str = "") -> Record:
    """`{"tank": {"t": 1}, "xyz": [2]}` has the names `tank.t` and `xyz.0`."""
    record: Record = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        name = f"{path}.{key}" if path else key
        if isinstance(item, dict | list):
            record |= _flat(item, str(name))
        else:
            record[name] = item
    return record


class Document(Records):
    """One JSON value: a list of rows, or a sample from Edge Impulse."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        try:
            match json.loads(source.whole()):
                case {"payload": {"sensors": sensors, "interval_ms": step, "values": rows}}:
                    names = ["time_ms", *(f"{sensor['name']} [{sensor['units']}]" for sensor in sensors)]
                    rows = [dict(zip(names, np.append(i * step, row), strict=True)) for i, row in enumerate(rows)]
                case dict(row) if list not in map(type, row.values()):
                    rows = [row]
                case rows if not isinstance(rows, list):
                    raise ValueError("it is an object")
            self._rows = [*map(_flat, rows)]
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise source.error(f"this JSON is not a list of rows ({error}): save it as JSON Lines or CSV") from error
        self._survey()

    def _records(self) -> Iterator[tuple[int, Record]]:
        return enumerate(self._rows, 1)


class Capture(Records):
    """Lines as a board would take them from a UART. Labelled values make one row until a label comes again."""

    def __init__(self, source: Source, lines: list[str]) -> None:
        super().__init__(source)
        self._sep, self._width, self._heading = source.options.sep or "", 0, ""
        later = [record for line in lines[len(lines) // 2 :] if (record := self._parse(_unstamped(line)[2]))]
        self._width = Counter(map(_places, later)).most_common(1)[0][0] if later else 0
        self._usual = {key for record in later for key in record}
        self._survey()
        heading, sep = split(self._heading.strip("#()[]").encode(), self._sep.encode())
        alike = sep == split(_unstamped(lines[-1])[2].encode(), self._sep.encode())[1]
        if alike and len(heading) == self._width and not re.search(r"\b\d|[:.]( |$)", self._heading):
            self.headings[: self._width] = [name.decode().strip() for name in heading]

    @staticmethod
    def fits(line: str, sep: str | None) -> bool:
        """Whether a line holds readings in a way that no table does."""
        stamp, arrow, text = _unstamped(line)
        pairs = [label for label, value in labelled(text.encode()) if value == value]
        if text.startswith("{") or len(pairs) > len(re.findall(r"(?<![\w.])\d[\d.]*+(?!: |=)(?:,\d+;)?", text)) / 2:
            return True
        if arrow or re.fullmatch(r"\([^()]*\)|\[[^][]*\]|<.*>|/\*.*\*/", text):
            return bool(readings(text.encode()))
        # After a time and a blank, commas that cannot be decimal commas.
        table = "\t" in text or all(is_number(cell) and cell.count(",") < 2 for cell in text.split())
        return bool(stamp and re.match(r"-?[\d.]+[,;]", text) and (sep in (",", ";") or not table))

    def _parse(self, text: str) -> Record:
        if text.startswith("{"):
            try:
                return _flat(json.loads(text.rstrip(",")))
            except (ValueError, RecursionError):
                if not (text.startswith("{'") and text.endswith("}")):  # as Python prints a dict
                    return {}
        line, sep = text.encode(), self._sep.encode()
        record: Record = {}
        topic = re.match(r"([^\W\d][^\d:=,;]*?):? +\w+ *[:=]", text)  # `Gyro X: 1, Y: 2` is not `Accel X: 3, Y: 4`
        for label, value in labelled(line, sep) if ":" in text or "=" in text else ():
            name = (f"{topic[1]} " if topic else "") + label.decode(errors="replace")
            record[name if name not in record else f"{name} {len(record) + 1}"] = value
        if any(value == value for value in record.values()):
            return {"": float(lead[0])} | record if (lead := re.match(r"\d+(\.\d+)?(?=[ ,;\t])", text)) else record
        return dict(enumerate(readings(line, sep, self._width) or ()))

    def _records(self) -> Iterator[tuple[int, Record]]:
        row: Record = {}
        last = 0
        for at, line in self.source.lines():
            stamp, _, text = _unstamped(line)
            record = self._parse(text)
            # A board that is starting up may print labels of its own.
            if not record or _places(record) != self._width or not (last or self._usual & record.keys()):
                self._heading = self._heading if last else text or self._heading
                if text:
                    self.source.remark(f"left out {text[:30]!r}, which is not a row of readings", at)
                continue
            if row and (text.startswith("{") or not row.keys().isdisjoint(record)):
                yield last, row
                row = {}
            row, last = row | record | ({TIME: stamp} if stamp else {}), at
        if row:
            yield last, row


def _unstamped(line: str) -> tuple[str, str | None, str]:
    stamp = STAMP.match(line)
    return (stamp[1], stamp[2], line[stamp.end() :].strip()) if stamp else ("", None, line.strip())


def _places(record: Record) -> int:
    return len(record) if 0 in record else 0


class Libsvm(Records):
    """`label index:value ...`, where an index that is left out means 0."""

    absent = 0.0

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._ends = {1}
        for _, line in source.lines():
            indices = [*map(int, re.findall(r"\s(\d{1,9}):", line.partition("#")[0]))]
            self._ends = {min(*self._ends, *indices, 1), max(*self._ends, *indices, 1)}

    def span(self, others: Iterable["Libsvm"]) -> None:
        """Takes every index that any of the files may have."""
        indices = [index for table in others for index in table._ends]
        self.source.check_width(max(indices))
        self.keys = ["label", *range(min(indices), max(indices) + 1)]
        self.headings = ["label", *(f"ch{index}" for index in self.keys[1:])]

    def _records(self) -> Iterator[tuple[int, Record]]:
        for at, line in self.source.lines():
            if words := line.partition("#")[0].replace(":", " ").split():
                try:
                    pairs = zip(map(int, words[1::2]), map(float, words[2::2]), strict=True)
                    yield at, {"label": float(re.split("[;,]", words[0])[0]), **dict(pairs)}
                except ValueError:
                    self.source.bad_line("not `label index:value ...`", at)
