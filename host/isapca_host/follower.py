"""Reads one board: puts its items on the wall clock, and records its bytes before the board may forget them."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from isapca_host.board import Board
from isapca_host.clocks import Reading, corrected, first_clock
from isapca_host.errors import UserError
from isapca_host.items import Block, Item, Schema
from isapca_host.recording import Recorder
from isapca_host.rotation import RotatingRecorder
from isapca_host.timeline import Clock, Timeline

READING_SECONDS = 5
# A block is at least this fresh, now and then, when it is read.
ARRIVAL_SECONDS = 0.02
KEPT_BEFORE_SCHEMA = 1 << 20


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
        self.recorder: Recorder | RotatingRecorder | None = None
        self._board, self._open_recorder, self._listen_only = board, open_recorder, listen_only
        self._timeline = Timeline()
        self._early: bytes | None = b""
        self._readings: dict[int, Reading] = {}
        self._read_at = -math.inf
        self._soonest: Reading | None = None
        self._placed: dict[int, float] = {}

    def read(self, timeout: float) -> list[Item]:
        raw, items = self._board.read(timeout)
        if self._early is not None:
            raw = self._early = self._early[-KEPT_BEFORE_SCHEMA:] + raw
            if self._board.schema is None:
                return []
            self._early, self.recorder = None, self._open_recorder(self._board.schema)
        if items:
            self._keep_time(items)
        if self.recorder and raw:
            self.recorder.write(raw)
        return [self._timeline.place(item) for item in items]

    def close(self) -> None:
        if self.recorder:
            self.recorder.close()

    def _keep_time(self, items: list[Item]) -> None:
        now, clocks = time.time(), self._timeline.clocks
        newest = {item.schema.boot: float(item.times[-1]) for item in items if isinstance(item, Block)}
        arrivals = [Reading(boot, seconds, now - ARRIVAL_SECONDS, now) for boot, seconds in newest.items()]
        started = [item.boot for item in items if isinstance(item, Schema) and item.boot not in clocks]
        # The wall clock goes on while the laptop sleeps, and the monotonic clock may not.
        due = abs(now - self._read_at) >= READING_SECONDS
        readings = self._heard(arrivals, due) if self._listen_only else self._asked() if due or started else []
        for reading in readings:
            previous, placed = self._readings.get(reading.boot), self._placed.get(reading.boot, 0.0)
            self._adopt(
                corrected(clocks[reading.boot], previous, reading, placed) if previous else first_clock(reading)
            )
            self._readings[reading.boot] = reading
        # Without an answer, all there is to go on is when the rows came, or that a board with none has just started.
        for reading in arrivals + [Reading(boot, 0, now, now) for boot in started]:
            if reading.boot not in clocks:
                self._adopt(first_clock(reading))
        self._placed = newest or self._placed
        self._readings = {boot: reading for boot, reading in self._readings.items() if boot in clocks}

    def _adopt(self, clock: Clock) -> None:
        if clock != self._timeline.clocks.get(clock.boot):
            self._timeline.add(clock)
            if self.recorder:
                self.recorder.clock(clock)

    def _asked(self) -> list[Reading]:
        asked, answer = time.time(), {}
        with suppress(UserError, ValueError):
            answer = dict([self._board.clock()])
        self._read_at = time.time()
        return [Reading(boot, seconds, asked, self._read_at) for boot, seconds in answer.items()]

    def _heard(self, arrivals: list[Reading], due: bool) -> list[Reading]:
        for arrival in arrivals:
            if not self._soonest or self._soonest.boot != arrival.boot or arrival.offset < self._soonest.offset:
                self._soonest = arrival
        if not self._soonest or (self._soonest.boot in self._readings and not due):
            return []
        reading, self._soonest, self._read_at = self._soonest, None, time.time()
        return [reading]
