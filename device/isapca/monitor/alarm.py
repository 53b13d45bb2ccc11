"""Turns a run of high scores into one alarm."""

_CLEAR = 0.8


class Alarm:
    """`channels` are those most to blame at the `peak`. `lost` counts the sensors that were missing at the start."""

    def __init__(self, lost: int) -> None:
        self.rows = self.clear_rows = self.low_rows = 0
        self.peak = 0.0
        self.channels: list[int] = []
        self.lost = lost
        self.raised = self.moved = False

    def over(self, score: float, rows: int, lost: int) -> bool:
        """Takes the highest score of the next rows, and says whether the alarm has ended.

        It ends after 32 rows well under the limit or, unless the process has moved, 128 rows just under it. It does not
        end while a sensor is missing that was there when it began, because that may be all that changed.
        """
        self.rows += rows
        self.clear_rows = self.clear_rows + rows if score < _CLEAR else 0
        self.low_rows = self.low_rows + rows if score <= 1 and not self.moved else 0
        return lost <= self.lost and (self.clear_rows >= 32 or self.low_rows >= 128)
