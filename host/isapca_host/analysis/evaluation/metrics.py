"""The paper's measures (sections 4.4 and 4.5)."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import stats

METRICS = ("evr", "mse", "mae")


class Estimate(NamedTuple):
    """A mean over batches, and half the width of its 95% interval."""

    mean: float
    margin: float


def score(rows: np.ndarray, rebuilt: np.ndarray) -> np.ndarray:
    """EVR by Eq. 8, MSE and MAE, of a batch or of each in a stack. EVR is NaN where nothing varies."""
    error, variance = rows - rebuilt, rows.var(-2).sum(-1)
    explained = 1 - error.var(-2).sum(-1) / np.where(variance > 1e-20, variance, np.nan)
    return np.stack([explained, np.mean(error**2, (-2, -1)), np.mean(abs(error), (-2, -1))], -1)


def running_estimate(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the first 1, 2, 3... finite values, and Student's 95% margin for each."""
    values = values[np.isfinite(values)]
    count = np.arange(1, len(values) + 1)
    mean = np.cumsum(values) / count
    variance = np.maximum(np.cumsum(values**2) - count * mean**2, 0) / np.maximum(count - 1, 1)
    return mean, stats.t.ppf(0.975, count - 1) * np.sqrt(variance / count)


def estimate(values: np.ndarray) -> Estimate:
    mean, margin = running_estimate(values)
    return Estimate(float(mean[-1]), float(margin[-1])) if len(mean) else Estimate(np.nan, np.nan)


def paired_p(one: np.ndarray, other: np.ndarray) -> float:
    """The two-sided paired t-test, over the batches that both have."""
    both = np.isfinite(one) & np.isfinite(other)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return float(stats.ttest_rel(one[both], other[both]).pvalue) if both.sum() > 1 else np.nan
