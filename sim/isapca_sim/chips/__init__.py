"""Simulated pins, buses and sensors for the firmware to read."""

from .clock import SimulatedClock
from .i2c import Amg8833, Ina3221, Mpu6050
from .rig import SimulatedHardware
from .uart import LineSender, ModbusServer

__all__ = ["Amg8833", "Ina3221", "LineSender", "ModbusServer", "Mpu6050", "SimulatedClock", "SimulatedHardware"]
