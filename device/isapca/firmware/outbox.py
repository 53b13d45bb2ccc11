"""The newest frames that no host has acknowledged."""

LARGEST = 1 << 18
_SMALLEST = 2048
_SEGMENT = 512  # a damaged byte has about this much sent again


class Outbox:
    """A ring over the stream of frames. Positions count that stream's bytes: `tail <= sent <= head`.

    A host can start decoding only where the encoder restarted, so a full ring forgets up to the next such place.
    """

    def __init__(self) -> None:
        self.tail = self.sent = self.head = self.size = 0
        self.lost = 0  # the ring overflowed up to here
        self.starts: list[int] = []
        self.allocate(_SMALLEST)

    def allocate(self, size: int) -> None:
        """Makes the ring at least this large, and keeps what is in it."""
        if size > self.size:
            kept = self._between(self.tail, self.head) if self.size else b""
            self._ring = bytearray(size)
            self._view, self.size, self.head = memoryview(self._ring), size, self.tail
            self._append(kept)

    def put(self, frame: "bytes | memoryview") -> None:
        count = len(frame)
        if 2 * count > self.size:
            self.allocate(5 * count >> 1)  # a schema and a key must fit together, however little heap was granted
        if self.head + count - self.tail > self.size:
            self._make_room(self.head + count - self.size)
        self._append(frame)

    def take(self) -> memoryview:
        """The next few whole frames to send. If the ring overflows before they are written, their CRCs fail."""
        start, self.sent = self.sent, self.head
        if self.head - start > _SEGMENT:
            self.sent = self._frame_end(start + _SEGMENT)
        return self._between(start, self.sent)

    def release(self, position: int) -> None:
        """Forgets what lies before `position`."""
        if position > self.tail:
            self.tail = position
            if position > self.sent:
                self.sent = position
            while self.starts and self.starts[0] < position:
                self.starts.pop(0)

    def _append(self, frame: "bytes | memoryview") -> None:
        at = self.head % self.size
        self.head += len(frame)
        if at + len(frame) > self.size:
            self._view[at:] = frame[: self.size - at]
            frame, at = frame[self.size - at :], 0
        self._view[at : at + len(frame)] = frame

    def _between(self, start: int, end: int) -> memoryview:
        at = start % self.size
        end += at - start
        return self._view[at:end] if end <= self.size else memoryview(self._ring[at:] + self._ring[: end - self.size])

    def _make_room(self, needed: int) -> None:
        position = min([start for start in self.starts if start >= needed] + [self.head])
        if needed <= self.sent < position:
            # A host that is merely slow to answer still gets every frame.
            position = self.sent
        self.lost = position
        self.release(position)

    def _frame_end(self, position: int) -> int:
        at = position % self.size
        found = self._ring.find(b"\0", at)
        return position + 1 - at + (found if found >= 0 else self.size + self._ring.find(b"\0"))
