"""Sorts recordings into the boards and the replays that they are from."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from isapca_host import console
from isapca_host.items import Block, Item, Schema
from isapca_host.storage.recording import Recording, read_recording


@dataclass
class Source:
    """One board's recordings, oldest first, or one replay's. `label` is its `name`, made unlike any other's."""

    name: str
    id: str
    live: bool
    paths: list[Path]
    label: str = ""


@dataclass
class _Part:
    """One file and how it begins. `followers` are the files after it that hold no row of their own."""

    path: Path
    live: bool
    first: Block
    followers: list[Path]

    @cached_property
    def ending(self) -> tuple[int, float]:
        """Its last start and its last row's time. That takes decoding it all, so it is asked only at a new start."""
        boot, last = self.first.schema.boot, self.first
        for item in read_recording(self.path):
            boot = item.boot if isinstance(item, Schema) else boot
            last = item if isinstance(item, Block) else last
        return boot, float(last.times[-1])


def sort_recordings(paths: Sequence[Path]) -> list[Source]:
    """In the order in which they are first named. A file that is given twice, by any name, counts once."""
    parts: list[_Part] = []
    sources: list[Source] = []
    for path in _distinct(paths):
        live, schema, first = _opening(path)
        if first:
            parts.append(_Part(path, live, first, []))
        elif live and parts and parts[-1].live and (not schema or schema.boot == parts[-1].first.schema.boot):
            parts[-1].followers.append(path)  # Its blocks may need the key that the file before it ends with.
        else:
            console.say(f"{path} holds no rows")
            sources += [Source(schema.board, schema.id, live, [path])] if schema else []
    for board in _boards(parts):
        schema, files = board[0].first.schema, [path for part in board for path in (part.path, *part.followers)]
        sources.append(Source(schema.board, schema.id, board[0].live, files))
    places = {path: place for place, path in reversed([*enumerate(paths)])}
    sources.sort(key=lambda source: min(places[path] for path in source.paths))
    _label(sources)
    return sources


def read_sources(sources: Sequence[Source], model: Path | None) -> Iterator[tuple[Source, Recording, Iterator[Item]]]:
    """Each source's recording and its items, under one progress bar."""
    recordings = [read_recording(*source.paths, model=model) for source in sources]

    def items(recording: Recording) -> Iterator[Item]:
        shown = 0
        for item in recording:
            if recording.position > shown:
                bar.advance(recording.position - shown)
                shown = recording.position
            yield item

    with console.Progress(sum(recording.size for recording in recordings), "decoding") as bar:
        for source, recording in zip(sources, recordings, strict=True):
            yield source, recording, items(recording)


def _distinct(paths: Iterable[Path]) -> list[Path]:
    by_content: dict[bytes, Path] = {}
    for path in read_recording(*paths).paths:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest()
        if digest in by_content:
            twice = "is given twice" if path == by_content[digest] else f"is the same as {by_content[digest]}"
            console.say(f"{path} {twice}: it is read once")
        by_content.setdefault(digest, path)
    return list(by_content.values())


def _opening(path: Path) -> tuple[bool, Schema | None, Block | None]:
    recording, schema = read_recording(path), None
    for item in recording:
        if isinstance(item, Block):
            return recording.live, item.schema, item
        schema = item if isinstance(item, Schema) else schema
    return recording.live, schema, None


def _boards(parts: list[_Part]) -> list[list[_Part]]:
    """Nothing says that two replays are of one machine, so each stands alone."""
    starts: dict[tuple[str, str, int], list[_Part]] = defaultdict(list)
    # Slots give the order even where times do not, as on a board that is faster than life.
    for part in sorted(parts, key=lambda part: (part.first.slots[0], part.path.stat().st_size)):
        if part.live:
            starts[part.first.schema.board, part.first.schema.id, part.first.schema.boot].append(part)
    boards: list[list[_Part]] = []
    for start in sorted(starts.values(), key=lambda start: start[0].first.times[0]):
        if board := _continued(boards, start[0].first):
            board += start
        else:
            boards.append(start)
    return boards + [[part] for part in parts if not part.live]


def _continued(boards: list[list[_Part]], first: Block) -> list[_Part] | None:
    """The board that was already in this start, or else the only one of this name and id that had stopped by then."""
    who = first.schema.board, first.schema.id
    alike = [board for board in boards if (board[0].first.schema.board, board[0].first.schema.id) == who]
    running = [board for board in alike if board[-1].ending[0] == first.schema.boot]
    found = running or [board for board in alike if board[-1].ending[1] <= first.times[0]]
    return found[0] if len(found) == 1 else None


def _label(sources: list[Source]) -> None:
    """Those of one name get the first of `_labels` that tells them all apart."""
    by_name = defaultdict(list)
    for source in sources:
        by_name[source.name].append(source)
    for name, alike in by_name.items():
        others = {source.label for source in sources if source.label} | by_name.keys() - {name}
        choices = zip(*(_labels(source, sources.index(source) + 1) for source in alike), strict=True)
        for labels in choices:
            if len(set(labels) - others) == len(alike):
                break
        for source, label in zip(alike, labels, strict=True):
            source.label = label


def _labels(source: Source, number: int) -> list[str]:
    name, path = source.name, source.paths[0]
    stem = re.sub(r"-\d{5}$", "", path.stem)  # less a part's number
    by_file = stem if name in stem else f"{name}-{stem}"
    by_id = f"{name}-{source.id}" if source.id else name
    return [name, by_id, by_file, f"{by_file}-{path.resolve().parent.name}", f"{name} #{number}"]
