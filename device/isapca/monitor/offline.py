"""What a monitor can do that a board's firmware never asks of it."""

from isapca import kernels
from isapca.kernels import bits_for
from isapca.matrices import flatten
from isapca.monitor.monitor import BLOCK
from isapca.rows import Rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from isapca.monitor.monitor import Monitor

FEWEST_ROWS = 128
VOUCHED = 8192  # rows. Someone has vouched for what was trained on, so its ranges widen no faster than at this age
_LEAST_VARIANCE = 1e-4


def train(monitor: "Monitor", blocks: "Callable[[], Iterable[Any]]") -> None:
    """Commissions on normal rows, all of them. They are read twice, so each call of `blocks` must start afresh."""
    commission, limits, monitor.limits = monitor.commission, monitor.limits, None
    try:
        monitor.commission = 1 << 29
        monitor.relearn()
        _read(monitor, blocks())
        seen = monitor.commission - monitor.left
        if seen < FEWEST_ROWS:
            raise ValueError("training needs at least %d normal rows, and got %d" % (FEWEST_ROWS, seen))
        # The first reading made the model. The ranges are of what that model leaves.
        monitor.commission = seen
        monitor.start(monitor.model)
        monitor.commission, monitor.ranges.youngest = 2 * seen, VOUCHED
        _read(monitor, blocks())
    finally:
        monitor.commission, monitor.limits = commission, limits


def _read(monitor: "Monitor", blocks: "Iterable[Any]") -> None:
    for block in blocks:
        monitor.update(block)
    monitor.paused, monitor.grouper, monitor.rows = False, None, 0
    if monitor.run:
        monitor.run.left = 0


def statistics(monitor: "Monitor", X: "Any") -> "tuple[list[float], list[float]]":
    """Each row's Hotelling T2, and its squared prediction error (SPE) in standard deviations squared."""
    model, kernel, width, k = monitor.model, kernels.current(), monitor.n_channels, monitor.n_components
    if not model.age:
        raise ValueError("the monitor is still commissioning")
    values, count, _ = flatten(X, width, "channels")
    t2: list[float] = []
    spe: list[float] = []
    for start in range(0, count, BLOCK):
        rows = min(BLOCK, count - start)
        model.see(Rows(values[start * width :], rows))
        scores = kernel.mix(model.basis, model.block, kernel.zeros(k, rows, bits_for(model.largest_score, 15)))
        model.subtract(model.basis, scores)
        t2 += _energies(kernel.unpack(scores), [1 / max(each, _LEAST_VARIANCE) for each in model.variances])
        spe += _energies(kernel.unpack(model.block), [1.0] * width)
    return t2, spe


def _energies(values: "Any", weights: "list[float]") -> "list[float]":
    """For each row, the weighted sum of squares of an unpacked stack."""
    rows = len(values) // len(weights)
    totals = [0.0] * rows
    for i, weight in enumerate(weights):
        totals = [total + weight * x * x for total, x in zip(totals, values[i * rows : (i + 1) * rows])]
    return totals
