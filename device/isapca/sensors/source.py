"""What the sampler asks of a sensor, and how a sensor reports trouble."""

from isapca.platform.clock import since

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

NAN = float("nan")
_FIRST_HOLD_MS, _LONGEST_HOLD_MS = 250, 60000
_LONGEST_REASON = 160


class Notices:
    """Events that may repeat without end, merged so that they do not flood the link.

    The first event leaves at once. While more keep coming they leave ever more rarely, with their counts added.
    """

    def __init__(self) -> None:
        self.waiting: list[dict[str, Any]] = []
        self._sent = 0
        self._hold_ms = 0

    def add(self, event: "dict[str, Any]") -> None:
        for earlier in self.waiting:
            if earlier["kind"] == event["kind"]:
                event["count"] += earlier["count"]
                self.waiting.remove(earlier)
                break
        self.waiting.append(event)

    def release(self, now: int, events: "list[dict[str, Any]]", force: bool) -> None:
        quiet = since(now, self._sent)
        if force or not 0 <= quiet < self._hold_ms:
            calm = not 0 <= quiet < 2 * _LONGEST_HOLD_MS
            self._hold_ms = _FIRST_HOLD_MS if calm else min(2 * self._hold_ms + _FIRST_HOLD_MS, _LONGEST_HOLD_MS)
            self._sent = now
            events.extend(self.waiting)
            self.waiting.clear()


class Source:
    """Some channels of the row. A subclass writes its latest readings to `values`, where they stay until the next.

    Any exception from `start`, `read` or `service` marks the channels as missing, and the sampler calls `start` again
    later. None of the three may wait for the sensor.
    """

    values: "Any"  # this source's part of the row, a float32 memoryview that the sampler hands over
    background = False  # whether `service` is to be called
    holds = 0  # seconds for which the sensor itself repeats a reading
    lead_ms = 0  # how long before a row its reading must begin

    def __init__(self, table: "dict[str, Any]", names: "list[str]", units: "Sequence[str] | None" = None) -> None:
        prefix = table.get("name")
        self.name: str = prefix or table.get("type", "sensor")
        self.names = [prefix + "_" + name for name in names] if prefix else names
        self.units = units or [""] * len(names)
        self.rate: float | None = table.get("rate")  # reads a second; None is once a row
        self.weight: float = table.get("weight", 1)
        self.notices = Notices()
        self.lost = False
        # The rest is the sampler's bookkeeping.
        self.slot = self.slot_ms = 0  # that of the latest read, and when it began
        self.every = 1
        self.next_slot = 0
        self.wake = 0
        self.state = 0
        self.retry_ms = 0
        self.failed_at = 0

    def start(self) -> int:
        """Sets the sensor up. Returns the milliseconds until its readings are valid."""
        return 0

    def read(self, now: int) -> None:
        """Brings `values` up to date for the row that is being taken, and calls `found` if the sensor answered."""

    def service(self, now: int) -> int:
        """Does a little of the work between rows. Returns the milliseconds until it wants to be called again."""
        raise NotImplementedError

    def note(self, kind: str, count: int = 1, **details: "Any") -> None:
        self.notices.add(dict(details, kind=kind, slot=self.slot, sensor=self.name, count=count))

    def lose(self, reason: str, channels: "Sequence[int] | None" = None) -> None:
        """Marks some channels, or all, as missing."""
        for channel in range(len(self.names)) if channels is None else channels:
            self.values[channel] = NAN
        if not self.lost:
            self.lost = True
            self.note("sensor_lost", reason=reason[:_LONGEST_REASON])

    def found(self) -> None:
        if self.lost:
            self.lost = False
            self.note("sensor_back")
