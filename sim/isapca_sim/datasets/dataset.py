"""One stream of rows from one or more files."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from isapca_sim.datasets.binary import Arrays, open_npy, open_npz, open_parquet
from isapca_sim.datasets.columns import Columns
from isapca_sim.datasets.names import key, matching
from isapca_sim.datasets.records import Libsvm
from isapca_sim.datasets.resample import Grid
from isapca_sim.datasets.table import Chunk, Options, Source, Table
from isapca_sim.datasets.text import open_text
from isapca_sim.datasets.times import date_order, usual_step

NOTES_OF_A_KIND = 3
ARRAY_FORMATS = {rb"\x93NUMPY": open_npy, rb"PAR1": open_parquet, rb"PK\x03\x04.*names\.npy": open_npz}


def _open_table(source: Source) -> Table:
    with source.open() as file:
        start = file.read(64)
    for magic, open_format in ARRAY_FORMATS.items():
        if re.match(magic, start, re.S):
            return Arrays(source, open_format)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise source.error("this is a workbook or an archive: save the table as CSV, or unpack it")
    return open_text(source)


class Dataset:
    """Iterating gives chunks of rows, and may be repeated.

    `names` and `units` describe the channels, and `skipped` maps each other column to the reason. `period` is the
    usual step in seconds, if the files are `timed`, and `dated` says that those are Unix time. `position` counts up to
    `size`, in bytes. `notes` gathers what was left out or read as missing, and `notify` hears each note as it is made.
    """

    def __init__(
        self, paths: Sequence[str | PathLike], options: Options, notify: Callable[[str], None] | None = None
    ) -> None:
        if not paths:
            raise ValueError("no file to read")
        self.title = "stdin" if paths[0] == "-" else Path(paths[0]).stem  # the name of a board that replays it
        self.notes: list[str] = []
        self._notify, self._kinds = notify, Counter[str]()
        self._grid: Grid | None = None
        self.period: float | None = None
        self._files = files = self._open(paths, options)
        first = files[0]
        self.size, self.position = sum(file.source.size for file in files), 0
        self.skipped = {first.names[i]: why for i, why in sorted(first.skipped.items())}
        self.dated = all(file.clock and file.clock.dated for file in files)
        self.timed = all(file.clock and file.clock.dated == self.dated for file in files)
        if any(file.series.columns for file in files) or options.join or options.resample is not None:
            self._resample(options)
        else:
            self._concatenate()
            self.period = usual_step(first.seconds) or self._later_step() if self.timed else None
            if not self.timed and any(file.clock for file in files):
                self._note("the files do not all tell the time in the same way, so their times are left out")
        for pattern in options.drop:
            if not matching([pattern], list(self.skipped)) and not any(file.find([pattern]) for file in files):
                raise first.source.error(f"--drop names {pattern!r}, which is not among: {', '.join(self.names[:60])}")
        if not self.names:
            reasons = ", ".join(f"{name} ({why})" for name, why in list(self.skipped.items())[:20])
            raise first.source.error(f"no column holds readings: {reasons}")
        bare = first.table.delimited and not any(first.table.headings)
        if bare and len(self.names) > 4 * len(first.sample.lines) > 40:
            first.source.remark("has far more channels than rows. --transpose takes each line as a channel")

    def _note(self, text: str, place: str = "") -> None:
        """Each kind has its own limit, so that many notes of one kind hide none of another."""
        kind = re.sub(r"""(['"]).*\1|\d+""", "", text)[:24]
        if self._kinds[kind] < NOTES_OF_A_KIND and not any(note.startswith(place + text) for note in self.notes):
            self._kinds[kind] += 1
            last = self._kinds[kind] == NOTES_OF_A_KIND
            self.notes.append(place + text + " (any more of this kind are not shown)" * last)
            if self._notify:
                self._notify(self.notes[-1])

    def _open(self, paths: Sequence[str | PathLike], options: Options) -> list[Columns]:
        tables = [_open_table(Source(path, options, self._note)) for path in paths]
        sparse = [table for table in tables if isinstance(table, Libsvm)]
        for table in sparse:
            table.span(sparse)
        files = [Columns(table) for table in tables]
        order = options.dates or date_order(chain.from_iterable(file.clock.dates() for file in files if file.clock))
        for file in files:
            file.settle(order)
        return files

    def _later_step(self) -> float | None:
        """For files of one row each, and for stamps so coarse that the first rows share one."""
        seconds = np.empty(0)
        for chunk in self:
            seconds = np.append(seconds, np.asarray(chunk.times))
            if len(np.unique(seconds)) > 8:
                break
        return usual_step(seconds)

    def _concatenate(self) -> None:
        """The first file names the channels, and each other file must have them too."""
        first = self._files[0]
        # One of a numbered series is a sensor even if it never speaks: dropping it would renumber the rest.
        stems = Counter(re.sub(r"\d+", "#", first.names[i]) for i in first.sensors)
        silent = [first.names[i] for i in first.silent if stems[re.sub(r"\d+", "#", first.names[i])] == 1]
        for file in self._files:
            silent = file.never_heard(silent)
        self.skipped.update(dict.fromkeys(silent, "empty"))
        which = [i for i in first.sensors if first.names[i] not in silent]
        self.names, self.units = [first.names[i] for i in which], [first.units[i] for i in which]
        self._picks = [which]
        for file in self._files[1:]:
            which = _match(self.names, self.units, file.names, file.units, file.source.name, first.source.name)
            self._picks.append(which)
            if extra := [file.names[i] for i in file.sensors if i not in which and i not in file.silent]:
                _check_unnamed(file, first)
                file.source.remark(f"left out {', '.join(extra)}, which the first file lacks")

    def _resample(self, options: Options) -> None:
        if not self.timed:
            raise ValueError("a long export, --join and --resample need one kind of time in every file (see --time)")
        if options.resample is not None and not 0 < options.resample < np.inf:
            raise ValueError(f"--resample needs a step above 0, not {options.resample}")
        self._grid = grid = Grid(self._note, self.dated)
        twins = Counter(file.names[i] for file in self._files for i in file.sensors if options.join)
        stems = [Path(file.source.name).name.partition(".")[0] for file in self._files]
        if len(set(stems)) < len(stems):
            stems = [file.source.name for file in self._files]
        for file, stem in zip(self._files, stems, strict=True):
            shared = set() if file.series.columns else {name for name, count in twins.items() if count > 1}
            grid.add(file, {i: f"{stem} " * (file.names[i] in shared) + file.names[i] for i in file.sensors})
        names = grid.names()
        which = list(range(len(names)))
        if any(file.series.columns for file in self._files):
            which.sort(key=names.__getitem__)
            tags = [names[i] for i in which]
            wanted = matching(options.columns, tags, "--columns") if options.columns else range(len(tags))
            dropped = matching(options.drop, tags)
            which = [which[i] for i in wanted if i not in dropped and which[i] in grid.heard]
            left = set(range(len(names))) - set(which)
            self.skipped |= {names[i]: "dropped" if i in grid.heard else "empty" for i in sorted(left)}
        self._picks, self.names, self.units = [which], [names[i] for i in which], [grid.units[i] for i in which]
        if which:
            self.period = grid.settle(options.resample)
            self._note(f"resampled to a row every {self.period:g} s, each with the latest readings (see --resample)")

    def select(self, other: "Dataset") -> None:
        """Keeps the channels that `other` has, in its order."""
        _check_unnamed(self._files[0], other._files[0])
        here, there = self._files[0].source.name, other._files[0].source.name
        order = _match(other.names, other.units, self.names, self.units, here, there)
        self.skipped |= {name: f"not in {there}" for i, name in enumerate(self.names) if i not in order}
        self._picks = [[which[i] for i in order] for which in self._picks]
        self.names, self.units = list(other.names), [self.units[i] for i in order]

    def __iter__(self) -> Iterator[Chunk]:
        done = 0
        if self._grid:
            for chunk in self._grid.chunks(self._picks[0]):
                done += len(chunk.values)
                self.position = self.size * done // self._grid.rows
                yield chunk
            return
        last = -np.inf
        for file, which in zip(self._files, self._picks, strict=True):
            for number, chunk in enumerate(file.chunks(which)):
                if self.timed and chunk.times is not None:
                    if not number and chunk.times[0] < last:
                        file.source.remark("starts before the file ahead of it ends: see --join and --resample")
                    last = chunk.times[-1]
                self.position = done + file.source.position
                yield chunk if self.timed else replace(chunk, times=None)
            done += file.source.size

    def read(self) -> Chunk:
        """Every row at once."""
        chunks = list(self) or [Chunk(np.empty((0, len(self.names))))]
        fields = zip(*((chunk.values, chunk.times, chunk.labels) for chunk in chunks), strict=True)
        values, times, labels = (None if any(p is None for p in parts) else np.concatenate(parts) for parts in fields)
        assert values is not None
        return Chunk(values, times, labels)


def _check_unnamed(file: Columns, model: Columns) -> None:
    """Columns without names match by their places, so their number must agree."""
    if not any(file.table.headings + model.table.headings) and len(file.names) != len(model.names):
        raise file.source.error(f"has {len(file.names)} unnamed columns, and {model.source.name} {len(model.names)}")


def _match(
    names: list[str], units: list[str], have: list[str], have_units: list[str], here: str, there: str
) -> list[int]:
    """Where each of `names` is among `have`."""
    places = {key(name): i for i, name in enumerate(have)} | {name: i for i, name in enumerate(have)}
    found = []
    for name, unit in zip(names, units, strict=True):
        i = places.get(name, places.get(key(name)))
        if i is None:
            raise ValueError(f"{here} has no column {name!r}, which {there} has (see --drop and --join)")
        if unit and have_units[i] and key(unit) != key(have_units[i]):
            raise ValueError(f"{name!r} is in {have_units[i]} in {here}, but in {unit} in {there}")
        found.append(i)
    return found


def open_dataset(
    paths: str | PathLike | Sequence[str | PathLike], notify: Callable[[str], None] | None = None, **options: Any
) -> Dataset:
    """Opens files to be read one after another. `-` is standard input, and `options` are the fields of `Options`."""
    for name in ("columns", "drop", "label", "time", "by", "good", "missing"):
        if isinstance(options.get(name), str | int | float):
            options[name] = [options[name]]
    return Dataset([paths] if isinstance(paths, str | PathLike) else paths, Options(**options), notify)
