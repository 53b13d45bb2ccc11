import argparse
import tomllib
from typing import Any

from isapca_host import console
from isapca_host.configs.files import to_toml
from isapca_host.errors import UserError
from isapca_host.stream import sharing
from isapca_host.stream.ports import named


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--json] [PORT] [KEY=VALUE ...]"
    parser.add_argument(
        "words",
        nargs="*",
        metavar="KEY=VALUE",
        help="such as half_life=8h or monitor.sensitivity=2; KEY= restores a default; with none, the config is shown",
    )
    console.add_json(parser)


def run(args: argparse.Namespace) -> None:
    ports = [word for word in args.words if "=" not in word or "://" in word.partition("=")[0]]
    if len(ports) > 1:
        raise UserError(f"expected at most one port and then KEY=VALUE pairs, not {' '.join(map(named, ports))}")
    pairs = (word.partition("=") for word in args.words if word not in ports)
    changes = {key.replace("-", "_"): _value(text) for key, _, text in pairs}
    with sharing.connect(*ports) as board:
        reply = board.set(changes) if changes else board.info()["config"]
    if args.json:
        console.print_json(reply)
    elif not changes:
        print(to_toml({key: value for key, value in reply.items() if value is not None}), end="")
    else:
        print(f"Set {', '.join(changes)}." + " The stream restarted." * reply["restarted"])
        if not reply["saved"]:
            console.say("The board could not save this, so it lasts until the next power cut.")


def _value(text: str) -> Any:
    """A TOML value, with no need to quote text."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text or None
    return value if isinstance(value, int | float | str | list | dict) else text
