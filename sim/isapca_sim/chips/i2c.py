"""The registers of the built-in I2C chips. Each takes its physical quantities as functions of the time in seconds."""

import struct
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isapca.sensors.chips import GRAVITY

from .clock import SimulatedClock


def _words(counts: ArrayLike, dtype: str, limit: int = 32768) -> NDArray[np.int16]:
    return np.clip(np.rint(counts), -limit, limit - 1).astype(dtype)


class _ByteRegisters:
    """256 registers behind a pointer that advances. Readings are latched when the pointer is set."""

    def __init__(self, clock: SimulatedClock) -> None:
        self.clock = clock
        self.power_on()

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


class Mpu6050(_ByteRegisters):
    """`accel` maps n times to n x 3 in m/s², and `gyro` one time to 3 in degrees a second. Its filter is left out."""

    FIFO_BYTES = 1024

    def __init__(
        self,
        clock: SimulatedClock,
        accel: Callable[[NDArray[np.float64]], ArrayLike],
        gyro: Callable[[float], ArrayLike] = lambda now: (0, 0, 0),
        celsius: Callable[[float], float] = lambda now: 25,
    ) -> None:
        self.accel, self.gyro, self.celsius = accel, gyro, celsius
        super().__init__(clock)

    def power_on(self) -> None:
        super().power_on()
        self.registers[0x6B] = 0x40  # asleep
        self.registers[0x75] = 0x68
        self._fifo = b""
        self._filled = 0.0

    def store(self, register: int, value: int) -> None:
        if register == 0x6B and value & 0x80:
            self.power_on()
        elif register == 0x6A and value & 0x04:
            if not value & 0x40:  # the FIFO resets only while it is off
                self._fifo = b""
            super().store(register, value & ~0x04)
        else:
            super().store(register, value)

    def read(self, count: int) -> bytes:
        if self.pointer != 0x74:
            return super().read(count)
        data, self._fifo = self._fifo[:count], self._fifo[count:]
        return data.ljust(count, b"\0")

    def latch(self, now: float) -> None:
        registers = self.registers
        awake = not registers[0x6B] & 0x40
        if awake and registers[0x6A] & 0x40 and registers[0x23] & 0x08:
            rate = (8000 if registers[0x1A] & 7 in (0, 7) else 1000) / (1 + registers[0x19])
            if samples := range(int(self._filled * rate), int(now * rate))[-self.FIFO_BYTES :]:
                # When it is full the oldest bytes go, and 1024 is no multiple of a sample's 6.
                self._fifo = (self._fifo + self._accel_bytes(np.divide(samples, rate)))[-self.FIFO_BYTES :]
        self._filled = now
        registers[0x72:0x74] = struct.pack(">H", len(self._fifo))
        if awake and 0x3B <= self.pointer <= 0x48:
            gyro = np.multiply(self.gyro(now), (131, 65.5, 32.8, 16.4)[registers[0x1B] >> 3 & 3])
            rest = _words([(self.celsius(now) - 36.53) * 340, *gyro], ">i2")
            registers[0x3B:0x49] = self._accel_bytes(np.array([now])) + rest.tobytes()

    def _accel_bytes(self, times: NDArray[np.float64]) -> bytes:
        counts = np.multiply(self.accel(times), (16384 >> (self.registers[0x1C] >> 3 & 3)) / GRAVITY)
        return _words(np.broadcast_to(counts, (len(times), 3)), ">i2").tobytes()


class Amg8833(_ByteRegisters):
    """`pixels` gives 64 temperatures in degrees Celsius, ten times a second."""

    def __init__(self, clock: SimulatedClock, pixels: Callable[[float], ArrayLike]) -> None:
        self.pixels = pixels
        self._frame = -1
        super().__init__(clock)

    def latch(self, now: float) -> None:
        if self._frame != int(now * 10) and self.registers[0] == 0:
            self._frame = int(now * 10)
            self.registers[0x0E:0x10] = struct.pack("<H", 25 * 16)  # the thermistor
            self.registers[0x80:] = (_words(np.multiply(self.pixels(now), 4), "<i2", 2048) & 0xFFF).tobytes()


class Ina3221:
    """`volts` gives six: across the shunt and on the bus, for each of the three inputs."""

    def __init__(self, clock: SimulatedClock, volts: Callable[[float], ArrayLike]) -> None:
        self.clock, self.volts = clock, volts
        self._unread = b""
        self.power_on()

    def power_on(self) -> None:
        self.registers = {0x00: 0x7127, 0xFE: 0x5449, 0xFF: 0x3220}

    def write(self, data: bytes) -> None:
        pointer = data[0]
        if len(data) == 3:
            self.registers[pointer] = int.from_bytes(data[1:], "big")
            if self.registers[0] & 0x8000:
                self.power_on()
        if 1 <= pointer <= 6:
            steps = _words(np.divide(self.volts(self.clock.seconds), (40e-6, 8e-3) * 3), "i2", 4096)
            self.registers[pointer] = int(steps[pointer - 1]) << 3 & 0xFFFF
        self._unread = self.registers.get(pointer, 0).to_bytes(2, "big")

    def read(self, count: int) -> bytes:
        data, self._unread = self._unread[:count], self._unread[count:]
        return data.ljust(count, b"\xff")  # the pointer does not advance
