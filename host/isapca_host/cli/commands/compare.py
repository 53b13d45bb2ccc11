"""`isapca compare`: ISAPCA beside other methods, under the paper's protocol."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from isapca import ISAPCA
from isapca_host import console
from isapca_host.analysis.evaluation.printing import interval, number
from isapca_host.cli import dataset_options, rule_options
from isapca_host.console import table
from isapca_host.errors import UserError, optional
from isapca_host.storage import files
from isapca_host.tables import check_table, open_table

if TYPE_CHECKING:
    from isapca_host.analysis.evaluation.methods import Method
    from isapca_host.analysis.evaluation.protocol import Result

TITLES = {
    "default": "ISAPCA",
    "paper": "ISAPCA, paper's rule",
    "ipca": "IncrementalPCA",
    "mean": "moving mean",
    "exact": "exact PCA, forgetting",
    "randomized": "randomized PCA",
    "sparse": "SparsePCA",
    "dictionary": "dictionary learning",
}
HEADINGS = {
    "unseen": "Unseen rows: each batch before it is learned; for offline methods, the rows after their subset",
    "learned": "Rows already learned: each batch just after it is learned; for offline methods, their subset",
}
MAX_SUBSET = 50_000


def configure(parser: argparse.ArgumentParser) -> None:
    dataset_options.add_arguments(parser)
    add = parser.add_argument
    rule_options.add_arguments(parser, **rule_options.BOARD)
    parser.set_defaults(batch_size=rule_options.BOARD["batch_size"])
    add("--alpha", type=float, default=0.98, help="of the paper's rule: the mean's forgetting (default: 0.98)")
    add("--lam", type=float, default=0.05, help="of the paper's rule: sparsity (default: 0.05)")
    add("--eta", type=float, default=0.005, help="of the paper's rule: learning rate (default: 0.005)")
    add("--subset", type=int, metavar="ROWS", help=f"what offline methods learn (default: half, up to {MAX_SUBSET})")
    add("--methods", type=lambda text: text.split(","), default=[*TITLES], help=f"some of {','.join(TITLES)}")
    add("--out", type=Path, metavar="FILE", help="save every batch's figures as .csv, .jsonl, .parquet or .npz")
    console.add_force(parser)
    console.add_json(parser)


def run(args: argparse.Namespace) -> None:
    optional("sklearn", "baselines")
    from isapca_host.analysis.evaluation.protocol import Stream, evaluate

    if unknown := [name for name in args.methods if name not in TITLES]:
        raise UserError(f"there is no method {unknown[0]!r}: choose from {', '.join(TITLES)}")
    if args.subset is not None and args.subset < args.batch_size:
        raise UserError(f"--subset needs at least one batch of {args.batch_size} rows, not {args.subset}")
    if args.out:
        check_table(args.out, args.force, text=True)
        for name in args.files:
            files.check_distinct(args.out, Path(name))
    dataset = dataset_options.open(args)
    k = rule_options.components(args, len(dataset.names))
    methods = _methods(args, k, dataset.period)
    stream = Stream(dataset, args.batch_size, k)
    results = evaluate(stream, methods, min(MAX_SUBSET, stream.rows // 2) if args.subset is None else args.subset)
    summaries = {name: result.summary(results.get("ipca")) for name, result in results.items()}
    if args.out:
        _save(args.out, results, args.batch_size, args.force)
    if args.json:
        shape = {"rows": stream.rows, "channels": stream.channels, "k": k, "batch_size": args.batch_size}
        console.print_json({**shape, "methods": summaries})
    else:
        print(f"{stream.rows:,} rows x {stream.channels} standardised channels, k = {k}, batches of {args.batch_size}")
        _print(summaries)


def _methods(args: argparse.Namespace, k: int, period: float | None) -> "dict[str, Callable[[], Method]]":
    from isapca_host.analysis.evaluation.methods import Forgetful, Streaming, baselines

    tuning = rule_options.tuning(args, period)
    half_life = ISAPCA(k, **tuning).half_life
    methods: dict[str, Callable[[], Method]] = {
        "default": lambda: Streaming(ISAPCA(k, batch_size=args.batch_size, **tuning)),
        "paper": lambda: Streaming(ISAPCA.paper(k, alpha=args.alpha, lam=args.lam, eta=args.eta)),
        "mean": lambda: Forgetful(0, half_life),
        "exact": lambda: Forgetful(k, half_life),
        **baselines(k),
    }
    return {name: methods[name] for name in args.methods}


def _print(summaries: dict[str, dict[str, Any]]) -> None:
    for view, heading in HEADINGS.items():
        rows = [
            [
                TITLES[name],
                *(interval(**summary[view][metric]) for metric in ("evr", "mse", "mae")),
                number(summary[view]["p"], ".2g"),
                number(summary[view]["evr_per_loading"]),
            ]
            for name, summary in summaries.items()
        ]
        print(f"\n{heading}\n\n{table(['Method', 'EVR', 'MSE', 'MAE', 'p', 'EVR/loading'], rows)}")
    rows = [
        [
            TITLES[name],
            number(summary["zeros"], ".0%"),
            number(summary["ms_per_batch"], ".3f"),
            *(number(summary[size] / 1000, ",.1f") for size in ("kept_bytes", "peak_bytes")),
        ]
        for name, summary in summaries.items()
    ]
    print(f"\n{table(['Method', 'Exact zeros', 'CPU ms/batch', 'Kept kB', 'Peak kB'], rows)}\n")
    print("Means over batches, with 95% intervals. p: paired t-test of the batches' MSE against IncrementalPCA's.")
    print("EVR/loading: per non-zero loading. EVR ignores a batch's mean, so a moving mean alone scores 0.")


def _save(path: Path, results: "dict[str, Result]", batch_size: int, force: bool) -> None:
    with open_table(path, ["method", "rows", "batch", "first_row", "evr", "mse", "mae"], force) as out:
        for name, result in results.items():
            for view, figures in result.figures.items():
                scored = np.flatnonzero(np.isfinite(figures[:, 1]))
                texts = np.full(len(scored), name), np.full(len(scored), view)
                out.write(*texts, scored, scored * batch_size, *figures[scored].T)
