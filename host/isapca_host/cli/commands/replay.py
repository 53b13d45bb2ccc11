"""`isapca replay`: a dataset through the firmware, the wire and the decoder."""

import argparse
from itertools import accumulate
from pathlib import Path
from typing import Any

from isapca_host import console
from isapca_host.analysis.replaying import Replay, replay
from isapca_host.analysis.tuning import Tuning, tune
from isapca_host.cli import dataset_options, rule_options
from isapca_host.configs.files import load_config, save_config
from isapca_host.console import table
from isapca_host.errors import UserError
from isapca_host.storage import files
from isapca_host.storage.modelfile import save_model
from isapca_host.words import printable
from isapca_sim.datasets import Dataset, matching

SHOWN_CHANNELS = 24
FURTHER_COMPONENTS = 6
BAR = 30


def configure(parser: argparse.ArgumentParser) -> None:
    dataset_options.add_arguments(parser)
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="start from this board config")
    rule_options.add_arguments(parser, **rule_options.BOARD)
    add("--rule", choices=["default", "paper"], help="paper is Algorithm 1 as printed")
    add(
        "--max-error",
        metavar="E",
        action="append",
        help="keep every sample within E in its own unit, or auto; repeat as NAME=E for single channels",
    )
    add("--monitor", action="store_true", help="run the monitor too, and count the bytes of its events")
    add("--baud", type=int, default=115200, help="the link to give the highest row rate for (default: 115200)")
    add("--record", type=Path, metavar="REC", help="keep what the board sent, for `isapca decode` and `report`")
    add("--save-model", type=Path, metavar="FILE", help="keep the final model, for `isapca push`")
    add("--tune", action="store_true", help="sweep those of k and sparsity that are not given")
    add("--out", type=Path, metavar="FILE", help="write the settings as a config (default with --tune: tuned.toml)")
    console.add_force(parser)
    console.add_json(parser)


def run(args: argparse.Namespace) -> None:
    if args.baud <= 0:
        raise UserError(f"--baud must be above 0, not {args.baud}")
    out = args.out or (files.unused(Path("tuned.toml")) if args.tune else None)
    outputs = [path for path in (args.record, args.save_model, out) if path]
    for path in outputs:
        files.check_new(path, args.force)
    files.check_distinct(*outputs, *{Path(name).resolve() for name in args.files})
    dataset = dataset_options.open(args)
    config, tuning = _config(args, dataset), None
    if args.tune:
        tuning = _tune(dataset, config)
        config = tuning.config
    with console.Progress(dataset.size, "replay") as bar:
        options = {"monitor": args.monitor, "record": args.record, "force": args.force}
        result = replay(dataset, config, progress=lambda: bar.move_to(dataset.position), **options)
    if args.save_model:
        save_model(args.save_model, result.pca, dataset.names, dataset.units, args.force)
    if out:
        save_config(out, config, args.force)
    if args.json:
        figures = {key: value for key, value in vars(result).items() if key != "pca"}
        link = {"baud": args.baud, "rows_per_second": result.rows_per_second(args.baud)}
        console.print_json(figures | link | ({"tuning": tuning} if tuning else {}))
    else:
        if tuning:
            _print_tuning(tuning)
        _print(result, args.baud)
    if out:
        console.say(f"Wrote {out}. Add your sensors if it has none, then run `isapca flash --config {out}`.")


def _config(args: argparse.Namespace, dataset: Dataset) -> dict[str, Any]:
    config = load_config(args.config) if args.config else {}
    if args.tune:  # the config's own values are what is to be improved on
        config = {key: value for key, value in config.items() if key not in ("k", "sparsity")}
    if args.k is not None:
        config["k"] = rule_options.components(args, len(dataset.names))
    config |= {key: getattr(args, key) for key in ("batch_size", "rule") if getattr(args, key) is not None}
    tuning = rule_options.tuning(args, dataset.period)
    if tuning and config.get("rule") == "paper":
        raise UserError("the paper's rule has neither --half-life nor --sparsity: see [paper] in docs/config.md")
    config |= {key: "never" if value is None else value for key, value in tuning.items()}
    if args.max_error:
        config["max_error"] = _bounds(args.max_error, dataset.names)
    return config


def _bounds(words: list[str], names: list[str]) -> Any:
    if words == ["auto"]:
        return "auto"
    by_name: dict[str, float] = {}
    for word in words:
        name, _, number = word.rpartition("=")
        try:
            bound = float(number)
        except ValueError:
            raise UserError(f"--max-error takes a number, NAME=NUMBER, or auto by itself, not {word!r}") from None
        chosen = ["*"] if name in ("", "*") else [names[i] for i in matching([name], names, "--max-error")]
        by_name |= dict.fromkeys(chosen, bound)
    if "*" not in by_name and (rest := [name for name in names if name not in by_name]):
        raise UserError(f"--max-error gives {rest[0]!r} no bound: add --max-error NUMBER for all the rest")
    return by_name["*"] if [*by_name] == ["*"] else by_name


def _tune(dataset: Dataset, config: dict[str, Any]) -> Tuning:
    with console.Progress(None, "tune") as bar:

        def advance(total: int) -> None:
            bar.total = total
            bar.advance()

        return tune(dataset, config, advance)


def _print_tuning(tuning: Tuning) -> None:
    best = [trial for trial in tuning.trials if trial.best or trial is tuning.chosen]
    worst = max(trial.error for trial in best) or 1
    rows = [
        [
            ", ".join(f"{key}={value:g}" for key, value in trial.settings.items()) or "as given",
            f"{trial.bytes_per_row:.2f}",
            f"{trial.zeros:.0%}",
            f"{trial.error:.3f}",
            ("#" * round(BAR * trial.error / worst)).ljust(BAR) + (" chosen" if trial is tuning.chosen else " " * 7),
        ]
        for trial in best
    ]
    print(f"{len(tuning.trials)} trials on the first {tuning.rows:,} rows. None beats these on both bytes and error:\n")
    print(table(["Settings", "Bytes/row", "Zeros", "Error", ""], rows), end="\n\n")


def _print_explained(shares: list[float], k: int) -> None:
    if not shares:
        print("\nNo channel varies, so components have nothing to explain.")
        return
    shown = shares[: k + FURTHER_COMPONENTS]
    rows = [
        [str(number), f"{share:.1%}", f"{total:.1%}", "#" * round(BAR * share) + " (this run)" * (number == k)]
        for number, (share, total) in enumerate(zip(shown, accumulate(shown), strict=True), 1)
    ]
    rest = " (--json has all)" * (len(shown) < len(shares))
    print(f"\nThe most variance that k components can explain, with the channels standardised{rest}:\n")
    print(table(["k", "Adds", "Total", ""], rows))


def _print(result: Replay, baud: int) -> None:
    bounded = result.channels[0].bound is not None
    print(
        f"{result.rows:,} rows x {len(result.channels)} channels, k = {result.k}, {result.zeros:.0%} of loadings zero"
    )
    print(f"{result.bytes:,} bytes: {result.bytes_per_row:.2f} a row, {result.ratio:.1f} times smaller than float32")
    print(f"{baud} baud carries {result.rows_per_second(baud):,.0f} rows a second")
    print(f"Error: {result.error:.3f} standard deviations, root mean square")
    if result.events:
        print("Events:", ", ".join(f"{count} {kind}" for kind, count in result.events.items()))
    _print_explained(result.explained, result.k)
    channels = result.channels
    if len(channels) > SHOWN_CHANNELS:
        channels = sorted(channels, key=lambda channel: -channel.rms / (channel.spread or float("inf")))[
            :SHOWN_CHANNELS
        ]
        print(f"\nThe {SHOWN_CHANNELS} channels with most error for their spread (--json has all):")
    rows = [
        [
            printable(channel.name + (f" ({channel.unit})" if channel.unit else "")),
            *(f"{figure:.4g}" for figure in (channel.spread, channel.rms, channel.largest)),
            *([f"{channel.bound:.4g}"] if bounded else []),
            f"{channel.missing:,}",
        ]
        for channel in channels
    ]
    print("\n" + table(["Channel", "Std. dev.", "RMS error", "Largest", *["Bound"] * bounded, "Missing"], rows))
    if not bounded:
        print("\nThese values are estimates from scores. --max-error bounds the error of every sample.")
