import tomllib
from pathlib import Path

import numpy as np
import pytest

from isapca_host.decoder import Decoder
from isapca_host.items import Block, Event
from isapca_sim.board import VirtualBoard
from isapca_sim.chips import SimulatedHardware

RIG = Path(__file__).parents[3] / "boards" / "examples" / "pump-rig.toml"


def tones(times):
    slow, fast = np.sin(2 * np.pi * 25 * times), np.sin(2 * np.pi * 180 * times)
    return np.stack([3 * slow, 4 * slow + 5, 2 * fast - 8], axis=1)


@pytest.mark.parametrize(("rate", "window"), [(0.5, 256), (4, 512), (100, 128)])
def test_tones_land_in_their_bands_without_gravity(rig_of, rate, window):
    rig = rig_of({"type": "vibration", "window": window}, rate=rate)
    rig.bus.devices[0x68].accel = tones
    rms, peak, *bands = rig.run(3)[-1]
    assert rms == pytest.approx(np.sqrt(29 / 2), rel=0.02) and peak == pytest.approx(4, rel=0.1)
    assert bands == pytest.approx([5 / 2**0.5, 0, 0, 2 / 2**0.5], abs=0.1, rel=0.02)
    assert rig.events() == []


PARTS = [("adxl345", 0xE5), *(("lsm6ds3", part) for part in (0x69, 0x6A, 0x6C))]
PARTS += [("mpu6050", part) for part in (0x70, 0x72, 0x98)]


@pytest.mark.parametrize(("chip", "part"), PARTS)
@pytest.mark.parametrize("g", [2, 16])
def test_each_chip_hears_to_its_top_band_also_after_an_overflow(rig_of, chip, part, g):
    rig = rig_of({"type": "vibration", "chip": chip, "range": g}, rate=4)
    [device] = rig.bus.devices.values()
    top = {"mpu6050": 220, "adxl345": 350, "lsm6ds3": 700}[chip]
    device.part, device.accel = part, lambda times: np.sin(2 * np.pi * np.outer(times, (26, 0, top))) * (3, 0, 2) - 9
    device.power_on()
    for events in [], [("overflow", "vibration")]:
        rms, peak, first, *between, last = rig.run(1.5)[-1] * 2**0.5
        assert (rms, peak, first, last) == pytest.approx((13**0.5, 3 * 2**0.5, 3, 2), rel=0.04) and max(between) < 0.3
        assert [event for event in rig.events() if event[0] != "missed"] == events
        rig.clock.spend(0.85)


@pytest.mark.parametrize("chip", ["mpu6050", "adxl345", "lsm6ds3"])
def test_no_sample_falls_between_two_windows(rig_of, chip):
    rig = rig_of({"type": "vibration", "chip": chip}, rate=4)
    [source], [device] = rig.sampler.sources, rig.bus.devices.values()
    device.accel = lambda times: np.outer(times, (20, 0, 0))
    analyse, firsts = source._spectrum.axis, []

    def slowly(samples, high, low, stride):
        rig.clock.spend(0.02)  # as on CircuitPython
        firsts.append(samples[high] << 8 | samples[low])
        return analyse(samples, high, low, stride)

    source._spectrum.axis = slowly
    rig.run(2)
    steps = np.diff(firsts[::3]) * source._scale / 20 * source.sample_rate
    assert steps == pytest.approx(256, abs=1.6) and len(steps) > 3 and rig.events() == []


def test_one_knock_between_slow_rows_shows_in_the_peak(rig_of):
    rig = rig_of({"type": "vibration"}, rate=0.5)
    rig.bus.devices[0x68].accel = lambda times: np.outer(abs(times - 2.7) < 0.001, (0, 30, 0))
    assert rig.run(6.5)[1:, 1] == pytest.approx([0, 30, 0], abs=0.3)


def test_overflow_is_reported_and_leaves_the_axes_in_step(rig_of):
    rig = rig_of({"type": "vibration"}, rate=4)
    rig.bus.devices[0x68].accel = tones
    rig.run(0.9)
    rig.clock.spend(0.18)
    assert rig.run(2)[:, 0] == pytest.approx(np.sqrt(29 / 2), rel=0.02)
    assert rig.events() == [("overflow", "vibration")]


@pytest.mark.parametrize("chip", ["mpu6050", "adxl345", "lsm6ds3"])
def test_clipping_is_reported(rig_of, chip):
    rig = rig_of({"type": "vibration", "chip": chip, "range": 2}, rate=4)
    next(iter(rig.bus.devices.values())).accel = lambda times: 2.5 * tones(times)
    rig.run(1)
    assert set(rig.events()) == {("clipping", "vibration")}


def test_a_fifo_that_stands_still_is_started_again(rig_of):
    rig = rig_of({"type": "vibration"}, rate=10)
    rig.run(1)
    rig.bus.devices[0x68].registers[0x23] = 0
    rms = rig.run(3)[:, 0]
    assert np.isnan(rms).any() and rms[-1] > 1
    assert rig.events() == [("sensor_lost", "vibration"), ("sensor_back", "vibration")]


def test_a_sensor_too_slow_for_the_rate_does_not_freeze_the_others(rig_of):
    rig = rig_of({"type": "vibration"}, {"type": "temperature"}, rate=100)
    rig.machine.celsius = lambda now: rig.clock.spend(0.011) or 20
    rig.bus.devices[0x68].accel = tones
    rig.run(1)
    rig.bus.devices[0x68].accel = lambda times: 2 * tones(times)
    rms = rig.run(3)[-1, 0]
    assert np.isnan(rms) or rms == pytest.approx(np.sqrt(58), rel=0.02)
    assert rig.sampler.missed


def test_the_pump_rig_fits_the_link_and_a_lost_sensor_decodes_as_missing():
    config = tomllib.loads(RIG.read_text()) | {"max_error": 0.01}
    hardware = SimulatedHardware(config)
    decoder, items = Decoder(), []
    for frames in VirtualBoard.wired(config, hardware).frames():
        items += decoder.feed(frames)
        if hardware.clock.seconds > 20:
            hardware.bus.devices.pop(0x69, None)
        if hardware.clock.seconds > 30:
            break
    values = np.concatenate([item.values for item in items if isinstance(item, Block)])
    assert np.isfinite(values[20:70]).all() and decoder.health.lost_rows == 0
    assert np.isnan(values[-1]).tolist() == [name.startswith("motor") for name in decoder.schema.names]
    assert [item.details["sensor"] for item in items if isinstance(item, Event)] == ["motor"]
    assert 10 * decoder.health.bytes / 30 < 115200 / 10


def test_the_pump_rig_goes_on_without_its_meter(rig_of):
    config = tomllib.loads(RIG.read_text())
    rig = rig_of(*config.pop("sensor"), **config)
    assert np.isfinite(rig.run(5)[-4:]).all() and rig.events() == []
    assert np.sum(np.square(rig.sampler.weights[-64:])) == pytest.approx(np.sum(np.square(rig.sampler.weights[:6])))
    rig.machine.uarts.clear()
    row = rig.run(15)[-1]
    assert np.isnan(row).tolist() == [name.startswith("meter") for name in rig.sampler.names]
    assert rig.events() == [("sensor_lost", "meter")]
