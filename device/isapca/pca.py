"""The estimator that users call: a model behind scikit-learn's names."""

from array import array

from isapca import kernels, models
from isapca.kernels import SMALLEST, UNIT_BITS
from isapca.matrices import flatten, matrix, rebuild, vector
from isapca.model import HALF_LIFE, MAX_BLOCK, PAPER_DEFAULTS, PAPER_KEYS, SPARSITY, VERSION
from isapca.models import COMPONENTS
from isapca.rows import Rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from isapca.model import Model

MAX_CHANNELS = 16384
MAX_COMPONENTS = 512
MAX_BATCH = 65536
_ROOMY_ROWS = 32  # room for more of a batch is made only as its rows come
_SETTINGS = ("n_components", "batch_size", "half_life", "sparsity", "standardize", "weights")


def _require(name: str, value: "Any", low: float, high: float, whole: bool = False) -> "Any":
    try:
        if low <= value <= high and value is not True and (not whole or value == int(value)):
            return int(value) if whole else float(value)
    except TypeError:
        pass
    raise ValueError("%s must be a %snumber from %g to %g, not %r" % (name, "whole " * whole, low, high, value))


class ISAPCA:
    """Incremental sparse adaptive PCA of rows of readings in their own units.

    `n_components` is 4 unless it is given, or the number of channels if that is less. `half_life` is in rows, and None
    never forgets. A loading smaller than `sparsity` times the largest in its component is zero; at 0 the components are
    the plain principal axes. `weights` scales each channel's say in the model.

    Matrices come back as numpy or ulab arrays, or as lists of rows where there is neither. Readings that are not finite
    count as missing. Fitted attributes end in an underscore.
    """

    def __init__(
        self,
        n_components: "int | None" = None,
        batch_size: int = 32,
        half_life: "float | None" = HALF_LIFE,
        sparsity: float = SPARSITY,
        standardize: bool = True,
        weights: "Sequence[float] | None" = None,
    ) -> None:
        self._asked = None if n_components is None else _require("n_components", n_components, 1, MAX_COMPONENTS, True)
        self.n_components: Any = self._asked or COMPONENTS
        self.batch_size = _require("batch_size", batch_size, 1, MAX_BATCH, True)
        self.half_life = None if half_life is None else _require("half_life", half_life, 1, 1e9)
        self.sparsity = _require("sparsity", sparsity, 0, 1)
        if standardize not in (True, False):
            raise ValueError("standardize must be True or False, not %r" % (standardize,))
        self.standardize = bool(standardize)
        self.weights = None if weights is None else array("f", [_require("a weight", w, 1e-3, 1e3) for w in weights])
        self.paper_settings: tuple[float, float, float] | None = None
        self.reset()

    @classmethod
    def paper(
        cls,
        n_components: "int | None" = None,
        alpha: float = PAPER_DEFAULTS[0],
        lam: float = PAPER_DEFAULTS[1],
        eta: float = PAPER_DEFAULTS[2],
    ) -> "ISAPCA":
        """The paper's Algorithm 1 to the letter: no scaling, and each `partial_fit` call is one batch."""
        pca = cls(n_components, standardize=False)
        pca.paper_settings = _require("alpha", alpha, 0, 1), _require("lam", lam, 0, 1e6), _require("eta", eta, 0, 1e6)
        return pca

    def reset(self) -> None:
        """Forgets everything but the settings."""
        self.model: Any = None  # made when the first rows show the width
        self.n_features_in_ = self.n_samples_seen_ = 0
        self._batch, self._held = array("f"), 0  # its first values are rows that wait for it to fill
        self._cache: dict[str, Any] = {}

    def _create(self, width: int) -> "Model":
        k = self._asked or min(COMPONENTS, width)
        if not k <= width <= MAX_CHANNELS:
            raise ValueError("n_components=%d needs from that to %d channels, not %d" % (k, MAX_CHANNELS, width))
        if self.weights and len(self.weights) != width:
            raise ValueError("got %d weights for %d channels" % (len(self.weights), width))
        self.n_components = k
        return models.create(
            k, width, self.half_life, self.sparsity, self.standardize, self.weights, self.paper_settings
        )

    def partial_fit(self, X: "Any", y: None = None) -> "ISAPCA":
        """Learns one row (d) or many (n x d). Rows are learned whenever `batch_size` of them have come together."""
        values, count, width = flatten(X, self.n_features_in_, "channels")
        if not count:
            return self
        if self.model is None:
            # Room is made now: a board's heap may later have no hole of this size.
            self._batch = array("f", bytes(4 * width * min(self.batch_size, _ROOMY_ROWS)))
            self.model, self.n_features_in_ = self._create(width), width
        self.n_samples_seen_ += count
        start, size = 0, len(values) if self.paper_settings else self.batch_size * width
        while start < len(values):
            part = values[start : start + size - self._held]
            start += len(part)
            if len(part) == size:
                self._learn(self.model, part)
            else:
                self._hold(part)
                if self._held == size:
                    self._learn_pending()
                elif not self.model.age:
                    self._cache.clear()
        return self

    def flush(self) -> "ISAPCA":
        """Brings the model up to date with every row so far, as at the end of a file."""
        self._learn_pending()
        if self.model and self.model.gathered:
            self.model.refresh()
            self._cache.clear()
        return self

    def _hold(self, values: memoryview) -> None:
        end = self._held + len(values)
        if end > len(self._batch):
            self._batch = self._batch + array("f", bytes(4 * end))
        memoryview(self._batch)[self._held : end] = values
        self._held = end

    def _learn_pending(self) -> None:
        held, self._held = self._held, 0
        if held:
            self._learn(self.model, memoryview(self._batch)[:held])

    def _learn(self, model: "Model", values: memoryview) -> None:
        refreshes, width = model.refreshes, model.width
        size = MAX_BLOCK * width if kernels.current().NAME == "integers" and not self.paper_settings else len(values)
        for start in range(0, len(values), size):
            rows = Rows(values[start:], min(size, len(values) - start) // width)
            model.see(rows)
            model.learn(rows)
        if model.refreshes != refreshes or model.centre is not None:
            self._cache.clear()

    def _fitted(self) -> "Model":
        if not self.n_samples_seen_:
            raise AttributeError("this ISAPCA has seen no rows yet: call partial_fit first")
        if self.model.age:
            return self.model
        # Until the first batch is full, a throwaway model of the rows so far answers.
        if "draft" not in self._cache:
            draft = self._create(self.n_features_in_)
            self._learn(draft, memoryview(self._batch)[: self._held])
            self._cache["draft"] = draft
        return self._cache["draft"]

    def _cached(self, name: str, make: "Callable[[Model], Any]") -> "Any":
        if name not in self._cache:
            model = self._fitted()
            self._cache[name] = make(model)
        return self._cache[name]

    def transform(self, X: "Any") -> "Any":
        """The n x k least-squares scores, which are linear in the readings. A missing reading counts as its mean.

        The quick tracker alone lets no reading count for more than 16 scales.
        """
        projection = self._cached("projection", self._projection)
        return projection(*flatten(X, self.n_features_in_, "channels")[:2])

    def _projection(self, model: "Model", linear: bool = False) -> "Any":
        from isapca.projection import ArrayProjection, IntegerProjection

        kind = IntegerProjection if kernels.current().NAME == "integers" else ArrayProjection
        saturate = model.centre is not None and not linear
        return kind(model, self.mean_, self.scale_, saturate)

    def inverse_transform(self, Z: "Any") -> "Any":
        """The n x d rows that scores stand for: `Z @ components_ * scale_ + mean_`."""
        model, k = (self.components_, self.scale_, self.mean_), self._fitted().n_components
        return rebuild(matrix(flatten(Z, k, "scores")[0], k), *model)

    @property
    def components_(self) -> "Any":
        """The k x d sparse loadings."""
        return self._cached("components", lambda model: matrix(kernels.current().unpack(model.loadings), model.width))

    @property
    def steady_components_(self) -> "Any":
        """The same as `components_`, except in a model that version 0.1 saved and that has not been refreshed since."""
        steady = self._fitted().steady
        return matrix(steady, self.n_features_in_) if steady else self.components_

    @property
    def mean_(self) -> "Any":
        return self._cached("mean", _means)

    @property
    def scale_(self) -> "Any":
        """1 for a channel that has only ever read 0, and for all if the model does not standardize."""
        return self._cached("scale", _scales)

    @property
    def explained_variance_ratio_(self) -> "Any":
        """The share of the scaled variance that each component explains beyond those before it."""
        return self._cached("explained", _explained)

    def state(self) -> "dict[str, Any]":
        """Everything needed to go on, on any runtime and kernel set, as numbers, None and float32 arrays."""
        state = self.model.state() if self.model and self.model.age else {"version": VERSION}
        state.update({name: getattr(self, name) for name in _SETTINGS})
        state["n_components"] = self.model.n_components if self.model else self._asked
        state.update(zip(PAPER_KEYS, self.paper_settings or ()))
        state.update(channels=self.n_features_in_, seen=self.n_samples_seen_, pending=self._batch[: self._held])
        return {name: value[:] if isinstance(value, array) else value for name, value in state.items()}

    def save(self, path: "Any") -> None:
        """Writes the state to a file, which is replaced only once the new one is whole."""
        from isapca.saving import save

        save(path, "model", self.state())

    @classmethod
    def load(cls, path: "Any") -> "ISAPCA":
        """Takes a file that `save` wrote."""
        from isapca.saving import load

        return cls.from_state(load(path, "model"))

    @classmethod
    def from_state(cls, state: "dict[str, Any]") -> "ISAPCA":
        """Takes a state from `state()` or from a board, of this release or an earlier one."""
        state = models.current_state(state)
        try:
            pca = cls(**{name: state[name] for name in _SETTINGS if name in state})
            if "alpha" in state:
                pca.paper_settings = cls.paper(1, *[state[name] for name in PAPER_KEYS]).paper_settings
            width, pending = state["channels"], array("f", state.get("pending", ()))
            if width:
                pca.model, pca.n_features_in_, pca.n_samples_seen_ = pca._create(width), width, state["seen"]
                if len(pending) % width or len(pending) >= width * pca.batch_size:
                    raise ValueError("the model's pending rows are damaged")
                if pca.n_samples_seen_ > len(pending) // width:
                    pca.model = models.restore(state)
                    pca.model.n_samples_seen_ -= len(pending) // width
                pca._batch, pca._held = pending, len(pending)
        except (KeyError, TypeError) as error:
            raise ValueError("the model is damaged: %r" % error)
        return pca


def _means(model: "Model") -> "Any":
    scaler = model.scaler
    offsets = kernels.current().unpack(scaler.offset if model.centre is None else model.centre)
    return vector([origin + offset * scale for origin, offset, scale in zip(scaler.origin, offsets, scaler.scale)])


def _scales(model: "Model") -> "Any":
    scaler = model.scaler
    return vector([scale if scaler.standardize and scale > 2 * SMALLEST else 1 for scale in scaler.scale])


def _explained(model: "Model") -> "Any":
    """Sparse components overlap, so each is first made orthogonal to those before it. No variance counts twice."""
    kernel, k, variances = kernels.current(), model.n_components, model.variances
    copy, overlap = kernel.zeros(k, model.width, 2 * UNIT_BITS), kernel.zeros(k, k, 2 * UNIT_BITS)
    kernel.blend(copy, model.loadings, 1.0)
    kernel.cross(kernel.orthonormalise(copy, kernel.zeros(k, model.width, UNIT_BITS))[0], model.basis, overlap)
    cosines = kernel.unpack(overlap)
    along = [sum([cosines[i * k + j] ** 2 * variances[j] for j in range(k)]) for i in range(k)]
    total = max(model.total, sum(variances), sum(along)) * 1.000001 or 1.0  # rounding must not take the sum over 1
    return vector([variance / total for variance in along])
