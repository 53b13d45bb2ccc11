"""A 1-Wire bus and its thermometers, slot by slot."""

import struct
from collections.abc import Generator

from isapca.platform.one_wire import crc

from .clock import SimulatedClock
from .i2c import Quantities, damaged

# Yields the level that it leaves the line at in each slot, and is sent the level that the line had.
Talk = Generator[int, int, None]


def _bits(data: bytes) -> list[int]:
    return [byte >> place & 1 for byte in data for place in range(8)]


def _hear(size: int) -> Generator[int, int, bytes]:
    number = 0
    for place in range(8 * size):
        number |= (yield 1) << place
    return number.to_bytes(size, "little")


class Ds18b20:
    """`rom` is its id. `noise` is a mask for the bits of its scratchpad that flip on the wire."""

    noise = b""

    def __init__(self, clock: SimulatedClock, rom: bytes, celsius: Quantities) -> None:
        self.clock, self.rom, self.celsius = clock, rom, celsius
        self.power_on()

    @staticmethod
    def rom_of(serial: int) -> bytes:
        start = b"\x28" + serial.to_bytes(6, "little")
        return start + bytes([crc(start)])

    def power_on(self) -> None:
        self._count, self._remainder = 85 * 16, 0x0C
        self._done_at: float | None = None

    def talk(self) -> Talk:
        """All that follows a reset."""
        command = yield from _hear(1)
        if command == b"\xf0":
            for bit in _bits(self.rom):
                yield bit
                yield 1 - bit
                if (yield 1) != bit:
                    return
        elif command == b"\xcc" or (command == b"\x55" and (yield from _hear(8)) == self.rom):
            command = yield from _hear(1)
            if command == b"\x44":
                self._done_at = done_at = self.clock.seconds + 0.75
                while self.clock.seconds < done_at:
                    yield 0
            elif command == b"\xbe":
                for bit in _bits(self._scratchpad()):
                    yield bit

    def _scratchpad(self) -> bytes:
        if self._done_at is not None and self.clock.seconds >= self._done_at:
            self._count = round(16 * min(max(self.celsius(self._done_at), -55), 125))
            self._remainder, self._done_at = 16 - (self._count & 15), None
        data = struct.pack("<h6B", self._count, 75, 70, 0x7F, 0xFF, self._remainder, 0x10)
        return damaged(data + bytes([crc(data)]), self.noise)


class OneWireBus:
    """Take a probe out of `probes` to unplug it."""

    def __init__(self, probes: list[Ds18b20]) -> None:
        self.probes = probes
        self._levels: dict[Talk, int] = {}

    def reset(self) -> bool:
        """Whether any probe is there."""
        self._levels = {talk: next(talk) for talk in (probe.talk() for probe in self.probes)}
        return bool(self.probes)

    def slot(self, bit: int) -> int:
        """The line's level in a slot in which the master sends `bit`. To read, it sends a 1."""
        level = min([bit, *self._levels.values()])
        for talk in list(self._levels):
            try:
                self._levels[talk] = talk.send(level)
            except StopIteration:
                del self._levels[talk]
        return level
