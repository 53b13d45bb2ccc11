"""`isapca report`: recordings as one HTML page."""

import argparse
import math
import operator
from collections import defaultdict
from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path

from isapca_host import console
from isapca_host.cli import export_options
from isapca_host.errors import UserError
from isapca_host.items import Block, Health
from isapca_host.storage import files
from isapca_host.storage.recording import Recording, read_recording
from isapca_host.views import Report, printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recordings", nargs="+", type=Path, metavar="REC", help="recordings, or their parts, of one or more boards"
    )
    parser.add_argument("--out", type=Path, metavar="FILE.html", help="default: the first recording's name with .html")
    export_options.add_model(parser)
    console.add_force(parser)


def run(args: argparse.Namespace) -> None:
    paths = list(dict.fromkeys(args.recordings))
    size = read_recording(*paths, model=args.model).size
    out = args.out or paths[0].with_suffix(".html")
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{out} must end in .html. For tables, use `isapca decode`")
    files.check_new(out, args.force)
    report = Report(paths[0].name + (f" and {len(paths) - 1} more" if len(paths) > 1 else ""))
    with console.progress(size, "reading") as bar:
        for board, parts in _by_board(paths).items():
            _read(report, board, read_recording(*parts, model=args.model), bar.update)
    page = report.html()
    with files.create(out, args.force) as file:
        file.write(page.encode())
    print(out)


def _by_board(paths: list[Path]) -> dict[str, list[Path]]:
    """Each board's recordings, oldest first."""
    openings = []
    for path in paths:
        if first := next((item for item in read_recording(path) if isinstance(item, Block)), None):
            openings.append((first.times[0], first.schema.board, path))
        else:
            console.say(f"{printable(path)} holds no rows")
    boards = defaultdict(list)
    for _, board, path in sorted(openings):
        boards[board].append(path)
    return boards


def _read(report: Report, board: str, recording: Recording, advance: Callable[[int], object]) -> None:
    """Files that follow one another join up. One that goes back in time, as a second replay does, is shown apart."""
    name, path, end, position = board, recording.path, -math.inf, 0
    counted = latest = Health()
    for item in recording:
        if isinstance(item, Block):
            if recording.path != path and item.times[0] < end:
                report.health(name, _since(counted, latest))
                name, counted = f"{board} ({recording.path})", latest
            path, end = recording.path, item.times[-1]
            advance(recording.position - position)
            position, latest = recording.position, recording.health
        report.put(name, item)
    report.health(name, _since(counted, recording.health))
    for loss in recording.damage:
        console.say(printable(loss))


def _since(before: Health, now: Health) -> Health:
    return Health(*map(operator.sub, astuple(now), astuple(before)))
