"""Tells which chip answers at an I2C address, with questions that change nothing in the others that could be there."""

import struct
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass

from isapca.platform.seams import Wiring
from isapca.sensors.chips import (
    ads1115,
    adxl,
    aht20,
    amg8833,
    bh1750,
    bme280,
    ina,
    ina219,
    ina226,
    ina3221,
    lsm,
    mpu,
    scd4x,
    sht3x,
    sht4x,
)
from isapca.sensors.chips.sensirion import crc


@dataclass(frozen=True)
class Verdict:
    """`kind` is the type to put in a config, if any. Unless it is `sure`, the chip must not be written to."""

    kind: str | None
    note: str | None = None
    sure: bool = True


class _Chip:
    def __init__(self, hardware: Wiring, i2c: dict | None, address: int) -> None:
        self._bus, self._clock, self._address = hardware.i2c(i2c), hardware.clock, address

    def read(self, register: int | None, size: int) -> bytearray:
        data = bytearray(size)
        self._bus.read(self._address, register, data)
        return data

    def number(self, register: int, size: int = 2) -> int:
        return int.from_bytes(self.read(register, size), "big")

    def answers(self, command: bytes) -> bool:
        """With a word and its checksum, as Sensirion's chips do."""
        self._bus.write(self._address, command[0], command[1:])
        self._clock.sleep(10)
        return not crc(self.read(None, 3))


Test = Callable[[_Chip], Verdict | None]


def _by_identity(kind: str, identity: tuple[int, int, Container[int]]) -> Test:
    register, size, parts = identity
    return lambda chip: Verdict(kind) if chip.number(register, size) in parts else None


def _by_answer(kind: str, command: bytes) -> Test:
    return lambda chip: Verdict(kind) if chip.answers(command) else None


def _ads1115(chip: _Chip) -> Verdict | None:
    """By the comparator's thresholds, which nothing here changes."""
    if chip.number(2) == 0x8000 and chip.number(3) >> 4 == 0x7FF:
        return Verdict("ads1115", "it cannot be told from an ADS1015, which works too, with 12 bits")
    return None


def _ina219(chip: _Chip) -> Verdict | None:
    """It has no identity, so go by its ranges and mode, which are those that it starts with."""
    return Verdict("ina219") if chip.number(0) & 0xF807 == ina219.WIDEST else None


def _amg8833(chip: _Chip) -> Verdict | None:
    """It has no identity, and clock chips share its address: go by 64 plausible temperatures."""
    pixels = struct.unpack("<64H", chip.read(0x80, 128))
    return Verdict("amg8833") if max(pixels) < 0x1000 and sum(0 < pixel < 4 * 100 for pixel in pixels) > 48 else None


# A port expander has the addresses of the next two. It would take any byte written to it for the levels of its pins,
# and it gives the same byte however many are read.


def _aht20(chip: _Chip) -> Verdict | None:
    data = chip.read(None, 7)
    if len(set(data)) == 1:
        return Verdict(None, 'an AHT20 (type = "aht20") cannot be told from a PCF8574A port expander here', False)
    return Verdict("aht20") if data[0] & 0x60 == 0 and data[0] & aht20.CALIBRATED else None


def _bh1750(chip: _Chip) -> Verdict:
    high, low = chip.read(None, 2)
    doubt = "a BH1750 has no identity, so it cannot be told from a port expander or another chip at this address"
    if high == low == 0xFF:  # how an expander starts, whereas a BH1750 starts at zero
        return Verdict(None, f'{doubt}. If it is one, use type = "bh1750"', False)
    return Verdict("bh1750", f"{doubt}. Drop its table if it is none", high != low)


# In this order: identities, then likenesses, and last the commands, which a chip with registers could take for data.
_TESTS: list[tuple[Container[int], Test]] = [
    (mpu.ADDRESSES, _by_identity("mpu6050", mpu.IDENTITY)),
    (lsm.ADDRESSES, _by_identity("lsm6ds3", lsm.IDENTITY)),
    (adxl.ADDRESSES, _by_identity("adxl345", adxl.IDENTITY)),
    (bme280.ADDRESSES, _by_identity("bme280", (*bme280.IDENTITY[:2], [bme280.BME280]))),
    (bme280.ADDRESSES, _by_identity("bmp280", (*bme280.IDENTITY[:2], [bme280.BMP280]))),
    (ina3221.ADDRESSES, _by_identity("ina3221", ina3221.IDENTITY)),
    (ina.ADDRESSES, _by_identity("ina226", ina226.IDENTITY)),
    (ads1115.ADDRESSES, _ads1115),
    (ina.ADDRESSES, _ina219),
    (amg8833.ADDRESSES, _amg8833),
    (aht20.ADDRESSES, _aht20),
    (bh1750.ADDRESSES, _bh1750),
    (sht4x.ADDRESSES, _by_answer("sht4x", b"\x89")),  # its serial number
    (sht3x.ADDRESSES, _by_answer("sht3x", b"\xf3\x2d")),  # its status
    (scd4x.ADDRESSES, _by_answer("scd4x", scd4x.IS_READY)),
]


def recognise(hardware: Wiring, i2c: dict | None, address: int) -> Verdict:
    chip = _Chip(hardware, i2c, address)
    for addresses, test in _TESTS:
        with suppress(OSError):  # a chip may refuse another's question
            if address in addresses and (verdict := test(chip)):
                return verdict
    if address in ina.ADDRESSES:
        return Verdict(
            None, "an INA219 that another program has set up cannot be told from other chips: cut its power once"
        )
    return Verdict(None)
