"""How much of the variance in a stream's standardised rows each principal component explains, in bounded memory."""

import numpy as np

# The sample is every row up to about this many readings. Its cost is then small beside that of replaying them.
_READINGS = 1 << 20
_FEWEST_ROWS, _MOST_ROWS = 512, 16384
# A channel's usual range leaves out this share of its readings at each end, and in a short file still a few.
_TAIL, _FEW = 0.01, 8
# A glitch is this many usual ranges outside that: 12 standard deviations from the mean, if readings are normal.
_REACH = 2
# Two channels seen together in less than this share of the rows count for less: a few rows correlate by chance.
_THIN_OVERLAP = 0.1


class Spectrum:
    """Keeps a uniform sample of the rows. It is random, so that no cycle in the data can beat against it."""

    def __init__(self, width: int) -> None:
        self._sample = np.empty((min(max(_READINGS // width, _FEWEST_ROWS), _MOST_ROWS), width), np.float32)
        self._seen = 0
        self._random = np.random.default_rng(0)

    @np.errstate(over="ignore")  # What float32 cannot hold is missing, as on a board.
    def add(self, rows: np.ndarray) -> None:
        """Reservoir sampling: once the sample is full, row n takes a place in it with odds of its size in n."""
        size, numbers = len(self._sample), np.arange(self._seen, self._seen + len(rows))
        places = np.where(numbers < size, numbers, (self._random.random(len(rows)) * (numbers + 1)).astype(int))
        self._sample[places[places < size]] = rows[places < size]
        self._seen += len(rows)

    def shares(self) -> list[float]:
        """The largest first, and no more than there are varying channels or sampled rows. They sum to at most 1."""
        standard, present = _standardised(self._sample[: self._seen].T.copy())
        if not standard.any():
            return []
        # Products of channels and products of rows have the same eigenvalues, so the smaller matrix serves.
        if len(standard) > standard.shape[1]:
            standard, present = standard.T, present.T
        moments = (standard @ standard.T).astype(float)
        if not present.all():
            seen = present.astype(np.float32)
            overlap = seen @ seen.T
            moments /= np.maximum(overlap, _THIN_OVERLAP * overlap.max())
        variances = np.linalg.eigvalsh(moments)[::-1].clip(0)
        # Pairs that overlap in different rows can claim a little more than there is.
        return np.diff(np.minimum(variances.cumsum() / moments.trace(), 1), prepend=0).tolist()


@np.errstate(over="ignore", invalid="ignore")
def _standardised(channels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of channels x rows, those that vary, with mean 0 and variance 1, and where they are present and no glitch."""
    finite = np.isfinite(channels)
    channels[~finite] = np.inf
    ordered, counts = np.sort(channels), finite.sum(1)
    tail = np.maximum(_TAIL * counts, np.minimum(_FEW, counts // 10)).astype(int)
    low, high = np.take_along_axis(ordered, np.stack([tail, counts - 1 - tail], 1), 1).T
    varying = high > low
    low, span = low[varying, None], (high - low)[varying, None]
    # In usual ranges from here on, so that neither a high level nor a tiny unit costs float32 its digits.
    values = (channels[varying] - low) / span
    present = abs(values - 0.5) <= 0.5 + _REACH
    values[~present] = 0
    counts = np.maximum(present.sum(1, keepdims=True), 1).astype(np.float32)
    values -= values.sum(1, keepdims=True) / counts
    values *= present
    spread = np.sqrt(np.square(values).sum(1, keepdims=True) / counts)
    return np.divide(values, spread, out=values, where=spread > 0), present
