"""The three ways in which I2C chips talk. A chip takes its physical quantities as functions of the seconds."""

import errno
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .clock import SimulatedClock

Quantities = Callable[[float], Any]


def words(counts: ArrayLike, dtype: str, limit: int = 32768) -> NDArray[np.int16]:
    return np.clip(np.rint(counts), -limit, limit - 1).astype(dtype)


def unsigned(count: float, bits: int = 16) -> int:
    return min(max(round(count), 0), (1 << bits) - 1)


class Chip:
    """`present = False` unplugs it, and `power_on` is what a dip in its supply does."""

    present = True

    def __init__(self, clock: SimulatedClock) -> None:
        self.clock = clock
        self.power_on()

    def power_on(self) -> None:
        raise NotImplementedError

    def select(self) -> bool:
        """A transfer begins. Returns whether the chip acknowledges its address."""
        return self.present

    def write(self, data: bytes) -> None:
        """Raises OSError if the chip does not acknowledge it."""
        raise NotImplementedError

    def read(self, count: int) -> bytes:
        """The next bytes of a transfer."""
        raise NotImplementedError


class ByteRegisters(Chip):
    """256 registers behind a pointer that advances. Readings are latched when the pointer is set."""

    def power_on(self) -> None:
        self.registers = bytearray(256)
        self.pointer = 0

    def write(self, data: bytes) -> None:
        self.pointer = data[0]
        self.latch(self.clock.seconds)
        for register, value in enumerate(data[1:], self.pointer):
            self.store(register, value)

    def latch(self, now: float) -> None:
        raise NotImplementedError

    def store(self, register: int, value: int) -> None:
        self.registers[register] = value

    def read(self, count: int) -> bytes:
        self.pointer += count
        return bytes(self.registers[self.pointer - count : self.pointer]).ljust(count, b"\0")


class _Replying(Chip):
    """Each transfer reads `reply` from its start."""

    _unread = b""

    def reply(self) -> bytes:
        raise NotImplementedError

    def select(self) -> bool:
        self._unread = b""
        self._begun = False
        return self.present

    def read(self, count: int) -> bytes:
        if not self._begun:
            self._unread, self._begun = self.reply(), True
        data, self._unread = self._unread[:count], self._unread[count:]
        return data.ljust(count, b"\xff")


class WordRegisters(_Replying):
    """16-bit registers behind a pointer that does not advance."""

    defaults: ClassVar[dict[int, int]]

    def power_on(self) -> None:
        self.registers, self.pointer = dict(self.defaults), 0

    def write(self, data: bytes) -> None:
        self.pointer = data[0]
        if len(data) == 3:
            self.store(int.from_bytes(data[1:], "big"))

    def store(self, value: int) -> None:
        self.registers[self.pointer] = value

    def load(self) -> int:
        return self.registers.get(self.pointer, 0)

    def reply(self) -> bytes:
        return (self.load() & 0xFFFF).to_bytes(2, "big")


class Commands(_Replying):
    """A chip that takes a while to obey a command. `noise` is a mask for the bits of a reply that flip on the wire."""

    noise = b""

    def power_on(self) -> None:
        self.result, self._began, self._done_at = b"", 0.0, 0.0

    @property
    def busy(self) -> bool:
        return self._began <= self.clock.seconds < self._done_at  # an emulator's clock starts again with its board

    def write(self, data: bytes) -> None:
        if (outcome := self.obey(data)) is None:
            raise OSError(errno.EIO, "EIO")
        seconds, self.result = outcome
        self._began, self._done_at = self.clock.seconds, self.clock.seconds + seconds

    def obey(self, command: bytes) -> tuple[float, bytes] | None:
        """How long it takes and what can then be read, or None if it is refused."""
        raise NotImplementedError

    def reply(self) -> bytes:
        return damaged(self.result, self.noise)


def damaged(data: bytes, noise: bytes) -> bytes:
    return bytes(byte ^ flips for byte, flips in zip(data, noise.ljust(len(data), b"\0"), strict=False))
