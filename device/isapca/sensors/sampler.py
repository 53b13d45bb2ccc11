"""Takes a row in every slot of a fixed schedule, and hands the rows out in blocks."""

from array import array

from isapca.platform import collect
from isapca.platform.clock import HALF, MASK, after, since
from isapca.rows import Rows
from isapca.sensors.source import NAN, Notices

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.platform.clock import Clock
    from isapca.sensors.source import Source

    Gaps = tuple[tuple[int, int], ...]

EARLIER_ROWS = 8  # kept from before the block, as evidence for an alarm

_STOPPED = 0
_SETTLING = 1
_RUNNING = 2
_FIRST_RETRY_MS = 50
_LONGEST_RETRY_MS = 10000
_PATIENCE_MS = 20
_LONGEST_GRACE_MS = 10
_LONGEST_LEAD_MS = 2000  # for which the first row waits for a first reading
_USUAL_BLOCK, _NARROW = 32, 16  # rows, and channels
# Milliseconds of work whose garbage a heap holds, however hard the work, and if it is ordinary. Sleep does not count.
_COLLECTING_MS, _UNCOLLECTED_MS = 50, 400
_LONGEST_IDLE_MS = 20  # the caller has commands to answer


class Sampler:
    """Call `poll` at least once a period, from anywhere, and `take` from the main loop.

    A row belongs to the slot in which its sensors were read. So that a garbage collection leaves no gap, they may
    still be read for 10 ms after its end, but one period at most; `late` counts such rows. A slot with no poll by then,
    or that found the buffer full, has no row: it is counted in `missed`, shows in `Rows.gaps`, and is in `events`.
    """

    collects = True

    def __init__(
        self, sources: "list[Source]", clock: "Clock", rate: float, block_rows: int = 32, max_wait: float = 2
    ) -> None:
        self.sources = sources
        self.clock = clock
        self.block_rows = block_rows
        self.names = sources[0].names if len(sources) == 1 else [name for s in sources for name in s.names]
        self.units = sources[0].units if len(sources) == 1 else [unit for s in sources for unit in s.units]
        self.weights = _weights(sources)
        self.events: list[dict[str, Any]] = []  # for the caller to drain
        self.slot = 0  # the next one
        self.missed = self.late = self._collected = self._pause = 0

        # Whole milliseconds and the microseconds over, so that the schedule is exact and needs no long integers.
        self._step_ms, self._step_us = divmod(round(1000000 / rate), 1000)
        self.period = self._step_ms / 1000 + self._step_us / 1000000
        self.limit_wait(max_wait)
        self._grace_ms = min(self._step_ms, _LONGEST_GRACE_MS)
        self._ms = clock.ms
        self._due = self._due_us = 0
        self._wake = clock.ms() & MASK
        self._started = False
        self._notices = Notices()
        self._all_notices = [self._notices] + [source.notices for source in sources]

        width = self._width = len(self.names)
        self._row = _floats(width)
        # The earlier rows, the block and those that follow it. Its `count` is where the next row goes.
        self._held = Rows(_floats(buffer_rows(rate, block_rows, width) * width), EARLIER_ROWS, -EARLIER_ROWS)
        self._block = Rows(self._row, 0)
        self._taken = self._earlier = 0
        at = 0
        for source in sources:
            source.values = self._row[at : at + len(source.names)]
            source.every = max(1, int(rate / source.rate + 0.5)) if source.rate else 1
            at += len(source.names)
        self.slowest = max([max(source.every, int(rate * source.holds)) for source in sources])  # rows to a new reading
        for channel in range(width):
            self._row[channel] = NAN

    def limit_wait(self, seconds: float) -> None:
        """How long a row may wait for its block to fill."""
        self._patience = int(min(seconds / self.period, MASK))  # in slots

    def lost_sensors(self) -> "list[str]":
        return [source.name for source in self.sources if source.lost]

    def poll(self) -> None:
        """Does whatever is due. Returns at once if nothing is."""
        if (self._ms() - self._wake) & MASK < HALF:
            self._work()

    def idle(self) -> None:
        """Sleeps until something is due, or for 20 ms."""
        wait = since(self._wake, self._ms())
        if wait > 0:
            wait = min(wait, _LONGEST_IDLE_MS)
            self.clock.sleep(wait)
            self._collected = after(self._collected, wait - 1)  # a sleep may end early within its last tick

    def due_in(self) -> int:
        """Milliseconds until `slot` begins; negative if it has."""
        return since(self._due, self._ms()) if self._started else 0

    def take(self, force: bool = False) -> "Rows | None":
        """The next block if it is full or has waited long enough; with `force`, any rows there are.

        It is valid until the next call. This is also when `events` fills.
        """
        if self._taken:
            self._release()
        self._gather_events(force)
        count = self._held.count - EARLIER_ROWS
        if count >= self.block_rows:
            count = self.block_rows
        elif not (count and (force or self.slot - self._held.slot_of(EARLIER_ROWS) > self._patience)):
            return None
        self._taken = count
        return self._cut(EARLIER_ROWS, count, self._block)

    def before(self) -> Rows:
        """Up to 8 rows that came before the block that `take` gave last."""
        return self._cut(EARLIER_ROWS - self._earlier, self._earlier, Rows(self._row, 0))

    def _gather_events(self, force: bool) -> None:
        """Every turn of the loop calls this. MicroPython would allocate the frame of any larger function."""
        for notices in self._all_notices:
            if notices.waiting:
                self._pass_on(notices, force)

    def _pass_on(self, notices: Notices, force: bool) -> None:
        notices.release(self._ms(), self.events, force)

    def _cut(self, first: int, count: int, rows: Rows) -> Rows:
        held = self._held
        rows.values = held.values[first * self._width : (first + count) * self._width]
        rows.count, rows.slot, rows.gaps = count, held.slot_of(first), held.gaps and _within(held.gaps, first, count)
        return rows

    def _release(self) -> None:
        held, taken = self._held, self._taken
        held.slot = held.slot_of(taken)
        held.gaps = held.gaps and _within(held.gaps, taken, held.count)
        held.count -= taken
        held.values[: held.count * self._width] = held.values[taken * self._width : (taken + held.count) * self._width]
        self._earlier = min(self._earlier + taken, EARLIER_ROWS)
        self._taken = 0

    def _work(self) -> None:
        if not self._started:
            self._begin()
        now = self._ms()
        if (now - self._due) & MASK < HALF:
            self._sample(now)
            if self.collects and (now - self._collected) & MASK > _COLLECTING_MS:
                now = self._collect()
            if (now - self._due) & MASK < HALF:
                self._sample(self._ms())  # that row was late, or the pause long, and the next is due already
        wake = self._due
        for source in self.sources:
            if source.background or source.state != _RUNNING:
                now = self._ms()
                late = (now - source.wake) & MASK
                # A row that is due comes first, but not for long: rows may be due all the time.
                if late < HALF and (late > _PATIENCE_MS or (now - self._due) & MASK >= HALF):
                    self._tend(source, now)
                if (source.wake - wake) & MASK >= HALF:
                    wake = source.wake
        self._wake = wake

    def _collect(self) -> int:
        """Just after a row, the pause is least likely to cost one. A full heap would force one at any time.

        Returns the time after it.
        """
        now, slack = self._ms(), self.due_in() + self._step_ms + self._grace_ms
        if slack > self._pause or (now - self._collected) & MASK > _UNCOLLECTED_MS:
            collect()
            self._collected = self._ms()
            self._pause = (self._collected - now) & MASK
        return self._ms()

    def _begin(self) -> None:
        """The schedule starts at the first poll, once the sensors have settled, so that booting misses no slot."""
        self._started = True
        for source in self.sources:
            self._tend(source, self._ms())
        now = self._ms()
        waits = [since(s.wake, now) + min(s.lead_ms, _LONGEST_LEAD_MS) for s in self.sources if s.state == _SETTLING]
        self._due = after(now, max([0] + waits))

    def _sample(self, now: int) -> None:
        late = ((now - self._due) & MASK) - self._grace_ms
        # The slots whose end, rounded down to a tick, and grace have passed.
        if late >= self._step_ms and (
            passed := (late * 1000 + 999 - self._due_us) // (self._step_ms * 1000 + self._step_us)
        ):
            self._miss(passed)
        held = self._held
        at = held.count * self._width
        if at == len(held.values):
            return self._miss(1)
        self._read(now)
        held.values[at : at + self._width] = self._row
        held.count += 1
        self._advance(1)
        if (now - self._due) & MASK < HALF:
            self.late += 1

    def _read(self, now: int) -> None:
        for source in self.sources:
            source.slot = self.slot
            if source.state == _SETTLING and (now - source.wake) & MASK < HALF:
                source.state = _RUNNING
            if source.state == _RUNNING and source.slot >= source.next_slot:
                source.next_slot, source.slot_ms = source.slot + source.every, self._due
                try:
                    source.read(now)
                except Exception as error:
                    self._stop(source, error)

    def _miss(self, count: int) -> None:
        held = self._held
        earlier = held.gaps[-1][1] if held.gaps and held.gaps[-1][0] == held.count else 0
        held.gaps = (held.gaps[:-1] if earlier else held.gaps) + ((held.count, earlier + count),)
        self.missed += count
        self._notices.add({"kind": "missed", "slot": self.slot, "count": count})
        self._advance(count)

    def _advance(self, count: int) -> None:
        us = self._due_us + count * self._step_us
        self._due = (self._due + count * self._step_ms + us // 1000) & MASK
        self._due_us = us % 1000
        self.slot += count

    def _tend(self, source: "Source", now: int) -> None:
        try:
            if source.state == _STOPPED:
                wait = source.start()
                source.state = _SETTLING
                source.next_slot = 0
            else:
                source.state = _RUNNING
                wait = source.service(now) if source.background else 0
            source.wake = after(self._ms(), wait)
        except Exception as error:
            self._stop(source, error)

    def _stop(self, source: "Source", error: Exception) -> None:
        """Any exception counts, because a third party's driver may raise anything and the other sensors must go on."""
        source.lose(str(error) if type(error) is OSError else "%s: %s" % (type(error).__name__, error))
        now = self._ms()
        again = 0 <= since(now, source.failed_at) < 3 * _LONGEST_RETRY_MS
        source.retry_ms = min(max(2 * source.retry_ms * again, _FIRST_RETRY_MS), _LONGEST_RETRY_MS)
        source.failed_at = now
        source.state = _STOPPED
        source.wake = after(now, source.retry_ms)


def buffer_rows(rate: float, block_rows: int, width: int) -> int:
    """The earlier rows, the block, and those that arrive meanwhile: 8 at least, and else as many as a slow block needs.

    The slowest is a model's first. Narrow rows cost little, so they get room for that even on CircuitPython.
    """
    rows = max(block_rows, _USUAL_BLOCK)
    most, seconds = (2 * rows, 0.025 * rows) if width <= _NARROW else (rows // 2, max(0.015 * rows, 0.045 * width))
    return EARLIER_ROWS + block_rows + min(most, max(8, 2 + int(seconds * rate)))


def _within(gaps: "Gaps", first: int, count: int) -> "Gaps":
    return tuple([(row - first, missed) for row, missed in gaps if first < row < first + count])


def _floats(count: int) -> "Any":
    # Built from a range, whose length is known, the array is allocated once and without a copy beside it.
    return memoryview(array("f", range(count)))


def _weights(sources: "list[Source]") -> "array[float] | None":
    """A factor for each scaled channel, so that a source's share of the variance is its weight, whatever its width."""
    shares = [source.weight / len(source.names) for source in sources]
    most = max(shares)
    if min(shares) == most:
        return None
    return array("f", [(share / most) ** 0.5 for source, share in zip(sources, shares) for _ in source.names])
