"""Keeps the monitor's events and their evidence, on the flash if need be, until a host has them."""

from isapca.sensors.clock import since

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.firmware.link import Link
    from isapca.firmware.storage import Storage

    Table = dict[str, Any]

ENTRIES = 32
_PREFIX = "note."
_PATIENCE_MS = 5000  # a host that confirms within this spares the flash, and the samples that writing it costs
_REFILL_MS = 60_000  # after a burst of ENTRIES writes, the flash gets one each minute


class _Entry:
    def __init__(self, number: int, note: "Table | None", boot: int = 0, channels: int = 0, made: int = 0) -> None:
        self.file = _PREFIX + str(number)
        self.note = note  # None once it is on the flash
        self.boot = boot
        self.channels = channels
        self.made = made
        self.start = self.end = -1  # its place in the outbox


class Journal:
    def __init__(self, link: "Link", storage: "Storage | None", clock: "Any") -> None:
        self._link = link
        self._storage = storage
        self._clock = clock
        numbers = [file[len(_PREFIX) :] for file in (storage.files() if storage else ()) if file.startswith(_PREFIX)]
        stored = sorted(int(number) for number in numbers if number.isdigit())
        self.entries = [_Entry(number, None) for number in stored]
        self._next = stored[-1] + 1 if stored else 0
        self._writes = ENTRIES
        self._refilled = clock.ms()

    def add(self, note: "Table", send: "Callable[[Table], None]", boot: int, channels: int) -> None:
        """`channels` is a checksum of the channels' names, without which evidence cannot be read."""
        for entry in self.entries:
            if entry.note and "slots" in entry.note and "slots" in note:
                self._forget(entry)  # there is room in memory for one lot of evidence
                break
        if len(self.entries) >= ENTRIES:
            self._forget(self.entries[0])
        self.entries.append(_Entry(self._next, note, boot, channels, self._clock.ms()))
        self._next += 1
        self._send(self.entries[-1], note, send)

    def tend(self, send: "Callable[[Table], None]", boot: int, channels: int) -> None:
        """Forgets, resends or stores one entry, if any needs it."""
        link, box = self._link, self._link.outbox
        for entry in self.entries:
            if entry.start >= box.lost and entry.end <= box.tail:
                return self._forget(entry)
            if link.attached and entry.start < box.lost and box.head - box.tail <= box.size >> 2:
                return self._resend(entry, send, boot, channels)
            if (
                entry.note
                and self._storage
                and (not link.attached or since(self._clock.ms(), entry.made) > _PATIENCE_MS)
                and self._may_write()
            ):
                return self._store(entry, self._storage)

    def _send(self, entry: _Entry, note: "Table", send: "Callable[[Table], None]") -> None:
        entry.start = self._link.outbox.head
        send(note)
        entry.end = self._link.outbox.head

    def _resend(self, entry: _Entry, send: "Callable[[Table], None]", boot: int, channels: int) -> None:
        record = _record(entry)
        if not entry.note and self._storage:
            try:
                record = self._storage.read(entry.file) or record
            except ValueError:
                pass  # a newer version wrote it
        note = record["note"]
        if not note or ("slots" in note and record["channels"] != channels):
            return self._forget(entry)
        if record["boot"] != boot:
            note["boot"] = record["boot"]
        self._send(entry, note, send)

    def _may_write(self) -> bool:
        now = self._clock.ms()
        earned = abs(since(now, self._refilled)) // _REFILL_MS
        if earned:
            self._writes, self._refilled = min(ENTRIES, self._writes + earned), now
        return self._writes > 0

    def _store(self, entry: _Entry, storage: "Storage") -> None:
        try:
            storage.write(entry.file, _record(entry))
            self._writes -= 1
            entry.note = None
        except OSError:
            self._writes = 0

    def _forget(self, entry: _Entry) -> None:
        self.entries.remove(entry)
        if self._storage and not entry.note:
            try:
                self._storage.remove(entry.file)
            except OSError:
                pass  # it is sent again after the next start


def _record(entry: _Entry) -> "Table":
    return {"note": entry.note, "boot": entry.boot, "channels": entry.channels}
