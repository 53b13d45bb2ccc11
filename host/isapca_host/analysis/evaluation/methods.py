"""The methods that are compared, behind one interface. The baselines' settings are those of the paper's section 4.3."""

import warnings
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy.linalg import eigh
from sklearn.decomposition import PCA, IncrementalPCA, MiniBatchDictionaryLearning, SparsePCA
from sklearn.exceptions import ConvergenceWarning

from isapca.model import QUICK, eager_share, forgotten
from isapca.tracker import MEAN_HALF_LIFE

SEED = 0


class Method(Protocol):
    @property
    def components(self) -> np.ndarray: ...

    def learn(self, rows: np.ndarray) -> None: ...

    def rebuild(self, rows: np.ndarray) -> np.ndarray: ...


class Streaming:
    """Any model with scikit-learn's method names."""

    def __init__(self, model: Any) -> None:
        self.model = model

    @property
    def components(self) -> np.ndarray:
        return np.asarray(self.model.components_)

    def learn(self, rows: np.ndarray) -> None:
        # IncrementalPCA divides by the total variance, which is 0 while every channel stands still.
        with np.errstate(invalid="ignore", divide="ignore"):
            self.model.partial_fit(rows)

    def rebuild(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.model.inverse_transform(self.model.transform(rows)))


class Incremental(Streaming):
    def rebuild(self, rows: np.ndarray) -> np.ndarray:
        """The model's own methods would spend most of their time checking the rows again."""
        return (rows - self.model.mean_) @ self.components.T @ self.components + self.model.mean_


class Offline(Streaming):
    """A model that learns one subset, all at once."""

    def learn(self, rows: np.ndarray) -> None:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), np.errstate(invalid="ignore"):
            self.model.fit(rows)

    def rebuild(self, rows: np.ndarray) -> np.ndarray:
        # Matching pursuit warns about every row that it can rebuild without all of its atoms.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return super().rebuild(rows)

    def hurry(self) -> None:
        """One iteration takes as much memory as a hundred."""
        if hasattr(self.model, "max_iter"):
            self.model.max_iter = 1


class Forgetful:
    """The mean and, with k above 0, exact PCA of a covariance matrix, both forgetting as the default rule does."""

    def __init__(self, k: int, half_life: float | None) -> None:
        self.k, self.half_life, self.seen = k, half_life, 0
        self.covariance: Any = 0.0

    def learn(self, rows: np.ndarray) -> None:
        count, channels = rows.shape
        if not self.seen:
            self.mean, self.components = rows.mean(0), np.empty((0, channels))
        self.seen += count
        centred, quick = rows - self.mean, self.half_life
        if quick and quick < QUICK:
            quick *= MEAN_HALF_LIFE
        recency = (1 - forgotten(1, quick)) ** np.arange(count)[::-1]
        self.mean += max(count / self.seen, forgotten(count, quick)) * (recency @ centred) / recency.sum()
        if self.k:
            share = eager_share(count, self.seen - count, self.half_life)
            self.covariance = (1 - share) * self.covariance + share / count * centred.T @ centred
            self.components = eigh(self.covariance, subset_by_index=(channels - self.k, channels - 1))[1].T

    def rebuild(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.mean) @ self.components.T @ self.components + self.mean


def baselines(k: int) -> dict[str, Callable[[], Method]]:
    return {
        "ipca": lambda: Incremental(IncrementalPCA(k)),
        "randomized": lambda: Offline(PCA(k, svd_solver="randomized", random_state=SEED)),
        "sparse": lambda: Offline(SparsePCA(k, alpha=0.1, max_iter=100, random_state=SEED)),
        "dictionary": lambda: Offline(MiniBatchDictionaryLearning(k, alpha=1, max_iter=50, random_state=SEED)),
    }
