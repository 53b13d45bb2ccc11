"""The widest rig that `isapca flash` passes for a Pico, on each image in ISAPCA_IMAGES, with no --force."""

import time
from contextlib import suppress

import numpy as np
import pytest

from isapca_host import UserError, check_config
from isapca_host.items import Block, Event
from isapca_host.provision import payload
from isapca_host.provision.flashing import settings_files
from isapca_host.stream.board import Board
from isapca_sim.chips import SimulatedHardware
from tools import runtimes
from tools.benchmarks.sensors import wiring
from tools.emulator import EJECTED, IMAGES, Emulator

CIRCUITPYTHON = "circuitpython-rp2040"
UART = {"type": "lines", "baud": 115200, "tx": 8, "rx": 9}


def widest(profile, monitor=True):
    """The config with the most channels that the laptop passes for this board, with room to turn max_error on."""
    pins = {"tx": 17, "rx": 16} if profile == "esp32" else {}  # its 8 and 9 lead to the flash
    for width in range(128, 0, -4):
        sensor = UART | pins | {"channels": [f"x{i}" for i in range(width)]}
        config = {"rate": 10, "monitor": {"enabled": monitor, "commission": 256}, "sensor": [sensor]}
        with suppress(UserError):
            check_config(config | {"max_error": 0.5}, profile)
            return check_config(config, profile)


@pytest.mark.parametrize(
    "profile, words",
    [("pico", "a Pico holds #"), (CIRCUITPYTHON, "# under CircuitPython"), ("esp32", "ESP32 an estimated #")],
)
def test_the_laptop_passes_as_many_channels_as_the_readme_says(claimed, profile, words):
    assert len(widest(profile).channels) >= claimed(words).figure


@pytest.mark.parametrize("profile, least", [("pico", 128), (CIRCUITPYTHON, 40)])
def test_it_passes_more_without_the_monitor(profile, least):
    assert len(widest(profile, False).channels) >= least


def blocks(board, count):
    found, deadline = [], time.monotonic() + 600
    while len(found) < count:
        for item in board.read(1)[1]:
            assert not (isinstance(item, Event) and item.kind in ("error", "storage_failed", "set_aside")), item
            found += [item] * isinstance(item, Block)
        assert time.monotonic() < deadline
    return found


@pytest.mark.parametrize("monitor", [True, False])
@pytest.mark.parametrize("image", IMAGES)
def test_it_watches_saves_gives_its_loadings_and_takes_settings(image, monitor):
    fit = widest(CIRCUITPYTHON if Emulator(image).circuitpython else "pico", monitor)
    config = fit.config
    print(fit)
    pico = Emulator(image, **wiring(SimulatedHardware(config)))
    main = payload.MAIN.read_bytes()
    own = {"code.py": main} | EJECTED if pico.circuitpython else {"main.py": main}
    pico.load(runtimes.library_for(pico) | own | settings_files(config))
    with pico, Board(pico.port, 600) as board:
        assert blocks(board, 290 // min(21, config.get("batch_size", 32)))[-1].state != "commissioning"
        pulled = board.pull_model()
        try:
            assert board.push_model(pulled, pulled.feature_names_in_) == {"saved": True}
        except UserError as error:
            assert "memory" in str(error).lower()  # as the manual allows near the limit. The board must go on
        for changes in {"half_life": "1h", "monitor.sensitivity": 0.5}, {"max_error": 0.5}, {"sparsity": 0.3}:
            assert board.set(changes) == {"restarted": False, "saved": True}
            last = blocks(board, 2)[-1]
        assert np.all(last.bounds <= 0.5)
        assert board.pull_model().n_samples_seen_ > pulled.n_samples_seen_ >= 256
        assert board.set(name="wide") == {"restarted": True, "saved": True}
        blocks(board, 2)
        print({key: value for key, value in board.info().items() if key in ("heap_free", "buffer_size", "missed")})
        pico.restart()
        while board.info()["slot"] < 64:
            time.sleep(1)
        info = board.info()
        assert (info["board"], info["fault"], info["storage_fault"]) == ("wide", None, None)
        assert info["monitor"] != "commissioning" and board.pull_model().n_samples_seen_ > 256
