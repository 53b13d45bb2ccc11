"""Tries settings on a sample of the user's data, and picks one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from isapca import ISAPCA
from isapca_host.analysis.replaying import Table, open_source, plain, replay
from isapca_host.errors import UserError
from isapca_sim.datasets import Chunk

GRID: dict[str, list[Any]] = {
    "k": [1, 2, 3, 4, 6, 8],
    "sparsity": [ISAPCA().sparsity, 0.5, 0.0],
}
# Fewer trials than the whole grid, and nearly always the same choice.
SWEEPS = ["k"], ["sparsity"], ["k"]
# Each trial takes about half a second on a sample of this many rows, or of this many readings.
_ROWS, _READINGS, _BOUNDED_READINGS = 16384, 1_000_000, 150_000


@dataclass
class Trial:
    """`best` marks the trials that no other beats on both bytes and error."""

    settings: dict[str, Any]
    bytes_per_row: float
    error: float
    zeros: float
    best: bool = False


@dataclass
class Tuning:
    """`trials` run from the fewest bytes to the most, and `config` has the settings of `chosen`."""

    rows: int
    trials: list[Trial]
    chosen: Trial
    config: dict[str, Any]


def tune(
    data: Any,
    config: dict[str, Any] | None = None,
    progress: Callable[[int], object] = lambda total: None,
    **given: Any,
) -> Tuning:
    """Sweeps whichever of k and sparsity `config` and the keywords leave out, on the first rows of `data`.

    It picks the smallest product of bytes and squared error: more bytes must buy as large a fall in error. Under a
    bound it picks the fewest bytes. `progress` is called after each trial with the most that there will be.
    """
    source, config = open_source(data), plain({**(config or {}), **given})
    width, bounded = len(source.names), config.get("max_error") is not None
    sample = _sample(source, min(_ROWS, max(1024, (_BOUNDED_READINGS if bounded else _READINGS) // width)))
    fixed = {*config, *(("sparsity",) if config.get("rule") == "paper" else ())}
    # With k near the number of channels the error vanishes, and so does the point of scores.
    grid = GRID | {"k": [k for k in GRID["k"] if k <= max(1, width // 2)]}
    grid = {key: values for key, values in grid.items() if key not in fixed}
    trials: list[Trial] = []
    settings = {key: values[0] for key, values in grid.items()}
    sweeps = [[key for key in sweep if key in grid] for sweep in SWEEPS]
    most = 1 + sum(math.prod(len(grid[key]) for key in keys) - 1 for keys in sweeps)
    for keys in sweeps:
        for values in product(*(grid[key] for key in keys)):
            tried = settings | dict(zip(keys, values, strict=True))
            if all(trial.settings != tried for trial in trials):
                result = replay(sample, config | tried)
                trials.append(Trial(tried, result.bytes_per_row, result.error, result.zeros))
                progress(most)
        chosen = min(trials, key=lambda trial: trial.bytes_per_row * (1 if bounded else trial.error**2))
        settings = chosen.settings
    trials.sort(key=lambda trial: (trial.bytes_per_row, trial.error))
    least = np.inf
    for trial in trials:
        trial.best, least = trial.error < least, min(least, trial.error)
    return Tuning(len(sample.values), trials, chosen, config | chosen.settings)


def _sample(source: Any, rows: int) -> Table:
    parts, count = [], 0
    for chunk in source:
        parts.append(chunk.values if isinstance(chunk, Chunk) else chunk)
        count += len(parts[-1])
        if count >= rows:
            break
    if not count:
        raise UserError("there are no rows to tune on")
    return Table(np.concatenate(parts)[:rows], source.names, source.units, source.period)
