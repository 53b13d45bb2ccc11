"""`isapca decode`: channels or scores from recordings alone."""

import argparse
import math
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from isapca_host import console
from isapca_host.cli import export_options
from isapca_host.errors import UserError
from isapca_host.items import Block, Event, Gap, Item, Schema
from isapca_host.storage.sources import read_sources, sort_recordings
from isapca_host.tables.export import Export


@dataclass
class Share:
    """What came from one board or replay, and where it went."""

    board: str
    id: str
    rows: int
    recordings: list[Path]
    files: list[Path]

    def line(self) -> str:
        more = f" and {len(self.recordings) - 1:,} more" * (len(self.recordings) > 1)
        return f"  {self.board!r}: {self.rows:,} rows from {self.recordings[0]}{more}{_to(self.files)}"


def _to(files: list[Path]) -> str:
    return f" to {', '.join(map(str, files))}" if files else ""


@dataclass
class Totals:
    """Errors are root mean squares in units of each channel's scale, over all rows and in the worst block."""

    rows: int = 0
    bounded_rows: int = 0
    error: float = 0
    worst_error: float = 0
    widened: dict[str, float] = field(default_factory=dict)  # by channel, a bound that is wider than its max_error
    gaps: int = 0
    missing_rows: int = 0
    events: Counter[str] = field(default_factory=Counter)
    files: list[Path] = field(default_factory=list)
    boards: list[Share] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)

    def add(self, item: Item) -> None:
        if isinstance(item, Block):
            rows = len(item.slots)
            self.rows += rows
            self.bounded_rows += rows * (item.bounds is not None)
            self.error = math.sqrt(self.error**2 + (item.error**2 - self.error**2) * rows / self.rows)
            self.worst_error = max(self.worst_error, item.error)
            for name, bound in item.widened().items():
                self.widened[name] = max(bound, self.widened.get(name, 0))
        elif isinstance(item, Gap):
            self.gaps += 1
            self.missing_rows += item.rows or 0
        elif isinstance(item, Event):
            self.events[item.kind] += 1

    def lines(self) -> list[str]:
        lines = [f"decoded {self.rows:,} rows{_to(self.files)}"]
        if len(self.boards) > 1:
            lines += [share.line() for share in self.boards]
        if 0 < self.bounded_rows < self.rows:
            lines.append(f"{self.bounded_rows:,} rows are within their max_error: --quality marks the others")
        if self.bounded_rows < self.rows:
            lines.append(
                f"channels are estimates from the scores, off by {self.error:.2g} of their scale "
                f"({self.worst_error:.2g} in the worst block): --quality gives each block's error"
            )
        elif not self.widened:
            lines.append("every value is within its channel's max_error of the reading")
        lines += [
            f"{name!r} is within {bound:g} of the reading, not its max_error: a board's float32 holds it no closer"
            for name, bound in self.widened.items()
        ]
        if self.gaps:
            missing = f"at least {self.missing_rows:,}" if self.missing_rows else "an unknown number of"
            lines.append(f"gaps: {self.gaps:,}, with {missing} rows missing: --events lists them")
        if self.events:
            lines.append(
                "events: " + ", ".join(f"{count:,} {ascii(kind)[1:-1]}" for kind, count in self.events.items())
            )
        return lines + self.damage


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recordings", nargs="+", type=Path, metavar="REC", help="recordings, or their parts, in any order"
    )
    export_options.add_arguments(parser, scores=False)
    parser.add_argument("--json", action="store_true", help="print JSON: the totals, or the rows if no file takes them")


def _written(exports: list[Export]) -> list[Path]:
    return [path for export in exports for path in export.written]


def run(args: argparse.Namespace) -> None:
    sources = sort_recordings(args.recordings)
    to_stdout = not (args.out or args.events or args.evidence)
    exports = export_options.exports(
        args, to_stdout, to_stdout and len(sources) > 1, [*{path.resolve(): path for path in args.recordings}.values()]
    )
    totals = Totals()
    with ExitStack() as stack:
        for export in exports:
            stack.enter_context(export)
        for source, recording, items in read_sources(sources, args.model):
            board, rows, written = source.label, totals.rows, _written(exports)
            for item in items:
                if isinstance(item, Schema):  # `isapca set` may have renamed it
                    board = source.label if item.board == source.name else item.board
                totals.add(item)
                for export in exports:
                    export.dated = recording.dated
                    export.put(board, item)
            for export in exports:
                export.flush()
            tables = [path for path in _written(exports) if path not in written and path != args.events]
            totals.boards.append(Share(source.label, source.id, totals.rows - rows, source.paths, tables))
            totals.damage += recording.damage
        if not totals.rows and not totals.events:
            raise UserError(f"{', '.join(map(str, args.recordings))}: no rows were recorded")
    totals.files = _written(exports)
    if args.json and not to_stdout:
        console.print_json(totals)
    else:
        console.say("\n".join(totals.lines()))
