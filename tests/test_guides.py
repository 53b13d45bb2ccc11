"""The three guides, followed from top to bottom. What a guide shows as output must be printed, but for its numbers.

A virtual board with a simulated accelerometer stands for the rig. It has no REPL, so `flash` only checks the config
before the board is started with it. runtimes/test_flash_emulated.py has the real `flash` and `doctor --scan`.
"""

import configparser
import glob
import re
import shlex
import tomllib
import webbrowser
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from isapca_host import cli
from isapca_host.stream import ports
from isapca_sim import Plant, VirtualBoard
from isapca_sim.chips import SimulatedHardware
from tools.install import ROOT


class Reader:
    """Does what a guide says. A stream is stopped after `rows`, and the rig is unbalanced between the `fault` times."""

    def __init__(self, stack, monkeypatch, capsys):
        self._stack, self._monkeypatch, self._capsys = stack, monkeypatch, capsys
        self.printed, self.lit = "", []  # the times at which the LED was seen on

    def follow(self, guide, rows=0, fault=(0, 0)):
        self._rows, self._fault = rows, fault
        for block in MarkdownIt().parse((ROOT / "docs" / guide).read_text("utf-8")):
            if block.info == "toml":
                Path("rig.toml").write_text(block.content, "utf-8")
            elif block.info == "sh":
                for line in block.content.splitlines():
                    self.run(*shlex.split(line, comments=True)[1:])
            elif block.info == "text":
                for line in block.content.splitlines():
                    assert any(wording(line) <= wording(real) for real in self.printed.splitlines()), line
            elif block.info == "ini":
                unit = configparser.ConfigParser()
                unit.read_string(block.content)
                self.run(*shlex.split(unit["Service"]["ExecStart"])[1:])

    def run(self, *words):
        words = [name for word in words for name in sorted(glob.glob(word)) or [word]]
        args = cli.parse(words)
        if words == ["flash"] or "--scan" in words:
            return
        more = {"flash": ["--check", "--board", "pico"], "stream": ["--rows", str(self._rows)]}.get(words[0], [])
        status = cli.main(words + more)
        self.printed += "".join(self._capsys.readouterr())
        assert status == 0, self.printed
        if words[0] == "flash":
            self._start(tomllib.loads(Path(args.config).read_text("utf-8")))

    def _start(self, config):
        hardware = SimulatedHardware(config)

        def accel(times):
            self.lit += [hardware.clock.seconds] * bool(board.pins.get(config["monitor"]["pin"]))
            unbalanced = (self._fault[0] < times) & (times < self._fault[1])
            return hardware.pump.accel(times) + np.outer(unbalanced * np.sin(2 * np.pi * 25 * times), [1.5, 0, 0])

        hardware.bus.devices[0x68].accel = accel
        Path("flash").mkdir()
        board = VirtualBoard.wired(config, hardware, storage=Path("flash").resolve())
        port = self._stack.enter_context(board.serve(None))
        self._monkeypatch.setattr(ports, "candidates", lambda: [port])


def wording(line):
    return set(re.findall(r"[A-Za-z]\w*", line))


@pytest.fixture
def reader(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(webbrowser, "open", bool)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with ExitStack() as stack:
        yield Reader(stack, monkeypatch, capsys)


def test_try_your_data(reader):
    plant, times = Plant(0, 3000), pd.date_range("2024-04-30", periods=3000, freq="min", name="time")
    headings = [f"{name} ({unit})" for name, unit in zip(plant.names, plant.units, strict=True)]
    log = pd.DataFrame(plant.read(), times, headings).round(2)
    log.to_csv("pump.csv")
    reader.follow("try-your-data.md")
    verdicts, again = pd.read_csv("verdicts.csv"), pd.read_csv("again.csv")
    assert set(verdicts.channel[2020:2200]) == {"bearing_temp"} and not verdicts.alarm[:2000].any()
    assert abs(again.bearing_temp.to_numpy() - log["bearing_temp (degC)"].to_numpy()).max() < 0.5
    assert Path("pump.html").exists()


def test_a_first_alarm(reader):
    reader.follow("first-alarm.md", rows=4 * 460, fault=(400, 420))
    events = [line for line in reader.printed.splitlines() if "Alarm on" in line]
    assert "too high" in events[0] and 400 < reader.lit[0] < 410 and glob.glob("isapca-fan-*.rec")


def test_leave_it_running(reader):
    reader.follow("leave-it-running.md", rows=60)
    week = pd.read_csv("week.csv", parse_dates=["time"])
    assert len(glob.glob("logs/*.rec")) == 2 and len(week) >= 120 and week.rms[1:].between(0.5, 6).all()
    assert Path("week.html").exists() and Path("events.csv").exists()
