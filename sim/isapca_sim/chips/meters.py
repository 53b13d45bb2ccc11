"""Chips that measure voltages."""

from typing import ClassVar

import numpy as np

from .clock import SimulatedClock
from .i2c import Quantities, WordRegisters, unsigned, words


class _Meter(WordRegisters):
    def __init__(self, clock: SimulatedClock, volts: Quantities) -> None:
        self.volts = volts
        super().__init__(clock)

    def store(self, value: int) -> None:
        super().store(value)
        if self.registers[0] & 0x8000:
            self.power_on()


class Ina3221(_Meter):
    """`volts` gives six: across the shunt and on the bus, for each of the three inputs."""

    defaults: ClassVar = {0x00: 0x7127, 0xFE: 0x5449, 0xFF: 0x3220}

    def load(self) -> int:
        if not 1 <= self.pointer <= 6:
            return super().load()
        steps = words(np.divide(self.volts(self.clock.seconds), (40e-6, 8e-3) * 3), "i2", 4096)
        return int(steps[self.pointer - 1]) << 3


class Ina219(_Meter):
    """`volts` gives two: across the shunt, and on the bus."""

    defaults: ClassVar = {0x00: 0x399F}

    def load(self) -> int:
        if not 1 <= self.pointer <= 4:
            return super().load()
        across, on_bus = self.volts(self.clock.seconds)
        limit = 4000 << (self.registers[0] >> 11 & 3)
        shunt, bus = min(max(round(across / 10e-6), -limit), limit), unsigned(on_bus / 0.004, 13)
        current = shunt * self.registers.get(5, 0) // 4096
        return (shunt, bus << 3 | 2, abs(current) * bus // 5000, current)[self.pointer - 1]


class Ina226(_Meter):
    """`volts` gives two: across the shunt, and on the bus."""

    defaults: ClassVar = {0x00: 0x4127, 0xFE: 0x5449, 0xFF: 0x2260}

    def load(self) -> int:
        if self.pointer not in (1, 2):
            return super().load()
        return int(words(np.divide(self.volts(self.clock.seconds), (2.5e-6, 1.25e-3)), "i2")[self.pointer - 1])


class Ads1115(_Meter):
    """`volts` gives the four inputs. Only single conversions are modelled, on a clock that is 10% slow."""

    defaults: ClassVar = {0: 0, 1: 0x8583, 2: 0x8000, 3: 0x7FFF}
    _done_at, _result = 0.0, 0

    def write(self, data: bytes) -> None:
        self._finish()
        super().write(bytes([data[0] & 3]) + data[1:])

    def store(self, value: int) -> None:
        idle = self.registers[1] & 0x8000
        self.registers[self.pointer] = value
        if self.pointer == 1 and idle and value & 0x8000:
            self._convert(value)
        elif self.pointer == 1:
            self.registers[1] = value & 0x7FFF | idle

    def _convert(self, settings: int) -> None:
        inputs = [*self.volts(self.clock.seconds), 0]
        plus, minus = ((0, 1), (0, 3), (1, 3), (2, 3), (0, 4), (1, 4), (2, 4), (3, 4))[settings >> 12 & 7]
        full_scale = (6.144, 4.096, 2.048, 1.024, 0.512, 0.256, 0.256, 0.256)[settings >> 9 & 7]
        self._result = int(words((inputs[plus] - inputs[minus]) / full_scale * 32768, "i2"))
        self._done_at = self.clock.seconds + 1.1 / (8, 16, 32, 64, 128, 250, 475, 860)[settings >> 5 & 7]
        self.registers[1] = settings & 0x7FFF

    def _finish(self) -> None:
        if not self.registers[1] & 0x8000 and self.clock.seconds >= self._done_at:
            self.registers[0] = self._result
            self.registers[1] |= 0x8000
