"""`isapca monitor`: the board's monitor on a file."""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from isapca.firmware.parts import usual_half_life
from isapca.monitor import Monitor
from isapca_host import console
from isapca_host.analysis.batches import removed_on_bad_data, with_progress
from isapca_host.cli import dataset_options, rule_options
from isapca_host.errors import UserError
from isapca_host.items import Event
from isapca_host.monitoring import Scorecard, Verdicts, faulty, judge, too_fine, train, whole_blocks
from isapca_host.storage import files
from isapca_host.tables import check_table, open_table, time_column
from isapca_host.words import catchable, describe
from isapca_sim.datasets import Chunk, Dataset, matching


def configure(parser: argparse.ArgumentParser) -> None:
    dataset_options.add_arguments(parser)
    add = parser.add_argument
    rule_options.add_arguments(parser, k=rule_options.BOARD["k"])
    add(
        "--out", type=Path, metavar="FILE", help="a score, alarm and channel for each row: .csv, .jsonl, .parquet, .npz"
    )
    add("--statistics", action="store_true", help="write Hotelling's T2 and SPE too")
    add("--sensitivity", type=float, help="0.25 to 4; higher alarms sooner and more often (default: 1)")
    add("--learning", choices=["normal", "always", "frozen"], help="which rows to go on learning (default: normal)")
    add(
        "--half-life",
        type=rule_options.OPTIONS["half_life"]["type"],
        metavar="ROWS",
        help="follow a drift at least this fast: rows or a duration (default: ever more slowly with age)",
    )
    for side in "high", "low":
        add(
            f"--{side}",
            action="append",
            type=_limit,
            metavar="NAME=VALUE",
            help=f"a plain {side} limit; may be repeated",
        )
    add = parser.add_argument_group(
        "what is normal", "WHEN is a date and time, or seconds, as in the file; without times it is a row number"
    ).add_argument
    add("--train", action="append", metavar="NORMAL", help="a file of normal rows; may be repeated")
    add("--train-transpose", action="store_true", help="each line of NORMAL is a channel, unlike those of FILE")
    add("--train-from", metavar="WHEN", help="train on rows from here: of NORMAL, or else of FILE")
    add("--train-until", metavar="WHEN", help="train on rows before this; FILE is then watched from here on")
    add(
        "--commission",
        type=rule_options.span,
        metavar="ROWS",
        help="without training, learn from the first rows or duration (default: 1024)",
    )
    add = parser.add_argument_group("machines that stop").add_argument
    add("--run-channel", metavar="NAME", help="watch only while this channel is over --run-above")
    add("--run-above", type=float, metavar="VALUE", help="default: 0")
    add(
        "--settle",
        type=rule_options.span,
        metavar="ROWS",
        help="rows or a duration to wait after each start (default: 64)",
    )
    console.add_force(parser)
    console.add_json(parser)


def _limit(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    with suppress(ValueError):
        if name:
            return name, float(value)
    raise argparse.ArgumentTypeError(f"expected a channel and a number, such as bearing_temp=80, not {text!r}")


def _check(args: argparse.Namespace) -> None:
    """An option that would do nothing is a mistake."""
    if args.statistics and not args.out:
        raise UserError("--statistics adds columns to a table, so it needs --out")
    if args.half_life == "never":
        raise UserError("the monitor needs a finite --half-life. To stop it learning, add --learning frozen")
    if args.run_channel is None and (args.run_above is not None or args.settle is not None):
        raise UserError("--run-above and --settle need --run-channel")
    if args.train_transpose and not args.train:
        raise UserError("--train-transpose needs --train")
    if (args.files + (args.train or [])).count("-") > 1:
        raise UserError("standard input can be read once: to train on its first rows, use --train-until")
    if args.train_from and not (args.train or args.train_until):
        raise UserError("--train-from needs --train-until, or no rows would be left to watch")
    if args.commission is not None and (args.train or args.train_until):
        raise UserError("--commission and training both say which rows are normal: give one of them")
    if args.out:
        check_table(args.out, args.force, text=True)
        for name in args.files + (args.train or []):
            files.check_distinct(args.out, Path(name))


def run(args: argparse.Namespace) -> None:
    _check(args)
    normal = (
        dataset_options.open(args, args.train, transpose=args.transpose or args.train_transpose) if args.train else None
    )
    dataset = dataset_options.open(args, like=normal)
    monitor = _monitor(args, dataset)
    first = 0
    if normal or args.train_until:
        end = _train(monitor, normal or dataset, args.train_from, args.train_until)
        first = 0 if normal else end

    result: dict[str, Any] = {"rows": 0, "watched_rows": 0, "alarm_rows": 0, "alarms": 0, "events": []}
    card = None
    columns = ["time"] * dataset.timed + ["score", "alarm", "channel"] + ["t2", "spe"] * args.statistics
    with ExitStack() as stack:
        table = args.out and stack.enter_context(open_table(args.out, columns, args.force))
        if table:
            stack.enter_context(removed_on_bad_data(args.out, table.close))
        for chunk, verdicts in _verdicts(monitor, dataset, first, args.statistics):
            for event in sorted(verdicts.events, key=lambda event: event["slot"]):
                _tell(event, chunk.times, result, dataset.dated, args.json)
            result["rows"] += len(chunk.values)
            result["watched_rows"] += int(verdicts.watched.sum())
            result["alarm_rows"] += int(verdicts.alarm.sum())
            if chunk.labels is not None:
                card = card or Scorecard()
                card.add(verdicts.alarm[verdicts.watched], faulty(chunk.labels)[verdicts.watched])
            if table:
                times = [] if chunk.times is None else [time_column(chunk.times, dataset.dated)]
                more = list(verdicts.statistics.T) * args.statistics
                table.write(*times, verdicts.score, verdicts.alarm.astype(np.int8), verdicts.channel, *more)
        if not (result["watched_rows"] or monitor.limits):
            raise ValueError(_unwatched(args, monitor, result["rows"]))
    if not result["watched_rows"]:
        console.say("Only the plain limits were checked: " + _unwatched(args, monitor, result["rows"]))
    changes = monitor.smallest_changes()
    result |= {"status": monitor.status, "labels": card and card.figures()}
    result["smallest_changes"] = dict(zip(dataset.names, changes, strict=True))
    if args.json:
        console.print_json(result)
    else:
        _summarise(result)
        print("The smallest lasting change that would now be caught:")
        print(*("  " + line for line in catchable(dataset.names, dataset.units, changes)), sep="\n")


def _unwatched(args: argparse.Namespace, monitor: Monitor, rows: int) -> str:
    if args.run_channel is not None and (monitor.left == monitor.commission or not monitor.left):
        return (
            f"no row was watched, because {args.run_channel!r} was not over {args.run_above or 0:g} for long enough: "
            "see --run-above and --settle"
        )
    if args.train or args.train_until:
        return "no rows are left to watch after the training: give an earlier --train-until, or another file"
    return (
        f"the file is too short to be watched: its {rows:,} rows all went to learn what is normal, which takes "
        f"{monitor.commission:,}. Name normal rows with --train FILE or --train-until WHEN, or give a shorter "
        "--commission (at least 256 rows)"
    )


def _monitor(args: argparse.Namespace, dataset: Dataset) -> Monitor:
    k, names = rule_options.components(args, len(dataset.names)), dataset.names
    tuning = {
        key: value for key in ("sensitivity", "learning", "run_above") if (value := getattr(args, key)) is not None
    }
    if args.run_channel is not None:
        first, *more = matching([args.run_channel], names, "--run-channel")
        if more:
            raise UserError(f"--run-channel takes one channel, and fits {names[first]!r} and {names[more[0]]!r}")
        tuning["run_channel"] = names[first]
    tuning |= rule_options.in_rows(args, dataset.period, "half_life", "commission", "settle")
    for side in "high", "low":
        given = getattr(args, side) or ()
        tuning[side] = {names[i]: limit for name, limit in given for i in matching([name], names, f"--{side}")}
    monitor = Monitor(len(names), k, names, units=dataset.units, **tuning)
    if dataset.period:
        monitor.model.half_life = usual_half_life(dataset.period)  # as on a board
    return monitor


def _train(monitor: Monitor, dataset: Dataset, start: str | None, stop: str | None) -> int:
    """Trains on the rows in a range, and returns the number of the row after them."""
    low = -np.inf if start is None else _when(start, dataset)
    high = np.inf if stop is None else _when(stop, dataset)
    end = 0

    def arrays() -> Iterator[np.ndarray]:
        nonlocal end
        row = 0
        for chunk in with_progress(dataset, "Training"):
            places = np.arange(row, row + len(chunk.values)) if chunk.times is None else chunk.times
            chosen = np.flatnonzero((places >= low) & (places < high))
            if len(chosen):
                end = row + int(chosen[-1]) + 1
                yield chunk.values[chosen]
            row += len(places)

    train(monitor, arrays)
    return end


def _when(text: str, dataset: Dataset) -> float:
    try:
        if not dataset.dated:
            return float(text)
        moment = datetime.fromisoformat(text)
    except ValueError:
        wanted = "a time like 2024-05-01T08:00" if dataset.dated else "seconds" if dataset.timed else "a row number"
        raise UserError(f"for this file the training range takes {wanted}, not {text!r}") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _verdicts(monitor: Monitor, dataset: Dataset, first: int, statistics: bool) -> Iterator[tuple[Chunk, Verdicts]]:
    """Rows before `first` get blank verdicts."""
    row = 0
    for chunk in whole_blocks(with_progress(dataset, "Watching")):
        for i in () if row else too_fine(chunk.values):
            console.say(
                f"{dataset.names[i]!r} moves too little for its size to be watched in float32: subtract its offset"
            )
        yield chunk, judge(monitor, chunk.values, row, max(0, first - row), statistics)
        row += len(chunk.values)


def _tell(event: dict[str, Any], times: np.ndarray | None, result: dict[str, Any], dated: bool, as_json: bool) -> None:
    """`times` are those of the chunk that follows the rows counted in `result`."""
    details = dict(event)
    kind, row = details.pop("kind"), details.pop("slot")
    time = None if times is None else time_column(times[max(0, row - result["rows"])], dated)
    result["alarms"] += kind == "alarm"
    if as_json:
        result["events"].append({"kind": kind, "row": row, "time": f"{time}Z" if dated else time, **details})
    else:
        when = "" if time is None else f" ({time.astype('datetime64[s]')})" if dated else f" ({time:g} s)"
        print(f"Row {row:,}{when}: {describe(Event(kind, row, 0.0, details))}")


def _summarise(result: dict[str, Any]) -> None:
    print("Watched {watched_rows:,} of {rows:,} rows. Alarms: {alarms:,}, on {alarm_rows:,} rows".format(**result))
    if result["status"] == "alarm":
        print("An alarm was still on at the end")
    if card := result["labels"]:
        forms = {
            "faults_caught": "faults caught {:,} of " + f"{card['faults']:,}",
            "mean_delay_rows": "mean delay {:.0f} rows",
            "detection_rate": "faulty rows detected {:.1%}",
            "false_alarm_rate": "false alarms {:.1%}",
            "f1": "F1 {:.3f}",
        }
        print(
            "Against the labels:",
            ", ".join(form.format(card[key]) for key, form in forms.items() if card[key] is not None),
        )
