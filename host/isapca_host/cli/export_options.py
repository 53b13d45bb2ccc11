"""The options that `stream`, `demo` and `decode` share for writing tables."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from isapca_host import console, tables
from isapca_host.storage import files
from isapca_host.tables.export import EventExport, EvidenceExport, Export, RowExport


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        type=Path,
        metavar="FILE",
        help="give all scores in the basis of this model, from `isapca loadings --out` or `replay --save-model`",
    )


def add_arguments(parser: argparse.ArgumentParser, scores: bool) -> None:
    """`scores` says which kind of rows the command writes unless it is told otherwise."""
    add_model(parser)
    group = parser.add_argument_group("tables", "The extension picks the format: .csv, .jsonl, .parquet, .npz or .npy.")
    group.add_argument("--out", type=Path, metavar="FILE", help="write the rows here")
    kind = group.add_mutually_exclusive_group()
    default = {scores: " (default)", not scores: ""}
    kind.add_argument("--scores", action="store_true", default=scores, help="rows of scores" + default[True])
    kind.add_argument(
        "--channels", action="store_false", dest="scores", help="rows of channels in their own units" + default[False]
    )
    group.add_argument(
        "--quality", action="store_true", help="follow the channels with error, gap, monitor and estimate columns"
    )
    group.add_argument(
        "--board-time", action="store_true", help="end each row with the board's start and its seconds since then"
    )
    group.add_argument("--events", type=Path, metavar="FILE", help="write the events and gaps here")
    group.add_argument("--evidence", type=Path, metavar="FILE", help="write the exact readings around alarms here")
    console.add_force(group)


def exports(
    args: argparse.Namespace, to_stdout: bool, several: bool = False, others: Sequence[Path] = ()
) -> list[Export]:
    """Checks the names, also against the `others` that the command uses. No file is touched before its first row."""
    files.check_distinct(args.out, args.events, args.evidence, args.model, *others)
    found: list[Export] = []
    if args.out or to_stdout:
        options = {"force": args.force, "several": several, "as_json": args.json}
        found.append(RowExport(args.out, args.scores, args.quality, args.board_time, **options))
    if args.events:
        tables.check_table(args.events, args.force, text=True)
        found.append(EventExport(args.events, args.force))
    if args.evidence:
        found.append(EvidenceExport(args.evidence, force=args.force, several=several))
    return found
