"""The eight public sensor streams that the figures are measured on. docs/reproduction.md says where they are."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from isapca_sim.datasets import open_dataset

BATCH = 32
WARM_UP = 128

_SOURCES: dict[str, tuple[str, int, dict[str, Any]]] = {
    "gas": ("gas-sensor-drift/batch*", 5, {}),
    "tep": ("tep-braatz/d*_te.dat", 4, {}),
    "building": ("keti-smart-building/*.csv", 4, {"join": True}),
    "air": ("air-quality-uci/*.csv", 3, {"missing": [-200], "drop": ["NMHC(GT)"]}),
    "pump": ("skab/anomaly-free/*.csv", 3, {}),
    "imu": ("imu-xio/*.csv", 3, {}),
    "plant": ("petrobras-process/*.csv.gz", 5, {}),
    "home": ("appliances-energy/*.csv.gz", 4, {"drop": ["rv1", "rv2"]}),
}
NAMES = list(_SOURCES)


@cache
def load(folder: Path, name: str) -> tuple[np.ndarray, int]:
    """A stream's rows and its number of components. The peers need gaps filled and constant channels dropped."""
    pattern, k, options = _SOURCES[name]
    rows = open_dataset(sorted(folder.glob(pattern)), **options).read().values
    rows = rows[np.isfinite(rows).any(1)]
    known = np.isfinite(rows)
    latest = np.maximum.accumulate(np.where(known, np.arange(len(rows))[:, None], known.argmax(0)), axis=0)
    rows = np.take_along_axis(rows, latest, axis=0)
    return rows[:, rows.std(0) > 1e-9], k


def unseen_error(rows: np.ndarray, model: Any, batch: int = BATCH, spread: np.ndarray | None = None) -> float:
    """The mean squared error, in whole-stream standard deviations, of batches rebuilt before they are learned."""
    spread = rows.std(0) if spread is None else spread
    errors = []
    for start in range(0, len(rows) - batch + 1, batch):
        part = rows[start : start + batch]
        if start >= WARM_UP:
            errors.append(np.mean(((part - model.inverse_transform(model.transform(part))) / spread) ** 2))
        model.partial_fit(part)
    return float(np.mean(errors))


def variance_kept(scores: np.ndarray, rows: np.ndarray) -> float:
    """What one fixed linear map of the scores gives back of the rows, as a share of what offline PCA does."""
    scores, rows = scores - scores.mean(0), rows - rows.mean(0)
    given = np.linalg.qr(scores).Q.T @ rows
    return float((given**2).sum() / (np.linalg.svd(rows, compute_uv=False)[: scores.shape[1]] ** 2).sum())
