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
from isapca_host.items import Block, Event, Gap, Item
from isapca_host.storage.recording import read_recording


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
        lines = [f"decoded {self.rows:,} rows" + (f" to {', '.join(map(str, self.files))}" if self.files else "")]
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
    parser.add_argument("recordings", nargs="+", type=Path, metavar="REC", help="a recording, or its parts in order")
    export_options.add_arguments(parser, scores=False)
    parser.add_argument("--json", action="store_true", help="print JSON: the totals, or the rows if no file takes them")


def run(args: argparse.Namespace) -> None:
    recording = read_recording(*args.recordings, model=args.model)
    to_stdout = not (args.out or args.events or args.evidence)
    exports = export_options.exports(args, to_stdout, others=args.recordings)
    totals = Totals()
    with ExitStack() as stack:
        bar = stack.enter_context(console.progress(recording.size, "decoding"))
        for export in exports:
            stack.enter_context(export)
        board, shown = "", 0
        for item in recording:
            board = getattr(item, "board", board)
            totals.add(item)
            for export in exports:
                export.dated = recording.dated
                export.put(board, item)
            if recording.position > shown:
                bar.update(recording.position - shown)
                shown = recording.position
        if not totals.rows and not totals.events:
            raise UserError(f"{', '.join(map(str, args.recordings))}: no rows were recorded")
    totals.files = [path for export in exports for path in export.written]
    totals.damage = recording.damage
    if args.json and not to_stdout:
        console.print_json(totals)
    else:
        console.say("\n".join(totals.lines()))
