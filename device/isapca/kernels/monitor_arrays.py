"""The monitor's kernels on numpy or ulab. A `series` is a stack with a vector for each channel, an element a group."""

from isapca.kernels import arrays
from isapca.kernels.arrays import np
from isapca.kernels.monitor import CAP, GROUP, LOST, WHOLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

    from isapca.kernels import Stack
    from isapca.monitor.ranges import Ranges, Signal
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


def _highest(stack: "Stack", axis: int) -> "Stack":
    return np.zeros(1, dtype=stack.dtype) + np.max(stack, axis=axis)  # ulab 6.5 gives a float for an array of one


def track(series: "Stack", offset: "Stack | None", signal: "Signal", ranges: "Ranges") -> float:
    """Smooths `series + offset` into the signal's `level` and `peaks`, and returns its highest score.

    A score is the level's distance from the middle of the range, over the signal's `reach`. Each channel's highest
    goes to `signal.scores`, and each group's raises `ranges.worst`. A channel is scored if its mode is under
    `signal.scored`, and then no input counts for more than a score of CAP. A LOST channel stands still.
    """
    high, low = signal.edges[0], signal.edges[1]
    middle, half = (high - low) * (0.5 * signal.lean / WHOLE), (high + low) * 0.5
    reach = np.maximum(half * (signal.stretch / WHOLE) + signal.floor / WHOLE, half + ranges.resolution[0])
    modes = np.frombuffer(ranges.modes, dtype=np.uint8)
    if ranges.highest_mode >= signal.scored:
        reach += (modes >= signal.scored) * _UNCAPPED
    cap = reach * CAP
    level = np.maximum(np.minimum(signal.level[0] - middle, cap), -cap)
    levels = series.T - (middle if offset is None else middle - offset[0])
    arrays.poll()
    levels = np.maximum(np.minimum(levels, cap), -cap)
    if ranges.highest_mode == LOST:
        levels += (level - levels) * (modes == LOST)
    share = 0.5**signal.smoothing
    levels *= share
    for row in levels:
        row += level * (1 - share)
        level = row
    arrays.poll()
    signal.level[0] = level + middle
    top, bottom, peaks = np.max(levels, axis=0), -np.min(levels, axis=0), signal.peaks
    peaks[0], peaks[1] = np.maximum(peaks[0], top + middle), np.maximum(peaks[1], bottom - middle)
    signal.scores[0] = np.maximum(top, bottom) / reach
    arrays.poll()
    worst = _highest(abs(levels) / reach, 1)
    ranges.worst[0] = np.maximum(ranges.worst[0], worst)
    return float(np.max(worst))


def approach(stack: "Stack", target: "Stack", up: float, down: float) -> None:
    """Each element goes a share of the way to its target: `up` if that is higher, and else `down`."""
    gap = target - stack
    stack += np.maximum(gap, 0.0) * up + np.minimum(gap, 0.0) * down
    arrays.poll()


def above(stack: "Stack", bounds: "Stack") -> "list[int]":
    """The channels in which any vector is over its bound."""
    return np.nonzero(_highest(stack - bounds, 0) > 0)[0].tolist()


def vector(stack: "Stack", index: int) -> "Stack":
    """One vector as a stack that shares its memory."""
    return stack[index : index + 1]


def energy(series: "Stack") -> float:
    """The sum of squares."""
    flat = series.flatten()
    return float(np.dot(flat, flat))


def count_runs(rows: "Rows", last: "array", runs: "Stack") -> None:
    """Brings up to date each channel's `last` reading, and for how many rows in a row it has repeated."""
    width, count = len(last), rows.count
    raw = arrays.floats(rows.values)[: count * width].reshape((count, width))
    if np.any(raw[count - 1] == raw[count - 2]):
        differs = (raw[::-1] != raw[count - 1]) * 1.0
        unbroken = count + (runs[0] + 1) * (raw[0] == arrays.floats(last))
        runs[0] = np.argmax(differs, axis=0) + unbroken * (1 - np.max(differs, axis=0)) - 1
    else:
        runs[0] = 0
    memoryview(last)[:] = rows.values[(count - 1) * width : count * width]
