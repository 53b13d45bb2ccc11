import re

import pytest

from isapca_sim.config.sensors import check

LINES = {"type": "lines", "tx": 8, "rx": 9, "channels": ["a"]}
METER = {"type": "modbus", "tx": 0, "rx": 1, "registers": [{"name": "power", "address": 0}]}


@pytest.mark.parametrize(
    ("sensors", "message"),
    [
        ({"type": "mpu6050"}, "[[sensor]]"),
        ([{"type": "bme680"}], "not 'bme680'; any other chip plugs in"),
        ([{"type": "SHT31-D"}], 'write type = "sht3x"'),
        ([{"type": "lsm6dsox"}], 'write type = "lsm6ds3"'),
        ([{"type": "sht3x"}, {"type": "sht4x"}], "address 0x44 belongs to sensor 1 (sht3x)"),
        ([{"type": "ina219", "address": 0x50}], "address must be from 0x40 to 0x4f"),
        ([{"type": "vibration", "chip": "adxl"}], "chip must be"),
        ([{"type": "vibration", "chip": "adxl345", "address": 0x68}], "address must be 0x53 or 0x1d"),
        ([{"type": "vibration", "chip": "adxl345", "bands": [10, 450]}], "up to 400 Hz"),
        ([{"type": "ads1115", "channels": ["a"]}], "inputs has 4 items but channels has 1"),
        ([{"type": "ads1115", "inputs": ["1-2"]}], '"0-1" or "0-3"'),
        ([{"type": "ads1115", "range": 5}], "range must be 6.144 or 4.096"),
        ([{"type": "ds18b20"}], "pin is missing"),
        ([{"type": "ds18b20", "pin": 4}, {"type": "bh1750"}], "pin 4 cannot be sda"),
        ([{"type": "ds18b20", "pin": 2, "ids": ["28ff641e00000000"]}], "a probe's 16 digits"),
        ([{"type": "pms5003", "rx": 9}], "tx is missing"),
        ([{"type": "driver", "driver": "a.B", "channels": ["a"], "start": "go"}], "wait is missing"),
        ([METER | {"registers": [{"name": "a", "address": 0, "missing": 0x80000000}]}], "no whole number of 16 bits"),
        ([LINES | {"channels": ["a"] * 99 + [7]}], "channels: item 100 must be text"),
        ([LINES | {"channels": ["a"] * 600}], "not ['a', 'a', 'a', 'a', 'a', 'a', ...] (600 items)"),
        ([{"type": ["mpu6050"]}], "type must be one of"),
        ([3], "type must be one of"),
        ([{"type": "mpu6050", "adress": 0x68}], "sensor 1: unknown setting 'adress'"),
        ([{"type": "mpu6050", "address": 68}], "address must be 0x68 or 0x69, not 68"),
        ([{"type": "mpu6050", "range": 3}], "range must be 2 or 4 or 8 or 16"),
        ([{"type": "mpu6050"}, {"type": "vibration"}], "address 0x68 belongs to sensor 1 (mpu6050)"),
        ([{"type": "mpu6050"}, {"type": "mpu6050", "address": 0x69}], "the channel 'accel_x'"),
        ([{"type": "mpu6050"}, {"type": "amg8833", "i2c": {"sda": 6, "scl": 7}}], "an id of its own"),
        ([{"type": "mpu6050"}, LINES | {"tx": 4}], "pin 4 cannot be tx of sensor 2 (lines), because it is sda"),
        ([{"type": "vibration", "bands": [10, 600]}], "up to 500 Hz"),
        ([{"type": "vibration", "bands": [50, 10]}], "rising"),
        ([{"type": "vibration", "bands": [9, 10]}], "narrower than the 3.9 Hz"),
        ([{"type": "ina3221", "shunt": [0.1]}], "a list of 3 items"),
        ([{"type": "adc"}], "pins is missing"),
        ([{"type": "adc", "pins": [26, 27], "channels": ["a"]}], "pins has 2 items but channels has 1"),
        ([LINES | {"channels": ["a", "a"]}], "the channel 'a'"),
        ([LINES | {"format": "named", "channels": ["a b"]}], "cannot hold a space"),
        ([LINES | {"rate": 1000}], "baud rate"),
        ([LINES | {"baud": None}], "baud is missing"),
        ([METER | {"registers": [{"name": "power"}]}], "registers.address is missing"),
        ([METER | {"registers": [{"name": "power", "address": 0, "format": "float"}]}], "registers.format must be"),
        ([METER | {"registers": [{"name": "power", "address": 65535, "format": "int32"}]}], "65535"),
        ([METER | {"rate": 100}], "can be read 44 times a second"),
        ([{"type": "driver", "driver": "bme280", "channels": ["a"]}], "bme280.BME280"),
        ([LINES | {"channels": [f"c{i}" for i in range(512)]}, METER], "513 channels"),
    ],
)
def test_a_wrong_table_is_refused_with_its_cause(sensors, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        check({"sensor": sensors})


def test_the_rate_must_fit_the_ticks():
    with pytest.raises(ValueError, match="rate must be"):
        check({"rate": 2000})


def test_the_plan():
    plan = check(
        {"rate": 100, "sensor": [METER | {"name": "meter"}, {"type": "adc", "pins": [26]}, {"type": "mpu6050"}]}
    )
    assert plan.names[:3] == ["meter_power", "adc26", "accel_x"] and plan.units[1] == "V"
    assert sorted(plan.pins) == [0, 1, 4, 5, 26] and plan.adc_pins == (26,)
    assert 0.05 < plan.busy < 0.3
    assert check({}, adc_pins=(32,)).names == ["adc32", "cpu_temperature"]
