"""The `isapca` command. Only the chosen command's module is imported, so that help and small jobs start quickly."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from isapca_host.errors import UserError

COMMANDS = {
    "demo": "watch a simulated plant through a virtual board",
    "replay": "send a dataset through the firmware, the wire and the decoder",
    "sim": "serve a dataset as a virtual board on a serial port",
    "flash": "install the firmware and a config on a board",
    "stream": "show and record live scores and events",
    "loadings": "pull the model off a running board",
    "push": "send a saved model to a running board",
    "set": "change a running board's settings",
    "accept": "tell a board that the process as it is now is normal",
    "relearn": "make a board learn from scratch",
    "doctor": "say what is on a board and what is wrong",
    "bench": "measure speed and memory on a board",
    "decode": "turn a recording into channels or scores",
    "report": "turn a recording into one HTML page",
    "monitor": "find changes in a dataset and the channels to blame",
    "compare": "score ISAPCA beside other methods on a dataset",
    "paper": "reproduce the paper's tables and figures",
    "reduce": "reduce a file of any size to scores in one basis",
}


def parse(words: Sequence[str]) -> argparse.Namespace:
    from isapca import __version__

    parser = argparse.ArgumentParser(prog="isapca", description="Compress and watch many sensors on a microcontroller.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words and words[0] == name:
            module = importlib.import_module(f"isapca_host.cli.commands.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(words)


def main(words: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A channel's name may not fit a terminal's encoding. JSON and TOML are UTF-8, and Windows gives a pipe cp1252.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        args = parse(sys.argv[1:] if words is None else words)
        return args.run(args) or 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader (`head`, say) has had enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (UserError, ValueError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        print(f"isapca: {cause}", file=sys.stderr)
        return 1
