"""Sensors that are told to measure, and have the result some time later."""

from isapca.platform.clock import after, since
from isapca.sensors.source import Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from isapca.platform.seams import Table

    Steps = Iterator[int]

_MARGIN_MS = 30  # for the transfers, and for a loop that is busy when a step falls due
_IDLE_MS = 60000


class Converter(Source):
    """A subclass writes `measure` as a generator, which yields the milliseconds to wait while rows go on.

    Each measurement is timed to end just before the row that wants it. So it is fresh at any rate, and the chip
    rests in between and does not warm itself.
    """

    background = True
    takes_ms = 0  # for one measurement
    usual_rate: "float | None" = 1  # None is once a row

    def __init__(self, table: "Table", config: "Table", names: "list[str]", units: "Sequence[str] | None") -> None:
        super().__init__(table, names, units)
        self.rate = self.rate or self.usual_rate
        self.lead_ms = self.takes_ms + _MARGIN_MS
        self._period_ms = 1000 / (config.get("rate") or 20)

    def prepare(self) -> "Iterable[int]":
        """Sets the sensor up, and may yield as `measure` does."""
        raise NotImplementedError

    def measure(self) -> "Steps":
        """Ends with `report`, or with `lose` if the reading is damaged."""
        raise NotImplementedError

    def report(self, *values: float) -> None:
        for channel, value in enumerate(values):
            self.values[channel] = value
        self.found()

    def start(self) -> int:
        self._due: int | None = None
        self._steps: Steps | None = self._first()
        return self.service(0)

    def _first(self) -> "Steps":
        yield from self.prepare()
        yield 0  # `start` ends here at the latest, and `lead_ms` counts from there
        yield from self.measure()

    def read(self, now: int) -> None:
        overdue = self._due is not None
        self._due = after(self.slot_ms, max(0, int(self.every * self._period_ms) - self.lead_ms))
        if self._steps is None:
            if overdue:
                self._steps = self.measure()
            self.wake = after(now, 0)

    def service(self, now: int) -> int:
        if self._steps is None:
            wait = _IDLE_MS if self._due is None else since(self._due, now)
            if wait > 0:
                return wait
            self._due, self._steps = None, self.measure()
        for wait in self._steps:
            return wait and wait + 1  # a tick may be about to pass
        self._steps = None
        return 0
