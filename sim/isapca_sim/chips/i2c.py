"""The registers of the built-in I2C chips. Each takes its physical quantities as functions of the time in seconds."""

import struct
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

GRAVITY = 9.80665


def _words(counts: ArrayLike, dtype: str, limit: int = 32768) -> NDArray[np.int16]:
    return np.clip(np.rint(counts), -limit, limit - 1).astype(dtype)


class _ByteRegisters:
    """256 registers behind a pointer that advances."""

    def __init__(self) -> None:
        self.power_on()

    def power_on(self) -> None:
        self.registers = bytearray(256)
        self.pointer = 0

    def write(self, data: bytes, now: float) -> None:
        self.pointer = data[0]
        for register, value in enumerate(data[1:], self.pointer):
            self.store(register, value, now)

    def store(self, register: int, value: int, now: float) -> None:
        self.registers[register] = value

    def read(self, size: int, now: float) -> bytes:
        return bytes(self.registers[self.pointer : self.pointer + size]).ljust(size, b"\0")


class Mpu6050(_ByteRegisters):
    """`accel` maps n times to n x 3 in m/s², and `gyro` one time to 3 in degrees a second. Its filter is left out."""

    FIFO_BYTES = 1024

    def __init__(
        self,
        accel: Callable[[NDArray[np.float64]], ArrayLike],
        gyro: Callable[[float], ArrayLike] = lambda now: (0, 0, 0),
        celsius: Callable[[float], float] = lambda now: 25,
    ) -> None:
        self.accel, self.gyro, self.celsius = accel, gyro, celsius
        super().__init__()

    def power_on(self) -> None:
        super().power_on()
        self.registers[0x6B] = 0x40  # asleep
        self.registers[0x75] = 0x68
        self._fifo = b""
        self._filled = 0.0

    def store(self, register: int, value: int, now: float) -> None:
        self._fill(now)
        if register == 0x6B and value & 0x80:
            self.power_on()
        elif register == 0x6A and value & 0x04:
            self._fifo = b""
            super().store(register, value & ~0x04, now)
        else:
            super().store(register, value, now)

    def read(self, size: int, now: float) -> bytes:
        self._fill(now)
        registers = self.registers
        if self.pointer == 0x74:
            data, self._fifo = self._fifo[:size], self._fifo[size:]
            return data.ljust(size, b"\0")
        registers[0x72:0x74] = struct.pack(">H", len(self._fifo))
        if 0x3B <= self.pointer <= 0x48 and not registers[0x6B] & 0x40:
            gyro = np.multiply(self.gyro(now), (131, 65.5, 32.8, 16.4)[registers[0x1B] >> 3 & 3])
            rest = _words([(self.celsius(now) - 36.53) * 340, *gyro], ">i2")
            registers[0x3B:0x49] = self._accel_bytes(np.array([now])) + rest.tobytes()
        return super().read(size, now)

    def _accel_bytes(self, times: NDArray[np.float64]) -> bytes:
        counts = np.multiply(self.accel(times), (16384 >> (self.registers[0x1C] >> 3 & 3)) / GRAVITY)
        return _words(np.broadcast_to(counts, (len(times), 3)), ">i2").tobytes()

    def _fill(self, now: float) -> None:
        registers = self.registers
        if registers[0x6A] & 0x40 and registers[0x23] & 0x08 and not registers[0x6B] & 0x40:
            rate = (8000 if registers[0x1A] & 7 in (0, 7) else 1000) / (1 + registers[0x19])
            samples = np.arange(int(self._filled * rate), int(now * rate))[-self.FIFO_BYTES :]
            # When it is full the oldest bytes go, and 1024 is no multiple of a sample's 6.
            self._fifo = (self._fifo + self._accel_bytes(samples / rate))[-self.FIFO_BYTES :]
        self._filled = now


class Amg8833(_ByteRegisters):
    """`pixels` gives 64 temperatures in degrees Celsius, ten times a second."""

    def __init__(self, pixels: Callable[[float], ArrayLike]) -> None:
        self.pixels = pixels
        self._frame = -1
        super().__init__()

    def read(self, size: int, now: float) -> bytes:
        if self._frame != int(now * 10) and self.registers[0] == 0:
            self._frame = int(now * 10)
            self.registers[0x0E:0x10] = struct.pack("<H", 25 * 16)  # the thermistor
            self.registers[0x80:] = (_words(np.multiply(self.pixels(now), 4), "<i2", 2048) & 0xFFF).tobytes()
        return super().read(size, now)


class Ina3221:
    """`volts` gives six: across the shunt and on the bus, for each of the three inputs."""

    def __init__(self, volts: Callable[[float], ArrayLike]) -> None:
        self.volts = volts
        self.power_on()

    def power_on(self) -> None:
        self.registers = {0x00: 0x7127, 0xFE: 0x5449, 0xFF: 0x3220}
        self.pointer = 0

    def write(self, data: bytes, now: float) -> None:
        self.pointer = data[0]
        if len(data) == 3:
            self.registers[self.pointer] = int.from_bytes(data[1:], "big")
            if self.registers[0] & 0x8000:
                self.power_on()

    def read(self, size: int, now: float) -> bytes:
        word = self.registers.get(self.pointer, 0)
        if 1 <= self.pointer <= 6:
            steps = _words(np.divide(self.volts(now), (40e-6, 8e-3) * 3), "i2", 4096)
            word = int(steps[self.pointer - 1]) << 3 & 0xFFFF
        return word.to_bytes(2, "big").ljust(size, b"\xff")[:size]  # the pointer does not advance
