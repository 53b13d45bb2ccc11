"""A board with every sensor of a config attached to one imaginary pump."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isapca.platform.i2c import I2C_DEFAULTS
from isapca.platform.micropython import MicroPython
from isapca.sensors import open_sources
from isapca.sensors.chips import GRAVITY
from isapca.sensors.modbus import FORMATS

from .clock import SimulatedClock
from .i2c import Amg8833, Ina3221, Mpu6050
from .machine import I2cBus, Machine
from .uart import LineSender, ModbusServer


class Pump:
    """Everything follows one slowly changing load, with a little noise."""

    def __init__(self, seed: int) -> None:
        self._noise = np.random.default_rng(seed).normal
        y, x = np.divmod(np.arange(64), 8)
        self._hot_spot = np.exp(-((x - 3) ** 2 + (y - 4) ** 2) / 6)

    def load(self, now: Any) -> Any:
        return 1 + 0.2 * np.sin(now / 7) + 0.1 * np.sin(now / 1.9)

    def readings(self, now: float, count: int) -> NDArray[np.float64]:
        """Some unnamed quantities, each near 1."""
        return 1 + (self.load(now) - 1) * np.cos(np.arange(count)) + self._noise(0, 0.005, count)

    def accel(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        shaft, vanes = (self.load(times) * np.sin(2 * np.pi * hertz * times) for hertz in (25, 180))
        return np.stack([2 * shaft, vanes, GRAVITY + 0.5 * shaft], axis=1) + self._noise(0, 0.05, (len(times), 3))

    def pixels(self, now: float) -> NDArray[np.float64]:
        return 22 + 25 * self.load(now - 3) * self._hot_spot + self._noise(0, 0.25, 64)


class SimulatedHardware(MicroPython):
    """The firmware's own MicroPython adapter over simulated peripherals.

    With a config, each of its built-in sensors is attached. To cause a fault, change `bus.devices`, `bus.held_for` or
    `machine.uarts`. `machine.levels` has the output pins.
    """

    clock: SimulatedClock

    def __init__(
        self, config: dict[str, Any] | None = None, clock: SimulatedClock | None = None, seed: int = 0
    ) -> None:
        config = config or {}
        clock = clock or SimulatedClock()
        self.machine = Machine(clock)
        super().__init__(self.machine, clock)
        self.bus = self._wired(config.get("i2c"))
        pump = self.pump = Pump(seed)
        self.machine.volts = lambda pin, now: 1.5 * pump.readings(now, 4)[pin % 4]
        self.machine.celsius = lambda now: 20 + 10 * pump.readings(now - 3, 1)[0]
        for table, source in zip(config.get("sensor", ()), open_sources(config, self), strict=False):
            if chip := self._chip(table["type"]):
                self._wired(table.get("i2c") or config.get("i2c")).devices[vars(source)["address"]] = chip
            elif table["type"] == "lines":
                self.machine.uarts[table["rx"]] = self._sender(table, table.get("rate") or config.get("rate") or 10)
            elif table["type"] == "modbus":
                self.machine.uarts[table["rx"]] = self._meter(table)

    def _wired(self, table: dict[str, Any] | None) -> I2cBus:
        settings: dict[str, Any] = I2C_DEFAULTS | (table or {})
        return self.machine.bus(settings["sda"], settings["scl"])

    def _chip(self, kind: str) -> Mpu6050 | Amg8833 | Ina3221 | None:
        pump = self.pump
        if kind in ("mpu6050", "vibration"):
            return Mpu6050(self.clock, pump.accel, lambda now: 5 * (pump.readings(now, 3) - 1), self.machine.celsius)
        if kind == "amg8833":
            return Amg8833(self.clock, pump.pixels)
        if kind == "ina3221":
            return Ina3221(self.clock, lambda now: pump.readings(now, 6) * ((0.05, 12) * 3))
        return None

    def _sender(self, table: dict[str, Any], rate: float) -> LineSender:
        names = table["channels"]
        labels = [f"{name}:" if table.get("format") == "named" else "" for name in names]

        def line(now: float) -> bytes:
            values = 10 * self.pump.readings(now, len(names))
            fields = (f"{label}{value:.3f}" for label, value in zip(labels, values, strict=True))
            return f"{table.get('prefix', '')}{table.get('separator', ',').join(fields)}\r\n".encode()

        return LineSender(self.clock, line, rate)

    def _meter(self, table: dict[str, Any]) -> ModbusServer:
        def registers(now: float) -> dict[tuple[int, int, int], int]:
            words = {}
            for entry, level in zip(table["registers"], self.pump.readings(now, len(table["registers"])), strict=True):
                entry = table | entry
                code = FORMATS[entry.get("format", "uint16")]
                value = 50 * now if entry.get("counter") else 230 * level
                data = struct.pack(
                    ">" + code, value if code in "fd" else int(value) % 2 ** (15 if code in "hH" else 31)
                )
                parts = struct.unpack(f">{len(data) // 2}H", data)[:: -1 if entry.get("word_order") == "little" else 1]
                for address, word in enumerate(parts, entry["address"]):
                    words[entry.get("unit_id", 1), entry.get("function", 3), address] = word
            return words

        return ModbusServer(self.clock, registers)
