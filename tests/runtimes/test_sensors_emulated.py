"""The whole firmware reading simulated chips on an emulated Pico, for each image in ISAPCA_IMAGES."""

import itertools
import json
import tomllib

import numpy as np
import pytest

from isapca_host.configs import profiles
from isapca_host.items import Block, Event, Gap
from isapca_host.provision import payload
from isapca_host.stream.board import Board
from isapca_sim.chips import SimulatedHardware
from tools import runtimes
from tools.benchmarks.sensors import wiring
from tools.emulator import IMAGES, Emulator

pytestmark = pytest.mark.parametrize("image", IMAGES)

UART = {"tx": 8, "rx": 9}
LINES = {"type": "lines", "baud": 115200, "channels": ["flow", "level", "pressure"], **UART}


def stream(image, config, hardware, seconds):
    """The decoded slots and values of the first so many seconds, with the events and gaps."""
    pico = Emulator(image, **wiring(hardware))
    main = "code.py" if pico.circuitpython else "main.py"
    files = {main: payload.MAIN.read_bytes(), "isapca.json": json.dumps(config).encode()}
    pico.load(runtimes.library_for(pico) | files)
    items = []
    with pico, Board(pico.port, patience=600) as board:
        while board.health.rows < seconds * config["rate"]:
            items += board.read(1)[1]
            assert not [item for item in items if isinstance(item, Event) and item.kind == "error"]
            assert pico.seconds < 2 * seconds + 30
        late = board.info()["late"]
    blocks = [item for item in items if isinstance(item, Block)]
    slots, values = (np.concatenate([getattr(block, part) for block in blocks]) for part in ("slots", "values"))
    print(f"{len(slots)} rows, {slots[-1] + 1 - len(slots)} slots missed, {late} rows read late")
    # The emulated host keeps CircuitPython's drive mounted, so it cannot save.
    others = [item for item in items if isinstance(item, Event | Gap)]
    return slots, values, [o for o in others if not (pico.circuitpython and getattr(o, "kind", "") == "storage_failed")]


def test_i2c_and_uart_at_100_hz_miss_no_sample(image):
    config = {"rate": 100, "sensor": [{"type": "mpu6050"}, LINES]}
    slots, values, others = stream(image, config, SimulatedHardware(config), 12)
    # The simulated load does creep.
    assert [item for item in others if isinstance(item, Gap) or item.kind not in ("commissioned", "creep")] == []
    assert slots.tolist() == list(range(len(slots))) and np.isfinite(values[5:]).all()
    assert values[5:, [2, 7]].mean(axis=0) == pytest.approx([9.8, 11.5], rel=0.1)


def test_each_row_was_taken_in_its_slot(image):
    config = {"rate": 50, "max_error": 0.004, "monitor": {"enabled": False}, "sensor": [{"type": "mpu6050"}, LINES]}
    hardware = SimulatedHardware(config)
    # Both sensors tell the true time.
    hardware.bus.devices[0x68].gyro = lambda now: (now % 4 * 100, 0, 0)
    hardware.machine.uarts[9].line = lambda now: b"%.2f,1,2\r\n" % now
    slots, values, _ = stream(image, config, hardware, 6)
    taken = np.unwrap(values[5:, 4] / 100, period=4)
    assert np.ptp(taken - slots[5:] / 50) < 0.031  # a period, and the 10 ms that a row may be late
    assert np.ptp(taken - values[5:, 7]) < 0.045


def test_tones_land_in_their_bands_while_the_meter_times_out(image):
    if Emulator(image).circuitpython:
        pytest.skip("this config leaves CircuitPython's heap too little room for the spectrum")
    meter = {"type": "modbus", "direction": 7, "registers": [{"name": "power", "address": 0}], **UART}
    config = {"rate": 4, "max_error": 0.001, "sensor": [{"type": "vibration"}, meter]}
    hardware = SimulatedHardware(config)
    hardware.bus.devices[0x68].accel = lambda times: np.sin(2 * np.pi * np.outer(times, (25, 180, 0))) * (3, 1, 0) + 5
    hardware.machine.uarts[9] = lambda request: b""
    slots, values, others = stream(image, config, hardware, 10)
    assert slots.tolist() == list(range(len(slots)))
    assert [(item.kind, item.details["reason"]) for item in others] == [
        ("sensor_lost", "Modbus unit 1 timed out at address 0")
    ]
    bands = values[2:, 2:6] * np.sqrt(2)
    assert bands[:, 0] == pytest.approx(3, rel=0.05) and bands[:, 3] == pytest.approx(1, rel=0.05)
    assert bands[:, 1:3].max() < 0.05 and np.isnan(values[:, 6]).all()


def test_the_pump_rig_runs_on_a_pico(image):
    if Emulator(image).circuitpython:
        pytest.skip("the rig does not fit CircuitPython's heap, and `isapca flash` refuses it")
    config = tomllib.loads((profiles.PROFILES / "examples" / "pump-rig.toml").read_text())
    del config["board"], config["i2c"]
    config["sensor"][1] |= UART | {"direction": 7}
    slots, values, others = stream(image, config, SimulatedHardware(config), 10)
    assert slots.tolist() == list(range(len(slots))) and not others
    assert values.shape[1] == 75 and np.isfinite(values[-8:]).all()


def test_a_room_rig_misses_no_row_and_goes_on_without_a_chip(image):
    sensors = [{"type": "bme280"}, {"type": "scd4x"}, {"type": "pms5003", **UART}, {"type": "mpu6050"}]
    config = {"rate": 20, "sensor": sensors}
    if Emulator(image).circuitpython:
        pytest.skip("the rig does not fit CircuitPython's heap, and `isapca flash` refuses it")
    hardware = SimulatedHardware(config)
    weather, turn = hardware.bus.devices[0x76], hardware.bus.devices[0x68].gyro

    def unplug_for_a_while(now):
        weather.present = not 14 < now < 17
        return turn(now)

    hardware.bus.devices[0x68].gyro = unplug_for_a_while
    slots, values, others = stream(image, config, hardware, 24)
    assert slots.tolist() == list(range(len(slots)))
    events = [(item.kind, item.details.get("sensor")) for item in others]
    assert [event for event in events if event[1]] == [("sensor_lost", "bme280"), ("sensor_back", "bme280")]
    assert [key for key, _ in itertools.groupby(np.isfinite(values[:, 1]))] == [True, False, True]
    assert np.isfinite(values[140:, 3:]).all()
    assert values[-1, [1, 3, 7, 20]] == pytest.approx([1005, 650, 46, 9.8], rel=0.4)


READING = """
import json
from isapca.platform import open_board
from isapca.sensors import Sampler, open_sources
hardware = open_board()
sampler = Sampler(open_sources(CONFIG, hardware), hardware.clock, CONFIG["rate"], 1)
while sampler.slot < 2.5 * CONFIG["rate"]:
    sampler.idle()
    sampler.poll()
    block = sampler.take()
    if block:
        row = list(block.values)
print(json.dumps([row, sampler.events]))
"""


def read(image, config, hardware):
    row, events = json.loads(runtimes.run(image, f"CONFIG = {config}{READING}", **wiring(hardware)))
    assert events == []
    return row


def test_the_other_chips_give_what_they_are_given(image):
    given = {
        0x77: ("bme280", "air", (-12.5, 812, 71), (-12.5, 812, 71)),
        0x44: ("sht4x", "air", (-5, 20), (-5, 20)),
        0x45: ("sht3x", "air", (-6, 30), (-6, 30)),
        0x38: ("aht20", "air", (-7, 40), (-7, 40)),
        0x23: ("bh1750", "air", 50000, (50000,)),
        0x48: ("ads1115", "volts", (1, 2, 3, 4), (1, 2, 3, 4)),
        0x40: ("ina219", "volts", (-0.2, 24), (-2, 24, -48)),
        0x41: ("ina226", "volts", (-0.05, 30), (-0.5, 30, -15)),
        0x53: ("adxl345", "accel", (-30, 20, 9.8), (-30, 20, 9.8)),
        0x6A: ("lsm6ds3", "accel", (-31, 21, 9.8), (-31, 21, 9.8, -20, 100, -200, 300)),
    }
    sensors = [{"type": kind, "address": address} for address, (kind, *_) in given.items()]
    config = {"rate": 10, "sensor": [*sensors, {"type": "ds18b20", "pin": 15, "channels": ["a", "b"]}]}
    hardware = SimulatedHardware(config)
    for address, (_, name, value, _) in given.items():
        setattr(hardware.bus.devices[address], name, lambda now, value=value: value)
    vars(hardware.bus.devices[0x6A]).update(celsius=lambda now: -20, gyro=lambda now: (100, -200, 300))
    for probe, celsius in zip(hardware.machine.wires[15].probes, (-10.5, 85), strict=True):
        probe.celsius = lambda now, celsius=celsius: celsius
    expected = [value for *_, values in given.values() for value in values]
    assert read(image, config, hardware) == pytest.approx([*expected, -10.5, 85], abs=0.02, rel=1e-4)


@pytest.mark.parametrize(
    ("chip", "part", "hertz"), [("adxl345", 0xE5, 350), ("lsm6ds3", 0x6A, 700), ("lsm6ds3", 0x6C, 700)]
)
def test_the_faster_accelerometers_are_kept_up_with(image, chip, part, hertz):
    config = {
        "rate": 4,
        "max_error": 0.001,
        "monitor": {"enabled": False},
        "sensor": [{"type": "vibration", "chip": chip}],
    }
    hardware = SimulatedHardware(config)
    [device] = hardware.bus.devices.values()
    device.part, device.accel = part, lambda times: np.sin(2 * np.pi * np.outer(times, (26, hertz, 0))) * (3, 2, 0) + 5
    device.power_on()
    slots, values, others = stream(image, config, hardware, 6)
    if chip == "adxl345" and Emulator(image).circuitpython:  # a collection of garbage can outlast its FIFO
        others = [item for item in others if item.kind != "overflow"]
    assert slots.tolist() == list(range(len(slots))) and others == []
    assert np.abs(values[3:, [2, -1]] * np.sqrt(2) / (3, 2) - 1).max() < 0.05


UNPLUGGING = """
import json
from isapca.platform import open_board
from isapca.sensors import Sampler, open_sources
hardware = open_board()
sampler = Sampler(open_sources(CONFIG, hardware), hardware.clock, 10, 1)
rows = []
while len(rows) < 25:
    sampler.idle()
    sampler.poll()
    block = sampler.take()
    if block:
        rows.append([value == value for value in block.values])
print(json.dumps([rows, [event["kind"] for event in sampler.events]]))
"""


def test_an_unplugged_chip_comes_back(image):
    config = {"sensor": [{"type": "mpu6050"}, {"type": "ina3221"}]}
    hardware = SimulatedHardware(config)
    mpu, ina = hardware.bus.devices[0x68], hardware.bus.devices[0x40]
    reads, volts = itertools.count(), ina.volts

    def unplug_for_a_while(now):
        mpu.present = not 30 < next(reads) < 60
        return volts(now)

    ina.volts = unplug_for_a_while
    rows, events = json.loads(runtimes.run(image, f"CONFIG = {config}{UNPLUGGING}", **wiring(hardware)))
    assert events == ["sensor_lost", "sensor_back"]
    assert [key for key, _ in itertools.groupby(row[0] for row in rows)] == [True, False, True]
    assert all(all(row[7:]) for row in rows)
