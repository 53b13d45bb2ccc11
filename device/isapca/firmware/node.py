"""The firmware's loop. A board and the simulator differ only in the parts that they hand it."""

import os

from isapca.firmware.backlog import Backlog
from isapca.firmware.control import CLOCK, PART_SIZE, REPLY, TIME_SIZE
from isapca.firmware.journal import Journal
from isapca.firmware.link import Link
from isapca.firmware.requests import Requests
from isapca.packing import pack
from isapca.platform.clock import MASK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.firmware.seams import RowSource, Table
    from isapca.firmware.storage import Storage
    from isapca.platform.seams import Console, Output, Outputs
    from isapca.rows import Rows

_WRITES_A_TURN = 8  # so that a backlog leaves time for blocks
_ABANDONED_MS = 20_000  # a reply that nobody fetches may hold a copy of the model


class Node:
    """`open_sampler(settings)` gives the rows, and `obey(node, request)` answers the host.

    `assembly` gives the node a pipeline. Without one, `serve` still answers the host, and tells it the `fault`.
    """

    def __init__(
        self,
        open_sampler: "Callable[[Table], RowSource]",
        obey: "Callable[[Node, Table], Table]",
        hardware: "Outputs",
        console: "Console",
        storage: "Storage | None" = None,
        board: str = "board",
    ) -> None:
        self.open_sampler, self._obey, self.hardware, self.storage, self.board = (
            open_sampler,
            obey,
            hardware,
            storage,
            board,
        )
        self.about: Table = {"id": board}  # what its schema says beside its name, which another board may share
        self.pipeline: Any = None  # a `Pipeline`, while the node runs
        self.network: Any = None  # a `Network`, on a board that has one
        self.table: Any = None  # the monitor's largest buffer, kept for the next monitor
        self.alarm_pin: Output | None = None
        self.config: Table = {}
        self.settings: Table = {}
        self.fault: str | None = None
        self.storage_fault: str | None = None
        self.flashed = 0  # the config file's checksum
        self.checkpoint_slot = self.checkpoint_rows = self._asked = 0
        self._ms = hardware.clock.ms
        self._requests = Requests(self._reply)
        self.link = Link(console, self._ms, fresh_number(), self.answer)
        self.journal = Journal(self.link, storage, self._ms, lambda note: self.pipeline.send_note(note))
        self.backlog = Backlog(self.link, storage, self._ms, self.storage_failed)
        if storage:
            storage.poll = self.poll

    def step(self) -> bool:
        """One turn of the loop. Says whether there was anything to do."""
        busy = self.serve()
        if not self.pipeline:
            return busy
        sampler = self.pipeline.sampler
        if rows := sampler.take():
            self._process(rows)
        while sampler.events:
            self.pipeline.send_note(sampler.events.pop(0))
        return busy or rows is not None

    def _process(self, rows: "Rows") -> None:
        if self.link.restart_due():
            self.pipeline.encoder.restart()
        for note in self.pipeline.process(rows, self.link.outbox.size >> 1):  # scales, watches, learns and encodes
            self._note(note)
        if self.network:
            self.network.see(rows)
        if self.alarm_pin:
            self.alarm_pin(bool(self.pipeline.monitor and self.pipeline.monitor.alarm))
        self.backlog.tend(rows.slot + rows.count, rows.slot >= self.checkpoint_slot > 0)
        if rows.slot >= self.checkpoint_slot:
            self.checkpoint()
        if self._requests.number >= 0 and (self._ms() - self._asked) & MASK > _ABANDONED_MS:
            self._requests.forget()

    def serve(self) -> bool:
        """Listens to the host, and writes as much as the console takes without waiting."""
        self.poll()
        busy = self.link.listen()
        if self.fault:
            self.link.complain(self.fault)
        elif self.journal.entries and self.pipeline:
            self.journal.tend()
        for _ in range(_WRITES_A_TURN):
            if not self.link.pump():
                break
            busy = True
            self.poll()
        return busy

    def poll(self) -> None:
        if self.pipeline:
            self.pipeline.sampler.poll()

    def idle(self) -> None:
        if self.link.busy() or not self.pipeline:
            self.hardware.clock.sleep(1)
        else:
            self.pipeline.sampler.idle()

    def flush(self) -> None:
        """Sends the rows that do not yet fill a block."""
        if rows := self.pipeline.sampler.take(True):
            self._process(rows)
        for note in self.pipeline.last_notes():
            self._note(note)

    def fail(self, error: Exception) -> None:
        self.pipeline = None
        self.fault = describe(error)

    def checkpoint(self) -> None:
        """A flash that is full or read-only is reported once, and tried again at the next checkpoint."""
        self.checkpoint_slot = self.pipeline.sampler.slot + self.checkpoint_rows
        try:
            # Each part is a record of its own, so that only one is in memory at a time.
            for name, part in ("model", self.pipeline.pca), ("monitor", self.pipeline.monitor):
                if part and self.storage:
                    state = part.state()
                    self.storage.save(name, {"channels": self.journal.channels, "state": state})
                    state.clear()
            self.storage_fault = None
        except (OSError, MemoryError) as error:
            self.storage_failed(error)

    def storage_failed(self, error: Exception) -> None:
        if not self.storage_fault:
            self.announce("storage_failed", reason=describe(error))
        self.storage_fault = describe(error)

    def alarms(self) -> "list[str]":
        """The channels that are in alarm, oldest first."""
        monitor = self.pipeline.monitor
        return [monitor.names[alarm.channel] for alarm in monitor.raised()] if monitor and monitor.alarm else []

    def date(self, unix_ms: int) -> None:
        """That is the time now."""
        self.backlog.date(self.pipeline.sampler.slot, unix_ms + self.pipeline.sampler.due_in())

    def announce(self, kind: str, **details: object) -> None:
        self.pipeline.sampler.events.append(dict(details, kind=kind, slot=self.pipeline.sampler.slot))

    def _note(self, note: "Table") -> None:
        """Sends an event or evidence, and keeps it until a host has it."""
        kind = note.get("kind")
        if kind == "commissioned":
            # Without this, a power cut during a fault would have the monitor commission on the fault.
            self.checkpoint_slot = 0
        if kind in ("paused", "resumed"):
            self.pipeline.send_note(note)
        else:
            self.journal.add(note)

    def answer(self, payload: bytes) -> "bytes | None":
        if len(payload) < PART_SIZE:
            return None
        if payload[0] == CLOCK and self.pipeline:
            sampler = self.pipeline.sampler
            if len(payload) == PART_SIZE + TIME_SIZE:
                self.date(int.from_bytes(payload[PART_SIZE:], "little"))
            time = "%d %d %d %r" % (self.journal.boot, sampler.slot, sampler.due_in(), sampler.period)
            return bytes((REPLY,)) + payload[1:PART_SIZE] + time.encode()
        self._asked = self._ms()
        part = self._requests.answer(payload)
        self.poll()
        return part

    def _reply(self, read: "Callable[[], Table]") -> "list[Any]":
        try:
            reply = pack(self._obey(self, read()))
        except Exception as error:
            reply = pack({"error": describe(error)})
            if not self.pipeline and not self.fault:
                self.fail(error)
        self.poll()
        return reply


def fresh_number() -> int:
    """From 1 to 2**29, which needs no long integer, and different from one start to the next."""
    return (int.from_bytes(os.urandom(4), "little") & MASK) + 1


def describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "the board is out of memory: use fewer channels, or a smaller k, batch_size or buffer"
    return str(error) if isinstance(error, (ValueError, OSError)) else "%s: %s" % (type(error).__name__, error)
