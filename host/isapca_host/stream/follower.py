"""Reads one board: puts its items on the wall clock, and records its bytes before the board may forget them."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from isapca_host.errors import UserError
from isapca_host.items import Block, Item, Schema
from isapca_host.storage.recording import Recorder
from isapca_host.storage.rotation import RotatingRecorder
from isapca_host.storage.timeline import Clock, Timeline
from isapca_host.stream.board import Board
from isapca_host.stream.clocks import Reading, corrected, first_clock
from isapca_host.stream.receiver import Receipt

READING_SECONDS = 5
ARRIVAL_SECONDS = 0.02  # Now and then a block is at least this fresh when it is read.
HELD_BYTES = 1 << 20  # More than any board buffers in memory.


class Follower:
    """`open_recorder(schema)` is called once the board has said who it is, so a silent port leaves no empty file.

    A board that is only listened to cannot be asked the time. Then the blocks that arrive soonest stand in for it.
    """

    def __init__(
        self,
        board: Board,
        open_recorder: Callable[[Schema], Recorder | RotatingRecorder | None],
        listen_only: bool = False,
    ) -> None:
        self._board, self._open_recorder, self._listen_only = board, open_recorder, listen_only
        self._recorder: Recorder | RotatingRecorder | None = None
        self._timeline = Timeline()
        self._raw = b""
        self._items: list[Item] = []
        self._reading: Reading | None = None
        self._soonest: Reading | None = None
        self._read_at = -math.inf
        self._placed: dict[int, float] = {}
        self._receipts: list[Receipt] = []
        self.receipt = Receipt()  # for all that has been recorded and returned
        self.receipts: list[Receipt] = []  # for all up to each item that was last returned

    def read(self, timeout: float) -> list[Item]:
        raw, items = self._board.read(timeout, confirm=False)
        self._raw += raw
        self._items += items
        self._receipts += self._board.receipts
        self.receipts = []
        schema, clocks = self._board.schema, self._timeline.clocks
        if schema is None:
            self._raw = self._raw[-HELD_BYTES:]
            return []
        if not clocks and self._recorder is None:
            self._recorder = self._open_recorder(schema)
        if items:
            self._keep_time(items)
        # Rows of an earlier start that the board cannot date can be dated only once the last of them is here.
        if self._reading and schema.boot not in clocks and len(self._raw) < HELD_BYTES:
            return []
        return self.release()

    def release(self) -> list[Item]:
        """Records and places all that has been read. Call it once more after the last `read`."""
        raw, items, self._raw, self._items = self._raw, self._items, b"", []
        self.receipts, self._receipts = self._receipts, []
        newest, end = _newest(items), time.time()
        for boot in (item.boot for item in reversed(items) if isinstance(item, Schema)):
            # A start whose clock could not be read goes on until the next one begins, or until now.
            if boot not in self._timeline.clocks:
                self._adopt(first_clock(Reading(boot, newest.get(boot, 0), end, end)))
            end = float(self._timeline.clocks[boot].unix(0))
        if self._recorder and raw:
            self._recorder.write(raw)
        self._placed, self.receipt = newest or self._placed, self._board.receipt
        return [self._timeline.place(item) for item in items]

    def close(self) -> None:
        if self._recorder:
            self._recorder.close()

    def _keep_time(self, items: list[Item]) -> None:
        clocks, previous = self._timeline.clocks, self._reading
        # The wall clock goes on while the laptop sleeps, and the monotonic clock may not.
        due = abs(time.time() - self._read_at) >= READING_SECONDS
        started = any(isinstance(item, Schema) and item.boot not in clocks for item in items)
        if started:
            self._reading = self._soonest = None
        reading = self._heard(items, due) if self._listen_only else self._asked() if due or started else None
        if reading:
            self._reading = reading
            if previous and previous.boot == reading.boot:
                self._adopt(corrected(clocks[reading.boot], previous, reading, self._placed.get(reading.boot, 0)))
            else:
                self._adopt(first_clock(reading))
        if not self._listen_only and any(isinstance(item, Schema) and item.boot not in clocks for item in items):
            self._date_earlier_starts()

    def _date_earlier_starts(self) -> None:
        with suppress(UserError):
            backlog = self._board.backlog()
            for clock in backlog.clocks(self._timeline.clocks, time.time()) if backlog else ():
                self._adopt(clock)

    def _adopt(self, clock: Clock) -> None:
        if clock != self._timeline.clocks.get(clock.boot):
            self._timeline.add(clock)
            if self._recorder:
                self._recorder.clock(clock)

    def _asked(self) -> Reading | None:
        asked = time.time()
        try:
            return Reading(*self._board.clock(), asked, time.time())
        except (UserError, ValueError):
            return None
        finally:
            self._read_at = time.time()

    def _heard(self, items: list[Item], due: bool) -> Reading | None:
        now = time.time()
        for boot, seconds in _newest(items).items():
            arrival = Reading(boot, seconds, now - ARRIVAL_SECONDS, now)
            if not self._soonest or self._soonest.boot != boot or arrival.offset < self._soonest.offset:
                self._soonest = arrival
        if self._reading and not due:
            return None
        reading, self._soonest, self._read_at = self._soonest, None, now
        return reading


def _newest(items: list[Item]) -> dict[int, float]:
    """The board's time at the last row of each start."""
    return {item.schema.boot: float(item.times[-1]) for item in items if isinstance(item, Block)}
