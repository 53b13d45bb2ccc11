import math
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from isapca_sim.chips import Amg8833, Mpu6050
from isapca_sim.config.sensors import TYPES

OTHER_BUSES = {"pms5003": {"tx": 8, "rx": 9}, "ds18b20": {"pin": 15}}
CHIPS = [kind for kind in TYPES if kind not in ("adc", "temperature", "lines", "modbus", "driver")]
ON_I2C = [kind for kind in CHIPS if kind not in OTHER_BUSES]


def one_line(kind):
    return {"type": kind, **OTHER_BUSES.get(kind, {})}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("adafruit_mpu6050.sleep", lambda seconds: None)


@pytest.mark.parametrize("kind", CHIPS)
def test_one_line_gives_readings_and_holds_up_no_row(rig_of, kind):
    rig = rig_of(one_line(kind), rate=100)
    rows = rig.run(8 if kind == "scd4x" else 3)
    late_starter = kind in ("scd4x", "pms5003", "vibration")
    assert np.isfinite(rows[-50 if late_starter else 0 :]).all() and rig.events() == []
    assert rig.sampler.missed == rig.sampler.late == 0


def test_chips_with_the_same_channels_need_no_names(rig_of):
    rig = rig_of(*map(one_line, ("mpu6050", "lsm6ds3", "bme280", "sht4x", "aht20", "scd4x", "ds18b20")))
    assert {"temperature", "lsm6ds3_temperature", "bme280_humidity", "scd4x_co2"} <= set(rig.sampler.names)
    assert rig_of({"type": "sht3x", "name": "duct"}).sampler.names == ["duct_temperature", "duct_humidity"]


@pytest.mark.parametrize("kind", ON_I2C)
def test_each_chip_is_missing_while_unplugged_and_comes_back(rig_of, kind):
    rig = rig_of({"type": "temperature"}, one_line(kind), rate=10)
    [chip] = rig.bus.devices.values()
    rig.run(1)
    chip.present = False
    rows = rig.run(3)
    assert np.isfinite(rows[:, 0]).all() and np.isnan(rows[-1, 1:]).all() and "no answer" in rig.reasons()
    chip.power_on()
    chip.present = True
    assert np.isfinite(rig.run(10 if kind == "scd4x" else 4)[-1]).all() and rig.sampler.missed == 0
    assert rig.events() == [("sensor_lost", kind), ("sensor_back", kind)]


@pytest.mark.parametrize(
    ("kind", "noise"),
    [
        ("sht3x", b"\0\1"),
        ("sht4x", b"\0\0\0\x80"),
        ("aht20", b"\0\0\4"),
        ("scd4x", bytes(7) + b"\1"),
        ("pms5003", bytes(11) + b"\1"),
        ("ds18b20", b"\1"),
    ],
)
def test_a_reading_with_a_bad_checksum_is_missing(rig_of, kind, noise):
    rig = rig_of(one_line(kind), rate=5)
    machine = rig.machine
    [chip] = [*rig.bus.devices.values(), *machine.uarts.values()] or machine.wires[15].probes
    assert np.isfinite(rig.run(7)[-1]).all()
    chip.noise = noise
    assert np.isnan(rig.run(6)[-1]).all() and "bad checksum" in rig.reasons()
    chip.noise = b""
    assert np.isfinite(rig.run(6)[-1]).all() and rig.events() == [("sensor_lost", kind), ("sensor_back", kind)]


@pytest.mark.parametrize("rate", [0.05, 1, 20])
def test_a_conversion_ends_just_before_its_row_and_the_chip_rests_in_between(rig_of, rate):
    rig = rig_of({"type": "sht3x"}, rate=rate)
    asked = []
    rig.bus.devices[0x44].air = lambda now: asked.append(now) or (now, 50)
    rig.run(0.5)
    every = max(1, round(rate))
    ages = [rig.clock.seconds - row[0] for row in rig.rows(61) if (rig.sampler.slot - 1) % every == 0]
    assert min(ages) > 0.01 and max(ages) < 0.06 and len(asked) == pytest.approx(61 * min(rate, 1), abs=2)


def test_a_loop_that_was_busy_when_a_conversion_was_due_makes_it_up(rig_of):
    rig = rig_of({"type": "sht3x"}, rate=0.1)
    rig.bus.devices[0x44].air = lambda now: (now, 50)
    rig.run(9.9)
    rig.clock.spend(0.3)
    assert rig.run(21)[1:, 0] == pytest.approx([20, 30], abs=0.1)


def test_a_bmp280_sold_as_a_bme280_gives_the_rest_and_says_so(rig_of):
    rig = rig_of({"type": "bme280"})
    rig.bus.devices[0x76].part = 0x58
    rig.bus.devices[0x76].power_on()
    assert rig.run(3)[-1] == pytest.approx([24, 1005, np.nan], rel=0.05, nan_ok=True)
    assert rig.events() == [("no_channel", "bme280")] and "bmp280" in rig.reasons()


def test_a_chip_is_found_at_either_address_but_never_takes_anothers(rig_of):
    rig = rig_of({"type": "bme280"}, {"type": "lsm6ds3"})
    rig.bus.devices = {0x77: rig.bus.devices[0x76], 0x6B: rig.bus.devices[0x6A]}
    assert np.isfinite(rig.run(1)).all() and rig.events() == []
    rig = rig_of({"type": "bme280"}, {"type": "bme280", "name": "outside", "address": 0x77})
    del rig.bus.devices[0x76]
    assert np.isnan(rig.run(2)[-1]).tolist() == [True] * 3 + [False] * 3


@pytest.mark.parametrize("kind", ["lsm6ds3", "adxl345", "bme280", "ads1115", "scd4x"])
def test_a_dip_in_the_supply_gives_no_false_reading(rig_of, kind):
    rig = rig_of(one_line(kind) | {"rate": 50})
    [chip] = rig.bus.devices.values()
    rig.run(6 if kind == "scd4x" else 0.5)
    channel = 0 if kind in ("ads1115", "scd4x") else 2
    usual, readings = rig.run(0.1)[-1, channel], []
    for seconds in 0.001, 0.002, 0.033, 0.021, 0.05:
        chip.power_on()
        readings += [row[channel] for row in rig.rows(seconds)]
    readings += list(rig.run(20 if kind == "scd4x" else 2)[:, channel])
    assert np.nanmin(readings) > 0.6 * usual and np.nanmax(readings) < 1.5 * usual and readings[-1] > 0
    assert ("sensor_lost", kind) in rig.events()


def test_probes_on_one_wire_keep_their_channels_when_one_is_gone(rig_of):
    rig = rig_of({"type": "ds18b20", "pin": 15, "channels": ["a", "b", "c"]})
    probes = rig.machine.wires[15].probes
    for celsius, probe in enumerate(sorted(probes, key=lambda probe: probe.rom)):
        probe.celsius = lambda now, celsius=celsius: celsius
    assert rig.run(2)[0].tolist() == [0, 1, 2]
    first = probes.pop(0)
    assert rig.run(3)[-1] == pytest.approx([np.nan, 1, 2], nan_ok=True)
    assert f"a ({first.rom.hex()}) does not answer" in rig.reasons()
    probes.append(first)
    assert rig.run(3)[-1].tolist() == [0, 1, 2]


def test_probes_are_not_guessed_at_unless_they_have_ids(rig_of):
    table = {"type": "ds18b20", "pin": 15, "channels": ["a", "b"]}
    rig = rig_of(table)
    ids = [probe.rom.hex() for probe in rig.machine.wires[15].probes]
    del rig.machine.wires[15].probes[0]
    assert np.isnan(rig.run(2)).all() and "1 probes for 2 channels" in rig.reasons()
    rig = rig_of(table | {"ids": ids[::-1]})
    del rig.machine.wires[15].probes[0]
    assert np.isnan(rig.run(2)[-1]).tolist() == [True, False]


def test_a_probe_that_lost_power_does_not_read_85_degrees(rig_of):
    rig = rig_of(one_line("ds18b20"))
    [probe] = rig.machine.wires[15].probes
    probe.celsius = lambda now: 85
    rig.run(0.4)
    probe.power_on()
    rows = rig.run(4)
    assert np.isnan(rows[0]) and rows[-1] == 85 and "did not convert" in rig.reasons()


def test_dust_frames_are_found_however_they_are_cut_and_silence_is_reported(rig_of):
    rig = rig_of(one_line("pms5003"))
    sender = rig.machine.uarts[9]
    sender.dust = lambda now: [0x424D, 0x001C] * 6  # readings that look like a frame's start
    frame = sender.line(0)
    pieces = iter([frame[7:], b"B", frame[:3], frame[3:31], frame[31:] + frame[:20], frame[20:]])
    rig.machine.uarts[9] = lambda sent: next(pieces, b"")
    assert rig.run(2)[-1, 3:6].tolist() == [0x424D, 0x1C, 0x424D]
    assert np.isnan(rig.run(5)[-1]).all() and "no frame for 5 s" in rig.reasons()


class Slow:
    """Takes 750 ms, as a thermometer's driver does."""

    def __init__(self, bus):
        self.clock = bus.clock

    def convert(self):
        self.began = self.clock.seconds

    def result(self):
        return self.began if self.clock.seconds - self.began >= 0.75 else -1

    def blocking(self):
        self.clock.spend(0.75)
        return 1


@pytest.fixture
def slow(monkeypatch):
    monkeypatch.setitem(sys.modules, "slow", SimpleNamespace(Slow=Slow))
    return {"type": "driver", "driver": "slow.Slow", "channels": ["a"], "rate": 0.5}


def test_a_driver_that_starts_and_collects_later_costs_no_row(rig_of, slow):
    rig = rig_of(slow | {"start": "convert", "wait": 0.75, "read": ["result"]}, rate=20)
    rows = rig.run(21)
    assert rig.sampler.missed == 0 and rig.events() == []
    assert np.diff(np.unique(rows)) == pytest.approx([2] * 10, abs=0.01) and rows.min() >= 0


def test_a_driver_that_blocks_is_named(rig_of, slow):
    rig = rig_of(slow | {"read": ["blocking"]}, rate=20)
    rig.run(3)
    assert rig.sampler.missed and ("slow_driver", "driver") in rig.events()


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
