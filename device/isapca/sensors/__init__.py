"""Sensors, and the schedule that turns their readings into rows."""

from .sampler import Sampler
from .source import Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = ["Sampler", "Source", "open_hardware", "open_sources"]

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


def open_hardware() -> "Any":
    """The pins, buses and clock of the board that this runs on."""
    import sys

    if sys.implementation.name == "circuitpython":
        from .circuitpython_io import CircuitPythonHardware

        return CircuitPythonHardware()
    import machine

    from .micropython_io import MicroPythonHardware

    return MicroPythonHardware(machine)


def open_sources(config: "dict[str, Any]", hardware: "Any") -> "list[Source]":
    """One source for each [[sensor]] table, or the chip's own ADC and thermometer if there is none.

    Nothing touches the hardware until a `Sampler` starts the sources.
    """
    sources = []
    for table in config.get("sensor") or ({"type": "adc", "pins": hardware.adc_pins}, {"type": "temperature"}):
        module, name = ("named_lines", "NamedLines") if table.get("format") == "named" else TYPES[table["type"]]
        kind = getattr(__import__("isapca.sensors." + module, None, None, (name,)), name)
        sources.append(kind(table, config, hardware))
    return sources
