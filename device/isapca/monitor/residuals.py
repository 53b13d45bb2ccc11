"""What the other channels cannot explain of each, with those that are not to be trusted left out of the explaining."""

from isapca import kernels
from isapca.kernels import BLOCK_BITS, LIMIT, UNIT_BITS, bits_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from isapca.kernels import Stack
    from isapca.model import Model

_MOST_SUSPECTS = 8  # each costs time, and with more the whole process has changed
_MOST = 8  # the largest loading that fixed point has room for


class Residuals:
    """A lost channel is not watched at all. A suspect keeps its residual, and has no part in the others'."""

    def __init__(self, model: "Model") -> None:
        zeros, k = kernels.current().zeros, model.n_components
        self._model = model
        self._scores = zeros(k, 1, bits_for(model.largest_score, 15))
        self._trusted: Stack = None  # the basis on the other channels alone
        self._left_out: list[int] = []
        self._suspects: dict[int, tuple[Stack, float]] = {}  # each one's loadings on that basis, and its `share`
        self._refreshes = self._first_suspect = -1
        self.room = 0  # for more suspects. Under 0, some of them spoil the others' residuals

    def leave_out(self, lost: "Collection[int]", suspects: "list[int]") -> None:
        most = max(0, min(_MOST_SUSPECTS, (self._model.width - len(lost) - self._model.n_components + 1) // 2))
        self._left_out, self._first_suspect = list(lost) + suspects[:most], len(lost)
        self.room, self._refreshes, self._suspects = most - len(suspects), -1, {}

    def share(self, channel: int) -> float:
        """How much of a change in this channel alone shows in its residual. The rest moves the scores."""
        return max(1e-3, 1 - sum([loading * loading for loading in self._loadings(channel)]))

    def take(self, values: "Stack") -> None:
        """Turns a series of values into their residuals."""
        kernel, basis = kernels.current(), self._project(values)
        kernel.subtract(values, basis, self._scores)
        if self._suspects:
            self._take_suspects(values)

    def _take_suspects(self, values: "Stack") -> None:
        """A suspect's error would show in full, so it is cut to its usual share."""
        kernel = kernels.current()
        for channel, (loadings, share) in self._suspects.items():
            row = kernel.vector(values, channel)
            kernel.subtract(row, loadings, self._scores)
            kernel.blend(row, row, 0, 1 - share)

    def replace(self, block: "Stack", channels: "list[int]") -> None:
        """Puts in place of these suspects' readings what the other channels expect."""
        kernel = kernels.current()
        self._project(block)
        for channel in channels:
            if channel in self._suspects:
                row = kernel.vector(block, channel)
                kernel.clear(row, BLOCK_BITS)
                kernel.subtract(row, self._suspects[channel][0], self._scores)
                kernel.blend(row, row, 0, 2)  # negates it
        kernel.fill(block, channels, LIMIT)

    def _loadings(self, channel: int) -> "list[float]":
        return [kernels.current().get(self._model.basis, i, channel) for i in range(self._model.n_components)]

    def _project(self, stack: "Stack") -> "Stack":
        if self._left_out and self._refreshes != self._model.refreshes:
            self._solve()
        basis = self._trusted if self._left_out else self._model.basis
        self._scores = kernels.current().mix(basis, stack, self._scores)
        return basis

    def _solve(self) -> None:
        """Least squares: the trusted channels' part of the basis is made orthonormal, and the suspects' follows it."""
        kernel, model, k = kernels.current(), self._model, self._model.n_components
        part, triangle = kernel.zeros(k, model.width, 2 * UNIT_BITS), kernel.zeros(k, k, 2 * UNIT_BITS)
        kernel.blend(part, model.basis, 1.0)
        trusted = kernel.zeros(k, model.width, UNIT_BITS) if self._trusted is None else self._trusted
        self._trusted = self._blank(kernel.orthonormalise(self._blank(part), trusted)[0])
        kernel.cross(model.basis, self._trusted, triangle)
        steps, noise = kernel.unpack(triangle), model.unexplained() * model.total / max(1, model.width - k)
        # A component that the trusted channels hold little of, beside their noise, says next to nothing.
        held = [steps[i * k + i] for i in range(k)]
        gains = [1 / x if x * _MOST > 1 and x * x * energy > noise else 0 for x, energy in zip(held, model.variances)]
        for channel in self._left_out[self._first_suspect :]:
            solved = self._loadings(channel)
            for i in range(k):
                rest = solved[i] - sum([steps[i * k + j] * solved[j] for j in range(i)])
                solved[i] = max(-_MOST, min(rest * gains[i], _MOST))
            self._suspects[channel] = kernel.pack(solved, kernel.zeros(k, 1, UNIT_BITS - 3)), self.share(channel)
        self._refreshes = model.refreshes

    def _blank(self, stack: "Stack") -> "Stack":
        kernel = kernels.current()
        for channel in self._left_out:
            for i in range(self._model.n_components):
                kernel.put(stack, i, channel, 0)
            kernel.poll()
        return stack
