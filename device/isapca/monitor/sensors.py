"""What raw readings say of their sensors: which are missing or stuck, and how coarse each is."""

from array import array

from isapca import kernels
from isapca.kernels import monitor
from isapca.kernels.monitor import GROUP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.monitor.watcher import Watcher
    from isapca.rows import Rows

LEAST_ROWS = 128  # that a sensor must be stuck or missing for, to be reported
_PRESENT, LONGEST = 0, 1  # the vectors of `runs`
_PATIENCE = 4  # times its longest run so far
_COARSEST = 32  # a step is taken for a resolution only if it is at most 1/32 of the reading, or 1 among whole numbers
_NOTICEABLE = 32  # a model has partly forgotten a channel that was missing for 1/32 of its age
_MOST_ROWS = 1 << 24  # times that, still a small integer on a board
_PROBE_ROWS = 64  # after a run, in which a smaller step may still show


def column(rows: "Rows", width: int, channel: int, start: int = 0, step: int = 1) -> "list[float]":
    """A channel's readings that are not missing."""
    values = [rows.values[row * width + channel] for row in range(start, rows.count, step)]
    kernels.current().poll()
    return [value for value in values if value - value == 0]


def coarsest(reading: float) -> float:
    """The largest step from this reading that may be a resolution."""
    return max(abs(reading) / _COARSEST, reading % 1 == 0)


class Sensors:
    """Only a run of equal readings that sets its channel's record is looked at. The step that ends it is a resolution.

    `lost` has the rows for which a channel has been missing, and `stuck` the channels that have been reported so.
    The `constant` ones did not move in commissioning, and need not.
    """

    def __init__(self, watcher: "Watcher") -> None:
        width = watcher.n_channels
        self._watcher = watcher
        self._last, self.steps = array("f", [0] * width), array("f", [0] * width)
        self.runs = kernels.current().zeros(2, width, 0)
        self._records: dict[int, tuple[float, int]] = {}  # the reading and its run
        self._probes: dict[int, tuple[float, int]] = {}  # the last reading, and the rows left
        self.constant: set[int] = set()
        self.lost: dict[int, int] = {}
        self.stuck: set[int] = set()

    def check(self, rows: "Rows", missing: "list[int]") -> None:
        if missing or self.lost:
            self._count_missing(rows, missing)
        monitor.current().count_runs(rows, self._last, self.runs)
        records = monitor.current().above(self.runs, _PRESENT, LONGEST)
        if records or self._records or self._probes:
            self._follow(rows, records)

    def _follow(self, rows: "Rows", records: "list[int]") -> None:
        for channel, (value, run) in list(self._records.items()):
            if kernels.current().get(self.runs, _PRESENT, channel) < run or self._last[channel] != value:
                self._end_run(channel)
        for channel in list(self._probes):
            self._probe(rows, channel)
        for channel in records:
            self._extend_run(channel)
            kernels.current().poll()

    def excuse(self, channel: int, age: int) -> None:
        """Takes the channel's present run for normal. If that has lasted nearly all the monitor's age, so is any."""
        run = self._records.get(channel, (0, 0))[1]
        if 8 * run >= 7 * age:
            self.constant.add(channel)
        elif run:
            self._set_longest(channel, run)

    def _set_longest(self, channel: int, run: float) -> None:
        kernels.current().put(self.runs, LONGEST, channel, run)
        if channel in self.stuck:
            self.stuck.remove(channel)
            self._watcher.regroup()

    def _patience(self, channel: int) -> float:
        return max(LEAST_ROWS, _PATIENCE * kernels.current().get(self.runs, LONGEST, channel))

    def _extend_run(self, channel: int) -> None:
        watcher, value = self._watcher, self._last[channel]
        run = int(kernels.current().get(self.runs, _PRESENT, channel))
        if run < GROUP:
            self._set_longest(channel, GROUP - 1)  # a channel that moves this often has shown its steps
        elif value - value == 0:
            self._records[channel] = value, run
            exempt = watcher.left or channel in self.constant or channel in self.stuck
            if not exempt and run >= self._patience(channel):
                self.stuck.add(channel)
                watcher.tell("stuck", channel, value=value)
                watcher.regroup()

    def _end_run(self, channel: int) -> None:
        value, run = self._records.pop(channel)
        if channel in self.stuck:
            self._watcher.tell("unstuck", channel)
            run = min(run, int(self._patience(channel)))
        self._set_longest(channel, max(run, kernels.current().get(self.runs, LONGEST, channel)))
        self.steps[channel] = self.steps[channel] or coarsest(value)
        self._probes[channel] = value, _PROBE_ROWS

    def _probe(self, rows: "Rows", channel: int) -> None:
        (before, left), least = self._probes.pop(channel), self.steps[channel]
        for reading in column(rows, self._watcher.n_channels, channel):
            if reading != before:
                least, before = min(least, abs(reading - before)), reading
        if left > rows.count:
            self._probes[channel] = before, left - rows.count
        self.steps[channel] = least
        self._watcher.resolve(channel)

    def _count_missing(self, rows: "Rows", missing: "list[int]") -> None:
        """A few gaps are bridged. A channel is lost in rows where over a quarter of the groups end in one."""
        watcher, before, groups = self._watcher, self.lost, rows.count // GROUP
        self.lost = {}
        for channel in missing:
            if 4 * len(column(rows, watcher.n_channels, channel, GROUP - 1, GROUP)) < 3 * groups:
                rows_before = before.get(channel, 0)
                self.lost[channel] = min(rows_before + rows.count, _MOST_ROWS)
                if rows_before < LEAST_ROWS <= self.lost[channel]:
                    watcher.tell("missing", channel)
        for channel, count in before.items():
            if count >= LEAST_ROWS and channel not in self.lost:
                watcher.tell("present", channel)
                if count * _NOTICEABLE > watcher.ranges.age:
                    watcher.unsettle()
        if set(before) != set(self.lost):
            watcher.regroup()
