"""The live page, the report and MQTT over long streams.

    python -m tools.benchmarks.views [--rows N] [--channels D...]

Each figure is CPU time, of this process or of the browser's main thread. Needs Chromium and Mosquitto. Linux only.
"""

import argparse
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from isapca_host.decoder import Decoder
from isapca_host.items import Block
from isapca_host.mqtt import Publisher
from isapca_host.views import LivePage, Report
from isapca_sim.board import VirtualBoard

PERIOD = 0.01


def stream(channels: int, rows: int) -> Iterator[Block]:
    """A hundred blocks from a virtual board, repeated at later times, so that decoding is not part of any figure."""
    random = np.random.default_rng(channels)
    values = random.normal(size=(3200, 4)) @ random.normal(size=(4, channels)) + random.normal(size=(3200, channels))
    board = VirtualBoard([values], [f"sensor_{number}" for number in range(channels)], period=PERIOD)
    blocks = [item for item in Decoder().feed(b"".join(board.frames())) if isinstance(item, Block)]

    def repeat() -> Iterator[Block]:
        for start, block in zip(range(0, rows, 32), itertools.cycle(blocks)):
            slots = np.arange(start, start + 32)
            yield replace(block, slots=slots, times=1.8e9 + slots * PERIOD, state="watching")

    return repeat()


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def redraw(tab: Page) -> str:
    """One redraw of the whole history, and the script heap after it."""
    session = tab.context.new_cdp_session(tab)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def metric(name: str) -> float:
        return next(one["value"] for one in session.send("Performance.getMetrics")["metrics"] if one["name"] == name)

    tab.evaluate("choose({last: null})")
    start, drawn = metric("TaskDuration"), tab.evaluate("latestRequest")
    for _ in range(5):
        tab.evaluate("refresh().then(() => new Promise(requestAnimationFrame))")
    seconds = (metric("TaskDuration") - start) / (tab.evaluate("latestRequest") - drawn)
    session.send("HeapProfiler.collectGarbage")
    heap = metric("JSHeapUsedSize")
    session.detach()
    return f"redraw {1000 * seconds:.0f} ms, script heap {heap / 1e6:.0f} MB"


def live(tab: Page, channels: int, rows: int) -> None:
    blocks, done = stream(channels, rows), 0
    with LivePage() as page:
        tab.goto(page.url)
        for goal in (rows // 10, rows // 2, rows):
            start = time.thread_time()
            for block in itertools.islice(blocks, (goal - done) // 32):
                page.put("board", block)
            feeding, start = time.thread_time() - start, time.process_time()
            urllib.request.urlopen(f"{page.url}data?" + "&".join(f"column={column}" for column in range(10))).read()
            answering = time.process_time() - start
            print(
                f"live    d={channels:<3} {goal:>10,} rows: {(goal - done) / feeding:>9,.0f} rows/s, "
                f"answer {1000 * answering:.0f} ms, process {resident_mb():.0f} MB, {redraw(tab)}"
            )
            done = goal


def report(tab: Page, channels: int, rows: int, folder: Path) -> None:
    blocks, start = stream(channels, rows), time.process_time()
    page, path = Report("benchmark"), folder / "report.html"
    for block in blocks:
        page.put("board", block)
    size = path.write_text(page.html(), encoding="utf-8")
    seconds = time.process_time() - start
    tab.goto(path.as_uri(), timeout=0)
    print(
        f"report  d={channels:<3} {rows:>10,} rows: {rows / seconds:>9,.0f} rows/s, {size / 1e6:.1f} MB, {redraw(tab)}"
    )


def mqtt(channels: int, rows: int) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    blocks = stream(channels, rows)
    # Without a config file, Mosquitto listens on loopback only.
    command = [shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-p", str(port)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as broker:
        try:
            next(line for line in broker.stderr or () if line.endswith("running\n"))
            start, began = time.process_time(), time.perf_counter()
            with Publisher(f"mqtt://127.0.0.1:{port}") as publisher:
                for block in blocks:
                    publisher.put("board", block)
            seconds, elapsed = time.process_time() - start, time.perf_counter() - began
        finally:
            broker.terminate()
    print(
        f"mqtt    d={channels:<3} {rows:>10,} rows: {rows / seconds:>9,.0f} rows/s ({rows / elapsed:,.0f} by the clock)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--channels", type=int, nargs="+", default=[12, 128])
    args = parser.parse_args()
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for channels in args.channels:
            with browser.new_page() as tab:
                live(tab, channels, args.rows)
                report(tab, channels, args.rows, Path(folder))
    for channels in args.channels:
        mqtt(channels, min(args.rows, 100_000))


if __name__ == "__main__":
    main()
