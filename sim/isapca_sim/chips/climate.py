"""Chips that measure heat, air and light. Each takes the longest time that its maker allows."""

import struct
from bisect import bisect_left

import numpy as np

from isapca.sensors.chips import bme280
from isapca.sensors.chips.sensirion import crc

from .clock import SimulatedClock
from .i2c import ByteRegisters, Commands, Quantities, damaged, unsigned, words


class Amg8833(ByteRegisters):
    """`pixels` gives 64 temperatures in degrees Celsius, ten times a second."""

    def __init__(self, clock: SimulatedClock, pixels: Quantities) -> None:
        self.pixels = pixels
        self._frame = -1
        super().__init__(clock)

    def latch(self, now: float) -> None:
        if self._frame != int(now * 10) and self.registers[0] == 0:
            self._frame = int(now * 10)
            self.registers[0x0E:0x10] = struct.pack("<H", 25 * 16)  # the thermistor
            self.registers[0x80:] = (words(np.multiply(self.pixels(now), 4), "<i2", 2048) & 0xFFF).tobytes()


class Bme280(ByteRegisters):
    """`air` gives °C, hPa and percent. With `part` 0x58 it is a BMP280. Only forced measurements are modelled."""

    _TEMPERATURE_TRIMS = 28150, 26510, -950
    _PRESSURE_TRIMS = 37210, -10590, 3024, 6830, -115, -7, 9900, -10230, 4285
    _HUMIDITY_TRIMS = 75, 361, 3, 317, 52, 30

    def __init__(self, clock: SimulatedClock, air: Quantities, part: int = bme280.BME280) -> None:
        self.air, self.part = air, part
        super().__init__(clock)

    def power_on(self) -> None:
        super().power_on()
        h1, h2, h3, h4, h5, h6 = self._HUMIDITY_TRIMS
        self.registers[0xD0] = self.part
        self.registers[0x88:0xA2] = struct.pack("<HhhH8hxB", *self._TEMPERATURE_TRIMS, *self._PRESSURE_TRIMS, h1)
        self.registers[0xE1:0xE8] = struct.pack("<hBbBbb", h2, h3, h4 >> 4, h4 & 15 | (h5 & 15) << 4, h5 >> 4, h6)
        self.registers[0xF7:0xFF] = b"\x80\0\0\x80\0\0\x80\0"
        self._done_at = 0.0

    def store(self, register: int, value: int) -> None:
        if register == 0xE0 and value == 0xB6:
            return self.power_on()
        super().store(register, value)
        if register == 0xF4 and value & 3:
            samples = sum(1 << min(code, 5) >> 1 for code in (value >> 5, value >> 2 & 7, self.registers[0xF2] & 7))
            self._done_at = self.clock.seconds + (2.4 + 2.3 * samples) / 1000
            self.registers[0xF3] = 0x08

    def latch(self, now: float) -> None:
        registers = self.registers
        if registers[0xF3] and now >= self._done_at:
            registers[0xF3], registers[0xF4] = 0, registers[0xF4] & ~3
            celsius, hectopascals, percent = self.air(now)
            counts, wet_counts = range(1 << 20), range(0xFFFF)
            heat = bisect_left(
                counts, 5120 * celsius, key=lambda n: bme280.fine_temperature(n, self._TEMPERATURE_TRIMS)
            )
            fine = bme280.fine_temperature(heat, self._TEMPERATURE_TRIMS)
            press = bisect_left(
                counts, -100 * hectopascals, key=lambda n: -bme280.pascals(n, fine, self._PRESSURE_TRIMS)
            )
            registers[0xF7:0xFD] = (press << 28 | heat << 4).to_bytes(6, "big")
            if self.part == bme280.BME280 and registers[0xF2] & 7:
                wet = bisect_left(wet_counts, percent, key=lambda n: bme280.humidity(n, fine, self._HUMIDITY_TRIMS))
                registers[0xFD:0xFF] = wet.to_bytes(2, "big")


class _Probe(Commands):
    def __init__(self, clock: SimulatedClock, air: Quantities) -> None:
        self.air = air
        super().__init__(clock)


class _Sensirion(_Probe):
    def select(self) -> bool:
        return super().select() and not self.busy

    @staticmethod
    def _checked(*counts: float) -> bytes:
        pairs = (unsigned(count).to_bytes(2, "big") for count in counts)
        return b"".join(pair + bytes([crc(pair)]) for pair in pairs)

    @staticmethod
    def _heat(celsius: float) -> float:
        return (celsius + 45) / 175 * 65535


class Sht3x(_Sensirion):
    """`air` gives °C and percent."""

    def obey(self, command: bytes) -> tuple[float, bytes] | None:
        if command == b"\x24\x00":
            celsius, percent = self.air(self.clock.seconds)
            return 0.0155, self._checked(self._heat(celsius), percent * 655.35)
        others = {b"\x30\x93": (0.001, b""), b"\x30\xa2": (0.0015, b""), b"\xf3\x2d": (0, self._checked(0x8010))}
        return (0, b"") if len(command) == 1 else others.get(command)  # half a command is taken, and does nothing


class Sht4x(_Sensirion):
    """`air` gives °C and percent."""

    def obey(self, command: bytes) -> tuple[float, bytes] | None:
        if command == b"\xfd":
            celsius, percent = self.air(self.clock.seconds)
            return 0.0083, self._checked(self._heat(celsius), (percent + 6) / 125 * 65535)
        return {b"\x94": (0.001, b""), b"\x89": (0.001, self._checked(0x0F3A, 0x71C2))}.get(command)


class Scd4x(_Sensirion):
    """`air` gives ppm, °C and percent."""

    def power_on(self) -> None:
        super().power_on()
        self._next_at: float | None = None  # while it measures

    def obey(self, command: bytes) -> tuple[float, bytes] | None:
        now = self.clock.seconds
        ready = self._next_at is not None and now >= self._next_at
        if command == b"\x3f\x86":
            self._next_at = None
            return 0.5, b""
        if command == b"\x21\xb1" and self._next_at is None:
            self._next_at = now + 5
            return 0, b""
        if command == b"\xec\x05" and self._next_at is not None and ready:
            taken = now - (now - self._next_at) % 5
            self._next_at = taken + 5
            ppm, celsius, percent = self.air(taken)
            return 0.001, self._checked(ppm, self._heat(celsius), percent * 655.35)
        return (0.001, self._checked(0x8006 if ready else 0x8000)) if command == b"\xe4\xb8" else None


class Aht20(_Probe):
    """`air` gives °C and percent."""

    def obey(self, command: bytes) -> tuple[float, bytes] | None:
        if command != b"\xac\x33\x00":
            return 0, self.result
        celsius, percent = self.air(self.clock.seconds)
        counts = unsigned(percent / 100 * 2**20, 20) << 20 | unsigned((celsius + 50) / 200 * 2**20, 20)
        return 0.08, counts.to_bytes(5, "big")

    def reply(self) -> bytes:
        data = b"\x98".ljust(6, b"\0") if self.busy else b"\x18" + self.result.ljust(5, b"\0")
        return damaged(data + bytes([crc(data)]), self.noise)


class Bh1750(_Probe):
    """`air` gives lux."""

    _earlier = b""

    def obey(self, command: bytes) -> tuple[float, bytes] | None:
        self._earlier = self.reply()
        if not command[0] & 0x30:
            return 0, self._earlier
        counts_a_lux = 2.4 if command[0] & 3 == 1 else 1.2
        return 0.18, unsigned(self.air(self.clock.seconds) * counts_a_lux).to_bytes(2, "big")

    def reply(self) -> bytes:
        return (self._earlier if self.busy else self.result).ljust(2, b"\0")
