"""The estimator on the laptop: its speed beside IncrementalPCA's and through each call, and its error."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.decomposition import IncrementalPCA

from isapca import ISAPCA
from isapca.monitor import Monitor
from isapca_host.analysis.evaluation.methods import Forgetful
from tools import streams

QUICK = 64  # the half-life of the quick tracker


def made_up(count: int, width: int, k: int) -> np.ndarray:
    random = np.random.default_rng(width)
    return (
        random.normal(size=(count, k)) @ random.normal(size=(k, width)) + random.normal(size=(count, width))
    ).astype("f4")


def rate(call: Callable[[np.ndarray], object], parts: np.ndarray) -> float:
    """Rows per second, after one call to warm up."""
    call(parts[0])
    start = time.perf_counter()
    for part in parts:
        call(part)
    return parts.shape[0] * parts.shape[1] / (time.perf_counter() - start)


def beside_the_peer() -> None:
    print("| d, k, batch | ISAPCA, rows/s | IncrementalPCA | Times faster |\n|---|---|---|---|")
    for width, k, batch in (8, 3, 256), (55, 4, 256), (129, 5, 256), (512, 64, 500):
        parts = made_up(30 * batch, width, k).reshape(30, batch, width)
        runs = [
            (rate(ISAPCA(k, batch).partial_fit, parts), rate(IncrementalPCA(k).partial_fit, parts)) for _ in range(7)
        ]
        ours, theirs = np.median(runs, axis=0)
        print(f"| {width}, {k}, {batch} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f} |")


def each_call() -> None:
    print("\n| d, k | Rows a call | `partial_fit`, rows/s | `transform` | `inverse_transform` | `Monitor.update` |")
    print("|---" * 6 + "|")
    for width, k in (2, 1), (64, 6), (512, 16):
        for size, count in (1, 4096), (32, 16384), (100_000, 100_000):
            parts = made_up(count, width, k).reshape(-1, size, width)
            pca, monitor = ISAPCA(k), Monitor(width, k)
            monitor.update(made_up(2048, width, k))
            rates = [rate(pca.partial_fit, parts), rate(pca.transform, parts)]
            rates += rate(pca.inverse_transform, parts[..., :k].copy()), rate(monitor.update, parts)
            print(f"| {width}, {k} | {size:,} | " + " | ".join(f"{figure:,.0f}" for figure in rates) + " |", flush=True)


class Plain:
    """One of `compare`'s methods under the names that `streams.unseen_error` calls."""

    def __init__(self, method: Forgetful) -> None:
        self.partial_fit, self.transform, self.inverse_transform = method.learn, method.rebuild, np.asarray


class Watched(ISAPCA):
    """Notes the share of exact zeros whenever the model is used."""

    def __init__(self, k: int) -> None:
        super().__init__(k, half_life=QUICK)
        self.zeros: list[float] = []

    def transform(self, X: Any) -> Any:
        self.zeros.append(float(np.mean(self.components_ == 0)))
        return super().transform(X)


def tracking(folder: Path) -> None:
    print(
        "\n| Stream | d, k | Quick tracker | Exact zeros | Dense | Paper's rule | Exact PCA | Mean alone |\n"
        + "|---" * 8
        + "|"
    )
    table = []
    for name in streams.NAMES:
        rows, k = streams.load(folder, name)
        scaled, quick = (rows - rows.mean(0)) / rows.std(0), Watched(k)
        others = ISAPCA.paper(k), Plain(Forgetful(k, quick.half_life)), Plain(Forgetful(0, quick.half_life))
        errors = [streams.unseen_error(rows, model) for model in (quick, ISAPCA(k, half_life=QUICK, sparsity=0))]
        errors += [streams.unseen_error(scaled, model) for model in others]
        table.append([*np.array(errors) / streams.unseen_error(scaled, IncrementalPCA(k)), np.mean(quick.zeros)])
        _line(name, f"{rows.shape[1]}, {k}", table[-1])
    _line("All", "", [*np.exp(np.log(table).mean(0))[:-1], np.array(table)[:, -1].mean()])


def _line(name: str, shape: str, figures: list[Any]) -> None:
    rest = " | ".join(f"{figure:.2f}" for figure in figures[1:-1])
    print(f"| {name} | {shape} | {figures[0]:.2f} | {figures[-1]:.0%} | {rest} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.estimator", description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="the folder of datasets (without it, only speed)")
    folder = parser.parse_args().data
    beside_the_peer()
    each_call()
    if folder:
        tracking(folder)


if __name__ == "__main__":
    main()
