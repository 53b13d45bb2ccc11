"""Rows in batches of one size, and the preprocessing of the paper's section 4.2."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from isapca_host import console
from isapca_sim.datasets import Chunk, Dataset

WINSOR = (0.001, 0.999)
SETTLED_BATCHES = 400
_ROUNDING = 1e-13  # of a mean of float64 readings, as a share of it


def with_progress(dataset: Dataset, label: str) -> Iterator[Chunk]:
    with console.Progress(dataset.size, label) as bar:
        for chunk in dataset:
            yield chunk
            bar.move_to(dataset.position)


@contextmanager
def removed_on_bad_data(path: Path, close: Callable[[], None]) -> Iterator[None]:
    """Half an output would pass for a whole one, and stand in the way of the next try."""
    try:
        yield
    except ValueError:
        close()
        if path.is_file():
            path.unlink()
        raise


def rebatch(arrays: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """The same rows, `size` at a time. The last batch may be shorter."""
    rest = None
    for rows in arrays:
        if rest is not None:
            needed = size - len(rest)
            rest, rows = np.concatenate([rest, rows[:needed]]), rows[needed:]
            if len(rest) < size:
                continue
            yield rest
        whole = len(rows) - len(rows) % size
        yield from (rows[start : start + size] for start in range(0, whole, size))
        rest = rows[whole:].copy() if whole < len(rows) else None
    if rest is not None:
        yield rest


def shuffled(rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Batches for a model that should describe all of `rows`: in a seeded random order, and repeated if they are few.

    The basis improves as they come, and later ones count for more. In their own order a few rows give a poor basis.
    """
    rng = np.random.default_rng(0)
    for _ in range(max(1, SETTLED_BATCHES // math.ceil(len(rows) / size))):
        yield from (rows[picks] for picks in rebatch([rng.permutation(len(rows))], size))


def clean(batch: np.ndarray) -> np.ndarray:
    """Infinities become missing, missing values the batch's median, and extremes its 0.1% and 99.9% quantiles.

    A channel with no reading in the whole batch has no median, and stays missing. `batch` may be a stack of batches.
    """
    if not (finite := np.isfinite(batch)).all():
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            batch = np.where(finite, batch, np.nanmedian(np.where(finite, batch, np.nan), axis=-2, keepdims=True))
    return np.clip(batch, *np.quantile(batch, WINSOR, axis=-2, keepdims=True))


class Moments:
    """Each channel's mean and standard deviation over every finite reading, merged batch by batch.

    This is StandardScaler's arithmetic. Importing scikit-learn for it would cost `reduce` its whole memory budget.
    """

    def __init__(self, channels: int) -> None:
        self.rows = 0
        self.count, self.mean, self._squares = np.zeros((3, channels))

    def add(self, batch: np.ndarray) -> None:
        finite = np.isfinite(batch)
        count = finite.sum(0)
        mean = np.where(finite, batch, 0).sum(0, float) / np.maximum(count, 1)
        deviations = np.where(finite, batch - mean, 0)
        shift, share = mean - self.mean, count / np.maximum(self.count + count, 1)
        self._squares += np.einsum("ij,ij->j", deviations, deviations) + shift**2 * self.count * share
        self.mean += shift * share
        self.count += count
        self.rows += len(batch)

    @property
    def spread(self) -> np.ndarray:
        """The standard deviation, which is 0 for a constant channel whatever the rounding of its mean."""
        spread = np.sqrt(self._squares / np.maximum(self.count, 1))
        return np.where(spread > _ROUNDING * abs(self.mean), spread, 0)

    @property
    def scale(self) -> np.ndarray:
        """The standard deviation, or 1 for a constant channel."""
        return np.where((spread := self.spread) > 0, spread, 1)

    def standardise(self, batch: np.ndarray) -> np.ndarray:
        """What is still missing becomes the mean."""
        return np.nan_to_num((batch - self.mean) / self.scale, copy=False, posinf=0, neginf=0)
