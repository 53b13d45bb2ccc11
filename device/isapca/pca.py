"""The estimator that users and the firmware call."""

from array import array

from isapca import kernels
from isapca.rows import Rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from isapca.kernels import Stack

MAX_CHANNELS = 16384
MAX_BATCH = 65536


def _require(name: str, value: "Any", low: float, high: float, whole: bool = False) -> "Any":
    try:
        if low <= value <= high and value is not True and (not whole or value == int(value)):
            return int(value) if whole else float(value)
    except TypeError:
        pass
    raise ValueError("%s must be a %snumber from %g to %g, not %r" % (name, "whole " * whole, low, high, value))


class ISAPCA:
    """Incremental sparse adaptive PCA of rows of readings in their own units.

    `half_life` is in rows, and None never forgets. A loading smaller than `sparsity` times the largest in its component
    is zero; at 0 the components are the plain principal axes. `weights` scales each channel's say in the model.

    Matrices come back as numpy or ulab arrays, or as lists of rows where there is neither. Readings that are not finite
    count as missing. Fitted attributes end in an underscore.
    """

    def __init__(
        self,
        n_components: int = 4,
        batch_size: int = 32,
        half_life: "float | None" = 64,
        sparsity: float = 0.15,
        standardize: bool = True,
        weights: "Sequence[float] | None" = None,
    ) -> None:
        self.n_components = _require("n_components", n_components, 1, 512, True)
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
    def paper(cls, n_components: int = 4, alpha: float = 0.95, lam: float = 0.05, eta: float = 0.005) -> "ISAPCA":
        """The paper's Algorithm 1 to the letter: no scaling, and each `partial_fit` call is one batch."""
        pca = cls(n_components, standardize=False)
        pca.paper_settings = _require("alpha", alpha, 0, 1), _require("lam", lam, 0, 1e6), _require("eta", eta, 0, 1e6)
        return pca

    def reset(self) -> None:
        """Forgets everything but the settings."""
        self.rule: Any = None  # made when the first batch shows the width
        self.n_features_in_ = self.n_samples_seen_ = 0
        self.pending = array("f")  # rows that wait for their batch to fill
        self._cache: dict[str, Any] = {}

    def make_rule(self, width: int) -> "Any":
        if not self.n_components <= width <= MAX_CHANNELS:
            raise ValueError(
                "n_components=%d needs from that to %d channels, not %d" % (self.n_components, MAX_CHANNELS, width)
            )
        if self.paper_settings:
            from isapca.paper import PaperRule

            return PaperRule(self.n_components, width, *self.paper_settings)
        from isapca.rule import Rule

        weights = self.weights
        if weights:
            if len(weights) != width:
                raise ValueError("got %d weights for %d channels" % (len(weights), width))
            most = max(weights)
            weights = array("f", [weight / most for weight in weights])
        return Rule(self.n_components, width, self.half_life, self.sparsity, self.standardize, weights)

    def learn(self, rows: Rows) -> "Stack":
        """Learns a block as one batch, and returns it scaled. This is the firmware's way in."""
        if self.rule is None:
            width = len(rows.values) // rows.count
            self.rule, self.n_features_in_ = self.make_rule(width), width
        self.n_samples_seen_ += rows.count
        self._cache.clear()
        return self.rule.learn(rows)

    def partial_fit(self, X: "Any", y: None = None) -> "ISAPCA":
        """Learns one row (d) or many (n x d). The model moves whenever `batch_size` rows have come together."""
        from isapca.matrices import flatten

        values, count, width = flatten(X, self.n_features_in_, "channels")
        if not count:
            return self
        if self.rule is None:
            self.rule, self.n_features_in_ = self.make_rule(width), width
        seen, start = self.n_samples_seen_ + count, 0
        size = len(values) if self.paper_settings else self.batch_size * width
        while start < len(values):
            part = values[start : start + size - len(self.pending)]
            start += len(part)
            if len(part) == size:
                self.learn(Rows(part, size // width))
            else:
                self.pending.extend(array("f", bytes(part)))
                if len(self.pending) == size:
                    self.flush()
                elif not self.rule.scaler.rows:
                    self._cache.clear()
        self.n_samples_seen_ = seen
        return self

    def flush(self) -> "ISAPCA":
        """Learns the rows that still wait for their batch to fill, as at the end of a file."""
        if self.pending:
            rows, self.pending = self._waiting(), array("f")
            self.n_samples_seen_ -= rows.count
            self.learn(rows)
        return self

    def _waiting(self) -> Rows:
        return Rows(memoryview(self.pending), len(self.pending) // self.n_features_in_)

    def _fitted(self) -> "Any":
        if not self.n_samples_seen_:
            raise AttributeError("this ISAPCA has seen no rows yet: call partial_fit first")
        if self.rule.scaler.rows:
            return self.rule
        # Until the first batch is full, a throwaway model of the rows so far answers.
        if "draft" not in self._cache:
            self._cache["draft"] = self.make_rule(self.n_features_in_)
            self._cache["draft"].learn(self._waiting())
        return self._cache["draft"]

    def transform(self, X: "Any") -> "Any":
        """The n x k least-squares scores. Readings saturate 16 scales from their mean, and missing ones count as it."""
        from isapca.matrices import CHUNK, flatten, matrix

        rule, kernel = self._fitted(), kernels.current()
        values, count, width = flatten(X, self.n_features_in_, "channels")
        if "inverse" not in self._cache:
            self._cache["inverse"] = kernel.inverse(kernel.cross(rule.loadings, rule.loadings))
        scores = array("f")
        for start in range(0, count, CHUNK):
            block = rule.scaler.apply(Rows(values[start * width : (start + CHUNK) * width], min(CHUNK, count - start)))
            part = kernel.mix(self._cache["inverse"], kernel.mix(rule.loadings, block))
            if not self.standardize:
                part = kernel.times(part, rule.scaler.unit)
            scores.extend(kernel.unpack(part, True))
        return matrix(scores, self.n_components)

    def inverse_transform(self, Z: "Any") -> "Any":
        """The n x d rows that scores stand for: `Z @ components_ * scale_ + mean_`."""
        from isapca.matrices import flatten, matrix, rebuild

        model = self.components_, self.scale_, self.mean_
        return rebuild(matrix(flatten(Z, self.n_components, "scores")[0], self.n_components), *model)

    def _view(self, name: str, read: "Any", width: int = 0) -> "Any":
        from isapca.matrices import matrix, vector

        if name not in self._cache:
            values = read(self._fitted())
            self._cache[name] = matrix(kernels.current().unpack(values), width) if width else vector(values)
        return self._cache[name]

    @property
    def components_(self) -> "Any":
        """The k x d sparse loadings, which follow the stream closely."""
        return self._view("components", lambda rule: rule.loadings, self.n_features_in_)

    @property
    def steady_components_(self) -> "Any":
        """The loadings averaged over 16 half-lives: the ones for a person to read."""
        return self._view("steady", lambda rule: rule.steady_loadings(), self.n_features_in_)

    @property
    def mean_(self) -> "Any":
        return self._view("mean", lambda rule: rule.scaler.means())

    @property
    def scale_(self) -> "Any":
        return self._view("scale", lambda rule: [scale / rule.scaler.unit for scale in rule.scaler.scale])

    @property
    def explained_variance_ratio_(self) -> "Any":
        """Each component's share of the recent scaled variance."""
        return self._view("explained", lambda rule: rule.explained())

    def state(self) -> "dict[str, Any]":
        """Everything needed to go on, on any runtime and kernel set, as numbers, None and float32 arrays."""
        from isapca.state import save

        return save(self)

    @classmethod
    def from_state(cls, state: "dict[str, Any]") -> "ISAPCA":
        from isapca.state import restore

        return restore(cls, state)
