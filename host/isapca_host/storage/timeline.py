"""Turns a board's own times into wall-clock times, or into the times of the file that was replayed."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from isapca_host.items import Block, Event, Evidence, Gap, Item, Schema

KEPT_FILE_TIMES = 1 << 20
KEPT_BOOTS = 64


@dataclass(frozen=True)
class Clock:
    """Unix time is board time plus an offset, which moves from `first` at board time `start` to `last` at `end`."""

    boot: int
    start: float
    end: float
    first: float
    last: float

    def unix(self, seconds: np.ndarray | float) -> np.ndarray:
        return np.add(seconds, np.interp(seconds, (self.start, self.end), (self.first, self.last)))


@dataclass(frozen=True)
class FileTimes:
    """A replayed file's own times for its rows from slot `first` on: Unix time if `dated`."""

    first: int
    times: np.ndarray
    dated: bool

    @property
    def end(self) -> int:
        return self.first + len(self.times)


class Timeline:
    """Places one board's items. A live stream and its recording add the same notes, so both get the same times."""

    def __init__(self) -> None:
        self.dated = False
        self.clocks: dict[int, Clock] = {}
        self._boot = -1
        self._file_times: deque[FileTimes] = deque()

    def add(self, note: Clock | FileTimes) -> None:
        if isinstance(note, Clock):
            self.dated = True
            self.clocks.pop(note.boot, None)
            self.clocks[note.boot] = note
            if len(self.clocks) > KEPT_BOOTS:
                del self.clocks[next(iter(self.clocks))]
        else:
            self.dated = note.dated
            self._file_times.append(note)
            if len(self._file_times) > 2 and self._file_times[1].first < note.first - KEPT_FILE_TIMES:
                self._file_times.popleft()

    def place(self, item: Item) -> Item:
        """Changes the item's times in place."""
        if isinstance(item, Schema):
            self._boot = item.boot
        elif isinstance(item, Block | Evidence):
            item.times = self._times(item, item.slots, item.times)
        elif isinstance(item, Event | Gap):
            item.time = float(self._times(item, np.array([item.slot]), np.array([item.time]))[0])
        return item

    def _times(self, item: Item, slots: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        if self._file_times:
            # What ends a file has the slot after its last row.
            return self._from_file(
                slots if isinstance(item, Block) else np.minimum(slots, self._file_times[-1].end - 1)
            )
        if self._boot not in self.clocks:
            return seconds
        if isinstance(item, Event | Evidence) and item.uncertain:
            if item.boot in self.clocks:
                return self.clocks[item.boot].unix(seconds)
            # Nobody knows how long the board was off, only that this was over by the time it started again.
            seconds = seconds - seconds[-1]
        return self.clocks[self._boot].unix(seconds)

    def _from_file(self, slots: np.ndarray) -> np.ndarray:
        """NaN where damage took a row's time."""
        placed = np.full(len(slots), np.nan)
        for note in reversed(self._file_times):
            if note.first <= slots[0] and slots[-1] < note.end:
                return note.times[slots - note.first]
            inside = (note.first <= slots) & (slots < note.end)
            placed[inside] = note.times[slots[inside] - note.first]
            if note.first <= slots[0]:
                break
        return placed
