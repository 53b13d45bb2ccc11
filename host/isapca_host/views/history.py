"""A stream of any length in bounded memory, thinned so that a plot of it hides neither a spike nor a gap."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# A live history's buckets are about this many times narrower than they are old.
_STEPS = 512
_FINEST = 1e-6
CLOSE_UP_ROWS = 512
_CLOSE_UP_CELLS = 400_000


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


def _join(parts: Sequence[Buckets]) -> Buckets:
    """Parts may differ in their number of columns: the narrower ones count as missing in the rest."""
    width = max(part.low.shape[1] for part in parts)
    joined = Buckets(*map(np.concatenate, zip(*(_widen(part, width) for part in parts), strict=True)))
    if (np.diff(joined.first) < 0).any():
        # The laptop's clock was set back, or a file's rows are out of order.
        return joined.take(np.argsort(joined.first, kind="stable"))
    return joined


def _widen(buckets: Buckets, width: int) -> Buckets:
    if (extra := width - buckets.low.shape[1]) == 0:
        return buckets
    low, high = (np.pad(part, ((0, 0), (0, extra)), constant_values=np.nan) for part in (buckets.low, buckets.high))
    return buckets._replace(low=low, high=high)


class History:
    """Keeps at most twice `size` buckets. Older ones grow wider, unless `even` asks for one width throughout.

    Beside them it keeps close-ups: the rows around the latest pinned moments, as they came.
    """

    def __init__(self, size: int, even: bool = False) -> None:
        self._size, self._even = size, even
        self._parts: list[Buckets] = []
        self._count = 0
        self._recent: deque[Buckets] = deque()
        self._recent_rows = 0
        self._close_ups: deque[Buckets] = deque()
        self._rows_to_close_up = 0

    def add(self, times: np.ndarray, rows: np.ndarray, broken: np.ndarray) -> None:
        part = Buckets(times, times, rows, rows, broken)
        self._parts.append(part if self._parts else _join([part]))
        self._count += len(times)
        if self._count > 2 * self._size:
            self._parts = [self._thin(self.all())]
            self._count = len(self._parts[0].first)
        self._follow(part)

    def pin(self) -> None:
        """Asks for a close-up of this moment, unless one is being taken."""
        self._rows_to_close_up = self._rows_to_close_up or CLOSE_UP_ROWS // 2

    def close_ups(self) -> list[tuple[float, float]]:
        return [(float(rows.first[0]), float(rows.last[-1])) for rows in self._pinned()]

    def _pinned(self) -> list[Buckets]:
        unfinished = [_join(self._recent)] if self._rows_to_close_up and self._recent else []
        return [*self._close_ups, *unfinished]

    def all(self) -> Buckets:
        """Needs at least one row."""
        if len(self._parts) > 1:
            self._parts = [_join(self._parts)]
        return self._parts[0]

    def between(self, start: float, end: float) -> Buckets:
        """The finest buckets of a stretch of time, and one more on each side to carry its lines to the edges."""
        buckets = self.all()
        for rows in self._pinned():
            if rows.first[0] <= start and end <= rows.last[-1]:
                buckets = _widen(rows, buckets.low.shape[1])
        first, last = np.searchsorted(buckets.first, (start, end))
        return buckets.take(slice(max(first - 1, 0), last + 1))

    def _follow(self, part: Buckets) -> None:
        self._recent.append(part)
        self._recent_rows += len(part.first)
        while self._recent_rows - len(self._recent[0].first) >= CLOSE_UP_ROWS:
            self._recent_rows -= len(self._recent.popleft().first)
        if self._rows_to_close_up:
            self._rows_to_close_up = max(self._rows_to_close_up - len(part.first), 0)
            if not self._rows_to_close_up:
                self._close_ups.append(_join(self._recent))
                while len(self._close_ups) > 1 and sum(rows.low.size for rows in self._close_ups) > _CLOSE_UP_CELLS:
                    self._close_ups.popleft()

    def _thin(self, buckets: Buckets) -> Buckets:
        if self._even:
            return buckets.at_most(self._size)
        steps: float = _STEPS
        while len(buckets.first) > self._size:
            buckets = buckets.merge((buckets.first[-1] - buckets.first) / steps)
            steps /= 2
        return buckets
