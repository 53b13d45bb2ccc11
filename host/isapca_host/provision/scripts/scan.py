"""Finds out what is on an I2C bus, for `isapca doctor`."""

import struct

from isapca.sensors import Sampler, open_sources
from isapca.sensors.chips import AMG8833, INA3221, MPU6050

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.platform.seams import I2c, Wiring


def survey(hardware: "Wiring", i2c: "dict[str, Any] | None" = None) -> "list[dict[str, Any]]":
    """For each address that answers: its [[sensor]] table or None, {channel: [value, unit]}, and any problem.

    Raises OSError if the bus is held. Only a chip that has been recognised is written to.
    """
    bus = hardware.i2c(i2c)
    found: list[dict[str, Any]] = []
    for address in bus.addresses():
        entry: dict[str, Any] = {"address": address, "sensor": None, "values": {}}
        try:
            kind = _identify(bus, address)
        except OSError:
            kind = None
        if kind:
            table = entry["sensor"] = {"type": kind, "address": address}
            if any(other["sensor"] and other["sensor"]["type"] == kind for other in found):
                table["name"] = "%s_%x" % (kind, address)
            _read(entry, {"rate": 10, "i2c": i2c, "sensor": [table]}, hardware)
        found.append(entry)
    return found


def _identify(bus: "I2c", address: int) -> "str | None":
    def read(register: int, size: int) -> bytearray:
        data = bytearray(size)
        bus.read(address, register, data)
        return data

    for kind, chip in ("mpu6050", MPU6050), ("ina3221", INA3221):
        register, expected = chip["identity"]
        if address in chip["addresses"] and read(register, len(expected)) == expected:
            return kind
    # The AMG8833 has no identity register, and clock chips share its address: go by 64 plausible temperatures.
    if address in AMG8833["addresses"]:
        pixels = struct.unpack("<64H", read(0x80, 128))
        if max(pixels) < 0x1000 and sum(0 < pixel < 4 * 100 for pixel in pixels) > 48:
            return "amg8833"
    return None


def _read(entry: "dict[str, Any]", config: "dict[str, Any]", hardware: "Wiring") -> None:
    sampler = Sampler(open_sources(config, hardware), hardware.clock, config["rate"], 1)
    rows = None
    while rows is None:
        sampler.idle()
        sampler.poll()
        rows = sampler.take(True)
    for name, value, unit in zip(sampler.names, rows.values, sampler.units):
        if value == value:
            entry["values"][name] = [value, unit]
    for event in sampler.events:
        if "reason" in event:
            entry["problem"] = event["reason"]
