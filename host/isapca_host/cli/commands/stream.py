"""`isapca stream`: live scores and events from one board or many."""

import argparse
import sys
from pathlib import Path

from isapca_host import console
from isapca_host.cli import watching
from isapca_host.errors import UserError
from isapca_host.stream.ports import is_broker
from isapca_host.stream.stream import Stream


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "ports",
        nargs="*",
        metavar="PORT",
        help="serial ports, pyserial URLs or mqtt://HOST/PREFIX[/BOARD] (default: the one board)",
    )
    keep = parser.add_mutually_exclusive_group()
    keep.add_argument(
        "--record",
        default=".",
        metavar="REC",
        help="the recording, or a folder for it (default: this one)",
    )
    keep.add_argument("--no-record", action="store_const", const=None, dest="record", help="keep no recording")
    parser.add_argument(
        "--rotate", type=watching.rotation, metavar="LIMIT", help="start a new part after a size (10MB) or a time (1h)"
    )
    parser.add_argument("--listen-only", action="store_true", help="write nothing to the board, as on a one-way link")
    parser.add_argument("--json", action="store_true", help="print the rows as JSON Lines")
    watching.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.rotate and not args.record:
        raise UserError("--rotate splits the recording, and --no-record keeps none")
    if args.json and args.out:
        raise UserError("--json prints the rows, and --out writes them: for a JSON Lines file, end its name in .jsonl")
    to_stdout = args.json or not (sys.stdout.isatty() or args.plot or args.mqtt)
    stream = Stream(
        *args.ports,
        record=args.record,
        rotation=args.rotate,
        force=args.force,
        listen_only=args.listen_only,
        model=args.model,
    )
    sinks = watching.sinks(args, to_stdout, stream.several, args.record and Path(args.record))
    for sink in (sink for sink in sinks if hasattr(sink, "tells_own_state")):
        sink.tells_own_state = lambda board: any(link.board == board and is_broker(link.port) for link in stream.links)
    watching.watch(stream, sinks, args.duration, args.rows)
    for link in stream.links:
        if link.error:
            console.say(f"isapca: {link.error}")
        elif not link.health.bytes:
            console.say(f"isapca: nothing came from {link.port or 'the board'}: try `isapca doctor`")
    return int(any(link.error or not link.health.bytes for link in stream.links))
