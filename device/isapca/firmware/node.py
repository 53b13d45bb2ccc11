"""The firmware's loop. A board and the simulator differ only in the parts that they hand it."""

import gc
import os

from isapca.firmware import checkpoints
from isapca.firmware.commands import obey
from isapca.firmware.journal import Journal
from isapca.firmware.link import Link
from isapca.firmware.requests import Requests, describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.firmware.storage import Storage
    from isapca.rows import Rows

    Table = dict[str, Any]

_MOST_BUFFER = 1 << 18
_WRITES_A_STEP = 8
_free: "Any" = getattr(gc, "mem_free", None)


class Node:
    """`open_sampler(settings)` gives the rows, and `hardware` has the `clock` and the alarm's `pin(number)`.

    `assembly.start` gives it a pipeline. Without one, `serve` still answers the host, and tells it the `fault`.
    """

    def __init__(
        self,
        open_sampler: "Callable[[Table], Any]",
        hardware: "Any",
        console: "Any",
        storage: "Storage | None" = None,
        board: str = "board",
    ) -> None:
        self.open_sampler, self.hardware, self.storage, self.board = open_sampler, hardware, storage, board
        self.link = Link(console, hardware.clock, fresh_number())
        self.journal = Journal(self.link, storage, hardware.clock)
        self.pipeline: Any = None
        self.alarm_pin: Any = None
        self.share_poll: Callable[[Any], object] = bool  # on a board, hands the sampler's poll to the kernels
        self.config: Table = {}
        self.settings: Table = {}
        self.fault: str | None = None
        self.storage_fault: str | None = None
        self.boot = self.checkpoint_slot = self.checkpoint_rows = 0
        self.flashed = self.channels = 0  # checksums of the config file and of the channels' names
        self._requests = Requests()
        self._untidy = False
        self._tidied = 0
        self._buffer_share: float | None = 0
        if storage:
            storage.poll = self.poll
        if not _free:
            self.link.outbox.allocate(_MOST_BUFFER)

    def step(self) -> bool:
        """One turn of the loop. Says whether there was anything to do."""
        slot = self.pipeline.sampler.slot
        self.poll()
        if self._untidy and self.pipeline.sampler.slot != slot:
            self._tidy()
        busy = self.serve()
        if not self.pipeline:
            return True
        sampler = self.pipeline.sampler
        rows = sampler.take()
        if rows:
            self._process(rows)
        while sampler.events:
            self.pipeline.send_note(sampler.events.pop(0))
        return busy or bool(rows)

    def _process(self, rows: "Rows") -> None:
        pipeline = self.pipeline
        if self.link.restart_due():
            pipeline.encoder.restart()
        notes = pipeline.process(rows, self.link.outbox.size >> 1)
        if self.alarm_pin:
            self.alarm_pin(bool(pipeline.monitor and pipeline.monitor.alarm))
        for note in notes:
            self._note(note)
        if rows.slot >= self.checkpoint_slot:
            checkpoints.save(self)
        self._untidy = bool(_free)

    def serve(self) -> bool:
        """Listens to the host, and writes as much as the console takes without waiting."""
        link = self.link
        heard = link.listen()
        for payload in heard or ():
            self._answer(payload)
        if self.fault:
            link.complain(self.fault)
        elif self.journal.entries:
            self.journal.tend(self.pipeline.send_note, self.boot, self.channels)
        for wrote in range(_WRITES_A_STEP):
            self.poll()
            if not link.pump():
                return heard is not None or wrote > 0
        return True

    def poll(self) -> None:
        if self.pipeline:
            self.pipeline.sampler.poll()

    def idle(self) -> None:
        if self.link.busy:
            self.hardware.clock.sleep(1)
        else:
            self.pipeline.sampler.idle()

    def flush(self) -> None:
        """Sends the rows that do not yet fill a block."""
        if rows := self.pipeline.sampler.take(True):
            self._process(rows)
        for note in self.pipeline.last_notes():
            self._note(note)

    def stop(self, error: "Exception | None" = None) -> None:
        if self.pipeline:
            self.share_poll(bool)  # lets go of the sampler
        self.pipeline = None
        if error:
            self.fault = describe(error)

    def _note(self, note: "Table") -> None:
        """Sends an event or evidence, and keeps it until a host has it."""
        kind = note.get("kind")
        if kind in ("paused", "resumed"):
            self.pipeline.send_note(note)
        else:
            self.journal.add(note, self.pipeline.send_note, self.boot, self.channels)
        if kind == "commissioned":
            # Without this, a power cut during a fault would have the monitor commission on the fault.
            self.checkpoint_slot = 0

    def _answer(self, payload: bytes) -> None:
        requests = self._requests
        try:
            request = requests.receive(payload)
            if request is not None:
                self.poll()
                if request.get("do") == "set" and self.pipeline:
                    self.flush()  # here, not deeper: CircuitPython's stack holds about twenty calls
                reply = obey(self, request)
                self.poll()
                requests.reply(reply)
        except Exception as error:
            requests.reply({"error": describe(error)})
            if not self.pipeline and not self.fault:
                self.stop(error)
        self.poll()
        self.link.reply(requests.response())

    def _tidy(self) -> None:
        """Collects garbage just after a sample, when the pause has two periods to fit in, before it is forced to."""
        sampler, box = self.pipeline.sampler, self.link.outbox
        self._untidy = False
        if self._buffer_share is None:
            if sampler.period > 0.007 and not 0 <= (sampler.slot - self._tidied) * sampler.period < 0.25:
                self._tidied = sampler.slot
                gc.collect()
        elif not self._buffer_share:
            gc.collect()
            self._buffer_share, self._untidy = self.settings["buffer"] or None, True
        else:
            # The first block has shown what the pipeline needs, and the outbox gets its share of the rest.
            size, self._buffer_share = min(_MOST_BUFFER, int(self._buffer_share * _free())), None
            while size > box.size:
                self.poll()
                try:
                    box.allocate(size)
                except MemoryError:
                    size -= size >> 2  # the free heap is in pieces


def fresh_number() -> int:
    """From 1 to 2**29, and different from one start to the next."""
    return (int.from_bytes(os.urandom(4), "little") >> 3) + 1
