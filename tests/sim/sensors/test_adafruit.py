"""Each type against Adafruit's driver on the same simulated chip, from one end of its range to the other.

Their driver is made after ours has read, so it sets the chip up for itself. Both must give what the chip was given.
"""

import io
import math
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from adafruit_ads1x15.ads1115 import ADS1115
from adafruit_ads1x15.analog_in import AnalogIn
from adafruit_adxl34x import ADXL345
from adafruit_ahtx0 import AHTx0
from adafruit_amg88xx import AMG88XX
from adafruit_bh1750 import BH1750, Resolution
from adafruit_bmp280 import Adafruit_BMP280_I2C
from adafruit_ina219 import INA219
from adafruit_ina3221 import INA3221
from adafruit_lsm6ds.lsm6ds3trc import LSM6DS3TRC
from adafruit_lsm6ds.lsm6dsox import LSM6DSOX
from adafruit_mpu6050 import MPU6050
from adafruit_scd4x import SCD4X
from adafruit_sht4x import SHT4x
from adafruit_sht31d import SHT31D

from isapca.sensors.chips import GRAVITY

ACROSS = pytest.mark.parametrize("share", [0, 0.07, 0.31, 0.5, 0.83, 1])


def between(share, *ends):
    return [low + share * (high - low) for low, high in ends]


@pytest.fixture
def bench(rig_of, monkeypatch):
    """Gives our last row, and the rig. The drivers' waits pass on the rig's clock."""
    # These two import a board's own modules for their annotations, or to reach the wire.
    monkeypatch.setitem(sys.modules, "busio", SimpleNamespace(I2C=None, SPI=None, UART=None))
    monkeypatch.setitem(sys.modules, "digitalio", SimpleNamespace(DigitalInOut=None, Direction=None))
    import adafruit_bme280.basic  # noqa: F401

    def run(table, seconds=0.6, part=None, **quantities):
        rig = rig_of(table, rate=10)
        monkeypatch.setattr(time, "sleep", rig.clock.spend)
        for name, module in list(sys.modules.items()):
            if name.startswith("adafruit_") and "sleep" in vars(module):
                monkeypatch.setattr(module, "sleep", rig.clock.spend)
        [chip] = [*rig.bus.devices.values(), *rig.machine.uarts.values()]
        for name, value in quantities.items():
            setattr(chip, name, lambda now, value=value: value)
        if part:
            chip.part = part
            chip.power_on()
        return rig.run(seconds)[-1], rig

    return run


@ACROSS
def test_bme280_and_bmp280(bench, share):
    from adafruit_bme280.basic import Adafruit_BME280_I2C

    for air in between(share, (-40, 85), (300, 1100), (0, 100)), between(share, (85, -40), (300, 1100), (0, 100)):
        row, rig = bench({"type": "bme280"}, air=air)
        theirs = Adafruit_BME280_I2C(rig.bus, 0x76)
        assert row == pytest.approx([theirs.temperature, theirs.pressure, theirs.humidity], abs=0.001)
        assert row == pytest.approx(air, abs=0.01)
        row, rig = bench({"type": "bmp280"}, air=air)
        theirs = Adafruit_BMP280_I2C(rig.bus, 0x76)
        assert row == pytest.approx([theirs.temperature, theirs.pressure], abs=0.001)


@ACROSS
@pytest.mark.parametrize(("kind", "driver"), [("sht3x", SHT31D), ("sht4x", SHT4x), ("aht20", AHTx0)])
def test_hygrometers(bench, kind, driver, share):
    air = between(share, (-40, 125), (100, 0))
    row, rig = bench({"type": kind}, air=air)
    theirs = driver(rig.bus)
    assert row == pytest.approx([theirs.temperature, theirs.relative_humidity], abs=1e-5)
    assert row == pytest.approx(air, abs=0.002)


@ACROSS
def test_scd4x(bench, share):
    air = between(share, (0, 40000), (-10, 60), (100, 0))
    row, rig = bench({"type": "scd4x"}, 7, air=air)
    theirs = SCD4X(rig.bus)
    theirs.start_periodic_measurement()
    rig.clock.spend(5)
    assert row == pytest.approx([theirs.CO2, theirs.temperature, theirs.relative_humidity], abs=1e-5)
    assert row == pytest.approx(air, abs=0.002)


@ACROSS
def test_bh1750(bench, share):
    row, rig = bench({"type": "bh1750"}, air=54612 * share)
    theirs = BH1750(rig.bus)
    theirs.resolution = Resolution.MID
    assert row == pytest.approx([theirs.lux]) and row == pytest.approx([54612 * share], abs=0.42)


@ACROSS
@pytest.mark.parametrize(
    ("gain", "volts"), [(2 / 3, 6.144), (1, 4.096), (2, 2.048), (4, 1.024), (8, 0.512), (16, 0.256)]
)
def test_ads1115(bench, gain, volts, share):
    inputs = between(share, (0, volts), (volts, 0), (0.1, 0), (0, 0.2))
    row, rig = bench(
        {"type": "ads1115", "range": volts, "inputs": [0, 1, 2, 3, "0-1", "0-3", "1-3", "2-3"]}, volts=inputs
    )
    rig.clock.spend(0.1)  # our last conversion ends
    theirs = ADS1115(rig.bus, gain)
    pins = (0,), (1,), (2,), (3,), (0, 1), (0, 3), (1, 3), (2, 3)
    assert row == pytest.approx([AnalogIn(theirs, *pair).voltage for pair in pins])
    assert row[:5] == pytest.approx([*inputs, inputs[0] - inputs[1]], abs=volts / 32000)


@ACROSS
def test_ina219(bench, share):
    across, bus = between(share, (-0.32, 0.32), (26, 0))
    row, rig = bench({"type": "ina219"}, volts=(across, bus))
    theirs = INA219(rig.bus)
    assert row[:2] == pytest.approx([theirs.current / 1000, theirs.bus_voltage])
    assert abs(row[2]) == pytest.approx(theirs.power, abs=0.002)  # theirs has no sign
    assert row == pytest.approx([10 * across, bus, 10 * across * bus], abs=0.005)
    assert bool(rig.events()) == (share in (0, 1))  # clipping


@ACROSS
def test_ina226_by_its_datasheet(bench, share):
    """Adafruit has no driver for it. A count is 2.5 µV across the shunt and 1.25 mV on the bus."""
    across, bus = between(share, (-0.0819, 0.0819), (36, 0))
    row, rig = bench({"type": "ina226", "shunt": 0.002}, volts=(across, bus))
    counts = [int.from_bytes(rig.bus.readfrom_mem(0x40, register, 2), "big", signed=True) for register in (1, 2)]
    assert row[:2] == pytest.approx([counts[0] * 2.5e-6 / 0.002, counts[1] * 1.25e-3])
    assert row == pytest.approx([500 * across, bus, 500 * across * bus], abs=0.03)


def test_ina3221(bench):
    shunts = [0.05, 0.1, 0.002]
    row, rig = bench({"type": "ina3221", "shunt": shunts, "rate": 5}, volts=(0.1, 12, -0.02, 3.304, 0.004, 25.6))
    assert rig.bus.devices[0x40].registers[0] == 0x7527
    theirs = INA3221(rig.bus)
    expected = []
    for channel, ohms in zip(theirs.channels, shunts, strict=True):
        channel.shunt_resistance = ohms
        # Adafruit's two's complement is one step short below zero.
        expected += [channel.current / 1000 - (channel.current < 0) * 40e-6 / ohms, channel.bus_voltage]
    assert row == pytest.approx(expected, rel=1e-6)
    assert row == pytest.approx([2, 12, -0.2, 3.304, 2, 25.6], rel=1e-6)


def test_amg8833(bench):
    scene = np.linspace(-20, 100, 64)
    row, rig = bench({"type": "amg8833"}, pixels=scene)
    assert row.reshape(8, 8).tolist() == AMG88XX(rig.bus).pixels
    assert row == pytest.approx(scene, abs=0.125)


def motion(step, share):
    """Its keys, and quantities that span its ranges."""
    g, turn = 0.99 * GRAVITY * (2 << step), 0.99 * (250 << step)
    accel, gyro = between(share, (-g, g), (g, -g), (0, 1)), between(share, (turn, -turn), (-turn, turn), (-3, 0))
    return {"range": 2 << step, "gyro_range": 250 << step}, {"accel": accel, "gyro": gyro, "celsius": 125 * share - 40}


def assert_motion(row, theirs, given):
    assert row == pytest.approx(
        [*theirs.acceleration, theirs.temperature, *map(math.degrees, theirs.gyro)], abs=1e-5, rel=1e-6
    )
    assert row == pytest.approx([*given["accel"], given["celsius"], *given["gyro"]], abs=0.04)


@ACROSS
@pytest.mark.parametrize("step", range(4))
def test_mpu6050(bench, step, share):
    keys, given = motion(step, share)
    row, rig = bench({"type": "mpu6050", **keys}, **given)
    theirs = MPU6050(rig.bus)
    theirs.accelerometer_range = theirs.gyro_range = step
    assert_motion(row, theirs, given)


@ACROSS
@pytest.mark.parametrize("step", range(4))
@pytest.mark.parametrize(("part", "driver"), [(0x6A, LSM6DS3TRC), (0x6C, LSM6DSOX)])
def test_lsm6ds(bench, part, driver, step, share):
    keys, given = motion(step, share)
    row, rig = bench({"type": "lsm6ds3", **keys}, part=part, **given)
    theirs = driver(rig.bus)
    theirs.accelerometer_range, theirs.gyro_range = (0, 2, 3, 1)[step], step
    assert_motion(row, theirs, given)


@pytest.mark.parametrize(
    ("kind", "part", "at", "counts", "celsius"),
    [
        ("mpu6050", 0x70, 0x41, b"\xf2\xf5", 11),
        ("mpu6050", 0x72, 0x41, b"\xf2\xb8", 26.53),
        ("mpu6050", 0x98, 0x41, b"\xf3\x3c", 15),
        ("lsm6ds3", 0x69, 0x20, b"\x60\xff", 15),
    ],
)
def test_the_parts_that_adafruit_refuses_have_their_own_thermometers(bench, kind, part, at, counts, celsius):
    """`counts` are ten degrees under the part's zero, by its maker's scale."""
    row, rig = bench({"type": kind}, part=part, accel=(1, -2, 3), gyro=(-4, 5, 6), celsius=celsius)
    assert next(iter(rig.bus.devices.values())).registers[at : at + 2] == counts
    assert row == pytest.approx([1, -2, 3, celsius, -4, 5, 6], abs=0.01)


@ACROSS
@pytest.mark.parametrize("step", range(4))
def test_adxl345(bench, step, share):
    accel = motion(step, share)[1]["accel"]
    row, rig = bench({"type": "adxl345", "range": 2 << step}, accel=accel)
    theirs = ADXL345(rig.bus)
    theirs.range = step
    rounded = 0.004 * 256  # their 4 mg for a count, where a g is 256 counts
    assert row * rounded == pytest.approx(theirs.acceleration) and row == pytest.approx(accel, abs=0.02)


@ACROSS
def test_pms5003(bench, share):
    from adafruit_pm25.uart import PM25_UART

    dust = [round(share * 65535) * (i + 1) // 12 for i in range(12)]
    row, rig = bench({"type": "pms5003", "tx": 8, "rx": 9}, 2, dust=dust)
    theirs = PM25_UART(io.BytesIO(rig.machine.uarts[9].line(0))).read()
    masses = [f"pm{size} {kind}" for kind in ("env", "standard") for size in (10, 25, 100)]
    counts = [f"particles {size}um" for size in ("03", "05", 10, 25, 50, 100)]
    assert row.tolist() == [theirs[name] for name in masses + counts] and sorted(row) == dust


def test_ds18b20(rig_of, monkeypatch):
    temperatures = [-55, -10.125, -0.0625, 0, 0.5, 25.0625, 85, 125]
    rig = rig_of({"type": "ds18b20", "pin": 15, "channels": list("abcdefgh")}, rate=1)
    for probe, celsius in zip(rig.machine.wires[15].probes, temperatures, strict=True):
        probe.celsius = lambda now, celsius=celsius: celsius
    row = rig.run(2)[-1]
    wire = rig.hardware.one_wire(15)
    line = SimpleNamespace(reset=lambda: not wire.reset(), read_bit=wire._read_bit, write_bit=wire._write_bit)
    monkeypatch.setitem(sys.modules, "onewireio", SimpleNamespace(OneWire=lambda pin: line))
    monkeypatch.setitem(sys.modules, "microcontroller", SimpleNamespace(Pin=None))
    from adafruit_ds18x20 import DS18X20
    from adafruit_onewire.bus import OneWireBus

    bus = OneWireBus(15)
    probes = [DS18X20(bus, address) for address in sorted(bus.scan(), key=lambda address: address.rom)]
    for probe in probes:
        rig.clock.spend(probe.start_temperature_read())
    assert row.tolist() == [probe.read_temperature() for probe in probes] == temperatures
