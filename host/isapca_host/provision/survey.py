"""Finds the sensors on a board's buses, and takes a reading of each.

Each finding has a `place`, its [[sensor]] table or None as `sensor`, and `values` as {channel: [value, unit]}. It may
have a `note` on what is uncertain, and a `problem`. One on an I2C bus has its `address` too.
"""

import math
from typing import Any

from isapca.platform.seams import Table, Wiring
from isapca.sensors import Sampler, open_sources
from isapca.sensors.chips.ds18b20 import FAMILY
from isapca_host.provision.recognition import recognise

Finding = dict[str, Any]

_RATE = 10
_SECONDS = 8  # an SCD4x has its first reading after five and a half


def on_i2c(hardware: Wiring, i2c: Table | None = None) -> list[Finding]:
    """Raises OSError if the bus is held. Only a chip that has been recognised is set up."""
    found: list[Finding] = []
    for address in hardware.i2c(i2c).addresses():
        verdict = recognise(hardware, i2c, address)
        finding: Finding = {"place": f"{address:#04x}", "address": address, "sensor": None, "values": {}}
        if verdict.note:
            finding["note"] = verdict.note
        if verdict.kind:
            table = finding["sensor"] = {"type": verdict.kind, "address": address}
            if any(other["sensor"] and other["sensor"]["type"] == verdict.kind for other in found):
                table["name"] = f"{verdict.kind}_{address:x}"
            if verdict.sure:
                finding |= _reading(hardware, table, i2c)
        found.append(finding)
    return found


def on_wire(hardware: Wiring, pin: int) -> Finding:
    """Every DS18B20 on a pin. With their ids in the table, each keeps its channel when another is replaced."""
    finding: Finding = {"place": f"pin {pin}", "sensor": None, "values": {}}
    roms: list[bytes] = []
    try:
        list(hardware.one_wire(pin).search(roms))
    except OSError as error:
        return finding | {"problem": str(error)}
    if not (ids := sorted(rom.hex() for rom in roms if rom[0] == FAMILY)):
        return finding | {"problem": "no DS18B20 answers: check the wiring, and the 4.7k pull-up"}
    table = {"type": "ds18b20", "pin": pin, "channels": [f"probe{pin}_{i + 1}" for i in range(len(ids))], "ids": ids}
    return finding | {"sensor": table} | _reading(hardware, table)


def on_uart(hardware: Wiring, table: Table) -> Finding:
    """Whether the chip of this table sends."""
    finding = {"place": f"pin {table['rx']}"} | _reading(hardware, table)
    return finding | {"sensor": table if finding["values"] else None}


def _reading(hardware: Wiring, table: Table, i2c: Table | None = None) -> Finding:
    sampler = Sampler(open_sources({"rate": _RATE, "i2c": i2c, "sensor": [table]}, hardware), hardware.clock, _RATE, 1)
    row: list[float] = []
    while sampler.slot < _SECONDS * _RATE:
        sampler.idle()
        sampler.poll()
        if rows := sampler.take(True):
            row = list(rows.values)
            if all(map(math.isfinite, row)) or sampler.lost_sensors():
                break
    named = zip(sampler.names, row, sampler.units, strict=True)
    reading: Finding = {"values": {name: [value, unit] for name, value, unit in named if math.isfinite(value)}}
    reasons = [event["reason"] for event in sampler.events if "reason" in event]
    return reading | {"problem": reasons[0]} if reasons else reading
