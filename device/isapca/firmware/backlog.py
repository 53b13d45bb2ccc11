"""What outlives a host and a power cut: the frames that wait, when they were made, and how far a host has come."""

from isapca.firmware.outbox import FILE_PREFIX, PIECE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.firmware.link import Link
    from isapca.firmware.seams import Table
    from isapca.firmware.storage import Storage

_STARTS = 32


class Backlog:
    """`starts` lists the latest starts of the stream: boot, run, period, slots so far, and a slot with its Unix ms.

    `space` is the bytes that are free on the flash or in the ring, and `share` how much of it the ring may take.
    """

    def __init__(
        self, link: "Link", storage: "Storage | None", ms: "Callable[[], int]", failed: "Callable[[Exception], None]"
    ) -> None:
        self._link, self._storage, self._ms, self._failed = link, storage, ms, failed
        self.starts: list[list[Any]] = []
        self.ring: Any = None
        self.space = self.share = self.began = 0
        self._saved = False
        link.outbox.spill, link.left = self._overflow, self._left

    def begin(self, boot: int, period: float) -> None:
        """A stream starts. The first one takes up what the flash holds."""
        storage, starts = self._storage, self.starts
        if storage and not starts:
            self.space = storage.free()
            record = storage.load("backlog") or {}
            self._link.bookmark = bytes(record.get("bookmark", self._link.bookmark))
            if storage.numbered(FILE_PREFIX):
                self._open().resume()
                starts += record.get("starts", ())
        self.starts = [start for start in starts[1 - _STARTS :] if start[3]] + [[boot, self._link.run, period, 0, 0, 0]]
        self.began = self._link.outbox.head

    def date(self, slot: int, unix_ms: int) -> None:
        self.starts[-1][4:] = [slot, unix_ms]

    def tend(self, slot: int, checkpoint: bool) -> None:
        """After each block. The flash is left alone until memory is nearly full, or a checkpoint finds no host."""
        box = self._link.outbox
        self.starts[-1][3] = slot
        waiting, nearly_full = box.head - max(box.tail, box.stored), box.size - (box.size >> 2)
        alone = not self._link.attached
        if (box.stored and waiting > min(PIECE, nearly_full)) or (alone and (checkpoint or waiting > nearly_full)):
            self.spill()

    def spill(self) -> bool:
        """Moves some frames to the flash, and says whether it could."""
        box = self._link.outbox
        try:
            if self.share * self.space > 2 * PIECE and max(box.tail, box.stored) < box.head and self._open().rested():
                self._save()
                self.ring.keep(self.share)
                return True
        except (OSError, MemoryError) as error:
            self._failed(error)
        return False

    def state(self) -> "Table":
        return {"bookmark": list(self._link.bookmark), "starts": self.starts}

    def _overflow(self) -> bool:
        """A frame finds no room. That is deep in the encoder, where a Pico has no stack left to read sensors."""
        if not self._storage:
            return False
        poll, self._storage.poll = self._storage.poll, bool
        try:
            return self.spill()
        finally:
            self._storage.poll = poll

    def _left(self) -> None:
        """One record of a host is enough for the next to learn of a power cut, unless frames outlive that too."""
        try:
            if self._link.outbox.stored or not self._saved:
                self._save()
        except OSError:
            pass  # the next checkpoint reports a flash that refuses

    def _save(self) -> None:
        if self._storage and self.starts:
            self._storage.save("backlog", self.state())
            self._saved = True

    def _open(self) -> "Any":
        if self._storage and not self.ring:
            from isapca.firmware.ring import Ring

            box = self._link.outbox
            self.ring = box.ring = Ring(box, self._storage, self._ms, self.space, self._save)
            self.space = self.ring.space
        return self.ring
