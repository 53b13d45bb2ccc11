"""Tells whether a machine is running."""

from isapca import kernels
from isapca.kernels.monitor import BITS, LEVEL, TOLD

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.monitor.watcher import Watcher
    from isapca.rows import Rows


class RunCondition:
    """The machine runs once `channel` has been over `above` for `settle` rows."""

    def __init__(self, names: "list[str]", channel: str, above: float, settle: int) -> None:
        if channel not in names:
            raise ValueError("run_channel %r is not one of the channels" % (channel,))
        self.channel, self.width, self.above, self.settle = names.index(channel), len(names), above, settle
        self.left = 0

    def check(self, watcher: "Watcher", rows: "Rows") -> None:
        """Pauses or resumes the monitor. What it saw of the machine coasting down is dropped."""
        if self._stopped(rows, watcher.paused) == watcher.paused:
            return
        watcher.paused, watcher.latest = not watcher.paused, 0.0
        watcher.tell("paused" if watcher.paused else "resumed", None, rows.slot)
        for alarm in watcher.alarms.open[:]:
            if not alarm.raised:
                watcher.alarms.close(alarm, "")
        for alarm in watcher.limits.alarms if watcher.limits else ():
            alarm.rows *= alarm.raised
        for vector in () if watcher.alarms.open else range(LEVEL, TOLD):
            kernels.current().clear(kernels.current().vector(watcher.ranges.table, vector), BITS)

    def _stopped(self, rows: "Rows", before: bool) -> bool:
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
