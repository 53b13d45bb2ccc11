"""`main.py` on real MicroPython: the unix port, and an emulated Pico for each image in ISAPCA_IMAGES."""

import json
import re
import time
from contextlib import closing, contextmanager

import pytest

from isapca_host import Board, UserError
from isapca_host.items import Gap
from isapca_host.provision import benching, payload
from isapca_host.provision.flashing import settings_files
from isapca_host.provision.scripts import bench
from isapca_host.stream import ports
from tools import flash_image, runtimes
from tools.benchmarks import soak
from tools.emulator import EJECTED, IMAGES, Emulator
from tools.unix_board import UnixBoard

PATIENCE = 300
images = pytest.mark.parametrize("image", IMAGES)

# A file named "break" has `read` make the firmware raise once. `hang` stops for good after 35 s at 5 Hz.
DRIVER = b"""
import math, os, sys, time

class Waves:
    step = 0

    def read(self):
        self.step += 1
        if self.step == 100 and "break" in os.listdir():
            os.remove("break")
            sys.modules["isapca.firmware.pipeline"].Pipeline.process = broken
        return math.sin(self.step / 5), math.cos(self.step / 3)

    def hang(self):
        while self.step > 35 * 5:
            time.sleep(1)
        return self.read()

def broken(self, *arguments):
    type(self).process = process
    return 1 // 0

process = sys.modules["isapca.firmware.pipeline"].Pipeline.process
"""
WAVES = {"type": "driver", "driver": "waves.Waves", "bus": False, "channels": ["a", "b"], "read": ["read"]}


def files(config, library):
    text = config if isinstance(config, bytes) else json.dumps(config).encode()
    return library | {
        "main.py": payload.MAIN.read_bytes(),
        "isapca.json": text,
        "waves.py": DRIVER,
    }


@contextmanager
def unix(folder, config, **more):
    flash_image.write_tree(folder, files(config, runtimes.library(True, runtimes.UNIX_ARCH)) | more)
    with UnixBoard(folder) as running:
        yield running.port


def until(board, kind):
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        for item in board.read(1)[1]:
            if kind in (getattr(item, "kind", None), getattr(item, "cause", None), type(item).__name__):
                return item
    raise AssertionError(f"no {kind}")


def interrupt(port):
    with closing(ports.open_port(port)) as link:
        link.timeout = 1
        link.write(b"\x03")
        heard, deadline = b"", time.monotonic() + PATIENCE
        while b"KeyboardInterrupt" not in heard:
            heard += link.read(4096)
            assert time.monotonic() < deadline


@pytest.mark.parametrize(
    "config, words",
    [(b"rate = 5", "not valid JSON"), ({"sensor": [{"type": "sonar"}]}, "sonar"), ({"version": 2}, "version 2")],
)
def test_a_bad_config_reaches_the_host(tmp_path, config, words):
    with unix(tmp_path, config) as port, Board(port, PATIENCE) as board, pytest.raises(UserError, match=words):
        until(board, "Block")


def test_a_board_that_cannot_start_is_mended_by_a_setting_and_ctrl_c_stops_it(tmp_path):
    with unix(tmp_path, {"rate": 100, "k": 3, "sensor": [WAVES]}) as port:
        with Board(port, PATIENCE) as board:
            assert "only 2 channels" in board.info()["fault"]
            assert board.set(k=1) == {"restarted": True, "saved": True}
            assert until(board, "Block").scores.shape[1] == 1
        interrupt(port)


def test_an_exception_is_reported_and_the_firmware_starts_again(tmp_path):
    with unix(tmp_path, {"rate": 100, "sensor": [WAVES]}, **{"break": b""}) as port, Board(port, PATIENCE) as board:
        assert until(board, "restarted").details["cause"].startswith("ZeroDivisionError")
        assert until(board, "Block") and board.info()["fault"] is None


def test_the_heap_does_not_grow():
    result = soak.on_micropython(8000)
    assert (result["rows"], result["alarms"], result["fault"]) == (256_000, 80, None)
    assert max(result["heaps"][5:]) <= max(result["heaps"][:5]) + 512


def test_the_bench_times_every_stage_of_a_watching_board():
    rig = bench.Rig(8, benching.settings(3))
    for _ in range(5):
        rig.fill()
        rig.work()
    assert rig.node.pipeline.pca.n_samples_seen_ == 5 * 32
    result = bench.run(8, benching.settings(3), None, 8)
    assert result["monitor"] == "watching" and result["bounded_bytes_per_row"] > result["bytes_per_row"] > 0
    assert (
        all(result["stages"][stage] > 0 for stage in ("learn", "monitor", "encode")) and result["all"] > result["learn"]
    )


@contextmanager
def pico(image, config, ejected=False):
    emulator = Emulator(image)
    program = {"code.py": payload.MAIN.read_bytes()} | (EJECTED if ejected and emulator.circuitpython else {})
    emulator.load(files(config, runtimes.library_for(emulator)) | program)
    with emulator:
        yield emulator


def wait(emulator, seconds):
    end, deadline = emulator.seconds + seconds, time.monotonic() + PATIENCE
    while emulator.seconds < end:
        assert time.monotonic() < deadline
        time.sleep(0.1)


@images
def test_a_pico_keeps_its_rows_for_a_late_host_and_its_state_over_a_power_cut(image):
    with pico(image, {"rate": 40, "monitor": {"commission": 256}, "sensor": [WAVES]}, ejected=True) as emulator:
        wait(emulator, 25 if emulator.circuitpython else 10)
        with Board(emulator.port, PATIENCE) as board:
            assert until(board, "Block").slots[0] == 0 and not board.health.lost_rows
            assert board.info()["storage_fault"] is None
            emulator.restart()
            assert isinstance(until(board, "restart"), Gap)
            assert board.info()["monitor"] != "commissioning" and board.pull_model().n_samples_seen_ >= 256


@pytest.mark.parametrize("image", [image for image in IMAGES if Emulator(image).circuitpython])
def test_circuitpython_says_to_eject_a_drive_that_it_cannot_save_to(image):
    with pico(image, {"rate": 40, "monitor": {"commission": 256}, "sensor": [WAVES]}) as emulator:
        wait(emulator, 25)
        with Board(emulator.port, PATIENCE) as board:
            assert until(board, "Block") and "eject" in board.info()["storage_fault"]


@images
def test_the_watchdog_restarts_a_pico_that_hangs(image):
    config = {"rate": 5, "watchdog": True, "sensor": [WAVES | {"read": ["hang"]}]}
    with pico(image, config) as emulator, Board(emulator.port, PATIENCE) as board:
        assert until(board, "restart").time == pytest.approx(35, abs=3)


@images
def test_ctrl_c_disarms_the_watchdog(image):
    with pico(image, {"rate": 1, "watchdog": True, "sensor": [WAVES]}) as emulator:
        wait(emulator, 50)
        interrupt(emulator.port)
        wait(emulator, 12)
        with Board(emulator.port, 3) as board, pytest.raises(UserError, match="not running"):
            board.info()


def test_an_esp32_has_loaded_all_its_machine_code_before_its_first_buffer():
    script = """
import sys
from isapca.firmware import assembly, start

class Esp32:
    platform = "esp32"

start.sys, start.Sampler, Esp32.clock = Esp32, lambda *arguments: print(" ".join(sys.modules)), None
Esp32.board = Esp32
settings = {"sensor": [{"type": "mpu6050"}, {"type": "vibration"}], "rate": 20, "batch_size": 32}
start._Loop._open_sampler(Esp32, settings)
"""
    native = {name for name, source in payload.modules().items() if re.search(rb"(?m)^ *@micropython.viper", source)}
    assert native - set(runtimes.run("unix", script, compiled=False).split()) == set() and len(native) > 3


def test_a_flashed_board_loads_no_code_to_resolve_its_settings(tmp_path):
    config = {"half_life": "1h", "sensor": [WAVES]}
    library = runtimes.library(True, runtimes.UNIX_ARCH)
    without = {path: code for path, code in library.items() if not path.endswith("firmware/settings.mpy")}
    flash_image.write_tree(tmp_path, files(config, without) | settings_files(config))
    with UnixBoard(tmp_path) as running, Board(running.port, PATIENCE) as board:
        until(board, "Block")
        assert board.pull_model().half_life == 72_000
        assert board.set(rate=40)["restarted"] and until(board, "restart") and until(board, "Block")
        assert board.pull_model().half_life == 144_000
