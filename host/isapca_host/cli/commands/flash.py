import argparse
from pathlib import Path

from isapca import __version__
from isapca_host import console
from isapca_host.configs import profiles
from isapca_host.errors import UserError
from isapca_host.provision import flashing


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("port", nargs="?", metavar="PORT", help="found by itself when one board is attached")
    parser.add_argument("--board", metavar="NAME", help=f"in place of the one detected: {', '.join(profiles.names())}")
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="a TOML config; without one the board keeps its own"
    )
    parser.add_argument("--rule", choices=["default", "paper"], help="`paper` is Algorithm 1 as printed")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--check", action="store_true", help="only check the config; needs no board")
    only.add_argument("--library", action="store_true", help="install only the package, for a main.py of your own")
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
    options = {"drive": args.drive, "source": args.source, "say": console.say}
    if not args.library:
        done = flashing.flash(args.port, args.board, args.config, rule=args.rule, force=args.force, **options)
    elif args.config or args.rule or args.board:
        raise UserError("--config, --rule and --board are for the firmware, which --library does not set up")
    else:
        done = flashing.flash_library(args.port, **options)
    if args.json:
        return console.print_json(done)
    form = "precompiled" if done.compiled else "as source"
    print(f"Installed ISAPCA {__version__}, {form} ({len(done.written)} files changed).")
    if args.library:
        print("A program on the board can now `import isapca`.")
    else:
        print(f"Frames are arriving. Next: isapca stream {args.port or ''}".rstrip())
        if done.firmware.get("network"):
            print("The board is joining its network: `isapca doctor` says how that goes.")
