"""`isapca reduce`: a file of any size to scores in one basis, in constant memory."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np

from isapca import ISAPCA
from isapca_host import console
from isapca_host.analysis.reduction import Basis, Projection, learn
from isapca_host.cli import dataset_options, rule_options
from isapca_host.errors import UserError, optional
from isapca_host.items import Event
from isapca_host.storage import files
from isapca_host.tables import check_table, open_table, time_column
from isapca_sim.datasets import Dataset


def configure(parser: argparse.ArgumentParser) -> None:
    dataset_options.add_arguments(parser)
    add = parser.add_argument
    rule_options.add_arguments(parser, k=None, half_life="never", sparsity=0, batch_size="500, or 2 k if that is more")
    add("--out", type=Path, required=True, metavar="FILE", help="the scores: .npy, .csv, .jsonl, .parquet or .npz")
    add("--method", choices=["isapca", "ipca"], default="isapca", help="ipca is scikit-learn's IncrementalPCA")
    add("--standardize", action="store_true", help="give each channel unit variance, for channels in different units")
    console.add_force(parser)
    console.add_json(parser)


def run(args: argparse.Namespace) -> None:
    out = check_table(args.out, args.force)
    matrix = out.suffix.lower() == ".npy"
    beside = check_table(files.tagged(out, "basis").with_suffix(".npz" if matrix else out.suffix), args.force)
    if any(
        path.exists() and Path(name).exists() and path.samefile(name) for path in (out, beside) for name in args.files
    ):
        raise UserError(f"writing {out} and {beside} would overwrite a file that is being read")
    dataset = dataset_options.open(args, keep_float32=True)
    batch_size = max(500, 2 * args.k) if args.batch_size is None else args.batch_size
    model = _model(args, dataset, batch_size)
    events: list[Event] = []

    def tell(event: Event) -> None:
        events.append(event)
        console.say(f"Row {event.slot:,}: {_wording(event)}")

    start = time.perf_counter()
    basis = learn(dataset, model, batch_size, args.standardize, tell)
    projection = Projection(dataset, basis)
    names = [f"z{i + 1}" for i in range(args.k)]
    timed = dataset.timed and not matrix
    with open_table(out, ["time"] * timed + names, args.force) as table:
        for chunk, scores in projection:
            table.write(
                *([time_column(chunk.times, dataset.dated)] if timed and chunk.times is not None else []), scores
            )
    _save_basis(beside, basis, dataset.names, names, args.force)
    seconds = time.perf_counter() - start
    largest = int(np.argmax(projection.squares))
    if not args.standardize and len(dataset.names) > 2 and projection.squares[largest] > projection.squares.sum() / 2:
        console.say(f"Most of the variance is in {dataset.names[largest]!r}. If the units differ, add --standardize")
    if args.json:
        shape = {"rows": projection.rows, "channels": len(dataset.names), "k": args.k, "method": args.method}
        figures = {"explained": projection.explained, "seconds": seconds, "rows_per_second": projection.rows / seconds}
        log = [{"kind": event.kind, "row": event.slot, **event.details} for event in events]
        console.print_json({**shape, **figures, "scores": out, "basis": beside, "events": log})
    else:
        print(f"{projection.rows:,} rows x {len(dataset.names)} channels to {args.k} scores in {seconds:.1f} s")
        explained = "none, as no channel varies" if np.isnan(projection.explained) else f"{projection.explained:.2%}"
        print(f"Explained variance: {explained}\nScores: {out}\nBasis: {beside}")


def _model(args: argparse.Namespace, dataset: Dataset, batch_size: int) -> Any:
    rule_options.components(args, len(dataset.names))
    if batch_size <= args.k:
        raise UserError(f"a batch must have more rows than k = {args.k}, not {batch_size}")
    tuning: dict[str, Any] = {"half_life": None, "sparsity": 0} | rule_options.tuning(args, dataset.period)
    if args.method == "isapca":
        return ISAPCA(args.k, batch_size=batch_size, standardize=False, **tuning)
    if any(tuning.values()):
        raise UserError("IncrementalPCA has neither --half-life nor --sparsity")
    return optional("sklearn.decomposition", "baselines").IncrementalPCA(args.k)


def _wording(event: Event) -> str:
    if event.kind == "explained":
        return f"explains {event.details['explained']:.1%} of the variance in new rows"
    from isapca_host.words import describe

    return describe(event)


def _save_basis(path: Path, basis: Basis, channels: list[str], scores: list[str], force: bool) -> None:
    with open_table(path, ["channel", "mean", "scale", *scores], force) as table:
        table.write(np.array(channels), basis.mean, basis.scale, basis.components.T)
