"""Notices when a basis explains much less of the data than it used to."""

from math import acos, degrees, sqrt

_RECENT_ROWS = 64  # half-life of the recent level, and how long it must stay low
_USUAL_ROWS = 2048  # half-life of the usual level
_WARM_UP_ROWS = 256


class Drift:
    """Compares the `recent` share of variance that a basis explains with its `usual` share.

    Well below means by a fifth of the usual level and by three times the level's own scatter, whichever is more.
    The usual level learns nothing while the recent one is that low, so a lasting drop stays a drop.
    """

    def __init__(self) -> None:
        self.recent = self.usual = self.variance = 0.0
        self.rows = self.low_rows = 0
        self.active = False
        self.steady = True

    def degrees(self) -> float:
        """The angle by which the usual variance would have to turn out of the basis, to leave the recent share."""
        return round(degrees(acos(sqrt(self.recent / self.usual))), 1)

    def update(self, explained: float, rows: int) -> bool:
        """Takes the share explained in `rows` rows that the basis has not learned yet. True when a drift begins."""
        self.rows = min(self.rows + rows, 1 << 29)  # stays a small integer on a board
        # At least two batches have a say in the recent level, however long they are.
        self.recent += max(rows / self.rows, min(0.5, 0.7 * rows / _RECENT_ROWS)) * (explained - self.recent)
        drop = self.usual - self.recent
        margin = max(0.2 * self.usual, 3 * self.variance**0.5, 0.05)
        self.steady = drop < margin / 2 or self.rows <= max(_WARM_UP_ROWS, 4 * rows)
        if self.steady:
            self.active = False
        if self.steady or (drop < margin and not self.active):
            self.low_rows = 0
            weight = min(1.0, rows / min(self.rows, max(1.44 * _USUAL_ROWS, 16 * rows)))
            self.usual -= weight * drop
            self.variance += weight * ((1 - weight) * drop * drop - self.variance)
        elif not self.active:
            self.low_rows += rows
            self.active = self.low_rows > max(_RECENT_ROWS, rows)
            return self.active
        return False
