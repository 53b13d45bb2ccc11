"""`isapca decode` to each format, and `isapca stream` on a fleet of virtual boards. Needs Chromium and Linux.

python -m tools.benchmarks.streaming decode [--rows N]
python -m tools.benchmarks.streaming fleet [--rows N] [--boards N] [--rate ROWS]
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from isapca_host.items import Block
from isapca_host.storage.recording import Recorder, read_recording
from isapca_sim.board import VirtualBoard
from isapca_sim.plant import Plant
from tools.benchmarks.views import redraw

COMMAND = [sys.executable, "-c", "from isapca_host.cli import main; raise SystemExit(main())"]
CHANNELS, K = 52, 4


def signals(rows: int) -> Iterator[np.ndarray]:
    """K random walks, mixed into the channels with noise."""
    random = np.random.default_rng(0)
    mixing, level = random.normal(size=(K, CHANNELS)), np.zeros((1, K))
    for start in range(0, rows, 1024):
        level = level[-1] / 2 + random.normal(size=(min(1024, rows - start), K)).cumsum(0) / 20
        yield 100 + level @ mixing + 0.3 * random.normal(size=(len(level), CHANNELS))


def decode(folder: Path, rows: int) -> None:
    names, config = [f"ch{i}" for i in range(CHANNELS)], {"k": K, "monitor": {"enabled": False}}
    with Recorder(folder / "run.rec") as recorder:
        for frame in VirtualBoard(signals(rows), names, config=config).frames():
            recorder.write(frame)
    print(f"{rows:,} rows of {CHANNELS} channels, k={K}; rows per second of CPU, start-up included")
    started = time.process_time()
    for _ in read_recording(folder / "run.rec"):
        pass
    print(f"{'read_recording':22} {rows / (time.process_time() - started):9,.0f}")
    for name, *options in ["a.csv"], ["a.jsonl"], ["a.parquet"], ["a.npz"], ["a.npy"], ["a.csv", "--scores"]:
        words = [*COMMAND, "decode", "run.rec", "--out", name, *options]
        with subprocess.Popen(words, cwd=folder, stderr=subprocess.DEVNULL) as process:
            usage = os.wait4(process.pid, 0)[2]
        (folder / name).unlink()
        print(f"{' '.join(words[5:]):22} {rows / (usage.ru_utime + usage.ru_stime):9,.0f}")


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def fleet(folder: Path, rows: int, count: int, rate: float) -> None:
    each, plant = rows // count, Plant()
    boards = [
        VirtualBoard(Plant(number, each), plant.names, plant.units, 1 / rate, name=f"pump{number}")
        for number in range(count)
    ]
    options = "--plot", "--record", "run.rec", "--rotate", "1min", "--out", "out.csv"
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w+"))
        tab = (
            stack.enter_context(sync_playwright()).chromium.launch(executable_path=shutil.which("chromium")).new_page()
        )
        ports = [stack.enter_context(board.serve()) for board in boards]
        # `true` keeps the stream from opening a browser of its own.
        words, environment = [*COMMAND, "stream", *ports, *options], {**os.environ, "BROWSER": "true"}
        process = stack.enter_context(subprocess.Popen(words, cwd=folder, env=environment, stderr=log))
        started, memory, drawn = time.monotonic(), [], ""
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            memory.append(resident_mib(process.pid))
            if tab.url == "about:blank" and (url := re.search("live page: (.*)\n", (folder / "log").read_text())):
                tab.goto(url[1], timeout=0)
            elif not drawn and time.monotonic() - started > 0.9 * each / rate:
                drawn = redraw(tab)
            time.sleep(1)
        seconds = time.monotonic() - started
        if ended[1]:
            sys.exit((folder / "log").read_text())
    recorded = written = 0
    for board in boards:
        parts = sorted(folder.glob(f"run-{board.name}-*.rec"))
        slots = np.concatenate([i.slots for part in parts for i in read_recording(part) if isinstance(i, Block)])
        recorded += len(slots) if (np.diff(slots) > 0).all() else 0
        written += (folder / f"out-{board.name}.csv").read_bytes().count(b"\n") - 1
    print(f"{count} boards at {rate:g} rows a second sent {each * count:,} rows in {seconds:.0f} s")
    print(f"{recorded:,} are in the parts, each decoded alone, and {written:,} in the tables")
    print(f"the stream used {(ended[2].ru_utime + ended[2].ru_stime) / seconds:.0%} of a core")
    print(f"the page, near the end: {drawn}")
    print("MiB resident after each tenth:", *(f"{max(part):.1f}" for part in np.array_split(memory, 10) if len(part)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="*", help="decode, fleet or both (the default)")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--boards", type=int, default=16)
    parser.add_argument("--rate", type=float, default=100)
    args = parser.parse_args()
    for what in args.what or ("decode", "fleet"):
        with tempfile.TemporaryDirectory() as folder:
            if what == "decode":
                decode(Path(folder), args.rows)
            else:
                fleet(Path(folder), args.rows, args.boards, args.rate)


if __name__ == "__main__":
    main()
