"""Holds a config's pins and buses against a board's profile."""

import copy
from typing import Any

from isapca_host.configs.profiles import Profile
from isapca_sim.config.sensors import Plan

Table = dict[str, Any]


def complete(config: Table, profile: Profile) -> Table:
    """The config with the board's name, its usual I2C pins, and the bus that reaches each pair of pins."""
    config = copy.deepcopy(config) | {"board": profile.name}
    # A table of the wrong shape is passed over here, and refused by the sensors' own checks.
    sensors = _tables(config.get("sensor"))
    buses = _tables([*(sensor.get("i2c") for sensor in sensors), config.setdefault("i2c", {})])
    for table in buses:
        table |= profile.defaults["i2c"] | table
    _assign_buses(buses, "id", ("sda", "scl"), "I2C bus", profile.pins["i2c"], profile)
    uarts = [sensor for sensor in sensors if "tx" in sensor and "rx" in sensor]
    _assign_buses(uarts, "uart", ("tx", "rx"), "UART", profile.pins["uart"], profile)
    return config


def _tables(items: object) -> list[Table]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _assign_buses(
    tables: list[Table], id_key: str, roles: tuple[str, str], kind: str, buses: list[Table], profile: Profile
) -> None:
    taken: dict[int, list[int]] = {}
    for table in sorted(tables, key=lambda table: id_key not in table):
        pins = [table[role] for role in roles]
        wanted = f"{roles[0]} = {pins[0]!r} and {roles[1]} = {pins[1]!r}"
        reaching = [
            bus["id"]
            for bus in buses
            if table.get(id_key, bus["id"]) == bus["id"]
            and all(table[role] in bus.get(role, [table[role]]) for role in roles)
        ]
        if not reaching:
            offers = "; ".join(
                f"{kind} {bus['id']} has " + " and ".join(f"{role} on {_offer(bus, role, profile)}" for role in roles)
                for bus in buses
            )
            which = f"{kind} {table[id_key]}" if id_key in table else kind
            raise ValueError(f"the {profile.title} has no {which} with {wanted}: {offers}")
        free = [bus for bus in reaching if taken.get(bus, pins) == pins]
        # Whether two tables on one bus clash depends on their being used, which the sensors' checks know.
        table[id_key] = (free or reaching)[0]
        taken[table[id_key]] = pins


def _offer(bus: Table, role: str, profile: Profile) -> str:
    return _listed([pin for pin in bus[role] if pin in profile.pins["all"]]) if role in bus else "any pin"


def check_pins(config: Table, plan: Plan, profile: Profile | None) -> None:
    uses = dict(plan.pins)
    if (alarm := config.get("monitor", {}).get("pin")) is not None:
        if alarm in uses:
            raise ValueError(f"pin {alarm} cannot be monitor.pin, because it is {uses[alarm]}")
        if isinstance(alarm, int):
            uses[alarm] = "monitor.pin"
    if not profile:
        return
    offered = profile.pins
    for pin, purpose in uses.items():
        problem = f"pin {pin} cannot be {purpose}: on the {profile.title}"
        if pin not in offered["all"]:
            raise ValueError(f"{problem} the free GPIO numbers are {_listed(offered['all'])}")
        if pin in plan.adc_pins:
            if pin not in offered["adc"]:
                raise ValueError(f"{problem} the ADC reaches {_listed(sorted({*offered['adc']} & {*offered['all']}))}")
        elif pin in offered.get("input_only", ()) and not purpose.startswith("rx "):
            raise ValueError(f"{problem} it is an input only")


def _listed(pins: list[int]) -> str:
    """[0, 1, 2, 5] gives "0-2, 5"."""
    starts = [pin for pin in pins if pin - 1 not in pins]
    ends = [pin for pin in pins if pin + 1 not in pins]
    return ", ".join(str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends, strict=True))
