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
_QUOTED = 56  # bytes of a line in an event
_NAMED = 3  # channels in an event

_OPENING, _CLOSING = b" \t\"'([{/*$", b" \t\"')]}>/*;"
_UNIT = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ %°µμ²³Ω".encode()
_LONGEST_UNIT = 5  # with the blank before it. More makes a phrase, such as "77 probes"
# What Python, JSON and Arduino print in the place of a number.
_SPELT = {b"true": 1.0, b"false": 0.0, b"": NAN, b"none": NAN, b"null": NAN, b"ovf": NAN, b"err": NAN}


def number(field: bytes) -> "float | None":
    """Without its brackets, quotes and unit. NaN if it says that there is no reading, and None if it is other text."""
    try:
        return float(field)
    except ValueError:
        field = field.lstrip(_OPENING).rstrip(_CLOSING)
    above = field.split(b"/")[0]
    if above[-1:].isalpha():
        field = above  # the rest of m/s2 has a digit
    digits = field.rstrip(_UNIT) or field
    unit = field[len(digits) :]
    if len(unit) > _LONGEST_UNIT and b" " in unit:
        return None
    try:
        return float(digits)
    except ValueError:
        return _SPELT.get(field.lower())


def split(line: bytes, separator: bytes) -> "tuple[list[bytes], bytes]":
    """The fields, with decimal points for decimal commas, and what separated them."""
    if not separator:
        # A semicolon goes first, so that decimal commas between semicolons are never taken for separators.
        semicolons = b";" in (line if line.count(b",") == 1 and b"." not in line else line[:-1])
        separator = b";" if semicolons else b"," if b"," in line else b" "
    if separator != b"," and b"," in line:
        line = line.replace(b",", b".")
    return line.split() if separator == b" " else line.split(separator), separator


def readings(line: bytes, separator: bytes = b"", width: int = 0) -> "list[float] | None":
    """A line's values, with NaN for a field that has none. None for a heading or a message.

    A separator at the end starts no field, unless that field would make up `width`.
    """
    line = line.strip(b" ()[]{}/*")
    fields, separator = split(line.strip(b"<> ") if line.endswith(b">") else line, separator)
    if fields and len(fields) != width and not fields[-1].strip():
        fields.pop()
    try:
        return list(map(float, fields)) or None
    except ValueError:
        values = [number(field) for field in fields]
    words = [i for i, value in enumerate(values) if value is None and fields[i].strip(_OPENING)[:1].isalpha()]
    numbers = sum(value is not None and value == value for value in values)
    # Any sentence has blanks, so there it takes less to make a message.
    sentence = separator == b" " and words and (words[0] == 0 or len(words) == numbers)
    if sentence or len(words) > numbers or (None in values and not numbers):
        return None
    return [NAN if value is None else value for value in values]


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
        self.separator = table.get("separator", "").encode()
        self.heard = array("i", range(len(channels)))  # when each channel last had a number

    def start(self) -> int:
        self._receive = self._hardware.uart(self._table)[0]
        self._partial: bytes | None = None  # None while the start of the current line is unknown
        self._drained = self._swept = self._hardware.clock.ms() & MASK
        for i in range(len(self.heard)):
            self.heard[i] = self._swept
        self.quoted, self.doubted = b"", self._swept
        self._stale: list[int] = []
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
            self.quoted, self._partial = rest[:_QUOTED], None
        if self.complete:
            lines.reverse()  # only the newest good line matters
        for line in lines:
            # An event quotes a recent line, and rather one that could not be wholly read.
            if line and (now - self.doubted) & MASK > self._timeout_ms >> 1:
                self.quoted = line
            wanted = line and len(line) <= LONGEST_LINE and line.startswith(self._prefix)
            if wanted and self.parse(line[len(self._prefix) :], now):
                break

    def parse(self, line: bytes, now: int) -> bool:
        """Returns whether the other lines that came with it can be passed over."""
        values = readings(line, self.separator, len(self.names))
        if values is None or len(values) != len(self.names):
            self.quoted, self.doubted = line, now
            return False
        self.values[:] = memoryview(array("f", values))
        total = sum(values)
        if total == total:
            self.heard = array("i", [now] * len(values))
        else:
            self.quoted, self.doubted = line, now
            for channel, value in enumerate(values):
                if value == value:
                    self.heard[channel] = now
        return True

    def _sweep(self, now: int) -> None:
        self._swept = now
        stale = [i for i, heard in enumerate(self.heard) if (now - heard) & MASK > self._timeout_ms]
        for i in stale:
            self.heard[i] = (now - self._timeout_ms - 1) & MASK  # or it would look fresh when the ticks wrap
        if not stale:
            self.found()
        else:
            if not set(stale) <= set(self._stale):
                self.lost = False  # each further channel that goes is news
            self.lose(self._reason(stale), stale)
        self._stale = stale

    def _reason(self, stale: "list[int]") -> str:
        names = ", ".join([self.names[i] for i in stale[:_NAMED]]) + (", ..." if len(stale) > _NAMED else "")
        reason = "no %s for %g s" % ("reading" if len(stale) == len(self.names) else names, self._timeout_ms / 1000)
        return reason + ("; a recent line: " + repr(self.quoted[:_QUOTED])[1:] if self.quoted else "")
