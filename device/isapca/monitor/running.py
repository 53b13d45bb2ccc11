"""Tells whether a machine is running."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.rows import Rows


class RunCondition:
    """The machine runs once `channel` has been over `above` for `settle` rows."""

    def __init__(self, channel: int, width: int, above: float, settle: int) -> None:
        self.channel, self.width, self.above, self.settle = channel, width, above, settle
        self.left = 0

    def stopped(self, rows: "Rows", before: bool) -> bool:
        """Whether it is stopped or settling in any of these rows. A missing reading leaves things as `before`."""
        stopped = self.left > 0
        for at in range(self.channel, rows.count * self.width, self.width):
            value = rows.values[at]
            if value <= self.above:
                self.left, stopped = self.settle, True
            elif value > self.above:
                self.left = max(0, self.left - 1)
            else:
                stopped = stopped or before
        return stopped
