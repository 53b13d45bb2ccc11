"""Checks a config's [[sensor]] and [i2c] tables, and says what they will take. It touches no hardware."""

import re
from collections.abc import Sequence
from typing import Any, cast

from isapca.platform.hardware import UART_BUFFER
from isapca.platform.i2c import I2C_DEFAULTS
from isapca.platform.one_wire import crc
from isapca.sensors import open_source
from isapca.sensors.chips import (
    ads1115,
    adxl,
    aht20,
    amg8833,
    bh1750,
    bme280,
    ds18b20,
    ina,
    ina3221,
    lsm,
    mpu,
    scd4x,
    sht3x,
    sht4x,
)
from isapca.sensors.converter import Converter
from isapca.sensors.modbus import FORMATS
from isapca.sensors.registers import Chip
from isapca.sensors.sampler import buffer_rows
from isapca_sim.config.rules import ANYTHING, FLAG, TEXT, Rule, between, check_table, number, one_of, whole

FASTEST_RATE = 1000  # the schedule runs on millisecond ticks
SLOWEST_RATE = 1e-5  # a row a day, well within the three days that the ticks span
MOST_CHANNELS = 512
_MOST_PROBES = 20  # on one wire, which takes 1.6 s to read


def _list_of(rule: Rule, least: int = 1, most: int = MOST_CHANNELS) -> Rule:
    def holds(value: Any) -> bool:
        return isinstance(value, list) and least <= len(value) <= most and all(rule[0](item) for item in value)

    return holds, "a list of {} items, each {}".format(least if least == most else f"{least} to {most}", rule[1])


def _either(first: Rule, second: Rule) -> Rule:
    return lambda value: first[0](value) or second[0](value), first[1] + ", or " + second[1]


def _on_i2c(addresses: Sequence[int]) -> dict[str, Any]:
    words = " or ".join(map(hex, addresses)) if len(addresses) < 5 else f"from {addresses[0]:#x} to {addresses[-1]:#x}"
    return {"address": (one_of(*addresses)[0], words), "i2c": _I2C}


def _is_probe(text: Any) -> bool:
    if not (isinstance(text, str) and re.fullmatch("[0-9a-fA-F]{16}", text)):
        return False
    return int(text[:2], 16) == ds18b20.FAMILY and not crc(bytes.fromhex(text))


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
    "start": TEXT,
    "wait": number(0.001, 60),
    "i2c": _I2C,
}
_GYRO = {"range": _RANGE, "gyro_range": one_of(250, 500, 1000, 2000)}
_BANDS = (
    lambda edges: _list_of(number(0, 1e5), 2, 17)[0](edges) and edges == sorted(set(edges)),
    "2 to 17 rising frequencies, the edges of the bands",
)
_ACCELEROMETERS: dict[str, Sequence[int]] = {
    "mpu6050": mpu.ADDRESSES,
    "adxl345": adxl.ADDRESSES,
    "lsm6ds3": lsm.ADDRESSES,
}
_VIBRATION = {"chip": one_of(*_ACCELEROMETERS), "range": _RANGE, "bands": _BANDS, "window": one_of(128, 256, 512)}
_ADS = {
    "inputs": _list_of(one_of(*ads1115.INPUTS[4:], *ads1115.INPUTS[:4]), 1, 8),
    "range": (lambda volts: volts in ads1115.RANGES, " or ".join(map(str, ads1115.RANGES))),
    "scale": _either(_REAL, _list_of(_REAL, 1, 8)),
    "offset": _either(_REAL, _list_of(_REAL, 1, 8)),
}
_PROBES = {
    "pin": _PIN,
    "channels": _list_of(TEXT, 1, _MOST_PROBES),
    "ids": _list_of((_is_probe, "a probe's 16 digits as `isapca doctor --pin` prints them"), 1, _MOST_PROBES),
}

# Each type's required keys, and its rules.
_KEYS: dict[str, tuple[tuple[str, ...], list[dict[str, Any]]]] = {
    "adc": (("pins",), [_NAMED, {"pins": _list_of(_PIN, 1, 20), "scale": _REAL, "offset": _REAL}]),
    "temperature": ((), []),
    "mpu6050": ((), [_on_i2c(mpu.ADDRESSES), _GYRO]),
    "lsm6ds3": ((), [_on_i2c(lsm.ADDRESSES), _GYRO]),
    "adxl345": ((), [_on_i2c(adxl.ADDRESSES), {"range": _RANGE}]),
    "vibration": ((), [_VIBRATION]),
    "amg8833": ((), [_on_i2c(amg8833.ADDRESSES)]),
    "bme280": ((), [_on_i2c(bme280.ADDRESSES)]),
    "bmp280": ((), [_on_i2c(bme280.ADDRESSES)]),
    "sht3x": ((), [_on_i2c(sht3x.ADDRESSES)]),
    "sht4x": ((), [_on_i2c(sht4x.ADDRESSES)]),
    "aht20": ((), [_on_i2c(aht20.ADDRESSES)]),
    "scd4x": ((), [_on_i2c(scd4x.ADDRESSES)]),
    "bh1750": ((), [_on_i2c(bh1750.ADDRESSES)]),
    "ads1115": ((), [_on_i2c(ads1115.ADDRESSES), _NAMED, _ADS]),
    "ina219": ((), [_on_i2c(ina.ADDRESSES), {"shunt": _OHMS}]),
    "ina226": ((), [_on_i2c(ina.ADDRESSES), {"shunt": _OHMS}]),
    "ina3221": ((), [_on_i2c(ina3221.ADDRESSES), {"shunt": _either(_OHMS, _list_of(_OHMS, 3, 3))}]),
    "pms5003": (("tx", "rx"), [{key: _UART[key] for key in ("uart", "tx", "rx")}]),
    "ds18b20": (("pin",), [_PROBES]),
    "lines": (("tx", "rx", "channels"), [_UART, _NAMED, _LINES]),
    "modbus": (
        ("tx", "rx", "registers"),
        [_UART, _REGISTER_DEFAULTS, {"direction": _PIN, "timeout": number(0.01, 10), "registers": _list_of(ANYTHING)}],
    ),
    "driver": (("driver", "channels"), [_NAMED, _DRIVER]),
}
TYPES = tuple(_KEYS)
# The parts that go by another's type, by how their names begin.
_RELATIVES = {
    "lsm6ds": "lsm6ds3",
    "sht3": "sht3x",
    "sht4": "sht4x",
    "scd4": "scd4x",
    "aht2": "aht20",
    "dht20": "aht20",
    "ads1015": "ads1115",
    "mpu": "mpu6050",
    "pms": "pms5003",
}
# For the estimates: the microseconds of one measurement and of each of its channels, and those of a sample of vibration
# with the bytes that it takes on the bus.
_MEASUREMENT_US = {"ads1115": (500, 1100), "ds18b20": (4000, 23000)}
_USUAL_MEASUREMENT_US = 4300, 0
_SAMPLE_COSTS = {"mpu6050": (120, 7), "adxl345": (330, 10), "lsm6ds3": (90, 8)}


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
            # A chip that may have either address looks at those of the others.
            _add(plan, places, label, table, dict(config, rate=rate, sensor=[t for t in tables if isinstance(t, dict)]))
        except ValueError as error:
            raise ValueError(f"{label}: {error}") from error
    if len(plan.names) > MOST_CHANNELS:
        raise ValueError(f"the sensors have {len(plan.names)} channels, and the limit is {MOST_CHANNELS}")
    plan.heap += 4 * len(plan.names) * (1 + buffer_rows(rate, config.get("batch_size") or 32, len(plan.names)))
    return plan


def _check_keys(table: Any) -> None:
    found = table.get("type") if isinstance(table, dict) else table
    if not isinstance(table, dict) or not one_of(*TYPES)[0](found):
        plain = re.sub(r"[\W_]", "", str(found).lower())
        for start, kind in (dict(zip(TYPES, TYPES, strict=True)) | _RELATIVES).items():
            if isinstance(found, str) and plain.startswith(start) and kind != found:
                raise ValueError(f'there is no type {found!r}: write type = "{kind}"')
        listed = ", ".join(sorted(TYPES))
        raise ValueError(f'type must be one of {listed}, not {found!r}; any other chip plugs in as a "driver"')
    required, groups = _KEYS[table["type"]]
    rules = dict(_COMMON)
    for group in groups:
        rules.update(group)
    if table["type"] == "vibration":
        check_table({"chip": table.get("chip")}, rules)
        rules |= _on_i2c(_ACCELEROMETERS[table.get("chip") or "mpu6050"])
    if table["type"] == "driver" and table.keys() & {"start", "wait"}:
        required += ("start", "wait")
    if table["type"] == "ds18b20" and isinstance(table.get("ids"), list) and len(table["ids"]) > 1:
        required += ("channels",)
    _check_filled(table, rules, required, "")
    for entry in table.get("registers", ()):
        _check_filled(entry, _REGISTER, ("name", "address"), "registers.")
    if table.get("format") == "named" and any(mark in name for name in table["channels"] for mark in " \t,;:="):
        raise ValueError("a channel's name is its label in the line, so it cannot hold a space or any of , ; : =")
    if len({text.lower() for text in table.get("ids", ())}) < len(table.get("ids", ())):
        raise ValueError("ids has the same probe twice")
    _check_sizes({"inputs": [0, 1, 2, 3]} | table if table["type"] == "ads1115" else table)


def _check_sizes(table: dict[str, Any]) -> None:
    keys = "pins", "inputs", "ids", "channels", "units", "scale", "offset"
    sizes = [(key, len(table[key])) for key in keys if isinstance(table.get(key), list)]
    for key, size in sizes[1:]:
        if size != sizes[0][1]:
            raise ValueError("%s has %s items but %s has %s" % (sizes[0] + (key, size)))


def _check_filled(table: Any, rules: dict[str, Any], required: tuple[str, ...], prefix: str) -> None:
    for key, rule in ("channels", TEXT), ("units", _UNIT):
        # An error shows only the start of a long list, so it must name the item.
        for i, item in enumerate(table[key] if key in rules and isinstance(table.get(key), list) else ()):
            check_table({f"item {i + 1}": item}, {f"item {i + 1}": rule}, f"{key}: ")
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

    source: Any = open_source(table, config, cast(Any, None))
    device = getattr(source, "device", None)
    for name in source.names:
        claim(("channel", name), f"the channel {name!r} (a sensor's `name` goes before those of its channels)")
    plan.names += source.names
    plan.units += source.units
    for key in "tx", "rx", "direction", "pin":
        if key in table:
            use(table[key], f"{key} of {label}")
    for pin in table.get("pins", ()):
        use(pin, "an input of " + label)
        plan.adc_pins += (pin,)
    if "uart" in table:
        claim(("uart", table["uart"]), "UART {}".format(table["uart"]))
    bus: dict[str, Any] = dict(I2C_DEFAULTS)
    bus.update(table.get("i2c") or config.get("i2c") or {})
    if device or (table["type"] == "driver" and table.get("bus", True)):
        for key in "sda", "scl":
            use(bus[key], "{} of I2C {}".format(key, bus["id"]), shared=True)
        if places.setdefault(("i2c", bus["id"]), bus["sda"]) != bus["sda"]:
            raise ValueError("a second I2C bus needs an id of its own")
    if device:
        claim((bus["id"], device.address), f"the I2C address 0x{device.address:02x}")
    _add_costs(plan, table, source, config["rate"], 9e6 / bus["frequency"])


def _add_costs(plan: Plan, table: dict[str, Any], source: Any, rate: float, byte_us: float) -> None:
    kind, channels = table["type"], len(source.names)
    read_us = 200.0 + 100 * channels
    if isinstance(source, Chip):
        blocks = getattr(source, "blocks", ((1, 2), (2, 2)))
        read_us = 500 + 10 * channels + sum(150 + (size + 3) * byte_us for _, size in blocks)
    if isinstance(source, Converter):
        fixed, each = _MEASUREMENT_US.get(kind, _USUAL_MEASUREMENT_US)
        read_us = fixed + each * channels
        rate = min(rate, 1000 / source.takes_ms)
    if kind == "vibration":
        sample_us, sample_bytes = _SAMPLE_COSTS[table.get("chip", "mpu6050")]
        plan.busy += source.sample_rate * (sample_us + sample_bytes * byte_us) * 1e-6
        plan.heap += 17 * source.window + 500
    if kind == "pms5003":
        read_us = 50
        plan.busy += 0.005
    if "rx" in table:
        plan.heap += UART_BUFFER + 256
    if kind == "lines":
        read_us += 800 + (270 if table.get("format") == "named" else 120) * channels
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
