"""The monitor's kernels on numpy or ulab. A `series` is a stack with a vector for each channel, an element a group."""

from isapca.kernels import arrays
from isapca.kernels.arrays import np
from isapca.kernels.monitor import CAP, GROUP, HIGH, LEVEL, LOST, LOW, PEAKS, RECENT, RESOLUTION, SCORE, WHOLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

    from isapca.kernels import Stack
    from isapca.monitor.ranges import Ranges
    from isapca.rows import Rows

_UNCAPPED = 1e9


def medians(block: "Stack", out: "Stack") -> "Stack":
    """The median of each group of four readings."""
    a, b, c, d = [block.T[row::GROUP] for row in range(GROUP)]
    total = np.maximum(np.minimum(a, b), np.minimum(c, d))
    arrays.poll()
    total += np.minimum(np.maximum(a, b), np.maximum(c, d))
    total *= 0.5
    arrays.poll()
    return total.T


def steps(block: "Stack", out: "Stack") -> "Stack":
    """The median of the three steps within each group."""
    a, b, c = [abs(block.T[row::GROUP] - block.T[row + 1 :: GROUP]) for row in range(GROUP - 1)]
    arrays.poll()
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)).T


def track(series: "Stack", offset: "Stack | None", signal: int, ranges: "Ranges") -> float:
    """Smooths `series + offset` into the signal's LEVEL and PEAKS, and returns its highest score.

    A score is the level's distance from the middle of the limits, over their reach. Each channel's highest goes to its
    SCORE, and each group's raises `ranges.worst`. A channel is scored if its mode is under the tuning's `scored`, and
    then no input counts for more than a score of CAP. A LOST channel stands still.
    """
    smoothing, scored, stretch, lean, floor = ranges.tunings[signal]
    table = ranges.table[signal:]
    middle, half = (table[HIGH] - table[LOW]) * (0.5 * lean / WHOLE), (table[HIGH] + table[LOW]) * 0.5
    reach = np.maximum(half * (stretch / WHOLE) + floor / WHOLE, half + ranges.table[RESOLUTION])
    modes = np.frombuffer(ranges.modes, dtype=np.uint8)
    if ranges.highest_mode >= scored:
        reach += (modes >= scored) * _UNCAPPED
    cap = reach * CAP
    level = np.maximum(np.minimum(table[LEVEL] - middle, cap), -cap)
    levels = series.T - (middle if offset is None else middle - offset[0])
    arrays.poll()
    levels = np.maximum(np.minimum(levels, cap), -cap)
    if ranges.highest_mode == LOST:
        levels += (level - levels) * (modes == LOST)
    share = 0.5**smoothing
    levels *= share
    for row in levels:
        row += level * (1 - share)
        level = row
    arrays.poll()
    table[LEVEL] = level + middle
    top, bottom = np.max(levels, axis=0), -np.min(levels, axis=0)
    table[PEAKS + HIGH] = np.maximum(table[PEAKS + HIGH], top + middle)
    table[PEAKS + LOW] = np.maximum(table[PEAKS + LOW], bottom - middle)
    table[SCORE] = np.maximum(top, bottom) / reach
    arrays.poll()
    # ulab 6.5 gives a float for an array of one, which the zero turns back.
    worst = np.zeros(1, dtype=series.dtype) + np.max(abs(levels) / reach, axis=1)
    ranges.worst[0] = np.maximum(ranges.worst[0], worst)
    return float(np.max(worst))


def learn(table: "Stack", signal: int, share: float, forgetting: float) -> None:
    """Widens a signal's ranges by this share of the way to their PEAKS, which move into RECENT.

    Unless `forgetting` is negative, the ranges then narrow by that share of the way to RECENT, which starts again.
    """
    edges, peaks, recent = [table[field + signal : field + PEAKS : LOW] for field in (HIGH, PEAKS, RECENT)]
    edges += np.maximum(peaks - edges, 0.0) * share
    recent += np.maximum(peaks - recent, 0.0)
    peaks *= 0.0
    if forgetting >= 0:
        edges += np.minimum(recent - edges, 0.0) * forgetting
        recent *= 0.0
    arrays.poll()


def above(stack: "Stack", vector: int, bounds: int) -> "list[int]":
    """The channels in which one vector is over another."""
    return np.nonzero(stack[vector] > stack[bounds])[0].tolist()


def energy(series: "Stack") -> float:
    """The sum of squares."""
    flat = series.flatten()
    return float(np.dot(flat, flat))


def count_runs(rows: "Rows", last: "array", runs: "Stack") -> None:
    """Brings up to date each channel's `last` reading, and in the first vector of `runs` its repeats."""
    width, count = len(last), rows.count
    raw = arrays.floats(rows.values)[: count * width].reshape((count, width))
    if np.any(raw[count - 1] == raw[count - 2]):
        differs = (raw[::-1] != raw[count - 1]) * 1.0
        unbroken = count + (runs[0] + 1) * (raw[0] == arrays.floats(last))
        runs[0] = np.argmax(differs, axis=0) + unbroken * (1 - np.max(differs, axis=0)) - 1
    else:
        runs[0] = 0
    memoryview(last)[:] = rows.values[(count - 1) * width : count * width]
