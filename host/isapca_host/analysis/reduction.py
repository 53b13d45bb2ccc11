"""A file of any size as scores in one basis: a pass that learns the basis, then a pass that projects onto it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from isapca.monitor.drift import Drift
from isapca_host.analysis.batches import Moments, rebatch, shuffled, with_progress
from isapca_host.errors import UserError
from isapca_host.items import Event
from isapca_sim.datasets import Chunk, Dataset

PROBE_ROWS = 125
LOG_BATCHES = 100
KEPT_CELLS = 1 << 21  # a file of up to this many readings is learned again from memory


@dataclass
class Basis:
    """Channels are `scores @ components * scale + mean`."""

    components: np.ndarray
    mean: np.ndarray
    scale: np.ndarray


def _origin(dataset: Dataset) -> np.ndarray:
    """A typical reading of each channel: the median of its first ones, however late they come."""
    origin = np.full(len(dataset.names), np.nan)
    for chunk in dataset:
        finite = np.isfinite(chunk.values)
        for i in np.flatnonzero(np.isnan(origin) & finite.any(0)):
            origin[i] = np.median(chunk.values[finite[:, i], i])
        if not np.isnan(origin).any():
            break
    return np.nan_to_num(origin)


def _scaled(values: np.ndarray, origin: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """As float32, which halves the work. Taking off the origin first keeps a small signal on a large offset."""
    with np.errstate(over="ignore"):
        rows = (values - origin.astype(values.dtype)).astype(np.float32, copy=False)
    if (scale != 1).any():
        rows /= scale.astype(np.float32)
    return rows


def _filled(rows: np.ndarray, mean: np.ndarray | float) -> np.ndarray:
    finite = np.isfinite(rows)
    return rows if finite.all() else np.where(finite, rows, np.asarray(mean, rows.dtype))


def _degrees(one: np.ndarray, other: np.ndarray) -> float:
    """The root mean square angle between two spans."""
    cosines = np.linalg.svd(np.linalg.qr(one.T)[0].T @ np.linalg.qr(other.T)[0], compute_uv=False)
    return float(np.sqrt(np.mean(np.degrees(np.arccos(np.minimum(cosines, 1))) ** 2)))


class _Watch:
    """Follows the variance explained in rows not yet learned, from a sample of each batch."""

    def __init__(self, tell: Callable[[Event], None]) -> None:
        self.tell, self.drift, self.rows, self.batches = tell, Drift(), 0, 0
        self.steady = self.energy = np.zeros(2)

    def see(self, model: Any, batch: np.ndarray) -> None:
        probe = batch[:: max(1, len(batch) // PROBE_ROWS)]
        rebuilt = model.inverse_transform(model.transform(probe))
        energy = np.array([np.square(probe - near, dtype=float).sum() for near in (rebuilt, model.mean_)])
        if energy[1]:
            self.energy = self.energy + energy
            if self.drift.update(float(1 - energy[0] / energy[1]), len(batch)):
                turned = _degrees(self.steady, np.asarray(model.components_))
                details = {"explained": self.drift.recent, "usual": self.drift.usual, "degrees": turned}
                self.tell(Event("drift", self.rows, np.nan, details))
        if self.drift.steady:
            self.steady = np.array(model.components_)
        self.batches += 1
        if self.batches % LOG_BATCHES == 0 and self.energy[1]:
            self.tell(Event("explained", self.rows, np.nan, {"explained": float(1 - self.energy[0] / self.energy[1])}))
            self.energy = np.zeros(2)


def learn(dataset: Dataset, model: Any, batch_size: int, standardize: bool, tell: Callable[[Event], None]) -> Basis:
    """Feeds every row to `model`, which has scikit-learn's method names. Events give the row number as their slot."""
    origin, scale = _origin(dataset), np.ones(len(dataset.names))
    if standardize:
        moments = Moments(len(origin))
        for chunk in with_progress(dataset, "scaling"):
            moments.add(chunk.values)
        scale = moments.scale
    watch = _Watch(tell)
    # IncrementalPCA has no use for a second look, and under a half-life the order of the rows is the point.
    kept: list[np.ndarray] | None = [] if getattr(model, "half_life", 0) is None else None
    scaled = (_scaled(chunk.values, origin, scale) for chunk in with_progress(dataset, "learning"))
    for batch in rebatch(scaled, batch_size):
        if watch.rows:
            batch = _filled(batch, model.mean_)
            watch.see(model, batch)
        elif len(batch) <= model.n_components:
            raise UserError(f"k = {model.n_components} needs more rows than that, and there are {len(batch)}")
        else:
            batch = _filled(batch, 0)
        with np.errstate(invalid="ignore"):
            model.partial_fit(batch)
        watch.rows += len(batch)
        if kept is not None and watch.rows * len(origin) <= KEPT_CELLS:
            kept.append(batch)
        else:
            kept = None
    if kept:
        for batch in shuffled(np.concatenate(kept), batch_size):
            model.partial_fit(batch).flush()  # a power step for each batch
    if hasattr(model, "flush"):
        model.flush()
    return Basis(np.array(model.components_, np.float32), origin + scale * np.asarray(model.mean_, float), scale)


class Projection:
    """Iterating gives each chunk with its scores. A missing reading counts as its channel's mean."""

    def __init__(self, dataset: Dataset, basis: Basis) -> None:
        self.dataset, self.basis = dataset, basis
        self.rows, self._kept = 0, 0.0
        self._sums, self.squares = np.zeros((2, len(basis.mean)))

    def __iter__(self) -> Iterator[tuple[Chunk, np.ndarray]]:
        components, mean, scale = self.basis.components.astype(float), self.basis.mean, self.basis.scale
        # Sparse components are not orthogonal, so scores come by least squares.
        onto, gram = np.linalg.pinv(components).astype(np.float32), components @ components.T
        for chunk in with_progress(self.dataset, "projecting"):
            rows = _scaled(chunk.values, mean, scale)
            rows -= ((mean - mean.astype(chunk.values.dtype)) / scale).astype(np.float32)
            rows = _filled(rows, 0)
            scores = rows @ onto
            self.rows += len(rows)
            self._sums += rows.sum(0, float)
            self.squares += np.einsum("ij,ij->j", rows, rows, dtype=float)
            self._kept += np.vdot(scores.T.astype(float) @ scores, gram)
            yield chunk, scores

    @property
    def explained(self) -> float:
        """The share of the variance of all rows so far that their scores give back."""
        total = self.squares.sum()
        variance = total - self._sums @ self._sums / self.rows
        return float(1 - (total - self._kept) / variance) if variance > 0 else np.nan
