"""A board with every sensor of a config attached to one imaginary pump."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isapca.platform.i2c import I2C_DEFAULTS
from isapca.platform.micropython import MicroPython
from isapca.platform.one_wire import Wire
from isapca.sensors import open_sources
from isapca.sensors.chips import GRAVITY
from isapca.sensors.chips.bme280 import BMP280
from isapca.sensors.modbus import FORMATS

from .climate import Aht20, Amg8833, Bh1750, Bme280, Scd4x, Sht3x, Sht4x
from .clock import SimulatedClock
from .i2c import Chip
from .machine import I2cBus, Machine
from .meters import Ads1115, Ina219, Ina226, Ina3221
from .motion import Adxl345, Lsm6ds, Mpu6050
from .one_wire import Ds18b20, OneWireBus
from .uart import LineSender, ModbusServer, Pms5003

_RESET_SECONDS, _SLOT_SECONDS = 960e-6, 70e-6  # on a 1-Wire bus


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

    def near(self, *usual: float, swing: float = 1) -> Callable[[float], NDArray[np.float64]]:
        """Quantities about their `usual` values. `swing` scales how far they move."""
        return lambda now: (1 + swing * (self.readings(now, len(usual)) - 1)) * usual

    def pixels(self, now: float) -> NDArray[np.float64]:
        return 22 + 25 * self.load(now - 3) * self._hot_spot + self._noise(0, 0.25, 64)


class SimulatedHardware(MicroPython):
    """The firmware's own MicroPython adapter over simulated peripherals.

    With a config, each of its built-in sensors is attached. To cause a fault, change `bus.devices`, `bus.held_for`,
    `machine.uarts` or `machine.wires`. `machine.levels` has the output pins.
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
            if device := getattr(source, "device", None):
                chip = self._chip(table.get("chip", table["type"]))
                self._wired(table.get("i2c") or config.get("i2c")).devices[device.address] = chip
            elif table["type"] == "lines":
                self.machine.uarts[table["rx"]] = self._sender(table, table.get("rate") or config.get("rate") or 10)
            elif table["type"] == "modbus":
                self.machine.uarts[table["rx"]] = self._meter(table)
            elif table["type"] == "pms5003":
                dust = pump.near(42, 63, 75, 30, 46, 58, 6900, 2000, 410, 55, 18, 9)
                self.machine.uarts[table["rx"]] = Pms5003(clock, dust)
            elif table["type"] == "ds18b20":
                self.machine.wires[table["pin"]] = self._probes(table.get("ids"), len(source.names))

    def one_wire(self, pin: int) -> Wire:
        bus = self.machine.wires.setdefault(pin, OneWireBus([]))

        def reset() -> bool:
            self.clock.spend(_RESET_SECONDS)
            return bus.reset()

        def slot(bit: int = 1) -> int:
            self.clock.spend(_SLOT_SECONDS)
            return bus.slot(bit)

        return Wire(reset, slot, slot)

    def _wired(self, table: dict[str, Any] | None) -> I2cBus:
        settings: dict[str, Any] = I2C_DEFAULTS | (table or {})
        return self.machine.bus(settings["sda"], settings["scl"])

    def _chip(self, kind: str) -> Chip:
        clock, pump = self.clock, self.pump
        motion = pump.accel, lambda now: 5 * (pump.readings(now, 3) - 1), self.machine.celsius
        weather, room = pump.near(24, 1005, 45, swing=0.05), pump.near(24, 45, swing=0.05)
        makers: dict[str, Callable[[], Chip]] = {
            "mpu6050": lambda: Mpu6050(clock, *motion),
            "vibration": lambda: Mpu6050(clock, *motion),
            "adxl345": lambda: Adxl345(clock, *motion),
            "lsm6ds3": lambda: Lsm6ds(clock, *motion),
            "amg8833": lambda: Amg8833(clock, pump.pixels),
            "bme280": lambda: Bme280(clock, weather),
            "bmp280": lambda: Bme280(clock, weather, BMP280),
            "sht3x": lambda: Sht3x(clock, room),
            "sht4x": lambda: Sht4x(clock, room),
            "aht20": lambda: Aht20(clock, room),
            "scd4x": lambda: Scd4x(clock, pump.near(650, 24, 45, swing=0.2)),
            "bh1750": lambda: Bh1750(clock, lambda now: 300 * pump.readings(now, 1)[0]),
            "ads1115": lambda: Ads1115(clock, pump.near(2, 1.5, 1, 0.5)),
            "ina219": lambda: Ina219(clock, pump.near(0.05, 12)),
            "ina226": lambda: Ina226(clock, pump.near(0.05, 12)),
            "ina3221": lambda: Ina3221(clock, pump.near(*(0.05, 12) * 3)),
        }
        return makers[kind]()

    def _probes(self, ids: list[str] | None, count: int) -> OneWireBus:
        roms = map(bytes.fromhex, ids) if ids else (Ds18b20.rom_of(0x1E64FF00 + i) for i in range(count))

        def probe(i: int, rom: bytes) -> Ds18b20:
            return Ds18b20(self.clock, rom, lambda now: (30 + 5 * i) * self.pump.readings(now, count)[i])

        return OneWireBus([probe(i, rom) for i, rom in enumerate(roms)])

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
