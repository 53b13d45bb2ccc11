"""The newest frames that no host has acknowledged."""

_SEGMENT = 512
_SMALLEST = 2048


class Outbox:
    """A ring over the stream of frames. Positions count that stream's bytes: `tail <= sent <= head`.

    A host can start decoding only where the encoder restarted, so a full ring forgets up to the next such place.
    """

    LARGEST = 1 << 18

    def __init__(self) -> None:
        self.tail = self.sent = self.head = 0
        self.lost = 0  # the ring overflowed up to here
        self.starts: list[int] = []
        self.size = _SMALLEST
        self._ring = bytearray(_SMALLEST)
        self._view = memoryview(self._ring)

    def allocate(self, size: int) -> None:
        """Makes the ring at least this large, and keeps what is in it."""
        if size > self.size:
            kept, ring = self._copy(self.tail, self.head), bytearray(size)
            self._ring, self._view, self.size, self.head = ring, memoryview(ring), size, self.tail
            self._append(kept)

    def put(self, frame: "bytes | memoryview") -> None:
        count = len(frame)
        if 2 * count > self.size:
            self.allocate(5 * count >> 1)  # a schema and a key must fit together, however little heap was granted
        if self.head + count - self.tail > self.size:
            self._make_room(self.head + count - self.size)
        self._append(frame)

    def _append(self, frame: "bytes | memoryview") -> None:
        count = len(frame)
        at = self.head % self.size
        fits = self.size - at
        if count <= fits:
            self._view[at : at + count] = frame
        else:
            self._view[at:] = frame[:fits]
            self._view[: count - fits] = frame[fits:]
        self.head += count

    def take(self) -> bytes:
        """The next few whole frames to send."""
        end = self.head
        if end - self.sent > _SEGMENT:
            end = self._frame_end(self.sent + _SEGMENT)
        start, self.sent = self.sent, end
        return self._copy(start, end)

    def release(self, position: int) -> None:
        """Forgets what lies before `position`."""
        if position > self.tail:
            self.tail = position
            self.sent = max(self.sent, position)
            while self.starts and self.starts[0] < position:
                self.starts.pop(0)

    def _copy(self, start: int, end: int) -> bytes:
        at = start % self.size
        stop = at + end - start
        part = bytes(self._view[at:stop])
        return part if stop <= self.size else part + bytes(self._view[: stop - self.size])

    def _make_room(self, needed: int) -> None:
        later = [start for start in self.starts if start >= needed]
        position = later[0] if later else self.head
        if needed <= self.sent < position:
            # A host that is merely slow to answer still gets every frame.
            position = self.sent
        self.lost = position
        self.release(position)

    def _frame_end(self, position: int) -> int:
        at = position % self.size
        found = self._ring.find(b"\0", at)
        return position + 1 + (found - at if found >= 0 else self.size - at + self._ring.find(b"\0"))
