"""A stream of any length in bounded memory, thinned so that a plot of it hides neither a spike nor a gap."""

from typing import NamedTuple

import numpy as np

# A live history's buckets are about this many times narrower than they are old.
_STEPS = 512
_FINEST = 1e-6


class Buckets(NamedTuple):
    """Runs of rows in time order: their first and last times, and each column's lowest and highest value.

    `broken` says that rows are missing inside a bucket or just before it.
    """

    first: np.ndarray
    last: np.ndarray
    low: np.ndarray
    high: np.ndarray
    broken: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Buckets":
        return Buckets(*(part[rows] for part in self))

    def _starts(self, seconds: float | np.ndarray) -> np.ndarray:
        # Steps are powers of two, so that a coarser grid never cuts through a finer one's bucket.
        step = np.broadcast_to(2 ** np.ceil(np.log2(np.maximum(seconds, _FINEST))), self.first.shape)[1:]
        return np.flatnonzero(np.r_[True, np.floor(self.first[1:] / step) != np.floor(self.first[:-1] / step)])

    def merge(self, seconds: float | np.ndarray) -> "Buckets":
        """Joins the neighbours that start within one step of a grid."""
        starts = self._starts(seconds)
        return Buckets(
            self.first[starts],
            np.maximum.reduceat(self.last, starts),
            _reduce(np.fmin, self.low, starts),
            _reduce(np.fmax, self.high, starts),
            np.logical_or.reduceat(self.broken, starts),
        )

    def at_most(self, size: int) -> "Buckets":
        """Thinned on the finest even grid that leaves no more than `size` buckets."""
        if len(self.first) <= size:
            return self
        seconds = (self.first[-1] - self.first[0]) / (size - 2)
        # Long pauses take no buckets, so the rows around them can afford finer ones.
        while seconds > _FINEST and len(self._starts(seconds / 2)) <= size:
            seconds /= 2
        return self.merge(seconds)


def _reduce(pick: np.ufunc, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """`pick.reduceat(rows, starts)`, which walks down each column and is several times slower on wide tables."""
    ends = np.r_[starts[1:], len(rows)]
    result = rows[starts]
    for run in np.flatnonzero(ends - starts > 1):
        pick.reduce(rows[starts[run] : ends[run]], axis=0, out=result[run])
    return result


class History:
    """Keeps at most twice `size` buckets. Older ones grow wider, unless `even` asks for one width throughout."""

    def __init__(self, size: int, even: bool = False) -> None:
        self._size, self._even = size, even
        self._parts: list[Buckets] = []
        self._count = 0

    def add(self, times: np.ndarray, rows: np.ndarray, broken: np.ndarray) -> None:
        """Rows may have more columns than earlier ones, which then count as missing there."""
        self._parts.append(Buckets(times, times, rows, rows, broken))
        self._count += len(times)
        if self._count > 2 * self._size:
            self._parts = [self._thin(self.all())]
            self._count = len(self._parts[0].first)

    def all(self) -> Buckets:
        """Needs at least one row."""
        if len(self._parts) > 1:
            width = max(part.low.shape[1] for part in self._parts)
            parts = [_widen(part, width) for part in self._parts]
            self._parts = [Buckets(*map(np.concatenate, zip(*parts, strict=True)))]
        buckets = self._parts[0]
        if (np.diff(buckets.first) < 0).any():
            # The laptop's clock was set back, or a file's rows are out of order.
            self._parts[0] = buckets = buckets.take(np.argsort(buckets.first, kind="stable"))
        return buckets

    def _thin(self, buckets: Buckets) -> Buckets:
        if self._even:
            return buckets.at_most(self._size)
        steps: float = _STEPS
        while len(buckets.first) > self._size:
            buckets = buckets.merge((buckets.first[-1] - buckets.first) / steps)
            steps /= 2
        return buckets


def _widen(buckets: Buckets, width: int) -> Buckets:
    if (extra := width - buckets.low.shape[1]) == 0:
        return buckets
    low, high = (np.pad(part, ((0, 0), (0, extra)), constant_values=np.nan) for part in (buckets.low, buckets.high))
    return buckets._replace(low=low, high=high)
