"""What `doctor` makes of a bus."""

import pytest

from isapca_host.provision import survey
from isapca_sim.chips import Ds18b20, Mpu6050, SimulatedHardware
from isapca_sim.config.sensors import check

BUS = {
    0x1D: "adxl345",
    0x38: "aht20",
    0x40: "ina3221",
    0x41: "ina219",
    0x42: "ina226",
    0x44: "sht4x",
    0x45: "sht3x",
    0x48: "ads1115",
    0x49: "ina219",
    0x62: "scd4x",
    0x68: "mpu6050",
    0x69: "amg8833",
    0x6B: "lsm6ds3",
    0x76: "bmp280",
    0x77: "bme280",
}


class Expander:
    """A PCF8574, whose pins take every byte that is written."""

    def __init__(self, levels):
        self.levels = levels

    def write(self, data):
        raise AssertionError("its pins have changed")

    def read(self, count):
        return bytes([self.levels]) * count


def wired(chips):
    return SimulatedHardware({"sensor": [{"type": kind, "address": address} for address, kind in chips.items()]})


def test_every_chip_is_recognised_and_read_and_the_config_is_accepted():
    hardware = wired(BUS)
    for _ in range(2):  # as the chips start, and as the firmware leaves them
        found = survey.on_i2c(hardware)
        assert {finding["address"]: finding["sensor"]["type"] for finding in found} == BUS
        assert not [finding for finding in found if "problem" in finding]
        names = check({"sensor": [finding["sensor"] for finding in found]}).names
        values = {name: value for finding in found for name, value in finding["values"].items()}
        assert list(values) == names and values["ina219_49_voltage"] == [pytest.approx(12, rel=0.4), "V"]


@pytest.mark.parametrize("kind", ["sht3x", "sht4x", "ina219", "ina226"])
def test_the_chips_that_share_0x44_are_told_apart(kind):
    [finding] = survey.on_i2c(wired({0x44: kind}))
    assert finding["sensor"]["type"] == kind and "note" not in finding


def test_what_cannot_be_told_apart_is_said_and_not_written_to():
    hardware = wired({0x40: "ina219", 0x5C: "bh1750"})
    hardware.bus.devices[0x40].registers[0] = 0x019F
    stranger = Mpu6050(hardware.clock, lambda t: (0, 0, 0), part=0x12)
    hardware.bus.devices |= {0x23: Expander(0xFF), 0x38: Expander(0x18), 0x68: stranger}
    before = bytes(stranger.registers)
    found = survey.on_i2c(hardware)
    assert [finding["sensor"] for finding in found] == [None, None, None, {"type": "bh1750", "address": 0x5C}, None]
    assert ["cannot be told from" in finding.get("note", "") for finding in found] == [True] * 4 + [False]
    assert stranger.registers == before


def test_probes_are_listed_with_their_ids():
    hardware = SimulatedHardware({"sensor": [{"type": "ds18b20", "pin": 15}]})
    probes = hardware.machine.wires[15].probes
    probes += [Ds18b20(hardware.clock, Ds18b20.rom_of(7**i), lambda now, i=i: -i) for i in range(1, 9)]
    finding = survey.on_wire(hardware, 15)
    assert finding["sensor"]["ids"] == sorted(probe.rom.hex() for probe in probes)
    assert check({"sensor": [finding["sensor"]]}).names == list(finding["values"])
    assert "no DS18B20 answers" in survey.on_wire(hardware, 14)["problem"]
    hardware.machine.wires[15].slot = lambda bit: 0
    assert "held low" in survey.on_wire(hardware, 15)["problem"]


def test_a_dust_sensor_is_listened_for():
    table = {"type": "pms5003", "tx": 8, "rx": 9}
    assert survey.on_uart(SimulatedHardware({"sensor": [table]}), table)["sensor"] == table
    silent = survey.on_uart(SimulatedHardware(), table)
    assert silent["sensor"] is None and "no frame" in silent["problem"]
