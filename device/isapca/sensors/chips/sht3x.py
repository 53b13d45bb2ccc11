"""Sensirion's SHT30, SHT31 and SHT35."""

from isapca.sensors.chips.sht import Hygrometer

ADDRESSES = 0x44, 0x45


class Sensor(Hygrometer):
    addresses = ADDRESSES
    reset, command, takes_ms = b"\x30\x93", b"\x24\x00", 16
    driest, span = 0, 100
