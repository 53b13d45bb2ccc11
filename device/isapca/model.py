"""The one model of a stream: its means and scales, its leading subspace, and sparse loadings that span it."""

from array import array
from math import sqrt

from isapca import kernels
from isapca.kernels import LIMIT, UNIT_BITS, bits_for
from isapca.scaler import Scaler

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from isapca.kernels import Stack
    from isapca.rows import Rows

HALF_LIFE = 32768  # rows: the default, and the least that a board takes by itself
QUICK = 1024  # a half-life under this gives the quick tracker
SPARSITY = 0.15
MAX_BLOCK = 256  # rows, on the integer kernels

VERSION = 2  # of a state
NUMBERS = ("age", "gathered", "total")
PAPER_KEYS, PAPER_DEFAULTS = ("alpha", "lam", "eta"), (0.95, 0.05, 0.005)

_SCALE_HALF_LIFE = 4096  # rows, at least: a scale that follows a quiet spell makes noise look like signal
_OLDEST = 1 << 29  # rows of age that stay a small integer on a board
_START_STEPS = 3  # extra power steps on the first block
# A power step goes only part of the way, so for the basis to keep up, new rows count for more and old ones for less.
_EAGER, _FORGETFUL = 1.5, 2
_LEAST_UNEXPLAINED = 1e-4  # rounding hides less
# Turning changes what scores mean. So the pull towards sparse loadings weakens once refreshes are this many rows apart.
_TURN_ROWS, _LEAST_PULL = 256, 0.25
_UNTURNED_ROWS = 512  # until then the loadings have far to turn, and take two steps at a time
_MOST_GAIN = 2  # for what has been learned of a channel whose scale shrinks, since that was mostly rounding
_ROUGH = 0.12  # the unexplained share of the variance from which `sparsity` applies in full

# The model is refreshed each time its age has grown by a quarter, but at least 16 times in a half-life and once in
# _USUAL_ROWS. In old age it waits until the new rows are 1/128 of all, since smaller steps would be lost in rounding.
_GROWTH, _PER_HALF_LIFE, _USUAL_ROWS, _OLD_AGE = 4, 16, 1024, 128
# A refresh costs as much as several blocks of any length. So it also waits for this many, or for half the model's age.
_LEAST_BLOCKS = 8
_MOST_ROWS = 16384  # that sums in fixed point can gather and keep their precision


def forgotten(rows: float, half_life: "float | None") -> float:
    """The share of an exponential average that `rows` new rows replace."""
    return 1 - 0.5 ** (rows / half_life) if half_life else 0.0


def eager_share(rows: int, age: int, half_life: "float | None") -> float:
    """The share of the subspace's average that new rows replace, after `age` others."""
    forgetful = _EAGER if half_life and half_life < QUICK else _FORGETFUL  # the quick tracker has little to remember
    return max(_EAGER * rows / (age + _EAGER * rows), forgotten(forgetful * rows, half_life))


class Model:
    """Call `see` with each block of rows, and then `learn`. Between the two, `block` is the rows on the old model.

    Every row adds to `products`, the covariance times the basis. Now and then a refresh folds them into their
    forgetting average, `moments`, and reads off it the orthonormal `basis` and its `variances`: one power step, which
    is Oja's step at the size that each component's energy sets. `loadings` are that basis, turned by `turn` so that
    each vector leans on few channels, and thresholded. `refreshes` counts them.
    """

    paper_settings: "tuple[float, float, float] | None" = None
    steady: "array | None" = None  # the loadings that release 0.1.0 showed people, until the first refresh since
    centre: "Stack" = None  # in place of the scaler's mean, if the model has a quicker one

    def __init__(
        self,
        n_components: int,
        width: int,
        half_life: "float | None" = HALF_LIFE,
        sparsity: float = SPARSITY,
        scaler: "Scaler | None" = None,
    ) -> None:
        kernel = kernels.current()
        self.n_components, self.width, self.half_life, self.sparsity = n_components, width, half_life, sparsity
        self.scaler = scaler or Scaler(width)
        self.scaler.listeners["model"] = self.rescaled
        self.largest_score = LIMIT * sqrt(width)
        self.moments = kernel.zeros(n_components, width, bits_for(LIMIT * self.largest_score))
        self.products, self.loadings, basis = (kernel.zeros(n_components, width, UNIT_BITS) for _ in range(3))
        self.turn, self._overlap = (kernel.zeros(n_components, n_components, UNIT_BITS) for _ in range(2))
        self.variances: Sequence[float]
        self.basis, self.variances = kernel.orthonormalise(self.moments, basis)
        self.total = 0.0  # the variance of all scaled channels together
        self.squares = self.scaler.squares  # each channel's, gathered with `products`
        self.block: Stack = None
        # A score and a reading take 28 bits between them, so eight of their products add up within 31.
        self._scores = kernel.zeros(n_components, 1, bits_for(self.largest_score, 15))
        self._fresh = self._projected = self._stretched = False
        self.n_samples_seen_ = self.age = self.gathered = self.refreshes = 0
        self.begin()

    def see(self, rows: "Rows") -> None:
        self.block = self.scaler.apply(rows, self.block)
        self._fresh, self._projected = True, False

    def project(self, rows: "Rows") -> "Stack":
        """The rows' scores on the basis as it is now. Their `block` then has the strays filled in like gaps."""
        if not self._fresh:
            self.see(rows)
        if not self._projected:
            if self.scaler.strays:
                self._tame()
            self._scores, self._projected = kernels.current().mix(self.basis, self.block, self._scores), True
        return self._scores

    def learn(self, rows: "Rows", restrain: "Callable[[Stack], object] | None" = None) -> None:
        """`restrain` may change the block before it is learned."""
        scaler = self.scaler
        self.n_samples_seen_ += rows.count
        if not self._fresh:
            self.see(rows)
        if (scaler.strays or scaler.claims or not self.age) and scaler.admit(rows, self.age + self.gathered):
            self.hurry()
            self.see(rows)
        self.gathered += rows.count
        if not self.age:
            self._start(rows)
        self._measure(restrain)
        self.gather(rows)
        self._fresh = not restrain
        if self.gathered >= self._interval and self.gathered >= min(self._patience, _LEAST_BLOCKS * rows.count):
            self.refresh()

    def hurry(self) -> None:
        """Something has changed, so the model is refreshed with the next block."""
        self._interval = self._patience = 0

    def gather(self, rows: "Rows") -> None:
        kernels.current().cross(self.project(rows), self.block, self.products)

    def begin(self) -> None:
        """Starts to gather for the next refresh."""
        age, half_life = self.age, int(self.half_life or _OLDEST)
        longest = min(half_life // _PER_HALF_LIFE, _MOST_ROWS)
        self._interval = min(age // _GROWTH, max(_USUAL_ROWS, min(age, half_life) // _OLD_AGE), longest)
        self._patience = min(age // 2, _LEAST_BLOCKS * MAX_BLOCK, longest)
        most = max(self._interval, self._patience, self.gathered) + MAX_BLOCK
        self.scaler.begin(most)
        kernels.current().clear(self.products, bits_for(most * LIMIT * self.largest_score))

    def subtract(self, loadings: "Stack", scores: "Stack") -> None:
        """Leaves in `block` what these scores do not explain."""
        kernels.current().subtract(self.block, loadings, scores)
        self._fresh = False

    def unexplained(self) -> float:
        """The share of the variance that lies outside the basis."""
        return max(_LEAST_UNEXPLAINED, 1 - sum(self.variances) / (self.total or 1.0))

    def state(self) -> "dict[str, Any]":
        """Everything needed to go on, on any runtime and kernel set, as numbers, None and float32 arrays."""
        scaler, unpack = self.scaler, kernels.current().unpack
        state = {name: getattr(self, name) for name in ("n_components", "half_life", "sparsity") + NUMBERS}
        state.update(version=VERSION, channels=self.width, seen=self.n_samples_seen_, standardize=scaler.standardize)
        # Copies, because a board goes on learning while it sends a state.
        state.update(weights=scaler.weights, origin=scaler.origin[:], scale=scaler.scale[:])
        state.update(unread=array("f", list(scaler.unread)), variances=array("f", self.variances))
        state["credit"] = array("f", [0] * self.width)
        for channel, claim in scaler.claims.items():
            state["credit"][channel] = claim.credit
        if self.steady:
            state["steady"] = self.steady
        state.update(zip(PAPER_KEYS, self.paper_settings or ()))
        for name, stack in self.stacks().items():
            state[name] = unpack(stack)
        return state

    def stacks(self) -> "dict[str, Stack]":
        """What has been learned, by its names in a state. The basis and the turn follow from these."""
        stacks = {name: getattr(self.scaler, name) for name in ("offset", "variance", "sums", "squares")}
        stacks.update(moments=self.moments, products=self.products, loadings=self.loadings)
        return stacks

    def _measure(self, restrain: "Callable[[Stack], object] | None") -> None:
        if self.scaler.strays:
            self._tame()
        if restrain:
            restrain(self.block)
        kernels.current().moments(self.block, self.scaler.sums, self.scaler.squares)

    def _tame(self) -> None:
        # Where channels are taken as they are, a large value is part of the answer, and only saturates.
        if self.scaler.standardize:
            kernels.current().fill(self.block, list(self.scaler.strays), LIMIT)

    def _start(self, rows: "Rows") -> None:
        """Takes the means and then the scales from the first block, and a few power steps on it."""
        scaler = self.scaler
        self._measure(None)
        kernels.current().blend(scaler.offset, scaler.sums, 1 / rows.count)
        self.begin()
        self.see(rows)
        self._measure(None)
        scaler.survey(rows.count, 1.0)
        self.see(rows)
        for _ in range(_START_STEPS):
            self.gather(rows)
            kernels.current().blend(self.moments, self.products, 1 / rows.count, 1.0)
            self._read_basis()
            self.begin()

    def _read_basis(self) -> None:
        self.basis, self.variances = kernels.current().orthonormalise(self.moments, self.basis)
        self._projected = False

    def refresh(self) -> None:
        """Takes in what has been gathered, which must be something."""
        kernel, rows, half_life = kernels.current(), self.gathered, self.half_life
        share = eager_share(rows, self.age, half_life)
        self._restore_energies()
        kernel.blend(self.moments, self.products, share / rows, share)
        self._read_basis()
        self.total += share * (sum(kernel.unpack(self.squares)) / rows - self.total)
        half_life = half_life and max(half_life, _SCALE_HALF_LIFE)
        self.scaler.survey(rows, max(rows / (self.age + rows), forgotten(rows, half_life)))
        self._restore_energies()
        for _ in range(2 if self.n_samples_seen_ <= _UNTURNED_ROWS else 1):
            self._sparsify()
        self.steady = None
        # From three half-lives on, forgetting sets every share.
        self.age, self.gathered = min(self.age + rows, int(3 * (half_life or _OLDEST)), _OLDEST), 0
        self.refreshes += 1
        self._fresh = False
        self.begin()

    def rescaled(self, channel: int, gain: float, shift: float) -> None:
        """Takes what has been learned of a channel to its new scale."""
        kernel, gain, self._fresh = kernels.current(), min(gain, _MOST_GAIN), False
        if self.age:
            self._stretched = True
            self.total = max(0.0, self.total + (gain * gain - 1) * kernel.get(self.scaler.variance, 0, channel))
            kernel.amplify(self.moments, channel, gain, 0, b"\1" * self.n_components, LIMIT * self.largest_score)

    def _restore_energies(self) -> None:
        """New scales have stretched each vector of `moments`. A variance grows as the square, so they do so again."""
        if self._stretched:
            kernel, before, self._stretched = kernels.current(), self.variances, False
            self._read_basis()
            stretches = [new / old if old else 1.0 for new, old in zip(self.variances, before)]
            for i, stretch in enumerate(stretches):
                vector = kernel.vector(self.moments, i)
                kernel.blend(vector, vector, 0, 1 - stretch)
            self.variances = [variance * stretch for variance, stretch in zip(self.variances, stretches)]

    def _sparsify(self) -> None:
        kernel = kernels.current()
        # A step of a quartimax rotation. It starts from the loadings as they were, so signs and order stay put.
        pull = max(_LEAST_PULL, _TURN_ROWS / (_TURN_ROWS + self.gathered))
        self.align(kernel.sharpen(self.loadings, pull, self.products) if self.sparsity and self.age else self.basis)
        self.loadings = kernel.mix(self.turn, self.basis, self.loadings)
        # Zeroing costs variance as the cube of the threshold, so it eases off where little is left unexplained.
        kernel.threshold(self.loadings, self.sparsity * min(1, max(0.04, self.unexplained() / _ROUGH)) ** (1 / 3))

    def align(self, target: "Stack") -> None:
        """Sets `turn` to what takes the basis close to these vectors."""
        kernel = kernels.current()
        kernel.clear(self._overlap, bits_for(sqrt(self.width)) - 4)
        kernel.cross(target, self.basis, self._overlap)
        self.turn = kernel.orthonormalise(self._overlap, self.turn)[0]
