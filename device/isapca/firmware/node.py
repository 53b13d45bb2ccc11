"""The firmware's loop. A board and the simulator differ only in the parts that they hand it."""

import gc
import os
from binascii import crc32

from isapca.firmware import checkpoints
from isapca.firmware.commands import obey
from isapca.firmware.journal import Journal
from isapca.firmware.link import Link
from isapca.firmware.pipeline import Pipeline
from isapca.firmware.requests import Requests, describe
from isapca.firmware.settings import resolve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.firmware.storage import Storage
    from isapca.rows import Rows

    Table = dict[str, Any]

_MOST_BUFFER = 1 << 18
_WRITES_A_STEP = 8


class Node:
    """`open_sampler(settings)` gives the rows, and `hardware` has the `clock` and the alarm's `pin(number)`.

    Until `start` has succeeded, `serve` still answers the host, with `fault` as the reason.
    """

    def __init__(
        self,
        open_sampler: "Callable[[Table], Any]",
        hardware: "Any",
        console: "Any",
        storage: "Storage | None" = None,
        board: str = "board",
    ) -> None:
        self.hardware = hardware
        self.storage = storage
        self.board = board
        self.boot = self.flashed = 0
        self.config: Table = {}
        self.settings: Table = {}
        self.fault: str | None = None
        self.storage_fault: str | None = None
        self.pipeline: Any = None
        self.link = Link(console, hardware.clock, _fresh(), Requests(lambda request: obey(self, request)).answer)
        self.journal = Journal(self.link, storage, hardware.clock)
        self.alarm_pin: Any = None
        self._open_sampler = open_sampler
        self._sized = False

    def step(self) -> bool:
        """One turn of the loop. Says whether there was anything to do."""
        sampler = self.pipeline.sampler
        sampler.poll()
        rows = sampler.take()
        if rows:
            self._process(rows)
        while sampler.events:
            self.pipeline.encoder.event(sampler.events.pop(0))
        return self.serve() or bool(rows)

    def _process(self, rows: "Rows") -> None:
        pipeline = self.pipeline
        if self.link.restart_due():
            pipeline.encoder.restart()
        notes = pipeline.process(rows, self.link.outbox.size >> 1)
        if self.alarm_pin:
            self.alarm_pin(bool(pipeline.monitor and pipeline.monitor.alarm))
        for note in notes:
            self.note(note)
        if not self._sized:
            self._claim_buffer()
        if rows.slot >= self.checkpoint_slot:
            checkpoints.save(self)

    def serve(self) -> bool:
        """Listens to the host, and writes as much as the console takes without waiting."""
        busy = self.link.listen()
        if self.journal.entries and self.pipeline:
            self.journal.tend(self.pipeline.send_note, self.boot, self.channels)
        elif self.fault:
            self.link.complain(self.fault)
        for _ in range(_WRITES_A_STEP):
            if not self.link.pump():
                break
            busy = True
            if self.pipeline:
                self.pipeline.sampler.poll()
        return busy

    def idle(self) -> None:
        if self.link.busy:
            self.hardware.clock.sleep(1)
        else:
            self.pipeline.sampler.idle()

    def flush(self) -> None:
        """Sends the rows that do not yet fill a block."""
        while rows := self.pipeline.sampler.take(True):
            self._process(rows)
        for note in self.pipeline.last_notes():
            self.note(note)

    def note(self, note: "Table") -> None:
        """Sends an event or evidence, and keeps it until a host has it."""
        kind = note.get("kind")
        if kind in ("paused", "resumed"):
            self.pipeline.send_note(note)
        else:
            self.journal.add(note, self.pipeline.send_note, self.boot, self.channels)
        if kind == "commissioned":
            # Without this, a power cut during a fault would have the monitor commission on the fault.
            self.checkpoint_slot = 0

    def start(self, config: "Table", states: "Table | None" = None) -> None:
        """Builds the pipeline from a checked config, with the given states or else those of the last checkpoint."""
        self.pipeline = None
        gc.collect()
        self.config, settings = config, resolve(config)
        sampler = self._open_sampler(settings)
        self.boot = (self.boot + _fresh()) & 0x3FFFFFFF
        self.channels = crc32("\n".join(list(sampler.names) + list(sampler.units)).encode())
        pipeline = Pipeline(settings, sampler, self.link.outbox.put, settings.get("name", self.board), self.boot)
        events = checkpoints.restore(self, pipeline, settings, states)
        self.adopt(settings, sampler)
        self.pipeline = pipeline
        self.link.expect_newcomer()
        if self.fault:
            events.append({"kind": "restarted", "slot": 0, "cause": self.fault})
            self.fault = None
        for event in events:
            pipeline.send_note(event)

    def adopt(self, settings: "Table", sampler: "Any") -> None:
        """Takes up the settings that are the loop's own."""
        number = settings["monitor"].get("pin")
        pin = None if number is None else self.hardware.pin(number)
        if self.alarm_pin:
            self.alarm_pin(False)
        self.alarm_pin, self.settings = pin, settings
        sampler.max_wait = settings["max_wait"]
        self.checkpoint_rows = int(settings["checkpoint"] / sampler.period)
        self.checkpoint_slot = sampler.slot + self.checkpoint_rows

    def _claim_buffer(self) -> None:
        """Gives the outbox its share of the heap, once the first block has shown what the rest needs."""
        self._sized = True
        gc.collect()
        size = min(_MOST_BUFFER, int(self.settings["buffer"] * getattr(gc, "mem_free", lambda: 1 << 30)()))
        while True:
            try:
                return self.link.outbox.allocate(size)
            except MemoryError:
                size -= size >> 2  # the free heap is in pieces

    def fail(self, error: Exception) -> None:
        self.pipeline = None
        self.fault = describe(error)


def _fresh() -> int:
    """A number from 1 to 2**29 that differs from one start to the next."""
    return (int.from_bytes(os.urandom(4), "little") >> 3) + 1
