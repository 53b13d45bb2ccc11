"""Keeps the monitor's events and their evidence, on the flash if need be, until a host has them."""

from isapca.platform.clock import MASK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from isapca.firmware.link import Link
    from isapca.firmware.seams import Table
    from isapca.firmware.storage import Storage

ENTRIES = 32
_PREFIX = "note."
_PATIENCE_MS = 5000  # a host that confirms within this spares the flash, and the samples that writing it costs
_REFILL_MS = 60_000  # after a burst of ENTRIES writes, the flash gets one each minute


class _Entry:
    def __init__(self, number: int, record: "Table | None" = None, made: int = 0) -> None:
        self.file = _PREFIX + str(number)
        self.record = record  # None once it is on the flash
        self.made = made
        self.start = self.end = -1  # its place in the outbox


class Journal:
    """`send` puts a note in the link's outbox. `boot` and `channels` are those of the stream that it goes into."""

    def __init__(
        self, link: "Link", storage: "Storage | None", ms: "Callable[[], int]", send: "Callable[[Table], None]"
    ) -> None:
        self.boot = self.channels = 0
        self._link, self._storage, self._ms, self._send = link, storage, ms, send
        stored = storage.numbered(_PREFIX) if storage else []
        self.entries = [_Entry(number) for number in stored]
        self._next = stored[-1] + 1 if stored else 0
        self._writes, self._refilled = ENTRIES, ms()

    def add(self, note: "Table") -> None:
        for entry in self.entries:
            if entry.record and "slots" in entry.record["note"] and "slots" in note:
                self._forget(entry)  # there is room in memory for one lot of evidence
                break
        if len(self.entries) >= ENTRIES:
            self._forget(self.entries[0])
        self.entries.append(
            _Entry(self._next, {"note": note, "boot": self.boot, "channels": self.channels}, self._ms())
        )
        self._next += 1
        self._offer(self.entries[-1])

    def tend(self) -> None:
        """Forgets, resends or stores one entry, if any needs it."""
        attached, box = self._link.attached, self._link.outbox
        for entry in self.entries:
            if entry.start >= box.lost and entry.end <= box.tail:
                return self._forget(entry)
            if attached and entry.start < box.lost and box.head - box.tail <= box.size >> 2:
                return self._offer(entry)
            if entry.record and self._storage and (not attached or (self._ms() - entry.made) & MASK > _PATIENCE_MS):
                return self._store(entry, entry.record, self._storage)

    def _offer(self, entry: _Entry) -> None:
        try:
            record = entry.record or (self._storage and self._storage.read(entry.file))
        except ValueError:
            record = None  # a newer version wrote it
        if not record or ("slots" in record["note"] and record["channels"] != self.channels):
            return self._forget(entry)
        if record["boot"] != self.boot or entry.start >= 0:
            record["note"]["boot"] = record["boot"]  # which also tells a host that it may have had this one
        entry.start = self._link.outbox.head
        self._send(record["note"])
        entry.end = self._link.outbox.head

    def _store(self, entry: _Entry, record: "Table", storage: "Storage") -> None:
        if earned := ((self._ms() - self._refilled) & MASK) // _REFILL_MS:
            self._writes, self._refilled = min(ENTRIES, self._writes + earned), self._ms()
        try:
            if self._writes:
                storage.write(entry.file, record)
                self._writes, entry.record = self._writes - 1, None
        except OSError:
            self._writes = 0

    def _forget(self, entry: _Entry) -> None:
        self.entries.remove(entry)
        try:
            if self._storage and not entry.record:
                self._storage.remove(entry.file)
        except OSError:
            pass  # it is sent again after the next start
