"""`isapca report`: recordings as one HTML page."""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from isapca_host import console, files
from isapca_host.errors import UserError
from isapca_host.items import Block
from isapca_host.recording import Recording, read_recording
from isapca_host.views import Report, printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recordings", nargs="+", type=Path, metavar="REC", help="recordings, or their parts, of one or more boards"
    )
    parser.add_argument("--out", type=Path, metavar="FILE.html", help="default: the first recording's name with .html")
    console.add_force(parser)


def run(args: argparse.Namespace) -> None:
    paths = list(dict.fromkeys(args.recordings))
    recordings = [read_recording(path) for path in paths]
    out = args.out or paths[0].with_suffix(".html")
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{out} must end in .html. For tables, use `isapca decode`")
    files.check_new(out, args.force)
    report = Report(paths[0].name + (f" and {len(paths) - 1} more" if len(paths) > 1 else ""))
    ends: dict[str, float] = defaultdict(lambda: -math.inf)
    with console.progress(sum(recording.size for recording in recordings), "reading") as bar:
        for first, recording in sorted(_openings(recordings), key=lambda opening: opening[0].times[0]):
            board = first.schema.board
            # Parts that follow one another join up. Runs that overlap in time, as two replays do, stay apart.
            if first.times[0] < ends[board]:
                board = f"{board} ({recording.path})"
            done = 0
            for item in recording:
                report.put(board, item)
                if isinstance(item, Block):
                    ends[board] = item.times[-1]
                    bar.update(recording.position - done)
                    done = recording.position
            report.add_health(board, recording.health)
    page = report.html()
    with files.create(out, args.force) as file:
        file.write(page.encode())
    print(out)


def _openings(recordings: list[Recording]) -> Iterator[tuple[Block, Recording]]:
    """Each recording that has rows, after its first block."""
    for recording in recordings:
        if first := next((item for item in recording if isinstance(item, Block)), None):
            yield first, recording
        else:
            console.say(f"{printable(recording.path)} holds no rows")
