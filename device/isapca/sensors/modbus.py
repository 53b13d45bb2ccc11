"""A Modbus RTU client that reads registers between rows and never waits for an answer."""

import struct
from array import array

from isapca.platform.clock import after, since
from isapca.sensors.source import NAN, Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.platform.seams import Table, Wiring

FORMATS = {
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "float32": "f",
    "int64": "q",
    "uint64": "Q",
    "float64": "d",
}

# In a request. Meters often take fewer than the standard's 125, and checking more would delay a row.
_MOST_WORDS = 32
_LISTEN_MS = 10
_POINT = 48  # binary places of a floating-point counter, as a whole number
_LATE_TIMEOUTS = 4  # how long after its timeout a reply may still turn up
_REFUSALS = {1: "illegal function", 2: "illegal address", 3: "illegal value", 4: "device failure", 6: "busy"}
_IDLE = 0
_SENDING = 1
_LISTENING = 2

_CRC_TABLE = array("H", range(256))
for _ in range(8):
    _CRC_TABLE = array("H", (word >> 1 ^ (0xA001 if word & 1 else 0) for word in _CRC_TABLE))


def crc(data: bytes) -> int:
    """Zero for a frame that ends in its own checksum."""
    total, table = 0xFFFF, _CRC_TABLE
    for byte in data:
        total = total >> 8 ^ table[(total ^ byte) & 255]
    return total


def _fixed_point(bits: int, words: int) -> "int | None":
    """An IEEE 754 number times 2**_POINT, if it is finite. A board's own floats would round off a counter's steps."""
    size, bias = (23, 127) if words == 2 else (52, 1023)
    exponent = bits >> size & 2 * bias + 1
    if exponent > 2 * bias:
        return None
    count = (bits & (1 << size) - 1 | 1 << size) << exponent >> bias + size - _POINT
    return -count if bits >> 16 * words - 1 else count


class _Register:
    def __init__(self, channel: int, entry: "dict[str, Any]", table: "Table") -> None:
        def setting(key: str, default: "Any") -> "Any":
            return entry.get(key, table.get(key, default))

        self.channel = channel
        self.place = (setting("unit_id", 1), setting("function", 3), entry["address"])
        self.code = FORMATS[setting("format", "uint16")]
        self.words = struct.calcsize(">" + self.code) // 2
        self._swapped = setting("word_order", "big") == "little"
        self._scale = entry.get("scale", 1)
        self._offset = entry.get("offset", 0)
        self._counter = entry.get("counter", False)
        self._floating = self.code in "fd"
        codes = entry.get("missing", [])
        self._missing = [self._pattern(code) for code in (codes if isinstance(codes, list) else [codes])]
        self.forget()

    def _pattern(self, code: "int | float") -> bytes:
        """A code for no reading, as it is sent. A float's is its value, unless it is so large that it is its bits."""
        bits = 16 * self.words
        if self._floating and not (isinstance(code, int) and code >> bits - 2 > 0):
            return struct.pack(">" + self.code, code)
        if not (isinstance(code, int) and -(1 << bits - 1) <= code < 1 << bits):
            raise ValueError("the missing code %r is no whole number of %d bits" % (code, bits))
        return (code % (1 << bits)).to_bytes(2 * self.words, "big")

    def forget(self) -> None:
        self._count: int | None = None
        self._changed = self._step = 0
        self._rate = NAN

    def decode(self, data: bytes, now: int) -> float:
        if self._swapped:
            data = b"".join([data[at : at + 2] for at in range(len(data) - 2, -1, -2)])
        if data in self._missing:
            return NAN
        value = struct.unpack(">" + self.code, data)[0]
        if self._counter and self._floating:
            count = _fixed_point(int.from_bytes(data, "big"), self.words)
            value = NAN if count is None else self._per_second(count, now) / 2.0**_POINT
        elif self._counter:
            value = self._per_second(value, now)
        return value * self._scale + self._offset

    def _per_second(self, count: int, now: int) -> float:
        """Timed from one change to the next, so that a coarse counter gives a level instead of zeros and spikes."""
        if self._count is None:
            self._count, self._changed = count, now
            return NAN
        step, ms = count - self._count, since(now, self._changed)
        span = 1 << 16 * self.words
        if step < 0 and not self._floating and step + span <= 4 * self._step:  # a wrap, since it continues the pace
            step += span
        if step < 0 or ms <= 0:  # the meter was reset, or has stood still for days
            self.forget()
            self._count, self._changed = count, now
            return NAN if step else 0.0
        if step:
            if self._step:  # the first change only starts the timing
                self._rate = 1000 * step / ms
            self._count, self._changed, self._step = count, now, step
        else:
            # While the counter stands still, the rate is at most one more step in all that time.
            self._rate = min(self._rate, 1000 * self._step / ms) if self._rate > 0 else 0.0
        return self._rate


class _Request:
    """Registers that lie side by side. A gap is never bridged, because many devices refuse to read across one."""

    def __init__(self, place: "tuple[int, int, int]") -> None:
        self.unit, self.function, self.address = place
        self.registers: list[_Register] = []
        self.words = 0
        self.failures = 0
        self.due = 0

    def header(self) -> bytes:
        """How its reply starts, which is all that says what a reply answers."""
        return bytes((self.unit, self.function, 2 * self.words))

    def frame(self) -> bytes:
        frame = struct.pack(">BBHH", self.unit, self.function, self.address, self.words)
        return frame + struct.pack("<H", crc(frame))


def _frame_in(received: bytes, header: bytes, size: int) -> "bytes | None":
    """Searches, because a transceiver may echo the request or add a stray byte when it turns round."""
    at = received.find(header)
    while 0 <= at <= len(received) - size:
        if not crc(received[at : at + size]):
            return received[at : at + size]
        at = received.find(header, at + 1)
    return None


class Modbus(Source):
    background = True

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        entries = table["registers"]
        super().__init__(table, [entry["name"] for entry in entries], [entry.get("unit", "") for entry in entries])
        self._table, self._hardware = table, hardware
        self._interval_ms = int(1000 / table.get("rate", 1))
        self._timeout_ms = int(1000 * table.get("timeout", 0.5))
        bits = 9 + (table.get("parity", "none") != "none") + table.get("stop_bits", 1)
        self.byte_ms = 1000 * bits / table.get("baud", 9600)
        self.requests: list[_Request] = []
        last = None
        for register in sorted((_Register(i, entry, table) for i, entry in enumerate(entries)), key=lambda r: r.place):
            if (
                last is None
                or register.place != (last.unit, last.function, last.address + last.words)
                or last.words + register.words > _MOST_WORDS
            ):
                last = _Request(register.place)
                self.requests.append(last)
            last.registers.append(register)
            last.words += register.words
            if last.address + last.words > 65536:
                raise ValueError("the value at address %d runs past the last, 65535" % register.place[2])

    def start(self) -> int:
        table = self._table
        self._receive, self._write = self._hardware.uart(table)
        self._transmit = self._hardware.pin(table["direction"]) if "direction" in table else lambda level: None
        self._phase = _IDLE
        for request in self.requests:
            request.due = self._hardware.clock.ms()
        return 0

    def service(self, now: int) -> int:
        if self._phase == _IDLE:
            return self._send(now)
        request = self.requests[-1]
        if self._phase == _SENDING:
            self._transmit(0)
            self._deadline = after(now, self._timeout_ms + int((5 + 2 * request.words) * self.byte_ms))
            self._phase = _LISTENING
        elif self._answered(request, now) or self._timed_out(request, now):
            self._phase = _IDLE
            return int(3.5 * self.byte_ms) + 3  # the silence that separates frames
        return _LISTEN_MS

    def _send(self, now: int) -> int:
        """Sends the due request that has waited longest, and moves it to the end of the list."""
        for request in self.requests:
            late = since(now, request.due)
            if late >= 0:
                break
        else:
            return min(since(request.due, now) for request in self.requests)
        self.requests.remove(request)
        self.requests.append(request)
        request.due = after(now, self._interval_ms - late % self._interval_ms)
        self._receive()  # whatever came late is no answer to this request
        self._received = b""
        self._transmit(1)
        self._write(request.frame())
        self._phase = _SENDING
        return int(8 * self.byte_ms) + 2  # rounded up, and a tick may be about to pass

    def _answered(self, request: _Request, now: int) -> bool:
        data = self._receive()
        if not data:
            return False
        self._received = (self._received + data)[-128:]
        reply = _frame_in(self._received, request.header(), 2 * request.words + 5)
        if reply:
            at = 3
            for register in request.registers:
                self.values[register.channel] = register.decode(reply[at : at + 2 * register.words], now)
                at += 2 * register.words
            request.failures = 0
            if all(other.failures < 2 for other in self.requests):
                self.found()
            return True
        refusal = _frame_in(self._received, bytes((request.unit, request.function | 0x80)), 5)
        if refusal:
            self._failed(request, "refused (%s)" % _REFUSALS.get(refusal[2], refusal[2]), [request], now)
        return bool(refusal)

    def _timed_out(self, request: _Request, now: int) -> bool:
        if since(now, self._deadline) < 0:
            return False
        # The reply may still come, so hold back every request that could take it for its own.
        safe = after(now, _LATE_TIMEOUTS * self._timeout_ms)
        for other in self.requests:
            if other.header() == request.header() and since(safe, other.due) > 0:
                other.due = safe
        if self._received:
            self._failed(request, "gave a damaged answer", [request], now)
        else:
            self._failed(request, "timed out", [other for other in self.requests if other.unit == request.unit], now)
        return True

    def _failed(self, request: _Request, what: str, affected: "list[_Request]", now: int) -> None:
        """The first failure is tried again at once. After the second, the affected channels are missing."""
        request.failures += 1
        if request.failures == 1:
            request.due = now
        elif request.failures == 2:
            for other in affected:
                other.failures = max(other.failures, 2)
                for register in other.registers:
                    register.forget()
            channels = [register.channel for other in affected for register in other.registers]
            self.lose("Modbus unit %d %s at address %d" % (request.unit, what, request.address), channels)
