"""Sensirion's SHT40, SHT41 and SHT45."""

from isapca.sensors.chips.sht import Hygrometer

ADDRESSES = 0x44, 0x45, 0x46


class Sensor(Hygrometer):
    addresses = ADDRESSES
    reset, command, takes_ms = b"\x94", b"\xfd", 10
    driest, span = -6, 125
