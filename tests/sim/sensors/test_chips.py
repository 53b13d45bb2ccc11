import math

import numpy as np
import pytest
from adafruit_amg88xx import AMG88XX
from adafruit_ina3221 import INA3221
from adafruit_mpu6050 import MPU6050

from isapca_host.provision.scripts.scan import survey
from isapca_sim.chips import Amg8833, Ina3221, Mpu6050, SimulatedHardware


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("adafruit_mpu6050.sleep", lambda seconds: None)


@pytest.mark.parametrize("step", range(4))
def test_mpu6050_agrees_with_adafruit(rig_of, step):
    rig = rig_of({"type": "mpu6050", "range": 2 << step, "gyro_range": 250 << step})
    rig.bus.devices[0x68] = Mpu6050(rig.clock, lambda t: (1.5, -17, 9.8), lambda t: (-200, 3, 77), lambda t: -12.3)
    theirs = MPU6050(rig.bus)
    theirs.accelerometer_range = step
    row = rig.run(0.2)[-1]
    assert (theirs.accelerometer_range, theirs.gyro_range, theirs.filter_bandwidth) == (step, step, 4)
    assert row == pytest.approx([*theirs.acceleration, theirs.temperature, *map(math.degrees, theirs.gyro)], rel=1e-6)
    assert row == pytest.approx([1.5, -17, 9.8, -12.3, -200, 3, 77], abs=0.04)


def test_amg8833_agrees_with_adafruit(rig_of):
    rig = rig_of({"type": "amg8833"})
    scene = np.linspace(-20, 100, 64)
    rig.bus.devices[0x69] = Amg8833(rig.clock, lambda t: scene)
    row = rig.run(0.5)[-1]
    assert row.reshape(8, 8).tolist() == AMG88XX(rig.bus).pixels
    assert row == pytest.approx(scene, abs=0.125)


def test_ina3221_agrees_with_adafruit(rig_of):
    shunts = [0.05, 0.1, 0.002]
    rig = rig_of({"type": "ina3221", "shunt": shunts}, rate=5)
    rig.bus.devices[0x40] = Ina3221(rig.clock, lambda t: (0.1, 12, -0.02, 3.304, 0.004, 25.6))
    theirs = INA3221(rig.bus)
    expected = []
    for channel, ohms in zip(theirs.channels, shunts, strict=True):
        channel.shunt_resistance = ohms
        # Adafruit's two's complement is one step short below zero.
        expected += [channel.current / 1000 - (channel.current < 0) * 40e-6 / ohms, channel.bus_voltage]
    row = rig.run(0.5)[-1]
    assert row == pytest.approx(expected, rel=1e-6)
    assert row == pytest.approx([2, 12, -0.2, 3.304, 2, 25.6], rel=1e-6)
    assert (theirs.mode, theirs.averaging_mode, theirs.bus_voltage_conv_time) == (7, 2, 4)


def test_an_adafruit_driver_plugs_in_and_survives_unplugging(rig_of):
    rig = rig_of(
        {
            "type": "driver",
            "driver": "adafruit_mpu6050.MPU6050",
            "arguments": {"address": 0x69},
            "read": ["acceleration", "temperature"],
            "channels": ["x", "y", "z", "celsius"],
        }
    )
    assert np.isnan(rig.run(0.5)).all()
    assert "No I2C device at address: 0x69" in rig.reasons()
    rig.bus.devices[0x69] = Mpu6050(rig.clock, lambda t: (1, 2, 3))
    assert rig.run(1)[-1] == pytest.approx([1, 2, 3, 25], abs=0.01)
    assert rig.events() == [("sensor_lost", "driver"), ("sensor_back", "driver")]


def test_a_driver_that_is_not_installed_or_does_not_match_is_reported(rig_of):
    rig = rig_of(
        {"type": "driver", "driver": "no_such.Chip", "channels": ["a"]},
        {
            "type": "driver",
            "driver": "fractions.Fraction",
            "bus": False,
            "read": ["as_integer_ratio"],
            "channels": ["b"],
        },
    )
    assert np.isnan(rig.run(0.1)).all()
    assert "no_such" in rig.reasons() and "2 values for 1 channels" in rig.reasons()


def test_with_no_config_the_chip_reads_itself(rig_of):
    rig = rig_of()
    rig.machine.volts, rig.machine.celsius = lambda pin, t: pin - 25, lambda t: 41
    assert rig.sampler.names == ["adc26", "adc27", "adc28", "cpu_temperature"]
    assert rig.run(0.1)[-1] == pytest.approx([1, 2, 3, 41], rel=0.01)


def test_a_chip_that_vanishes_is_missing_while_the_others_go_on(rig_of):
    rig = rig_of({"type": "mpu6050"}, {"type": "ina3221"}, rate=100)
    assert np.isfinite(rig.run(0.5)).all()
    chip = rig.bus.devices.pop(0x68)
    rows = rig.run(2)
    assert np.isnan(rows[:, :7]).all() and np.isfinite(rows[:, 7:]).all()
    chip.power_on()
    rig.bus.devices[0x68] = chip
    assert rig.run(2)[-1, 2] == pytest.approx(9.8, abs=1)
    assert rig.events() == [("sensor_lost", "mpu6050"), ("sensor_back", "mpu6050")] and "0x68" in rig.reasons()


def test_a_chip_that_browns_out_gives_no_false_zeros(rig_of):
    rig = rig_of({"type": "mpu6050"})
    rig.run(0.5)
    rig.bus.devices[0x68].power_on()
    gravity = rig.run(2)[:, 2]
    assert np.isnan(gravity[0]) and np.nanmin(gravity) > 8 and gravity[-1] > 8
    assert "restarted" in rig.reasons()


def test_a_held_bus_is_clocked_free_without_losing_a_reading(rig_of):
    rig = rig_of({"type": "mpu6050"}, rate=100)
    rig.run(0.5)
    rig.bus.held_for = 8
    assert np.isfinite(rig.run(0.5)).all() and rig.events() == []


def test_a_bus_that_stays_held_costs_the_other_sensors_nothing(rig_of):
    driver = {"type": "driver", "driver": "adafruit_amg88xx.AMG88XX", "channels": ["temperature"], "name": "camera"}
    rig = rig_of({"type": "temperature"}, {"type": "mpu6050"}, driver, rate=100)
    rig.bus.devices[0x69] = Amg8833(rig.clock, lambda t: [20] * 64)
    rig.run(0.5)
    rig.bus.held_for = math.inf
    rows = rig.run(2)
    assert np.isfinite(rows[:, 0]).all() and np.isnan(rows[:, 1:]).all()
    assert rig.sampler.missed == 0 and "held low" in rig.reasons()
    rig.bus.held_for = 0
    assert np.isfinite(rig.run(2)[-1]).all()


def test_the_wrong_chip_is_named_and_not_written_to(rig_of):
    rig = rig_of({"type": "mpu6050"})
    other = rig.bus.devices[0x68] = Amg8833(rig.clock, lambda t: [20] * 64)
    assert np.isnan(rig.run(0.5)).all() and "another type" in rig.reasons()
    assert other.registers[0x6B] == 0


def test_clipping_names_the_channel(rig_of):
    rig = rig_of({"type": "mpu6050", "range": 2})
    rig.bus.devices[0x68].accel = lambda t: (0, -25, 9.8)
    rig.run(0.2)
    assert {(event["kind"], *event["channels"]) for event in rig.sampler.events} == {("clipping", "accel_y")}


def test_the_survey_tells_the_chips_apart_and_leaves_strangers_alone():
    sensors = [{"type": "ina3221"}, {"type": "ina3221", "address": 0x41}, {"type": "amg8833"}]
    hardware = SimulatedHardware({"sensor": sensors})
    stranger = hardware.bus.devices[0x68] = Mpu6050(hardware.clock, lambda t: (0, 0, 0))
    stranger.registers[0x75] = 0x12
    before = bytes(stranger.registers)
    found = survey(hardware)
    assert [entry["sensor"] for entry in found] == [
        {"type": "ina3221", "address": 0x40},
        {"type": "ina3221", "address": 0x41, "name": "ina3221_41"},
        None,
        {"type": "amg8833", "address": 0x69},
    ]
    assert found[0]["values"]["voltage_1"] == [pytest.approx(12, abs=1), "V"] and len(found[3]["values"]) == 64
    assert stranger.registers == before
    assert survey(SimulatedHardware({"sensor": [{"type": "mpu6050"}]}))[0]["sensor"]["type"] == "mpu6050"
