"""Keeps the monitor's events and their evidence, on the flash if need be, until a host has them."""

from isapca.sensors.clock import since

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.firmware.node import Node

    Table = dict[str, Any]

ENTRIES = 32
_PATIENCE_MS = 5000  # a host that confirms within this spares the flash, and the samples that writing it costs
_REFILL_MS = 60_000  # after a burst of ENTRIES writes, the flash gets one each minute


class _Entry:
    def __init__(self, number: int, record: "Table | None" = None, made: int = 0) -> None:
        self.file = "note.%d" % number
        self.record = record  # None once it is on the flash
        self.made = made
        self.start = self.end = -1  # its place in the outbox


class Journal:
    def __init__(self, node: "Node") -> None:
        self._node, self._storage, self._ms = node, node.storage(), node.hardware.clock.ms
        files = self._storage.files() if self._storage else ()
        stored = sorted([int(file[5:]) for file in files if file.startswith("note.") and file[5:].isdigit()])
        self.entries = [_Entry(number) for number in stored]
        self._next = stored[-1] + 1 if stored else 0
        self._writes, self._refilled = ENTRIES, self._ms()

    def add(self, note: "Table") -> None:
        for entry in self.entries:
            if entry.record and "slots" in entry.record["note"] and "slots" in note:
                self._forget(entry)  # there is room in memory for one lot of evidence
                break
        if len(self.entries) >= ENTRIES:
            self._forget(self.entries[0])
        record = {"note": note, "boot": self._node.boot, "channels": self._node.channels}
        self.entries.append(_Entry(self._next, record, self._ms()))
        self._next += 1
        self._send(self.entries[-1], record)

    def tend(self) -> None:
        """Forgets, resends or stores one entry, if any needs it."""
        attached, box = self._node.link.attached, self._node.link.outbox
        for entry in self.entries:
            if entry.start >= box.lost and entry.end <= box.tail:
                return self._forget(entry)
            if attached and entry.start < box.lost and box.head - box.tail <= box.size >> 2:
                return self._send(entry, entry.record or self._read(entry))
            if entry.record and self._storage and (not attached or since(self._ms(), entry.made) > _PATIENCE_MS):
                return self._store(entry)

    def _send(self, entry: _Entry, record: "Table | None") -> None:
        node = self._node
        if not record or ("slots" in record["note"] and record["channels"] != node.channels):
            return self._forget(entry)
        if record["boot"] != node.boot:
            record["note"]["boot"] = record["boot"]
        entry.start = node.link.outbox.head
        node.pipeline.send_note(record["note"])
        entry.end = node.link.outbox.head

    def _read(self, entry: _Entry) -> "Table | None":
        try:
            return self._storage.read(entry.file)
        except ValueError:
            return None  # a newer version wrote it

    def _store(self, entry: _Entry) -> None:
        earned = abs(since(self._ms(), self._refilled)) // _REFILL_MS
        if earned:
            self._writes, self._refilled = min(ENTRIES, self._writes + earned), self._ms()
        try:
            if self._writes:
                self._storage.write(entry.file, entry.record)
                self._writes, entry.record = self._writes - 1, None
        except OSError:
            self._writes = 0

    def _forget(self, entry: _Entry) -> None:
        self.entries.remove(entry)
        try:
            if not entry.record:
                self._storage.remove(entry.file)
        except OSError:
            pass  # it is sent again after the next start
