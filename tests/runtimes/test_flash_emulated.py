"""A newcomer's first hour on an emulated Pico with an MPU-6050, for each firmware image in ISAPCA_IMAGES."""

import json
import re
import shutil
import subprocess
import sys
import time
import tomllib
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from isapca_host import doctor, flash
from isapca_host.provision import drivers, flashing, payload, repl
from isapca_host.stream import sharing
from isapca_host.stream.board import Board
from isapca_sim.chips import SimulatedHardware
from tools import flash_image, runtimes
from tools.benchmarks.sensors import wiring
from tools.emulator import IMAGES, Emulator
from tools.install import ROOT

pytestmark = pytest.mark.parametrize("image", IMAGES)

ISAPCA = str(Path(sys.executable).with_name("isapca"))
PATIENCE = 600


def isapca(*words):
    return subprocess.check_output([ISAPCA, *map(str, words)], encoding="utf-8", timeout=1200)


def with_an_mpu6050(image):
    hardware = SimulatedHardware({"sensor": [{"type": "mpu6050"}]})
    return Emulator(image, i2c=hardware.bus.devices, on_time=hardware.clock.set)


def flash_through_a_folder(pico, drive, monkeypatch, **options):
    """The emulator has no USB drive, so a folder stands in, and is copied into its flash before the restart."""
    with repl.connect(pico.port) as stopped:
        flash_image.write_tree(drive, {"boot_out.txt": stopped.run("print(open('boot_out.txt').read())").encode()})

    def copy_and_restart(stopped):
        pico.load({path.relative_to(drive).as_posix(): path.read_bytes() for path in drive.rglob("*.*")})

    with monkeypatch.context() as patch:
        patch.setattr(flashing, "_start", copy_and_restart)
        flash(pico.port, drive=drive, **options)
    assert "PYSTACK" in (drive / "settings.toml").read_text()


def put_on(pico, tmp_path, monkeypatch, config=None):
    if pico.circuitpython:
        flash_through_a_folder(pico, tmp_path / "CIRCUITPY", monkeypatch, config=config)
    else:
        flash(pico.port, config=config)


def row_after(pico, slot):
    with Board(pico.port, PATIENCE) as board:
        return next(block for block in board.blocks() if block.slots[-1] > slot).values[-1]


def test_flash_doctor_stream_loadings_and_flash_again(image, tmp_path, monkeypatch):
    drive, config, rows = tmp_path / "CIRCUITPY", tmp_path / "rig.toml", tmp_path / "rows.csv"
    with with_an_mpu6050(image) as pico:

        def install(config=None):
            if pico.circuitpython:
                return flash_through_a_folder(pico, drive, monkeypatch, config=config)
            assert "Frames are arriving" in isapca("flash", pico.port, *(["--config", config] if config else []))

        install()
        report = subprocess.run([ISAPCA, "doctor", pico.port, "--out", config], capture_output=True, encoding="utf-8")
        assert report.returncode == pico.circuitpython, "only CircuitPython has a problem: it cannot save while on USB"
        assert "mpu6050: accel_x" in report.stdout
        install(config)
        pico.restart()
        with Board(pico.port, PATIENCE) as board:
            board.info()

        command = [ISAPCA, "stream", pico.port, "--no-record", "--channels", "--out", rows, "--rows", "400"]
        with subprocess.Popen(command) as stream:
            while stream.poll() is None and not (sharing.held(pico.port) and rows.exists() and rows.stat().st_size):
                time.sleep(0.2)
            assert "accel_x" in isapca("loadings", pico.port)
            assert stream.poll() is None, "the loadings were pulled while it streamed"
        assert stream.returncode == 0
        table = np.genfromtxt(rows, delimiter=",", names=True, encoding="utf-8")
        assert len(table) >= 400 and np.nanmean(table["accel_z"]) == pytest.approx(9.8, abs=0.3)

        again = json.loads(isapca("flash", pico.port, "--drive", drive, "--json"))
        assert (again["written"], again["kept"], again["firmware"]["fault"]) == ([], {}, None)
        assert "accel_z" in again["firmware"]["names"]


def test_doctor_finds_sensors_on_every_bus_and_its_config_runs(image, tmp_path, monkeypatch):
    sensors = [{"type": "sht4x"}, {"type": "bmp280"}, {"type": "pms5003", "tx": 8, "rx": 9}]
    hardware = SimulatedHardware({"sensor": [*sensors, {"type": "ds18b20", "pin": 15, "channels": ["a", "b"]}]})
    with Emulator(image, **wiring(hardware)) as pico:
        put_on(pico, tmp_path, monkeypatch)
        found = doctor(pico.port, pin=15, tx=8, rx=9)
        assert [(chip["sensor"]["type"], len(chip["values"])) for chip in found.chips] == [
            ("sht4x", 2),
            ("bmp280", 2),
            ("ds18b20", 2),
            ("pms5003", 12),
        ]
        put_on(pico, tmp_path, monkeypatch, found.config | {"monitor": {"enabled": False}, "batch_size": 8})
        assert np.isfinite(row_after(pico, 60)).all()


def test_the_manuals_drivers_work_as_printed(image, tmp_path, monkeypatch):
    manual = (ROOT / "docs" / "sensors.md").read_text("utf-8")
    [(source, own)] = re.findall(r"(?s)```python\n(.*?)```\s+```toml\n(.*?)```", manual)
    [adafruit] = [text for text in re.findall(r"(?s)```toml\n(.*?)```", manual) if "adafruit_" in text]
    (tmp_path / "dim.py").write_text(source)
    shutil.copytree(Path(find_spec("adafruit_bme280").origin).parent, tmp_path / "lib" / "adafruit_bme280")
    hardware = SimulatedHardware({"sensor": [{"type": "bh1750"}, {"type": "bme280"}]})
    hardware.bus.devices[0x23].air, hardware.bus.devices[0x76].air = lambda now: 2.5, lambda now: (-3, 950, 60)
    with Emulator(image, **wiring(hardware)) as pico:
        config = "max_error = 0.01\n" + own + adafruit * pico.circuitpython
        (tmp_path / "rig.toml").write_text(config, "utf-8")
        if pico.circuitpython:  # a real drive would show the board these files before they are tried
            pico.load(runtimes.library_for(pico) | drivers.files(tomllib.loads(config), tmp_path))
        put_on(pico, tmp_path, monkeypatch, tmp_path / "rig.toml")
        assert row_after(pico, 20) == pytest.approx([2.5, -3, 950, 60][: 4 if pico.circuitpython else 1], abs=0.05)


def test_the_firmware_runs_from_source_with_no_config(image):
    pico = Emulator(image)
    pico.load(runtimes.library(False) | {"code.py" if pico.circuitpython else "main.py": payload.MAIN.read_bytes()})
    with pico, Board(pico.port, PATIENCE) as board:
        assert np.isfinite(next(board.blocks()).values[-1]).all()
        assert board.info()["fault"] is None
