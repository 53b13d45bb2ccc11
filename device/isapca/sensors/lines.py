"""Lines of text on a UART: `1.5,20,3`."""

from array import array

from isapca.platform.clock import HALF, MASK, after
from isapca.platform.hardware import UART_BUFFER
from isapca.sensors.source import NAN, Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring

LONGEST_LINE = 2048

_SERVICE_MS = 15
_HARDWARE_FIFO = 32  # bytes that an RP2040 keeps while interrupts are off
_ERASE_MS = 35  # a pause this long may have been a flash erase, which turns them off


def number(field: bytes) -> float:
    try:
        return float(field)
    except ValueError:
        return NAN


class Lines(Source):
    """A row has the latest value of each channel, until that is older than the timeout."""

    background = True
    complete = True  # each line has every channel

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        channels = table["channels"]
        super().__init__(table, channels, table.get("units"))
        self._table, self._hardware = table, hardware
        self._timeout_ms = int(1000 * table.get("timeout", max(3 / self.rate, 0.2) if self.rate else 3))
        self.rate = None  # the sender sets the pace, so no row is skipped
        self._lead_ms = max(0, int(1000 / (config.get("rate") or 20)) - 3)
        self._prefix = table.get("prefix", "").encode()
        self._separator = table.get("separator", "").encode()
        # When each channel was last heard of; one entry stands for all if every line has them all.
        self.heard = array("i", range(1 if self.complete else len(channels)))

    def start(self) -> int:
        self._receive = self._hardware.uart(self._table)[0]
        self._partial: bytes | None = None  # None while the start of the current line is unknown
        self._drained = self._swept = self._hardware.clock.ms() & MASK
        for i in range(len(self.heard)):
            self.heard[i] = self._swept
        self._rejected = b""
        return 0

    def read(self, now: int) -> None:
        """Lines are parsed shortly before a row. A quick row leaves room for a garbage collection after it."""
        if (now - self.wake) & MASK < HALF:
            self.wake = after(now, self.service(now))
        if self._lead_ms < _SERVICE_MS:
            self.wake = after(now, self._lead_ms)

    def service(self, now: int) -> int:
        data = self._receive() or b""
        now &= MASK
        # Two lines with a piece missing between them can look like one good line, so drop all that may have a hole.
        if len(data) >= UART_BUFFER:
            self._partial = None
            self.note("overflow")
        elif len(data) >= _HARDWARE_FIFO and (now - self._drained) & MASK > _ERASE_MS:
            self._partial = None
        elif data:
            self.feed(data, now)
        self._drained = self._hardware.clock.ms() & MASK
        if (now - self._swept) & MASK > self._timeout_ms >> 3:
            self._sweep(now)
        return _SERVICE_MS

    def feed(self, data: bytes, now: int) -> None:
        lines = data.replace(b"\r", b"\n").split(b"\n")
        lines[0] = b"" if self._partial is None else self._partial + lines[0]
        rest = lines.pop()
        if lines or self._partial is not None:
            self._partial = rest
        if len(rest) > LONGEST_LINE:
            self._rejected, self._partial = rest[:40], None
        if self.complete:
            lines.reverse()  # only the newest good line matters
        for line in lines:
            if line and len(line) <= LONGEST_LINE and line.startswith(self._prefix):
                line = line[len(self._prefix) :]
                if not self.parse(line, now):
                    self._rejected = line[:40]
                elif self.complete:
                    break

    def split(self, line: bytes) -> "list[bytes]":
        # A semicolon goes first, so that decimal commas between semicolons are never taken for separators.
        separator = self._separator or (b";" if b";" in line else b"," if b"," in line else b" ")
        if separator != b"," and b"," in line:
            line = line.replace(b",", b".")
        return line.split() if separator == b" " else line.split(separator)

    def parse(self, line: bytes, now: int) -> bool:
        fields = self.split(line)
        if len(fields) == len(self.names) + 1 and not fields[-1].strip():
            fields.pop()
        if len(fields) != len(self.names):
            return False
        try:
            values = array("f", list(map(float, fields)))
        except ValueError:
            values = array("f", [number(field) for field in fields])
            if not any(value == value for value in values):
                return False  # a heading or a message
        self.values[:] = memoryview(values)
        self.heard[0] = now
        return True

    def _sweep(self, now: int) -> None:
        self._swept = now
        stale = [i for i, heard in enumerate(self.heard) if (now - heard) & MASK > self._timeout_ms]
        if stale:
            for i in stale:
                self.heard[i] = (now - self._timeout_ms - 1) & MASK  # or it would look fresh when the ticks wrap
            reason = "no %s for %g s" % ("line" if self.complete else self.names[stale[0]], self._timeout_ms / 1000)
            if self._rejected:
                reason += "; the last unreadable line began " + repr(self._rejected)[1:]
            self.lose(reason, None if self.complete else stale)
        else:
            self.found()
