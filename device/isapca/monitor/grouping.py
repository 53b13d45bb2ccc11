"""Makes whole groups of blocks of any length."""

from array import array

from isapca.kernels.monitor import GROUP
from isapca.rows import Rows


class Grouper:
    """`waiting` counts the rows that wait for their group to fill."""

    def __init__(self, width: int) -> None:
        self._width, self._buffer = width, array("f")
        self._used = self.waiting = 0

    def whole(self, rows: Rows) -> Rows:
        """The rows that were waiting and these, as far as they fill groups. They are valid until the next call."""
        waiting, width = self.waiting, self._width
        start, size = waiting * width, rows.count * width
        if self._used:
            self._buffer[:start] = self._buffer[self._used : self._used + start]
        if len(self._buffer) < start + size:
            self._buffer = self._buffer[:start] + array("f", range(size + GROUP * width))
        memoryview(self._buffer)[start : start + size] = rows.values[:size]
        self.waiting = (waiting + rows.count) % GROUP
        count = waiting + rows.count - self.waiting
        self._used = count * width
        gaps = tuple([(row + waiting, missed) for row, missed in rows.gaps])
        return Rows(memoryview(self._buffer), count, rows.slot - waiting, gaps)
