"""The options that every command which reads a dataset shares."""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from isapca.firmware import settings
from isapca_host import console
from isapca_sim.datasets import Dataset, Options, open_dataset

SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="CSV, a serial capture, JSON Lines, libsvm, .npy or Parquet; - is standard input",
    )
    add = parser.add_argument_group(
        "reading the files", "NAMES are separated by commas, and * is a wildcard"
    ).add_argument
    listed: dict[str, Any] = {"type": lambda text: text.split(","), "action": "extend", "default": []}
    names: dict[str, Any] = {"metavar": "NAMES", **listed}
    add("--columns", **names, help="use only these columns, in this order")
    add("--drop", **names, help="leave these columns out")
    add("--label", **names, help="these columns are labels, not sensors")
    add("--time", **names, help="the column with the time, or date,time, or none")
    add("--time-unit", choices=["ns", "us", "ms", "s", "min", "h", "d"], help="of a time that is a plain number")
    add("--zone", help="the time zone of local times, such as Europe/Berlin (default: they count as UTC)")
    add("--by", **names, help="the columns that say whose reading each line is, or none")
    add("--good", **listed, metavar="CODES", help="the quality codes of good readings")
    add("--missing", metavar="NUMBER", type=float, action="append", default=[], help="a value that means no reading")
    add("--transpose", action="store_true", help="each line is a channel")
    add("--join", action="store_true", help="set the files side by side, matched by time")
    add("--resample", metavar="STEP", type=_seconds, help="one row every STEP (10s, 5min) with the latest readings")
    add("--sep", type=_separator, help="the field separator: one character, tab or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--dates", metavar="FORM", help="how to read a date: dmy, mdy, ymd, or a form like '%%d %%b %%Y %%Hh%%M'")
    add("--encoding", help="of text that is not UTF-8, UTF-16 or Windows-1252: gbk, shift_jis, cp1251...")
    add("--skip-lines", metavar="N", type=int, default=0, help="leave out the first N lines")
    add("--skip-bad-lines", action="store_true", help="leave out garbled lines instead of stopping")


def _separator(text: str) -> str:
    if len(text := SEPARATORS.get(text, text)) != 1:
        raise argparse.ArgumentTypeError(f"expected one character, tab or space, not {text!r}")
    return text


def _seconds(text: str) -> float:
    try:
        return settings.seconds(text) if text[-1:].isalpha() else float(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def open(
    args: argparse.Namespace, paths: Sequence[str] | None = None, like: Dataset | None = None, **more: Any
) -> Dataset:
    """Opens `paths` or the command's files, with the channels of `like` if given, and says what it made of them."""
    options = {field.name: getattr(args, field.name) for field in fields(Options) if hasattr(args, field.name)}
    dataset = open_dataset(paths or args.files, _say, **options | more)
    if like:
        dataset.select(like)
    step = f", a row every {dataset.period:g} s" if dataset.period else ""
    _say(f"Using {len(dataset.names)} channel{'s' * (len(dataset.names) > 1)}{step}: {_listed(dataset.names)}")
    for why in dict.fromkeys(dataset.skipped.values()):
        _say(f"Not used as sensors ({why}): {_listed([name for name, its in dataset.skipped.items() if its == why])}")
    return dataset


def _listed(names: list[str]) -> str:
    return ", ".join(names if len(names) <= 30 else [*names[:6], "...", *names[-2:]])


def _say(text: str) -> None:
    # A file's own text must not reach the terminal as control codes.
    console.say("".join(letter if letter.isprintable() else "?" for letter in text))
