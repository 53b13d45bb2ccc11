"""The model's options, spelled and parsed once for the commands that learn from files."""

import argparse
import math
from typing import Any

from isapca import ISAPCA
from isapca.firmware import settings
from isapca.firmware.parts import components as usual_components
from isapca_host.errors import UserError


def span(text: str) -> float | str:
    """An argument's type: a number of rows, or a duration like 8h, which stays text until the file gives its rate."""
    try:
        size = settings.seconds(text) if text[-1:].isalpha() else float(text)
    except ValueError:
        size = math.nan
    if not 0 <= size < math.inf:
        raise argparse.ArgumentTypeError(
            f"expected a number of rows, or a duration like 30s, 15min or 8h, not {text!r}"
        )
    return text if text[-1].isalpha() else size


def _span_or_never(text: str) -> float | str:
    return "never" if text.lower() in ("never", "none") else span(text)


OPTIONS: dict[str, dict[str, Any]] = {
    "k": {"type": int, "help": "components"},
    "half_life": {
        "type": _span_or_never,
        "metavar": "ROWS",
        "help": "how fast the model forgets: rows, a duration like 8h, or never",
    },
    "sparsity": {"type": float, "help": "from 0 (dense) to 1"},
    "batch_size": {"type": int, "metavar": "ROWS", "help": "rows in each update"},
}
_USUAL = ISAPCA()
BOARD = {
    "k": "half the channels, at most 4",
    "half_life": f"3 days, and at least {_USUAL.half_life:.0f} rows",
    "sparsity": _USUAL.sparsity,
    "batch_size": _USUAL.batch_size,
}


def flag(key: str) -> str:
    return "-k" if key == "k" else "--" + key.replace("_", "-")


def add_arguments(parser: argparse.ArgumentParser, **defaults: object) -> None:
    """Adds the options that are named. Each default is only for the help, and None makes its option required."""
    for key, default in defaults.items():
        words = OPTIONS[key]["help"] + ("" if default is None else f" (default: {default})")
        parser.add_argument(flag(key), required=default is None, **OPTIONS[key] | {"help": words})


def components(args: argparse.Namespace, channels: int) -> int:
    if args.k is not None and not 1 <= args.k <= channels:
        raise UserError(f"k must be from 1 to the {channels} channels, not {args.k}")
    return args.k or usual_components({}, channels)


def in_rows(args: argparse.Namespace, period: float | None, *keys: str) -> dict[str, int | None]:
    """Those of the spans that the user gave, with None for never. `period` is the file's seconds from row to row."""
    given = {key: value for key in keys if (value := getattr(args, key)) is not None}
    for key, value in given.items():
        if isinstance(value, str) and value != "never" and not period:
            raise UserError(f"{flag(key)} {value} needs a file with times: give it in rows")
    return {key: settings.rows(value, 1 / (period or 1)) for key, value in given.items()}


def tuning(args: argparse.Namespace, period: float | None) -> dict[str, Any]:
    """Arguments of `ISAPCA`: only what the user gave, so that the rest keeps its default."""
    return in_rows(args, period, "half_life") | ({} if args.sparsity is None else {"sparsity": args.sparsity})
