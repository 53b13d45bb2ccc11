"""Simulated instruments on a serial line. Each is called with what the board has sent, and gives what it sends."""

import struct
from collections.abc import Callable

from isapca.sensors.modbus import crc

from .clock import SimulatedClock
from .i2c import Quantities, damaged, unsigned


class LineSender:
    """Sends `line(seconds)` at a fixed rate, from when it is first listened to."""

    def __init__(self, clock: SimulatedClock, line: Callable[[float], bytes], rate: float) -> None:
        self.clock, self.line, self.rate = clock, line, rate
        self._sent: int | None = None

    def __call__(self, received: bytes) -> bytes:
        due = int(self.clock.seconds * self.rate) + 1
        first, self._sent = due if self._sent is None else self._sent, due
        return b"".join(self.line(i / self.rate) for i in range(first, due))


class Pms5003(LineSender):
    """`dust` gives a frame's twelve readings. `noise` is a mask for the bits of a frame that flip on the wire."""

    noise = b""

    def __init__(self, clock: SimulatedClock, dust: Quantities) -> None:
        super().__init__(clock, self._frame, 1.1)
        self.dust = dust

    def _frame(self, now: float) -> bytes:
        data = b"BM" + struct.pack(">14H", 28, *map(unsigned, self.dust(now)), 0x9700)
        return damaged(data + struct.pack(">H", sum(data)), self.noise)


class ModbusServer:
    """Answers functions 3 and 4 from `registers(seconds)`, which maps (unit id, function, address) to a 16-bit word."""

    def __init__(
        self, clock: SimulatedClock, registers: Callable[[float], dict[tuple[int, int, int], int]], delay: float = 0.03
    ) -> None:
        self.clock, self.registers, self.delay = clock, registers, delay
        self._replies: list[tuple[float, bytes]] = []

    def __call__(self, received: bytes) -> bytes:
        now = self.clock.seconds
        if len(received) == 8 and not crc(received) and (reply := self._answer(*struct.unpack(">BBHH", received[:6]))):
            self._replies.append((now + self.delay, reply + struct.pack("<H", crc(reply))))
        data = b"".join(reply for due, reply in self._replies if due <= now)
        self._replies = [(due, reply) for due, reply in self._replies if due > now]
        return data

    def _answer(self, unit: int, function: int, first: int, count: int) -> bytes | None:
        registers = self.registers(self.clock.seconds)
        if not any(key[0] == unit for key in registers):
            return None
        try:
            words = [registers[unit, function, address] for address in range(first, first + count)]
        except KeyError:
            return bytes((unit, function | 0x80, 2))  # illegal data address
        return struct.pack(f">BBB{count}H", unit, function, 2 * count, *words)
