"""Simulated instruments on a serial line."""

import struct
from collections.abc import Callable

from isapca.sensors.modbus import crc


class LineSender:
    """Sends `line(seconds)` at a fixed rate."""

    def __init__(self, line: Callable[[float], bytes], rate: float) -> None:
        self.line, self.rate = line, rate
        self._sent = 0

    def write(self, data: bytes, now: float) -> None:
        pass

    def read(self, now: float) -> bytes:
        first, self._sent = self._sent, int(now * self.rate) + 1
        return b"".join(self.line(i / self.rate) for i in range(first, self._sent))


class ModbusServer:
    """Answers functions 3 and 4 from `registers(seconds)`, which maps (unit id, function, address) to a 16-bit word."""

    def __init__(self, registers: Callable[[float], dict[tuple[int, int, int], int]], delay: float = 0.03) -> None:
        self.registers, self.delay = registers, delay
        self._replies: list[tuple[float, bytes]] = []

    def write(self, data: bytes, now: float) -> None:
        if len(data) != 8 or crc(data):
            return
        unit, function, first, count = struct.unpack(">BBHH", data[:6])
        registers = self.registers(now)
        if not any(key[0] == unit for key in registers):
            return
        try:
            words = [registers[unit, function, address] for address in range(first, first + count)]
            reply = struct.pack(f">BBB{count}H", unit, function, 2 * count, *words)
        except KeyError:
            reply = bytes((unit, function | 0x80, 2))  # illegal data address
        self._replies.append((now + self.delay, reply + struct.pack("<H", crc(reply))))

    def read(self, now: float) -> bytes:
        data = b"".join(reply for due, reply in self._replies if due <= now)
        self._replies = [(due, reply) for due, reply in self._replies if due > now]
        return data
