"""The firmware's loop. A board and the simulator differ only in the parts that they hand it."""

import gc
import os
import sys

from isapca.firmware import control
from isapca.firmware.heap import OCCASIONAL, collect, threshold, unload
from isapca.firmware.link import Link
from isapca.sensors.clock import since

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.rows import Rows

    Table = dict[str, Any]

_PAUSE = 0.007  # seconds: half a collection


class Node:
    """`open_sampler(settings)` gives the rows, and `hardware` has the `clock` and the alarm's `pin(number)`.

    `folder` is where its state goes, if anywhere; `Storage` explains `unlock`. `assembly.start` gives the node a
    pipeline. Without one, `serve` still answers the host, and tells it the `fault`.
    """

    def __init__(
        self,
        open_sampler: "Callable[[Table], Any]",
        hardware: "Any",
        console: "Any",
        folder: "str | None" = None,
        board: str = "board",
        unlock: "Callable[[bool], object] | None" = None,
    ) -> None:
        self.open_sampler, self.hardware, self.board = open_sampler, hardware, board
        self.link = Link(console, hardware.clock, fresh_number())
        self.pipeline: Any = None
        self.journal: Any = None
        self.requests: Any = None
        self.alarm_pin: Any = None
        self.share_poll: Callable[[Any], object] = bool  # on a board, hands the sampler's poll to the kernels
        self.config: Table = {}
        self.settings: Table = {}
        self.fault: str | None = None
        self.storage_fault: str | None = None
        self.boot = self.checkpoint_slot = self.checkpoint_rows = 0
        self.flashed = self.channels = 0  # checksums of the config file and of the channels' names
        self.tight = False  # whether the heap has little to spare
        self.unclaimed: float | None = None  # the share of the free heap that the outbox has yet to take
        self._flash: Any = folder and (folder, unlock, self.poll, {})
        self._untidy = 0  # blocks since `_tidy`
        self._tidied = 0

    def step(self) -> bool:
        """One turn of the loop. Says whether there was anything to do."""
        sampler = self.pipeline.sampler
        slot = sampler.slot
        sampler.poll()
        if self._untidy:
            overdue = self._untidy > 1
            if sampler.slot == slot:
                if overdue and self.unclaimed is not None:
                    self._tidy()  # the start's frequent collections must end, or a backlog never would
            elif overdue or sampler.due_in() >= 300 * sampler.period:  # a late sample leaves no room for a pause
                self._tidy()
        del sampler  # a command may restart the node, and needs its memory
        busy = self.serve()
        if not self.pipeline:
            return True
        sampler = self.pipeline.sampler
        rows = sampler.take()
        if rows:
            if self.tight and sampler.slot != slot and sampler.period > _PAUSE:
                self._collect()  # or the block's garbage may force a collection at a worse moment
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
            self.checkpoint()
        self._untidy += hasattr(gc, "mem_free")

    def serve(self) -> bool:
        """Listens to the host, and writes as much as the console takes without waiting."""
        link = self.link
        heard = link.listen()
        for payload in heard or ():
            self._answer(payload)
        if self.fault:
            link.complain(self.fault)
        elif self.journal and self.journal.entries:
            self.journal.tend()
        for wrote in range(8):
            self.poll()
            if not link.pump():
                return heard is not None or wrote > 0
        return True

    def poll(self) -> None:
        if self.pipeline:
            self.pipeline.sampler.poll()

    def _collect(self) -> None:
        collect()
        self.poll()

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

    def storage(self) -> "Any":
        from isapca.firmware.storage import Storage

        return self._flash and Storage(*self._flash)

    def checkpoint(self) -> None:
        """A flash that is full or read-only is reported once, and tried again at the next checkpoint."""
        slot, fault = self.pipeline.sampler.slot, None
        self.checkpoint_slot = slot + self.checkpoint_rows
        try:
            # Each part is a record of its own, so that only one is in memory at a time.
            for name, part in ("model", self.pipeline.pca), ("monitor", self.pipeline.monitor):
                if part and self._flash:
                    if self.tight:
                        self.poll()
                        self._collect()
                    state = part.state()
                    self.storage().save(name, {"channels": self.channels, "state": state})
                    state.clear()
        except (OSError, MemoryError) as error:
            fault = describe(error)
            if not self.storage_fault:
                self.pipeline.send_note({"kind": "storage_failed", "slot": slot, "reason": fault})
        self.storage_fault = fault

    def shed(self) -> None:
        """Lets go of what requests and alarms needed, once they are over."""
        if self.requests and since(self.hardware.clock.ms(), self.requests.asked) > 20_000:
            self.requests = None
        # CircuitPython runs from source, and compiling it again would take more room than it frees.
        if (
            self.tight
            and sys.implementation.name == "micropython"
            and "isapca.firmware.state" in sys.modules
            and not self.requests
        ):
            if self.journal and not self.journal.entries:
                self.journal = None
            if not self.journal:
                unload(OCCASIONAL)

    def _note(self, note: "Table") -> None:
        """Sends an event or evidence, and keeps it until a host has it."""
        kind = note.get("kind")
        if kind == "commissioned":
            # Without this, a power cut during a fault would have the monitor commission on the fault.
            self.checkpoint_slot = 0
        if kind in ("paused", "resumed"):
            return self.pipeline.send_note(note)
        from isapca.firmware.journal import Journal

        self.journal = self.journal or Journal(self)
        self.journal.add(note)

    def _answer(self, payload: bytes) -> None:
        if payload and payload[0] == control.CLOCK and self.pipeline:
            sampler = self.pipeline.sampler
            time = "%d %d %d %r" % (self.boot, sampler.slot, sampler.due_in(), sampler.period)
            return self.link.reply(bytes((control.REPLY,)) + payload[1 : control.PART_SIZE] + time.encode())
        from isapca.firmware.requests import Requests

        self.requests = self.requests or Requests(self)
        self.link.reply(self.requests.answer(payload))

    def _tidy(self) -> None:
        """Collects garbage just after a sample, when the pause has two periods to fit in, before it is forced to."""
        sampler, box = self.pipeline.sampler, self.link.outbox
        self._untidy = 0
        self.shed()
        first = self.unclaimed is not None
        if first or (sampler.period > _PAUSE and not 0 <= (sampler.slot - self._tidied) * sampler.period < 0.25):
            self._tidied = sampler.slot
            self._collect()
        if self.unclaimed is not None:
            # The first block has shown what the pipeline needs. The outbox shares the rest, less a checkpoint's room.
            free = gc.mem_free()  # type: ignore[attr-defined]
            size = min(box.LARGEST, int(self.unclaimed * (free - 200 * len(sampler.names))))
            self.unclaimed = None
            # Garbage that fills a tight heap leaves live objects strewn all over, and no room for an array.
            threshold((free - max(size, 0)) // 2 if self.tight else -1)
            while size > box.size:
                self.poll()
                gc.disable()  # or each failure would collect again
                try:
                    box.allocate(size)
                except MemoryError:
                    size -= size >> 2  # the free heap is in pieces
                finally:
                    gc.enable()


def fresh_number() -> int:
    """From 1 to 2**29, and different from one start to the next."""
    return (int.from_bytes(os.urandom(4), "little") >> 3) + 1


def describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "the board is out of memory: use fewer channels, or a smaller k, batch_size or buffer"
    return str(error) if isinstance(error, (ValueError, OSError)) else "%s: %s" % (type(error).__name__, error)
