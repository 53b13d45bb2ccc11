"""What a monitor can do that a board's firmware never asks of it."""

from math import sqrt

from isapca import kernels
from isapca.matrices import flatten
from isapca.monitor.table import GROUP
from isapca.rows import Rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

FEWEST_ROWS = 128


def rows_of(monitor: "Any", X: "Any", slot: int = 0) -> Rows:
    values, count, _ = flatten(X, monitor.n_channels, "channels")
    return Rows(values, count, slot)


def train(monitor: "Any", blocks: "Callable[[], Iterable[Any]]") -> None:
    """Commissions on normal rows, all of them. They are read twice, so each call of `blocks` must start afresh."""
    monitor.relearn()
    commission, monitor.commission = monitor.commission, 1e18
    try:
        _read(monitor, blocks())
    finally:
        monitor.commission = commission
    seen = monitor.first.n_samples_seen_
    if seen < FEWEST_ROWS:
        raise ValueError("training needs at least %d normal rows, and got %d" % (FEWEST_ROWS, seen))
    monitor.calibrate(seen - seen % GROUP)
    _read(monitor, blocks())


def _read(monitor: "Any", blocks: "Iterable[Any]") -> None:
    for block in blocks:
        monitor.update(block)
    monitor.paused, monitor.waiting, monitor.slot = False, None, 0
    if monitor.run:
        monitor.run.left = 0


def statistics(monitor: "Any", X: "Any") -> "tuple[list[float], list[float]]":
    """Each row's Hotelling T2, and its squared prediction error (SPE) in standard deviations squared."""
    if not monitor.reference:
        raise ValueError("the monitor is still commissioning")
    kernel, signals, rows = kernels.current(), monitor.reference.signals, rows_of(monitor, X)
    block = kernel.scale(rows, signals.origin, signals.scale)[0]
    scores, k = kernel.mix(signals.subspace.basis, block), monitor.n_components
    whitening = [0.0] * (k * k)
    for i, variance in enumerate(signals.subspace.variances):
        whitening[i * (k + 1)] = 1 / sqrt(max(variance, 1e-5))
    t2, whole, explained = [
        kernel.energies(kernel.pack(kernel.unpack(stack, True), rows.count))
        for stack in (kernel.mix(kernel.pack(whitening, k), scores), block, scores)
    ]
    return list(t2), [16 * max(0.0, a - b) for a, b in zip(whole, explained)]
