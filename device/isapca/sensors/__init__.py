"""Sensors, and the schedule that turns their readings into rows."""

from isapca.sensors.sampler import Sampler
from isapca.sensors.source import Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring

__all__ = ["Sampler", "Source", "maker", "open_source", "open_sources"]

# A module, and the source in it. Every other type is a module of `chips`. A board imports only those that it has.
_GENERAL = {
    "lines": "Lines",
    "named_lines": "NamedLines",
    "modbus": "Modbus",
    "driver": "Driver",
    "waiting_driver": "WaitingDriver",
}


def open_sources(config: "Table", hardware: "Wiring") -> "list[Source]":
    """One source for each [[sensor]] table, or the chip's own ADC and thermometer if there is none.

    Nothing touches the hardware until a `Sampler` starts the sources.
    """
    tables = config.get("sensor") or ({"type": "adc", "pins": hardware.adc_pins}, {"type": "temperature"})
    return [open_source(table, config, hardware) for table in tables]


def open_source(table: "Table", config: "Table", hardware: "Wiring") -> Source:
    module, name = maker(table)
    return getattr(__import__(module, None, None, (name,)), name)(table, config, hardware)


def maker(table: "Table") -> "tuple[str, str]":
    """The module that a [[sensor]] table needs, and what in it builds the source."""
    kind = table["type"]
    if kind in ("adc", "temperature"):
        return "isapca.sensors.builtin", "Adc" if kind == "adc" else "Temperature"
    if kind == "vibration":
        kind = table.get("chip", "mpu6050") + "_fifo"
    elif table.get("format") == "named":
        kind = "named_lines"
    elif "start" in table:
        kind = "waiting_driver"
    if kind in _GENERAL:
        return "isapca.sensors." + kind, _GENERAL[kind]
    return "isapca.sensors.chips." + kind, "Sensor"
