"""Checks a config's [[sensor]] and [i2c] tables, and says what they will take. It touches no hardware."""

from typing import Any, cast

from isapca.platform.hardware import UART_BUFFER
from isapca.platform.i2c import I2C_DEFAULTS
from isapca.sensors import TYPES, open_sources
from isapca.sensors.modbus import FORMATS
from isapca.sensors.sampler import buffer_rows
from isapca_sim.config.rules import ANYTHING, FLAG, TEXT, Rule, between, check_table, number, one_of, whole

FASTEST_RATE = 1000  # the schedule runs on millisecond ticks
SLOWEST_RATE = 1e-5  # a row a day, well within the three days that the ticks span
MOST_CHANNELS = 512


def _list_of(rule: Rule, least: int = 1, most: int = MOST_CHANNELS) -> Rule:
    def holds(value: Any) -> bool:
        return isinstance(value, list) and least <= len(value) <= most and all(rule[0](item) for item in value)

    return holds, "a list of {} items, each {}".format(least if least == most else f"{least} to {most}", rule[1])


def _either(first: Rule, second: Rule) -> Rule:
    return lambda value: first[0](value) or second[0](value), first[1] + ", or " + second[1]


def _address(*addresses: int) -> Rule:
    return one_of(*addresses)[0], " or ".join(hex(address) for address in addresses)


_PIN = whole(0, 99)
_REAL = number(-1e30, 1e30)
_UNIT = (lambda value: value == "" or TEXT[0](value), "text of up to 64 characters")
_OHMS = number(1e-6, 1e6)
_RANGE = one_of(2, 4, 8, 16)
_I2C = {"id": whole(0, 3), "sda": _PIN, "scl": _PIN, "frequency": whole(10000, 1000000), "timeout": number(0.001, 1)}
_COMMON = {"type": ANYTHING, "name": TEXT, "rate": number(SLOWEST_RATE, FASTEST_RATE), "weight": number(0.001, 1000)}
_NAMED = {"channels": _list_of(TEXT), "units": _list_of(_UNIT)}
_UART = {
    "uart": whole(0, 4),
    "tx": _PIN,
    "rx": _PIN,
    "baud": whole(300, 460800),
    "parity": one_of("none", "even", "odd"),
    "stop_bits": one_of(1, 2),
}
_REGISTER_DEFAULTS = {
    "unit_id": whole(1, 255),
    "function": one_of(3, 4),
    "format": one_of(*FORMATS),
    "word_order": one_of("big", "little"),
}
_CODE = (number(-3.4e38, 3.4e38)[0], "a number such as 0x8000")
_REGISTER = _REGISTER_DEFAULTS | {
    "name": TEXT,
    "address": whole(0, 65535),
    "unit": _UNIT,
    "scale": _REAL,
    "offset": _REAL,
    "counter": FLAG,
    "missing": _either(_CODE, _list_of(_CODE, 1, 8)),
}
_LINES = {
    "format": one_of("delimited", "named"),
    "separator": (lambda value: TEXT[0](value) and value[0] not in "\r\n.-+:=0123456789", 'text such as "|"'),
    "prefix": TEXT,
    "timeout": number(0.01, 86400),
}
_DRIVER = {
    "driver": (lambda value: isinstance(value, str) and "." in value.strip("."), 'a name such as "bme280.BME280"'),
    "arguments": (lambda value: isinstance(value, dict), "a table"),
    "bus": _either(FLAG, (TEXT[0], "the keyword under which the driver takes its bus")),
    "read": _list_of(TEXT),
    "i2c": _I2C,
}
_MPU = {"address": _address(0x68, 0x69), "i2c": _I2C, "range": _RANGE}
_BANDS = (
    lambda edges: _list_of(number(0, 500), 2, 17)[0](edges) and edges == sorted(set(edges)),
    "2 to 17 rising frequencies of up to 500 Hz, the edges of the bands",
)

# Each type's required keys, and its rules.
_KEYS: dict[str, tuple[tuple[str, ...], list[dict[str, Any]]]] = {
    "adc": (("pins",), [_NAMED, {"pins": _list_of(_PIN, 1, 20), "scale": _REAL, "offset": _REAL}]),
    "temperature": ((), []),
    "mpu6050": ((), [_MPU, {"gyro_range": one_of(250, 500, 1000, 2000)}]),
    "amg8833": ((), [{"address": _address(0x68, 0x69), "i2c": _I2C}]),
    "ina3221": (
        (),
        [{"address": _address(0x40, 0x41, 0x42, 0x43), "i2c": _I2C, "shunt": _either(_OHMS, _list_of(_OHMS, 3, 3))}],
    ),
    "vibration": ((), [_MPU, {"bands": _BANDS, "window": one_of(128, 256, 512)}]),
    "lines": (("tx", "rx", "channels"), [_UART, _NAMED, _LINES]),
    "modbus": (
        ("tx", "rx", "registers"),
        [_UART, _REGISTER_DEFAULTS, {"direction": _PIN, "timeout": number(0.01, 10), "registers": _list_of(ANYTHING)}],
    ),
    "driver": (("driver", "channels"), [_NAMED, _DRIVER]),
}


class Plan:
    """What a config's sensors take. The times are estimates for an RP2040, and leave out third parties' drivers."""

    def __init__(self, adc_pins: tuple[int, ...]) -> None:
        self.adc_pins = adc_pins  # those that must have a converter
        self.names: list[str] = []
        self.units: list[str] = []
        self.pins: dict[int, str] = {}  # every pin in use, and what for
        self.busy = 0.0  # the share of the time that goes to reading
        self.heap = 0  # bytes, code aside


def check(config: dict[str, Any], adc_pins: tuple[int, ...] = (26, 27, 28)) -> Plan:
    """Raises a ValueError that names the first thing wrong. `adc_pins` are read if the config has no sensor."""
    rate = config.get("rate") or 20
    if not between(rate, SLOWEST_RATE, FASTEST_RATE):
        raise ValueError(f"with sensors, rate must be from {SLOWEST_RATE:g} to {FASTEST_RATE:g}, not {rate!r}")
    check_table(config.get("i2c", {}), _I2C, "i2c.")
    tables = config.get("sensor") or [{"type": "adc", "pins": list(adc_pins)}, {"type": "temperature"}]
    if not isinstance(tables, list):
        raise ValueError("sensor must be a list of tables: write [[sensor]], with two brackets")
    plan = Plan(())
    places: dict[Any, str] = {}
    for i, table in enumerate(tables):
        label = "sensor %s" % (i + 1)
        try:
            _check_keys(table)
            label += " ({})".format(table.get("name", table["type"]))
            _add(plan, places, label, table, dict(config, rate=rate, sensor=[table]))
        except ValueError as error:
            raise ValueError(f"{label}: {error}") from error
    if len(plan.names) > MOST_CHANNELS:
        raise ValueError(f"the sensors have {len(plan.names)} channels, and the limit is {MOST_CHANNELS}")
    plan.heap += 4 * len(plan.names) * (1 + buffer_rows(rate, config.get("batch_size") or 32, len(plan.names)))
    return plan


def _check_keys(table: Any) -> None:
    if not isinstance(table, dict) or not one_of(*TYPES)[0](table.get("type")):
        found = table.get("type") if isinstance(table, dict) else table
        raise ValueError(
            'type must be one of {}, not {!r}; any other chip plugs in as a "driver"'.format(
                ", ".join(sorted(TYPES)), found
            )
        )
    required, groups = _KEYS[table["type"]]
    rules = dict(_COMMON)
    for group in groups:
        rules.update(group)
    _check_filled(table, rules, required, "")
    for entry in table.get("registers", ()):
        _check_filled(entry, _REGISTER, ("name", "address"), "registers.")
    if table.get("format") == "named" and any(mark in name for name in table["channels"] for mark in " \t,;:="):
        raise ValueError("a channel's name is its label in the line, so it cannot hold a space or any of , ; : =")
    sizes = [(key, len(table[key])) for key in ("pins", "channels", "units") if key in table]
    for key, size in sizes[1:]:
        if size != sizes[0][1]:
            raise ValueError("%s has %s items but %s has %s" % (sizes[0] + (key, size)))


def _check_filled(table: Any, rules: dict[str, Any], required: tuple[str, ...], prefix: str) -> None:
    check_table(table, rules, prefix)
    for key in required + tuple(table):
        if table.get(key) is None:
            raise ValueError(f"{prefix}{key} is missing")


def _add(plan: Plan, places: dict[Any, str], label: str, table: dict[str, Any], config: dict[str, Any]) -> None:
    def claim(place: Any, what: str) -> None:
        if place in places:
            raise ValueError(f"{what} belongs to {places[place]} already")
        places[place] = label

    def use(pin: int, purpose: str, shared: bool = False) -> None:
        if pin in plan.pins and not (shared and plan.pins[pin] == purpose):
            raise ValueError(f"pin {pin} cannot be {purpose}, because it is {plan.pins[pin]}")
        plan.pins[pin] = purpose

    source: Any = open_sources(config, cast(Any, None))[0]
    for name in source.names:
        claim(("channel", name), f"the channel {name!r} (a sensor's `name` goes before those of its channels)")
    plan.names += source.names
    plan.units += source.units
    for key in "tx", "rx", "direction":
        if key in table:
            use(table[key], f"{key} of {label}")
    for pin in table.get("pins", ()):
        use(pin, "an input of " + label)
        plan.adc_pins += (pin,)
    if "uart" in table:
        claim(("uart", table["uart"]), "UART {}".format(table["uart"]))
    bus: dict[str, Any] = dict(I2C_DEFAULTS)
    bus.update(table.get("i2c") or config.get("i2c") or {})
    if hasattr(source, "address") or (table["type"] == "driver" and table.get("bus", True)):
        for key in "sda", "scl":
            use(bus[key], "{} of I2C {}".format(key, bus["id"]), shared=True)
        if places.setdefault(("i2c", bus["id"]), bus["sda"]) != bus["sda"]:
            raise ValueError("a second I2C bus needs an id of its own")
    if hasattr(source, "address"):
        claim((bus["id"], source.address), f"the I2C address 0x{source.address:02x}")
    _add_costs(plan, table, source, config["rate"], 9e6 / bus["frequency"])


def _add_costs(plan: Plan, table: dict[str, Any], source: Any, rate: float, byte_us: float) -> None:
    kind, channels = table["type"], len(source.names)
    read_us = 200.0 + 100 * channels
    if hasattr(source, "chip"):
        read_us = 500 + 10 * channels + sum(150 + (size + 3) * byte_us for _, size in source.chip.get("blocks", ()))
    if kind == "vibration":
        plan.busy += 0.14 + 7000e-6 * byte_us
        plan.heap += 16 * source.window
    if "rx" in table:
        plan.heap += UART_BUFFER + 256
    if kind == "lines":
        read_us += 400 + (270 if table.get("format") == "named" else 120) * channels
        needed = 10 * 2 * channels * table.get("rate", 0)
        if needed > table.get("baud", 9600):
            raise ValueError("{:g} lines a second need a baud rate of more than {}".format(table["rate"], needed))
    if kind == "modbus":
        read_us = 50
        plan.busy += table.get("rate", 1) * (0.004 * len(source.requests) + 0.0004 * channels)
        round_ms = sum((20 + 2 * request.words) * source.byte_ms for request in source.requests)
        if round_ms * table.get("rate", 0) > 1000:
            raise ValueError("at this baud rate the registers can be read %.2g times a second" % (1000 / round_ms))
    plan.busy += read_us * 1e-6 * min(source.rate or rate, rate)
