"""As much of MicroPython's `machine` as the firmware uses, wired to simulated chips."""

import errno
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from .clock import SimulatedClock
from .one_wire import OneWireBus


class I2cDevice(Protocol):
    def write(self, data: bytes) -> None: ...

    def read(self, count: int) -> bytes: ...


def acknowledges(device: I2cDevice | None) -> bool:
    """Begins a transfer. A device of the user's own needs no `select`."""
    return device is not None and getattr(device, "select", lambda: getattr(device, "present", True))()


UartDevice = Callable[[bytes], bytes]  # takes what the board has sent, and gives what has come for it


class I2cBus:
    """Both a `machine.I2C` and a `busio.I2C`, so that drivers for either runtime work. Transfers take time."""

    def __init__(self, clock: SimulatedClock) -> None:
        self.clock = clock
        self.devices: dict[int, I2cDevice] = {}
        self.held_for: float = 0  # clock pulses until a confused chip lets go of SDA
        self.frequency = 400_000
        self.timeout = 0.05

    def _device(self, address: int, size: int) -> I2cDevice:
        if self.held_for:
            self.clock.spend(self.timeout)
            raise OSError(errno.ETIMEDOUT, "ETIMEDOUT")
        present = acknowledges(self.devices.get(address))
        self.clock.spend(9 * (1 + size * present) / self.frequency)
        if not present:
            raise OSError(errno.ENODEV, "ENODEV")
        return self.devices[address]

    def scan(self) -> list[int]:
        return [address for address, device in sorted(self.devices.items()) if acknowledges(device)]

    def writeto(self, address: int, data: Any, stop: bool = True, *, start: int = 0, end: int | None = None) -> None:
        data = bytes(data[start:end])
        device = self._device(address, len(data))
        if data:
            device.write(data)

    def readfrom(self, address: int, size: int, stop: bool = True) -> bytes:
        return self._device(address, size).read(size)

    def readfrom_into(
        self, address: int, into: Any, stop: bool = True, *, start: int = 0, end: int | None = None
    ) -> None:
        part = memoryview(into).cast("B")[start:end]
        part[:] = self.readfrom(address, len(part))

    def writeto_mem(self, address: int, register: int, data: bytes) -> None:
        self.writeto(address, bytes([register]) + data)

    def readfrom_mem(self, address: int, register: int, size: int) -> bytes:
        self.writeto(address, [register])
        return self.readfrom(address, size)

    def readfrom_mem_into(self, address: int, register: int, into: Any) -> None:
        self.writeto(address, [register])
        self.readfrom_into(address, into)

    def writeto_then_readfrom(self, address: int, data: Any, into: Any, **spans: Any) -> None:
        self.writeto(address, data, start=spans.get("out_start", 0), end=spans.get("out_end"))
        self.readfrom_into(address, into, start=spans.get("in_start", 0), end=spans.get("in_end"))

    def try_lock(self) -> bool:
        return True

    def unlock(self) -> None:
        pass


class _Uart:
    def __init__(self, machine: "Machine", number: int, *, rx: "_Pin", rxbuf: int, **settings: Any) -> None:
        self._machine, self._rx, self._size = machine, rx.number, rxbuf
        self._received = b""

    def any(self) -> int:
        self.write(b"")
        return len(self._received)

    def read(self, size: int) -> bytes | None:
        data, self._received = self._received[:size], self._received[size:]
        return data or None

    def write(self, data: bytes) -> int:
        if device := self._machine.uarts.get(self._rx):
            self._received = (self._received + device(bytes(data)))[: self._size]
        return len(data)


class _Pin:
    def __init__(self, machine: "Machine", number: int, mode: int = 0, value: int | None = None) -> None:
        self._machine, self.number = machine, number
        self.init(mode, value=value)

    def init(self, mode: int, pull: int = 0, value: int | None = None) -> None:
        if value is not None:
            self._machine.levels[self.number] = value

    def value(self, level: int | None = None) -> int | None:
        machine = self._machine
        if level is None:
            bus = machine.buses.get(self.number)
            return 0 if bus and bus.held_for else machine.levels.get(self.number, 1)
        if level and not machine.levels.get(self.number) and (bus := machine.clocked.get(self.number)):
            bus.held_for = max(0, bus.held_for - 1)
        machine.levels[self.number] = int(level)
        return None


class _Adc:
    def __init__(self, machine: "Machine", source: Any) -> None:
        self._machine, self._pin = machine, getattr(source, "number", None)

    def read_u16(self) -> int:
        machine = self._machine
        now = machine.clock.seconds
        volts = 0.706 - (machine.celsius(now) - 27) * 0.001721 if self._pin is None else machine.volts(self._pin, now)
        counts = min(max(round(volts / 3.3 * 4095), 0), 4095)
        return counts << 4 | counts >> 8


class Machine:
    """An RP2040's peripherals. Buses are known by their SDA pin, and UARTs by their RX pin."""

    def __init__(self, clock: SimulatedClock) -> None:
        self.clock = clock
        self.buses: dict[int, I2cBus] = {}
        self.clocked: dict[int, I2cBus] = {}  # the same buses, by their SCL pin
        self.uarts: dict[int, UartDevice] = {}
        self.wires: dict[int, OneWireBus] = {}
        self.levels: dict[int, int] = {}
        self.volts: Callable[[int, float], float] = lambda pin, now: 0.0
        self.celsius: Callable[[float], float] = lambda now: 27.0
        self.UART = partial(_Uart, self)
        self.Pin = partial(_Pin, self)
        self.ADC = partial(_Adc, self)
        vars(self.Pin).update(OUT=1, OPEN_DRAIN=2, PULL_UP=1)
        vars(self.ADC).update(CORE_TEMP=4)

    def bus(self, sda: int, scl: int) -> I2cBus:
        bus = self.clocked[scl] = self.buses.setdefault(sda, I2cBus(self.clock))
        return bus

    def I2C(self, number: int, *, sda: _Pin, scl: _Pin, freq: int, timeout: int) -> I2cBus:
        bus = self.bus(sda.number, scl.number)
        bus.frequency, bus.timeout = freq, timeout / 1e6
        return bus
