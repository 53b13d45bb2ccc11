"""The README and docs/, taken at their word: their commands and examples run, and their links lead somewhere."""

import glob
import importlib.util
import re
import shlex
import shutil
import time
import tomllib
import webbrowser
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import isapca_host
from isapca import ISAPCA
from isapca_host import cli
from isapca_host.cli.commands import demo, sim
from isapca_host.stream import ports
from isapca_sim import Plant, VirtualBoard
from tools import runtimes
from tools.install import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
GUIDES = "try-your-data.md", "first-alarm.md", "leave-it-running.md"  # test_guides.py follows these
PORT = re.compile(r"\bPORT\b|/dev/(?:ttyACM|pts/)\d+")
# These need a REPL and pins, a broker or the real datasets. Each has tests of its own, and here is only parsed.
OUT_OF_REACH = re.compile(r"isapca (flash(?!.* --check)|doctor --out|bench|paper|stream .*mqtt)|isapca_host\.flash\(")

# Three inputs that move together until the second jumps. The unix port's own `machine` has no pins.
PINS = """
import math, random, sys, time
random.seed(1)

class Pin:
    OUT = 1
    def __init__(self, name, mode=None):
        self.name, self.reads = name, 0
    def value(self, level):
        if level:
            print(self.name, "is lit")
            raise SystemExit
    def read_u16(self):
        self.reads += 1
        assert self.reads < 2000
        fault = 9000 if self.name == 27 and self.reads > 1500 else 0
        return int(30000 + 2000 * math.sin(self.reads / 20) + random.uniform(-200, 200) + fault)

class Modules:
    ADC, Pin, sleep_ms, ticks_us, ticks_diff = (lambda pin: pin), Pin, bool, time.ticks_us, time.ticks_diff

sys.modules["machine"] = sys.modules["time"] = Modules
"""


@cache
def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    return [token for block in blocks for token in [block, *(block.children or ())]]


def fenced(page, *languages):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info in languages]


def commands(page):
    """Each `isapca ...` in a shell block, up to a pipe or a comment."""
    text = "".join(fenced(page, "sh", "console"))
    return [line.strip() for line in re.findall(r"(?:^|\$ |&& )(isapca [^|#>\n]+)", text, re.MULTILINE)]


def anchors(page):
    titles = [tokens(page)[at + 1].content for at, token in enumerate(tokens(page)) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def pages(has=bool):
    return pytest.mark.parametrize("page", [*filter(has, PAGES)], ids=lambda page: page.name)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """The files that the manual takes its reader to have."""
    folder, plant = tmp_path_factory.mktemp("samples"), Plant(0, 1600, fault_at=1400)
    times = pd.date_range("2024-04-30T11:00", periods=1600, freq="min", name="time")
    frame = pd.DataFrame(plant.read(), times, plant.names).round(3)
    for name in "data", "pump", "plant", "AirQualityUCI":
        frame.to_csv(folder / f"{name}.csv")
    for name, part in ("normal", frame[:1300]), ("monday", frame[:800]), ("tuesday", frame[800:]):
        part.to_csv(folder / f"{name}.csv")
    np.save(folder / "embeddings.npy", np.random.default_rng(0).normal(size=(600, 96)))
    isapca_host.save_model(folder / "model.json", ISAPCA(4).partial_fit(plant.read()), plant.names, plant.units)
    isapca_host.replay(plant, record=folder / "run.rec")
    (folder / "logs").mkdir()
    shutil.copy(folder / "run.rec", folder / "logs")
    shutil.copytree(ROOT / "boards", folder / "boards")
    return folder


@pytest.fixture
def desk(samples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "desk"))
    monkeypatch.setattr(webbrowser, "open", bool)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


@pages(lambda page: page.name not in GUIDES and (commands(page) or fenced(page, "python")))
def test_the_commands_and_then_the_python_examples_run_in_order(page, desk, monkeypatch, capsys):
    run_commands(page, monkeypatch, capsys)
    run_examples(page)


def run_commands(page, monkeypatch, capsys):
    def interrupt(seconds):
        raise KeyboardInterrupt

    monkeypatch.setattr(demo, "SPEED", 1000)
    monkeypatch.setattr(sim, "time", SimpleNamespace(sleep=interrupt))
    board = VirtualBoard.of(Plant())
    with board.serve(20) as port:
        monkeypatch.setattr(ports, "candidates", lambda: [port])
        for line in commands(page):
            words = [
                name for word in shlex.split(PORT.sub(port, line))[1:] for name in sorted(glob.glob(word)) or [word]
            ]
            cli.parse(words)
            if not OUT_OF_REACH.search(line):
                while not (board.node.pipeline and board.node.pipeline.pca.n_samples_seen_) and not board.error:
                    time.sleep(0.01)  # a reader types more slowly than a board learns its first block
                limit = ["--rows", "64"] if words[0] == "stream" else []
                status = cli.main(words + limit)
                assert status == (130 if words[0] == "sim" else 0), f"{line}\n{capsys.readouterr().err}"


def run_examples(page):
    rows = Plant(0, 200).read()
    names = {  # what an example takes its reader to have
        "np": np,
        "readings": rows[:, :3],
        "led": SimpleNamespace(value=bool),
        "frame": pd.DataFrame(rows[:, 1:]),
        "target": rows[:, 0],
        "scores": {"scores": [[1.0]]},
        "model": {"components": [[0.6, 0.8]], "scale": [1, 2], "mean": [0, 5]},
    }
    for example in fenced(page, "python"):
        code = compile(example, page.name, "exec")
        if PORT.search(example):
            with VirtualBoard.of(Plant(0, 200)).serve(None) as port:
                exec(PORT.sub(port, example), names)
        elif not OUT_OF_REACH.search(example) and not re.search(r"from machine |from tools", example):
            exec(code, names)


@pages()
def test_the_commands_and_options_in_the_prose_exist(page, capsys):
    for token in tokens(page):
        if token.type == "code_inline" and (found := re.match(r"isapca ([a-z]+)", token.content)):
            assert found[1] in cli.COMMANDS
            with pytest.raises(SystemExit):
                cli.parse([found[1], "--help"])
            offered = re.findall(r"--[\w-]+", capsys.readouterr().out)
            assert set(re.findall(r"--[\w-]+", token.content)) <= set(offered), token.content
    for module in re.findall(r"-m (tools[\w.]*\w)", page.read_text("utf-8")):
        assert importlib.util.find_spec(module), module


def test_the_programs_for_a_board_run_on_micropython():
    [first] = fenced(ROOT / "README.md", "python")
    [own] = [example for example in fenced(ROOT / "docs" / "python.md", "python") if "from machine " in example]
    with runtimes.session("unix", heap="256k") as run:
        assert run(first).count("array(") == 2
        printed = run(PINS + own)
    assert re.search(r"(?s)commissioned.*'channels': \['pressure'.*LED is lit", printed)


@pages(lambda page: fenced(page, "toml"))
def test_the_configs_are_accepted(page):
    for config in fenced(page, "toml"):
        board = "circuitpython-rp2040" if "adafruit_" in config else tomllib.loads(config).get("board", "pico")
        assert isapca_host.check_config(tomllib.loads(config), board).channels


@pages()
def test_the_links_lead_somewhere(page):
    for link in filter(None, (token.attrGet("href") or token.attrGet("src") for token in tokens(page))):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            target = Path(page.parent, name or page.name).resolve()
            assert target.exists() and (not anchor or anchor in anchors(target)), link
