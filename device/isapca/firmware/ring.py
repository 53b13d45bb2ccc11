"""Frames on the flash, for a host that stays away. A board loads this only once it has some to put there."""

import os

from isapca.firmware.outbox import FILE_PREFIX, PIECE, SEGMENT
from isapca.platform import SPREADS_WEAR
from isapca.platform.clock import MASK
from isapca.wire import frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from isapca.firmware.outbox import Outbox
    from isapca.firmware.storage import Storage

FILES = 16  # a full ring forgets one of these at a time
BLOCK = 4096  # what a flash erases at once
APPENDING = 2 * BLOCK  # what a write wears beside its own bytes: the file's last block, and the folder's
HOURS_AHEAD = 24 if SPREADS_WEAR else 240  # of wear that may be spent at once, so that a ring fills without a hole
_HOUR_MS = 3_600_000
_WRITE = 1024  # bytes between two chances to take a row
_SCHEMA, _LEAD = bytes((frames.SCHEMA, frames.VERSION)) + b'{"', 2  # how that frame opens, after a zero and a count
_SIZE = 6  # its place in what `os.stat` gives


class Ring:
    """`files` has each file's first position and its end, oldest first. A file is named after the first.

    Files hold the wire's bytes and nothing else, so a power cut can only leave a last frame that fails its CRC. Each
    begins where a host can start decoding. Positions go on from the newest file after a power cut.

    Every block of `space` may be erased once an hour, which a flash of 100,000 cycles bears for eleven years. Past that
    the ring waits for the next hour. Where every write wears the same blocks, that is one write an hour.

    `before_deleting` is called when a host has made a file needless.
    """

    def __init__(
        self,
        box: "Outbox",
        storage: "Storage",
        ms: "Callable[[], int]",
        space: int,
        before_deleting: "Callable[[], None]",
    ) -> None:
        self._box, self._storage, self._ms, self._before_deleting = box, storage, ms, before_deleting
        self.files = sorted([[start, self._end(start)] for start in self._on_flash()])
        self.space = space + self.used()
        self._wear, self._credited = HOURS_AHEAD * self.space, ms()

    def used(self) -> int:
        return sum([(end - start) // BLOCK + 1 for start, end in self.files]) * BLOCK

    def resume(self) -> None:
        """At a power-up, before any frame is made."""
        box = self._box
        if self.files:
            box.tail = self.files[0][0]
            box.head = box.low = box.sent = box.stored = self.files[-1][1]

    def rested(self) -> bool:
        hours = ((self._ms() - self._credited) & MASK) // _HOUR_MS
        self._credited += hours * _HOUR_MS
        self._credited &= MASK
        self._wear = min(self._wear + hours * self.space, HOURS_AHEAD * self.space)
        return self._wear > 0

    def keep(self, share: float) -> None:
        """Copies a piece of what only memory holds. The ring takes up to `share` of the space."""
        box, files, most = self._box, self.files, int(share * self.space)
        start = max(box.tail, box.stored, box.low)
        end = cut = box.frames_end(start + PIECE)
        if not files or start != box.stored:
            cut = start
        elif start - files[-1][0] > max(most // FILES, PIECE):
            cut = min([place for place in box.starts if place >= start] + [end])
        while files and self.used() + end - start + 2 * BLOCK > most:
            box.lost = max(box.lost, files[0][1])
            box.release(files[0][1])
            cut = cut if files else start
        self._wear -= end - start + APPENDING if SPREADS_WEAR else self.space
        if start < cut:
            self._append(start, cut)
        if cut < end:
            files.append([cut, cut])
            self._append(cut, end)

    def take(self) -> bytes:
        box = self._box
        start, end = [file for file in self.files if file[1] > box.sent][0]  # noqa: RUF015 (a generator costs more)
        at, data = max(start, box.sent), b""
        while not (whole := data.rfind(b"\0") + 1) and (more := self._read(start, at + len(data), SEGMENT)):
            data += more
        # What cannot be read goes as zeros, which a decoder skips. It counts the rows that it finds missing.
        data = data[:whole] or bytes(min(SEGMENT, end - at))
        box.sent = at + len(data)
        return data

    def start_before(self, position: int) -> int:
        """The last place up to `position`, in the oldest file, where a host can start decoding."""
        start = self.files[0][0]
        while position > start:
            at = max(start, position - SEGMENT)
            if (found := self._read(start, at, position - at + _LEAD + len(_SCHEMA)).rfind(_SCHEMA)) >= _LEAD:
                return at + found - _LEAD
            position = at
        return start

    def release(self) -> None:
        """Deletes the files that lie before the outbox's tail, and moves that over any hole."""
        box, files = self._box, self.files
        if files[0][1] <= box.tail:
            files[:] = [file for file in files if file[1] > box.tail]
            try:
                self._before_deleting()
                for start in self._on_flash():
                    if start not in [file[0] for file in files]:
                        self._storage.remove(_name(start))
            except OSError:
                pass  # they go with the next one, or are sent again after a restart
        if files:
            box.tail = max(box.tail, files[0][0])
        else:
            box.stored = 0

    def _append(self, start: int, end: int) -> None:
        box, file = self._box, self.files[-1]
        try:
            pieces = [box.between(at, min(at + _WRITE, end)) for at in range(start, end, _WRITE)]
            self._storage.write_pieces(_name(file[0]), pieces, "wb" if start == file[0] else "ab")
            file[1] = end
        finally:
            if file[0] == file[1]:
                self.files.pop()
        box.stored = end

    def _read(self, start: int, position: int, count: int) -> bytes:
        self._storage.poll()
        try:
            with open(self._storage.path(_name(start)), "rb") as file:
                file.seek(position - start)
                return file.read(count)
        except OSError:
            return b""

    def _on_flash(self) -> "list[int]":
        return self._storage.numbered(FILE_PREFIX)

    def _end(self, start: int) -> int:
        return start + int(os.stat(self._storage.path(_name(start)))[_SIZE])


def _name(start: int) -> str:
    return FILE_PREFIX + str(start)
