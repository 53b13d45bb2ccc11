import argparse
from pathlib import Path

from isapca_host import console
from isapca_host.errors import UserError
from isapca_host.provision import flashing, profiles


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("port", nargs="?", metavar="PORT", help="found by itself when one board is attached")
    parser.add_argument("--board", metavar="NAME", help=f"in place of the one detected: {', '.join(profiles.names())}")
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="a TOML config; without one the board keeps its own"
    )
    parser.add_argument("--rule", choices=["default", "paper"], help="`paper` is Algorithm 1 as printed")
    parser.add_argument("--check", action="store_true", help="only check the config; needs no board")
    parser.add_argument("--drive", type=Path, metavar="FOLDER", help="where CircuitPython's drive is mounted")
    parser.add_argument("--source", action="store_true", help="install .py files, not precompiled ones")
    parser.add_argument("--force", action="store_true", help="install although the board seems too small or too slow")
    console.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.check:
        if not args.config:
            raise UserError("--check needs --config FILE")
        checked = flashing.check_config(args.config, args.board, args.force)
        if not checked.load:
            console.say("Pins, memory and speed are checked only for a board: name one with --board.")
        return console.print_json(checked) if args.json else print(checked)
    options = {"rule": args.rule, "drive": args.drive, "source": args.source, "force": args.force}
    done = flashing.flash(args.port, args.board, args.config, say=console.say, **options)
    if args.json:
        return console.print_json(done)
    form = "precompiled" if done.compiled else "as source"
    print(f"Installed ISAPCA {done.firmware['version']}, {form} ({len(done.written)} files changed).")
    print(f"Frames are arriving. Next: isapca stream {args.port or ''}".rstrip())
