"""The newest frames that no host has acknowledged."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from isapca.firmware.seams import Overflow

LARGEST = 1 << 18
SEGMENT = 512  # a damaged byte has about this much sent again
FILE_PREFIX = "rows."
PIECE = 8192  # the bytes of one write to the flash: more would keep rows waiting, and fewer would wear it
SMALLEST = 2048


class Outbox:
    """A buffer over the stream of frames. Positions count that stream's bytes: `tail <= sent <= head`.

    Memory holds those from `low` on, acknowledged or not. While `stored` is not 0, the `ring` on the flash holds older
    ones, up to there. A host can start decoding only at one of `starts`, so a full buffer forgets up to the next.
    """

    ring: "Overflow"

    def __init__(self, size: int = SMALLEST) -> None:
        self.tail = self.sent = self.head = self.low = self.stored = self.size = 0
        self.lost = 0  # bytes that no host had were dropped up to here
        self.starts: list[int] = []
        self.spill: Callable[[], object] = int  # may move the oldest bytes to the flash
        self.allocate(size)

    def allocate(self, size: int) -> None:
        """Makes the buffer at least this large, and keeps what is in it."""
        if size > self.size:
            kept = self.between(self.low, self.head) if self.size else b""
            self._bytes = bytearray(size)
            self._view, self.size, self.head = memoryview(self._bytes), size, self.low
            self._append(kept)

    def put(self, frame: "bytes | memoryview") -> None:
        count = len(frame)
        if 2 * count > self.size:
            self.allocate(5 * count >> 1)  # a schema and a key must fit together, however little heap was granted
        if self.head + count - self.low > self.size:
            self._make_room(self.head + count - self.size)
        self._append(frame)

    def take(self) -> "bytes | memoryview":
        """The next few whole frames, which end at `sent`. If they are overwritten on their way, their CRCs fail."""
        if self.sent < self.low and self.sent < self.stored:
            return self.ring.take()
        start = max(self.sent, self.low)
        self.sent = self.frames_end(start + SEGMENT)
        return self.between(start, self.sent)

    def release(self, position: int) -> None:
        """No host needs what lies before `position`."""
        self.tail = max(position, self.tail)
        if self.stored:
            self.ring.release()
        if not self.stored:
            self.tail = max(self.tail, self.low)
        self.sent = max(self.sent, self.tail)

    def rewind(self) -> None:
        """Goes back to where a new host can start decoding, if that is still here."""
        if self.stored:
            self.tail = self.ring.start_before(self.tail)
        elif self.tail < self.head:
            self.tail = max([start for start in self.starts if start <= self.tail] or [self.tail])

    def between(self, start: int, end: int) -> memoryview:
        at = start % self.size
        end += at - start
        return self._view[at:end] if end <= self.size else memoryview(self._bytes[at:] + self._bytes[: end - self.size])

    def frames_end(self, position: int) -> int:
        """The end of the frame that holds `position`, or of all frames."""
        if position >= self.head:
            return self.head
        at = position % self.size
        found = self._bytes.find(b"\0", at)
        return position + 1 - at + (found if found >= 0 else self.size + self._bytes.find(b"\0"))

    def _append(self, frame: "bytes | memoryview") -> None:
        at = self.head % self.size
        self.head += len(frame)
        if at + len(frame) > self.size:
            self._view[at:] = frame[: self.size - at]
            frame, at = frame[self.size - at :], 0
        self._view[at : at + len(frame)] = frame

    def _make_room(self, needed: int) -> None:
        while max(self.tail, self.stored) < needed and self.spill():
            pass
        safe = max(self.tail, self.stored)
        self.starts = [start for start in self.starts if start >= needed]
        # With `sent` among these, a host that is merely slow to answer still gets every frame.
        self.low = min([place for place in self.starts + [safe, self.sent, self.head] if place >= needed])
        if self.low > safe:
            self.lost = self.low
        self.release(0)
