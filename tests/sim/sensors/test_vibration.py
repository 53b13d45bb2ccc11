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


def test_clipping_is_reported(rig_of):
    rig = rig_of({"type": "vibration", "range": 2}, rate=4)
    rig.bus.devices[0x68].accel = lambda times: 2.5 * tones(times)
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
