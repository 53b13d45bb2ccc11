"""Flashing through real mpremote, over a pty, onto real MicroPython."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import serial

from isapca_host import bench, doctor, flash
from isapca_host.configs.files import load_config, to_board
from isapca_host.errors import UserError
from isapca_host.provision import payload, repl
from isapca_host.stream.board import Board
from isapca_sim.board import VirtualBoard
from isapca_sim.plant import Plant
from tools import flash_image
from tools.install import ROOT

CHANNELS = ["inlet", "outlet", "Kühler"]


def run(program, *words, cwd):
    command = [Path(sys.executable).with_name(program), *map(str, words)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_flash_then_stream_and_loadings(board, rig, tmp_path):
    assert "precompiled" in run("isapca", "flash", board.port, "--config", rig, cwd=tmp_path)
    run("isapca", "stream", board.port, "--rows", 100, "--channels", "--out", "rows.csv", cwd=tmp_path)
    inlet, outlet = np.loadtxt(tmp_path / "rows.csv", delimiter=",", skiprows=1, usecols=(1, 2), encoding="utf-8").T
    assert len(inlet) >= 100 and np.ptp(inlet) > 1.9
    assert np.abs(2 * inlet + outlet - 45).max() < 0.031
    loadings = run("isapca", "loadings", board.port, cwd=tmp_path)
    assert all(name in loadings for name in CHANNELS)

    found = doctor(board.port)
    assert (found.kernels, found.board) == ("integers", None), "a board at work is not interrupted"
    timed = json.loads(run("isapca", "bench", board.port, "--channels", 6, "--blocks", 2, "--json", cwd=tmp_path))
    assert 0 < timed["learn"] < timed["all"] and timed["heap"] > 10_000
    with Board(board.port, patience=120) as again:
        assert again.info()["names"] == CHANNELS


def test_the_users_files_are_kept_and_a_second_flash_changes_nothing(board, rig):
    theirs = {"main.py": b"print('mine')", "main.py.bak": b"older", "isapca.json": b'{"k": 1}', "notes.txt": b"hello"}
    flash_image.write_tree(board.folder, theirs | {"lib/isapca/rows.py": b"stale", "isapca/__init__.py": b""})
    first = flash(board.port, config=rig)
    assert first.kept == {"main.py": "main.py.bak2", "isapca.json": "isapca.json.bak", "isapca": "isapca.bak"}
    assert all((board.folder / first.kept.get(name, name)).read_bytes() == theirs[name] for name in theirs)
    assert not (board.folder / "lib/isapca/rows.py").exists()

    with Board(board.port, patience=120) as running:
        running.set(max_error=0.5)
    second = flash(board.port)
    assert (second.written, second.kept) == ([], {})
    assert (second.firmware["names"], second.firmware["config"]["max_error"]) == (CHANNELS, 0.5)

    third = flash(board.port, config=rig, rule="paper")
    assert third.written == ["isapca-state/resolved", "isapca.json"]
    assert (third.firmware["config"]["rule"], third.firmware["config"]["max_error"]) == ("paper", 0.01)


def test_the_library_alone_replaces_a_copy_and_leaves_the_users_program(board, tmp_path):
    theirs = {"main.py": b"print('mine')", "isapca/__init__.py": b"raise SystemExit"}
    flash_image.write_tree(board.folder, theirs)
    run("isapca", "flash", board.port, "--library", cwd=tmp_path)
    assert sorted(path.name for path in board.folder.iterdir()) == ["isapca.bak", "lib", "main.py"]
    assert (board.folder / "main.py").read_bytes() == theirs["main.py"]
    with repl.connect(board.port) as prompt:
        assert prompt.ask("from isapca.monitor import Monitor\nresult = Monitor(3).status") == "commissioning"


def test_a_board_that_loads_other_bytecode_gets_source(board, rig, monkeypatch):
    assert payload.loads_precompiled(4870) and not payload.loads_precompiled(4614)  # a Pico on 1.23 or later, and 1.22
    monkeypatch.setattr(payload, "loads_precompiled", lambda mpy: False)
    assert flash(board.port, config=rig).firmware["kernels"] == "integers"
    assert not list(board.folder.rglob("*.mpy"))


def test_a_refused_config_leaves_the_board_as_it_was(board):
    flash_image.write_tree(board.folder, {"main.py": b"print('mine')", "isapca.json": b'{"k": 99}'})
    before = contents(board.folder)
    with pytest.raises(UserError, match="k is 99"):
        flash(board.port)
    with pytest.raises(UserError, match="ADC reaches"):
        flash(board.port, "pico", {"sensor": [{"type": "adc", "pins": [3]}]})
    assert contents(board.folder) == before


def test_a_missing_driver_is_named(board, rig):
    rig.with_name("waves.py").unlink()
    with pytest.raises(UserError, match="the driver waves does not load"):
        flash(board.port, config=rig)


def test_a_drivers_package_is_copied_with_what_it_imports_and_timed(board, rig, tmp_path):
    package = {
        "pump/__init__.py": b"",
        "pump/waves.py": b"from .slow import Waves",
        "pump/slow.py": b"import time, waves\nclass Waves(waves.Waves):\n  nap = lambda self: time.sleep(0.1) or ()",
    }
    flash_image.write_tree(tmp_path / "lib", package | {"pump/__pycache__/a.pyc": b"", "unused.py": b""})
    flash_image.write_tree(board.folder, {"pump/waves.py": b"# mine"})
    text = rig.read_text("utf-8").replace("waves.Waves", "pump.waves.Waves").replace('["read"]', '["read", "nap"]')
    rig.write_text(text + "rate = 1", "utf-8")
    said = []
    done = flash(board.port, config=rig, say=said.append)
    assert {name for name in done.written if "isapca" not in name} == {*package, "waves.py", "main.py"}
    assert (board.folder / done.kept["pump/waves.py"]).read_bytes() == b"# mine"
    assert "The driver pump.waves.Waves holds up every sensor for" in " ".join(said)
    assert not done.firmware["lost_sensors"] and flash(board.port, config=rig).written == []


def test_a_firmware_that_crashes_is_quoted(board, rig, tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text("import missing_part")
    monkeypatch.setattr(payload, "MAIN", tmp_path / "broken.py")
    with pytest.raises(UserError, match=r"(?s)no frames arrive.*missing_part"):
        flash(board.port, config=rig)


@pytest.mark.parametrize(
    "words", [["mip", "install", "package.json"], ["cp", "-r", "device/isapca", ":"]], ids=" ".join
)
def test_plain_mpremote_installs_it_too(board, rig, tmp_path, words):
    shutil.copytree(ROOT / "device", tmp_path / "device", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "package.json", tmp_path)
    (tmp_path / "isapca.json").write_bytes(to_board(load_config(rig)))
    copy = ["cp", "device/main.py", "isapca.json", "waves.py", ":"]
    run("mpremote", "connect", board.port, *words, "+", *copy, cwd=tmp_path)
    with serial.Serial(board.port, timeout=60) as console:
        console.write(b"\r\x04")
        assert console.read_until(b"soft reboot")
    with Board(board.port, patience=120) as running:
        assert next(running.blocks()).schema.names == CHANNELS


def test_a_bare_board_is_told_what_to_do(board):
    assert "run `isapca flash`" in doctor(board.port).problems[0]
    # The reset that follows starts a process, which shares our lock on the port for a moment.
    with serial.Serial(board.port, timeout=1) as console:
        assert any(console.write(b"\r6*7000\r") and b"42000" in console.read_until(b"42000") for _ in range(60))
    with pytest.raises(UserError, match="install the firmware with `isapca flash`"):
        bench(board.port)


def test_a_busy_or_absent_port_is_explained(board, tmp_path):
    with serial.Serial(board.port, exclusive=True), pytest.raises(UserError, match="is busy"):
        flash(board.port)
    with pytest.raises(UserError, match="there is no port"):
        flash(str(tmp_path / "ttyACM9"))


def test_a_device_that_never_stops_talking_is_given_up_on(monkeypatch):
    monkeypatch.setattr(repl, "_ANSWER_SECONDS", 0.1)
    monkeypatch.setattr("serial.urlhandler.protocol_loop.Serial.read", lambda port, size=1: b"$")
    with pytest.raises(UserError, match="no MicroPython or CircuitPython prompt"):
        flash("loop://")


def test_a_virtual_board_can_be_diagnosed_but_not_flashed(monkeypatch):
    monkeypatch.setattr(repl, "_ANSWER_SECONDS", 0.1)
    plant = Plant(1)
    with VirtualBoard.of(plant).serve() as port:
        found = doctor(port)
        assert (found.firmware["names"], found.problems) == (plant.names, [])
        with pytest.raises(UserError, match="no MicroPython or CircuitPython prompt"):
            flash(port)
