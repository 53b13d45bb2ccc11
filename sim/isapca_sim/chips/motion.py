"""Accelerometers and gyroscopes. Their filters are left out."""

import struct
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isapca.sensors.chips import GRAVITY

from .clock import SimulatedClock
from .i2c import ByteRegisters, Quantities, words

_MOST_SAMPLES = 1400  # more than any of the FIFOs holds


class _Motion(ByteRegisters):
    """`accel` maps n times to n x 3 in m/s², and `gyro` one time to 3 in degrees a second. `part` is its identity."""

    part: int

    def __init__(
        self,
        clock: SimulatedClock,
        accel: Callable[[NDArray[np.float64]], ArrayLike],
        gyro: Quantities = lambda now: (0, 0, 0),
        celsius: Quantities = lambda now: 25,
        part: int | None = None,
    ) -> None:
        self.accel, self.gyro, self.celsius, self.part = accel, gyro, celsius, part or self.part
        super().__init__(clock)

    def power_on(self) -> None:
        super().power_on()
        self.fifo = b""
        self._filled = self.clock.seconds

    def encode(self, g: NDArray[np.float64]) -> NDArray[np.int16]:
        raise NotImplementedError

    def samples(self, times: ArrayLike) -> bytes:
        seconds = np.asarray(times, float)
        return self.encode(np.broadcast_to(np.divide(self.accel(seconds), GRAVITY), (len(seconds), 3))).tobytes()

    def sampled(self, now: float, rate: float) -> bytes:
        """What has come since the last call, at `rate` samples a second."""
        numbers, self._filled = range(int(self._filled * rate), int(now * rate))[-_MOST_SAMPLES:], now
        return self.samples(np.divide(numbers, rate)) if numbers else b""

    def pop(self, count: int) -> bytes:
        data, self.fifo = self.fifo[:count], self.fifo[count:]
        return data.ljust(count, b"\0")


class Mpu6050(_Motion):
    """With `part` 0x70 it is an MPU-6500, and with 0x98 an ICM-20689."""

    part = 0x68

    def power_on(self) -> None:
        super().power_on()
        self.registers[0x6B] = 0x40  # asleep
        self.registers[0x75] = self.part

    def store(self, register: int, value: int) -> None:
        if register == 0x6B and value & 0x80:
            self.power_on()
        elif register == 0x6A and value & 0x04:
            if not value & 0x40:  # the FIFO resets only while it is off
                self.fifo = b""
            super().store(register, value & ~0x04)
        else:
            super().store(register, value)

    def read(self, count: int) -> bytes:
        return self.pop(count) if self.pointer == 0x74 else super().read(count)

    def latch(self, now: float) -> None:
        registers, later = self.registers, self.part not in (0x68, 0x72)
        awake = not registers[0x6B] & 0x40
        rate = 1000 / (1 + registers[0x19])
        if registers[0x1A] & 7 in (0, 7):
            rate = 8000 if later else 8 * rate
        arrived = self.sampled(now, rate if awake and registers[0x6A] & 0x40 and registers[0x23] & 0x08 else 0)
        # When it is full the oldest bytes go, and its size is no multiple of a sample's 6.
        self.fifo = (self.fifo + arrived)[-512 if later else -1024 :]
        registers[0x72:0x74] = struct.pack(">H", len(self.fifo))
        if awake and 0x3B <= self.pointer <= 0x48:
            gyro = np.multiply(self.gyro(now), (131, 65.5, 32.8, 16.4)[registers[0x1B] >> 3 & 3])
            zero, counts = (25, 326.8) if self.part == 0x98 else (21, 333.87) if later else (36.53, 340)
            rest = words([(self.celsius(now) - zero) * counts, *gyro], ">i2")
            registers[0x3B:0x49] = self.samples([now]) + rest.tobytes()

    def encode(self, g: NDArray[np.float64]) -> NDArray[np.int16]:
        return words(g * (16384 >> (self.registers[0x1C] >> 3 & 3)), ">i2")


class Adxl345(_Motion):
    part = 0xE5

    def power_on(self) -> None:
        super().power_on()
        self.registers[0x00], self.registers[0x2C] = self.part, 0x0A

    def latch(self, now: float) -> None:
        registers = self.registers
        measuring, streaming = registers[0x2D] & 0x08, registers[0x38] >> 6
        rate = 3200 / 2 ** (15 - (registers[0x2C] & 15))
        arrived = self.sampled(now, rate if measuring and streaming else 0)
        self.fifo = (self.fifo + arrived)[-33 * 6 :] if streaming else b""
        registers[0x39] = len(self.fifo) // 6
        if measuring and self.pointer == 0x32:
            registers[0x32:0x38] = self.pop(6) if self.fifo else self.samples([now])

    def encode(self, g: NDArray[np.float64]) -> NDArray[np.int16]:
        form = self.registers[0x31]
        bits = 10 + (form & 3 if form & 0x08 else 0)
        counts = words(g * 256 / 2 ** (10 + (form & 3) - bits), "<i2", 1 << bits - 1)
        return counts << 16 - bits if form & 0x04 else counts


class Lsm6ds(_Motion):
    """`part` is 0x69 for an LSM6DS3, 0x6A for an LSM6DS3TR-C and 0x6C for an LSM6DSOX."""

    part = 0x6A
    _RATES = 0, 12.5, 26, 52, 104, 208, 416, 833, 1666, 3332, 6664

    def power_on(self) -> None:
        super().power_on()
        self.registers[0x0F], self.registers[0x12] = self.part, 0x04
        self._overrun = False

    def store(self, register: int, value: int) -> None:
        if register == 0x12 and value & 1:
            return self.power_on()
        if register == 0x0A and not value & 7:
            self.fifo, self._overrun = b"", False
        super().store(register, value)

    def read(self, count: int) -> bytes:
        return self.pop(count) if self.pointer == (0x78 if self.part == 0x6C else 0x3E) else super().read(count)

    def latch(self, now: float) -> None:
        registers = self.registers
        self._fill(now)
        if 0x20 <= self.pointer <= 0x2D:
            if registers[0x10] >> 4:
                registers[0x28:0x2E] = self.samples([now])
                degree = 16 if self.part == 0x69 else 256
                registers[0x20:0x22] = words([(self.celsius(now) - 25) * degree], "<i2").tobytes()
            if registers[0x11] >> 4:
                step = 0.00875 * 2 ** (registers[0x11] >> 2 & 3)
                registers[0x22:0x28] = words(np.divide(self.gyro(now), step), "<i2").tobytes()

    def _fill(self, now: float) -> None:
        registers, tagged = self.registers, self.part == 0x6C
        batching = registers[0x09] & 15 if tagged else (registers[0x08] & 7 == 1) * (registers[0x0A] >> 3 & 15)
        arrived = self.sampled(now, self._RATES[min(batching, registers[0x10] >> 4)] * (registers[0x0A] & 7 == 6))
        if tagged:
            arrived = b"".join(b"\x10" + arrived[at : at + 6] for at in range(0, len(arrived), 6))
        size = {0x69: 8190, 0x6A: 4094, 0x6C: 7 * 512}[self.part]
        self._overrun |= len(self.fifo + arrived) > size
        self.fifo = (self.fifo + arrived)[-size:]
        count = len(self.fifo) // (7 if tagged else 2)
        registers[0x3A:0x3D] = struct.pack("<HB", count | self._overrun << 14, 0 if tagged else -count % 3)

    def encode(self, g: NDArray[np.float64]) -> NDArray[np.int16]:
        return words(g * 1000 / (0.061, 0.488, 0.122, 0.244)[self.registers[0x10] >> 2 & 3], "<i2")
