"""ISAPCA as a scikit-learn transformer. It lives here so that no board carries it."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import isapca
from isapca_host.batches import shuffled

_USUAL = isapca.ISAPCA()


class ISAPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, isapca.ISAPCA):
    """Takes DataFrames, and works in a `Pipeline`, with `clone` and with pickle.

    The settings are those of `isapca.ISAPCA`, except that it never forgets unless it is given a `half_life`:
    `fit` should describe the whole training set, and not its last rows.
    """

    def __init__(
        self,
        n_components: int = _USUAL.n_components,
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
        rows = self._start(X)
        for batch in shuffled(rows, self.batch_size) if self.half_life is None else [rows]:
            super().partial_fit(batch)
        self.flush()
        self.n_samples_seen_ = len(rows)
        return self

    def partial_fit(self, X: Any, y: None = None) -> Self:
        super().partial_fit(self._checked(X) if self.__sklearn_is_fitted__() else self._start(X))
        return self

    def _start(self, X: Any) -> np.ndarray:
        isapca.ISAPCA.__init__(self, **self.get_params())
        return validate_data(self, X, dtype=[float, np.float32], ensure_all_finite=False)

    def _checked(self, X: Any) -> np.ndarray:
        return validate_data(self, X, reset=False, dtype=[float, np.float32], ensure_all_finite=False)

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return super().transform(self._checked(X))

    def inverse_transform(self, Z: Any) -> np.ndarray:
        check_is_fitted(self)
        return super().inverse_transform(np.asarray(Z))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_is_fitted__(self) -> bool:
        return bool(getattr(self, "n_samples_seen_", 0))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
