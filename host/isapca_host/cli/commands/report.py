"""`isapca report`: recordings as one HTML page."""

import argparse
from pathlib import Path

from isapca_host import console
from isapca_host.cli import export_options
from isapca_host.errors import UserError
from isapca_host.storage import files
from isapca_host.storage.sources import Source, read_sources, sort_recordings
from isapca_host.views import Report, printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recordings", nargs="+", type=Path, metavar="REC", help="recordings, or their parts, of one or more boards"
    )
    parser.add_argument("--out", type=Path, metavar="FILE.html", help="default: the first recording's name with .html")
    export_options.add_model(parser)
    console.add_force(parser)


def run(args: argparse.Namespace) -> None:
    first = args.recordings[0]
    out = args.out or first.with_suffix(".html")
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{out} must end in .html. For tables, use `isapca decode`")
    files.check_new(out, args.force)
    sources = sort_recordings(args.recordings)
    report = Report(_listed([first, *(path for source in sources for path in source.paths if path != first)]))
    for source, recording, items in read_sources(sources, args.model):
        for item in items:
            report.put(source.label, item)
        report.health(source.label, recording.health)
        report.origin(source.label, _origin(source))
        for loss in recording.damage:
            console.say(printable(loss))
    page = report.html()
    with files.create(out, args.force) as file:
        file.write(page.encode())
    print(out)


def _listed(paths: list[Path]) -> str:
    return paths[0].name + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")


def _origin(source: Source) -> str:
    return f"{'Streamed from' if source.live else 'A replay of'} “{source.name}”, recorded in {_listed(source.paths)}."
