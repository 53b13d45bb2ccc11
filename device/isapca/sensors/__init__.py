"""Sensors, and the schedule that turns their readings into rows."""

from isapca.sensors.sampler import Sampler
from isapca.sensors.source import Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring

__all__ = ["Sampler", "Source", "maker", "open_sources"]

# A [[sensor]] table's type -> (module, what builds it). A board imports only the modules that its config names.
TYPES = {
    "adc": ("builtin", "Adc"),
    "temperature": ("builtin", "Temperature"),
    "mpu6050": ("chips", "mpu6050"),
    "amg8833": ("chips", "amg8833"),
    "ina3221": ("chips", "ina3221"),
    "vibration": ("vibration", "Vibration"),
    "lines": ("lines", "Lines"),
    "modbus": ("modbus", "Modbus"),
    "driver": ("driver", "Driver"),
}


def open_sources(config: "Table", hardware: "Wiring") -> "list[Source]":
    """One source for each [[sensor]] table, or the chip's own ADC and thermometer if there is none.

    Nothing touches the hardware until a `Sampler` starts the sources.
    """
    sources = []
    for table in config.get("sensor") or ({"type": "adc", "pins": hardware.adc_pins}, {"type": "temperature"}):
        module, name = maker(table)
        sources.append(getattr(__import__(module, None, None, (name,)), name)(table, config, hardware))
    return sources


def maker(table: "Table") -> "tuple[str, str]":
    """The module that a [[sensor]] table needs, and what in it builds the source."""
    module, name = ("named_lines", "NamedLines") if table.get("format") == "named" else TYPES[table["type"]]
    return "isapca.sensors." + module, name
