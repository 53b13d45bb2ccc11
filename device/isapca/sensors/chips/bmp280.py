"""Bosch's BMP280."""

from isapca.sensors.chips.bme280 import Sensor

__all__ = ["Sensor"]
