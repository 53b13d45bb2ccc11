"""ISAPCA as a scikit-learn transformer. It lives here so that no board carries it."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import isapca
from isapca.kernels import LIMIT
from isapca.model import Model
from isapca.pca import MAX_COMPONENTS
from isapca_host.analysis.batches import shuffled

_USUAL = isapca.ISAPCA()
_SCALE_SLACK = 1.02  # with no wire to send them on, scales can follow the variances closely


class ISAPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, isapca.ISAPCA):
    """Takes DataFrames, and works in a `Pipeline`, with `clone` and with pickle.

    The settings are those of `isapca.ISAPCA`, except that it never forgets unless it is given a `half_life`:
    `fit` should describe the whole training set, and not its last rows. For `fit`, `n_components` may also be the share
    of the variance to explain, such as 0.95. `transform` is linear at any half-life.
    """

    def __init__(
        self,
        n_components: float | None = None,
        batch_size: int = _USUAL.batch_size,
        half_life: float | None = None,
        sparsity: float = _USUAL.sparsity,
        standardize: bool = _USUAL.standardize,
        weights: Sequence[float] | None = None,
    ) -> None:
        # scikit-learn wants the settings kept as given, and checked only when learning starts.
        self.n_components, self.batch_size, self.half_life = n_components, batch_size, half_life
        self.sparsity, self.standardize = sparsity, standardize
        self.weights: Any = weights

    def fit(self, X: Any, y: None = None) -> Self:
        """Afterwards the components are in order of their variance, each with its largest loading positive."""
        rows = validate_data(self, X, dtype=[float, np.float32], ensure_all_finite=False)
        if not self._is_share():
            return self._fit(rows, self.n_components)
        most = min(rows.shape[1], MAX_COMPONENTS)
        # Sparse components explain a little less than principal axes, so one or two more may be needed.
        for k in range(min(self._axes_needed(rows), most), most + 1):
            if not 0 < self._fit(rows, k).explained_variance_ratio_.sum() < self.n_components:
                break
        return self

    def partial_fit(self, X: Any, y: None = None) -> Self:
        if self.__sklearn_is_fitted__():
            rows = self._checked(X)
        elif self._is_share():
            raise ValueError(f"n_components={self.n_components} needs all the rows: call fit, or give a whole number")
        else:
            rows = validate_data(self, X, dtype=[float, np.float32], ensure_all_finite=False)
            self._start(self.n_components)
        super().partial_fit(rows)
        return self

    def _is_share(self) -> bool:
        return isinstance(self.n_components, Real) and 0 < float(self.n_components) < 1

    def _start(self, k: Any) -> None:
        settings = self.get_params()
        isapca.ISAPCA.__init__(self, **settings | {"n_components": k})
        self.n_components = settings["n_components"]

    def _create(self, width: int) -> Model:
        given, model = self.n_components, super()._create(width)
        self.n_components, model.scaler.slack = given, _SCALE_SLACK
        return model

    def _fit(self, rows: np.ndarray, k: Any) -> Self:
        self._start(k)
        for batch in shuffled(rows, self.batch_size) if self.half_life is None else [rows]:
            super().partial_fit(batch)
        self.flush()
        self.n_samples_seen_ = len(rows)
        # A component's share depends a little on those before it, so sorting may change the order again.
        for _ in range(self.n_components_):
            order = np.argsort(-self.explained_variance_ratio_, kind="stable")
            loadings = self.model.loadings[order]
            largest = np.take_along_axis(loadings, abs(loadings).argmax(1)[:, None], 1)
            self.model.loadings = loadings * np.sign(largest) + 0.0
            self.model.align(self.model.loadings)
            self._cache.clear()
            if (np.diff(self.explained_variance_ratio_) <= 0).all():
                break
        return self

    def _axes_needed(self, rows: np.ndarray) -> int:
        self._fit(rows, 1)
        scaled = np.nan_to_num((rows - self.mean_) / self.model.scaler.scale, posinf=0, neginf=0).clip(-LIMIT, LIMIT)
        variances = np.linalg.svd(scaled, compute_uv=False) ** 2
        return int(np.searchsorted(variances.cumsum(), self.n_components * variances.sum())) + 1

    def _checked(self, X: Any) -> np.ndarray:
        return validate_data(self, X, reset=False, dtype=[float, np.float32], ensure_all_finite=False)

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return super().transform(self._checked(X))

    def _projection(self, model: Model, linear: bool = True) -> Any:
        return super()._projection(model, linear)

    def inverse_transform(self, Z: Any) -> np.ndarray:
        check_is_fitted(self)
        return super().inverse_transform(np.asarray(Z))

    @property
    def n_components_(self) -> int:
        return len(self.components_)

    @property
    def explained_variance_(self) -> np.ndarray:
        """The variance that each component explains beyond those before it, in the units of the scores."""
        model = self._fitted()
        return self.explained_variance_ratio_ * model.total * (1 if self.standardize else model.scaler.scale[0] ** 2)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_is_fitted__(self) -> bool:
        return bool(getattr(self, "n_samples_seen_", 0))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
