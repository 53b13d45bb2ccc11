"""Simulated pins, buses and sensors for the firmware to read."""

from .climate import Aht20, Amg8833, Bh1750, Bme280, Scd4x, Sht3x, Sht4x
from .clock import SimulatedClock
from .meters import Ads1115, Ina219, Ina226, Ina3221
from .motion import Adxl345, Lsm6ds, Mpu6050
from .one_wire import Ds18b20, OneWireBus
from .rig import SimulatedHardware
from .uart import LineSender, ModbusServer, Pms5003

__all__ = [
    "Ads1115",
    "Adxl345",
    "Aht20",
    "Amg8833",
    "Bh1750",
    "Bme280",
    "Ds18b20",
    "Ina219",
    "Ina226",
    "Ina3221",
    "LineSender",
    "Lsm6ds",
    "ModbusServer",
    "Mpu6050",
    "OneWireBus",
    "Pms5003",
    "Scd4x",
    "Sht3x",
    "Sht4x",
    "SimulatedClock",
    "SimulatedHardware",
]
