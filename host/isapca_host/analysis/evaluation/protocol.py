"""Runs methods over the same preprocessed batches, and keeps each batch's figures."""

import gc
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from isapca_host import console
from isapca_host.analysis.batches import Moments, clean, rebatch, with_progress
from isapca_host.analysis.evaluation.methods import Method, Offline
from isapca_host.analysis.evaluation.metrics import METRICS, estimate, paired_p, score
from isapca_host.errors import UserError
from isapca_sim.datasets import Dataset

VIEWS = ("learned", "unseen")
STACK_CELLS = 1 << 16
MAX_CHANNELS = 2048
MAX_SUBSET_CELLS = 10_000_000


class Stream:
    """A dataset as stacks of standardised batches: batches x rows x channels, since one batch is too little for numpy.

    Making one is the first of the two passes, which finds the scales.
    """

    def __init__(self, dataset: Dataset, batch_size: int, k: int, max_rows: int | None = None) -> None:
        self.dataset, self.batch_size, self.channels = dataset, batch_size, len(dataset.names)
        if self.channels > MAX_CHANNELS:
            raise UserError(f"the baselines take up to {MAX_CHANNELS} channels, and there are {self.channels}")
        if not 1 <= k <= self.channels:
            raise UserError(f"k must be from 1 to the {self.channels} channels, not {k}")
        if batch_size <= k:
            raise UserError(f"a batch must have more rows than k = {k}, not {batch_size}")
        self._limit = (max_rows or sys.maxsize) // batch_size
        self.moments = Moments(self.channels)
        for stack in self._cleaned("scaling"):
            self.moments.add(stack.reshape(-1, self.channels))
        self.rows = self.moments.rows
        if self.rows < 4 * batch_size:
            raise UserError(f"this needs four batches of {batch_size} rows, and there are fewer (see --batch-size)")

    def _cleaned(self, label: str) -> Iterator[np.ndarray]:
        """A last, short batch is left out, so that every figure stands for as many rows."""
        size, left = self.batch_size, self._limit
        arrays = (chunk.values for chunk in with_progress(self.dataset, label))
        for rows in rebatch(arrays, size * max(1, STACK_CELLS // (size * self.channels))):
            count = min(left, len(rows) // size)
            if not count:
                break
            left -= count
            yield clean(rows[: count * size].reshape(count, size, -1))

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.moments.standardise, self._cleaned("scoring"))

    def head(self, rows: int) -> np.ndarray:
        """The first whole batches, up to `rows` rows."""
        count = max(1, min(rows, MAX_SUBSET_CELLS // self.channels) // self.batch_size)
        return np.concatenate(list(islice(chain.from_iterable(self), count)))


@dataclass
class Result:
    """`figures[view]` is batches x (EVR, MSE, MAE), NaN for a batch that was not scored in that view.

    A streaming method scores each batch before it learns it (unseen) and after (learned). An offline method has learned
    the first batches, which `whole` scores as one, and has not seen the rest. Time is CPU time per learned batch.
    """

    figures: dict[str, np.ndarray]
    loadings: int
    nonzero: float
    milliseconds: float
    kept_bytes: int
    peak_bytes: int
    whole: np.ndarray | None

    @property
    def zeros(self) -> float:
        return 1 - self.nonzero / self.loadings if self.loadings else np.nan

    def series(self, view: str, metric: str) -> np.ndarray:
        return self.figures[view][:, METRICS.index(metric)]

    def summary(self, reference: "Result | None") -> dict[str, Any]:
        """Means and margins by view. `p` tests this method's MSE against the reference's."""
        views = {}
        for view in VIEWS:
            means = {metric: estimate(self.series(view, metric)) for metric in METRICS}
            mse = self.series(view, "mse")
            views[view] = {
                **{metric: mean._asdict() for metric, mean in means.items()},
                "batches": int(np.isfinite(mse).sum()),
                "p": paired_p(mse, reference.series(view, "mse")) if reference else np.nan,
                "evr_per_loading": means["evr"].mean / self.nonzero if self.nonzero else np.nan,
            }
        costs = {"ms_per_batch": self.milliseconds, "kept_bytes": self.kept_bytes, "peak_bytes": self.peak_bytes}
        return {**views, "zeros": self.zeros, "nonzero_loadings": self.nonzero, **costs}


class _Run:
    """One method on its way through the stream."""

    def __init__(self, make: Callable[[], Method], subset: np.ndarray, batch_size: int) -> None:
        self.method = method = make()
        self.figures: dict[str, list[np.ndarray]] = {view: [] for view in VIEWS}
        self.batches = self.learned = self.nonzero = 0
        self.seconds, self.whole = 0.0, None
        self.offline = isinstance(method, Offline)
        if self.offline:
            self._learn(subset)
            self.learned = len(subset) // batch_size
            self.whole = score(subset, method.rebuild(subset))
        self.trial = make, [subset] if self.offline else np.split(subset, len(subset) // batch_size)[:4]

    def _learn(self, rows: np.ndarray) -> None:
        start = time.process_time()
        self.method.learn(rows)
        self.seconds += time.process_time() - start
        self.learned += 1

    def step(self, stack: np.ndarray) -> None:
        rebuilt = {view: np.full(stack.shape, np.nan) for view in VIEWS}
        if self.offline:
            rows = self.method.rebuild(stack.reshape(-1, stack.shape[2])).reshape(stack.shape)
            learned = max(0, self.learned - self.batches)
            rebuilt["learned"][:learned], rebuilt["unseen"][learned:] = rows[:learned], rows[learned:]
            self.nonzero += len(stack) * int(np.count_nonzero(self.method.components))
        else:
            for i, batch in enumerate(stack):
                if self.learned:
                    rebuilt["unseen"][i] = self.method.rebuild(batch)
                self._learn(batch)
                rebuilt["learned"][i] = self.method.rebuild(batch)
                self.nonzero += int(np.count_nonzero(self.method.components))
        for view in VIEWS:
            self.figures[view].append(score(stack, rebuilt[view]))
        self.batches += len(stack)

    def result(self) -> Result:
        figures = {view: np.concatenate(parts) for view, parts in self.figures.items()}
        nonzero, milliseconds = self.nonzero / self.batches, 1000 * self.seconds / self.learned
        return Result(figures, self.method.components.size, nonzero, milliseconds, *_memory(*self.trial), self.whole)


def _memory(make: Callable[[], Method], batches: list[np.ndarray]) -> tuple[int, int]:
    """The bytes that a new model keeps after learning, and the most it held. Tracing is slow, so it is never timed."""
    tracemalloc.start()
    method = make()
    if isinstance(method, Offline):
        method.hurry()
    for batch in batches:
        method.learn(batch)
    gc.collect()
    before, peak = tracemalloc.get_traced_memory()
    del method
    gc.collect()
    kept = before - tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return kept, peak


def evaluate(stream: Stream, methods: Mapping[str, Callable[[], Method]], subset_rows: int) -> dict[str, Result]:
    """Offline methods learn the first `subset_rows` rows."""
    subset = stream.head(subset_rows)
    # One thread, so that CPU time is comparable between methods that would spread their work differently.
    with threadpool_limits(1):
        runs = {}
        with console.Progress(len(methods), "fitting") as bar:
            for name, make in methods.items():
                runs[name] = _Run(make, subset, stream.batch_size)
                bar.advance()
        for stack in stream:
            for run in runs.values():
                run.step(stack)
    return {name: run.result() for name, run in runs.items()}
