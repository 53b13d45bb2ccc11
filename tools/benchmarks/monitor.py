"""The figures of docs/monitoring.md."""

import argparse
import copy
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from isapca.monitor import Monitor
from isapca_host.monitoring import Scorecard, Verdicts, faulty, judge, train
from isapca_sim.datasets import open_dataset
from tools import runtimes

FAULT_ROW = 160  # in each Tennessee Eastman run
ON_BOARD = """
import gc, json, time
from array import array
from isapca import kernels
from isapca.monitor import Monitor
from isapca.rows import Rows
kernels.use({kernels!r})
ticks = getattr(time, "ticks_us", lambda: time.monotonic_ns() // 1000)
values, monitor, spent = array("f", range(32 * {d})), Monitor({d}, {k}), []
with open("rows.bin", "rb") as file:
    while file.readinto(values):
        gc.collect()
        start = ticks()
        monitor.watch(Rows(memoryview(values), 32), {detailed})
        spent.append(ticks() - start)
        print(json.dumps(monitor.scores if {detailed} else spent[-1]))
"""


def pump(data: Path) -> np.ndarray:
    return open_dataset(data / "skab/anomaly-free/anomaly-free.csv").read().values


def tennessee_runs(data: Path) -> tuple[np.ndarray, list[np.ndarray]]:
    """The training rows, and the 22 test runs, of which the first is normal."""
    folder = data / "tep-braatz"
    return np.loadtxt(folder / "d00.dat").T, [np.loadtxt(folder / f"d{fault:02}_te.dat") for fault in range(22)]


def alarms(verdicts: Verdicts) -> list[dict]:
    return [event for event in verdicts.events if event["kind"] == "alarm"]


def tennessee(data: Path) -> None:
    normal, runs = tennessee_runs(data)
    monitor = train(Monitor(52, 11), normal)
    scores = np.array([judge(copy.deepcopy(monitor), run).score for run in runs])
    scaled = (np.array(runs) - normal.mean(0)) / normal.std(0)
    _, singular, axes = np.linalg.svd((normal - normal.mean(0)) / normal.std(0), full_matrices=False)
    along = scaled @ axes[:11].T
    t2, spe = ((along / singular[:11]) ** 2).sum(2), ((scaled - along @ axes[:11]) ** 2).sum(2)
    raised = [values > np.sort(values[0])[-10] for values in (t2, spe, scores)] + [scores > 1]

    def cell(flags: np.ndarray) -> str:
        six = np.flatnonzero(np.convolve(flags, np.ones(6), "valid") == 6)
        return f"{100 * flags.mean():.0f} ({six[0] if len(six) else '-'})"

    print("| Fault | T2 | SPE | Monitor | Monitor, own limit |\n|---|---|---|---|---|")
    for fault in range(1, 22):
        print(f"| {fault} |", " | ".join(cell(flags[fault, FAULT_ROW:]) for flags in raised), "|")
    print("| Mean |", " | ".join(f"{100 * flags[1:, FAULT_ROW:].mean():.1f}" for flags in raised), "|")
    healthy = [np.r_[flags[0], flags[1:, :FAULT_ROW].ravel()] for flags in raised]
    print("| Healthy rows |", " | ".join(f"{100 * flags.mean():.1f}" for flags in healthy), "|")


def skab(data: Path) -> None:
    files = [open_dataset(path).read() for path in sorted((data / "skab").glob("*/[0-9]*.csv"))]
    for sensitivity in 0.25, 0.5, 1, 2:
        card = Scorecard()
        for file in files:
            assert file.labels is not None
            monitor = train(Monitor(8, sensitivity=sensitivity), file.values[:400])
            card.add(judge(monitor, file.values[400:]).alarm, faulty(file.labels[400:]))
        print("Sensitivity {}: F1 {f1:.3f}, false alarms {false_alarm_rate:.1%}".format(sensitivity, **card.figures()))


def simulated(width: int, causes: int, rows: int, seed: int = 0) -> np.ndarray:
    """Steady causes with a lag-one correlation of 0.9, in channels with a fifth as much noise."""
    rng = np.random.default_rng(seed)
    drive = rng.normal(size=(rows, causes))
    for row in range(1, rows):
        drive[row] = 0.9 * drive[row - 1] + 0.19**0.5 * drive[row]
    return drive @ rng.normal(size=(causes, width)) / causes**0.5 + 0.2 * rng.normal(size=(rows, width))


def healthy(data: Path) -> None:
    normal, runs = tennessee_runs(data)
    streams = {"pump": [pump(data)], "Tennessee Eastman": [runs[0]] + [run[:FAULT_ROW] for run in runs[1:]]}
    streams |= {f"simulated, d={d}": [simulated(d, 6, 26_000, seed) for seed in range(4)] for d in (8, 128)}
    for name, parts in streams.items():
        cells = []
        for sensitivity in 0.5, 1, 2:
            monitor = Monitor(parts[0].shape[1], 11 if parts[0] is runs[0] else 4, sensitivity=sensitivity)
            if parts[0] is runs[0]:
                train(monitor, normal)
            found = [judge(copy.deepcopy(monitor), part) for part in parts]
            rows = sum(part.watched.sum() for part in found)
            events, flagged = sum(len(alarms(part)) for part in found), sum(part.alarm.sum() for part in found)
            cells.append(f"{1e4 * events / rows:.1f} ({flagged / rows:.2%})")
        print(f"| {name} | {rows:,} |", " | ".join(cells), "|")


def starts(data: Path) -> Iterator[tuple[str, Monitor, np.ndarray, np.ndarray]]:
    """Monitors that are watching real normal data, the rows that follow, and the whole record's deviations."""
    rows = pump(data)
    for start in 3008, 4992, 6016:
        judge(monitor := Monitor(8), rows[:start])
        yield "pump", monitor, rows[start:], rows.std(0)
    normal, runs = tennessee_runs(data)
    yield "Tennessee Eastman", train(Monitor(52, 11), normal), runs[0], runs[0].std(0)


def blame(data: Path) -> None:
    rng = np.random.default_rng(0)
    faults = {
        "step": lambda: np.full(320, 4),
        "ramp": lambda: np.arange(320) / 40,
        "noise": lambda: rng.normal(0, 3, 320),
    }
    outcomes: dict[tuple[str, str], list[bool | None]] = {}
    for name, monitor, rows, deviations in starts(data):
        for kind, fault in faults.items():
            for channel, deviation in enumerate(deviations):
                changed = rows[:320].copy()
                changed[:, channel] += deviation * fault()
                found = alarms(judge(copy.deepcopy(monitor), changed))
                named = found[0]["channels"][0] == f"ch{channel}" if found else None
                outcomes.setdefault((name, kind), []).append(named)
    for (name, kind), results in outcomes.items():
        print(f"| {name} | {kind} | {len(results)} | {len(results) - results.count(None)} | {results.count(True)} |")


def ramp(data: Path) -> None:
    """For each channel, the slowest of ever slower ramps that raises an alarm on it."""
    noise = np.random.default_rng(0).normal(size=(10_240, 8))
    for name, rows in ("pump", pump(data)), ("simulated", simulated(8, 3, 10_240)), ("white noise", noise):
        judge(monitor := Monitor(8), rows[:3008])
        slowest = []
        for channel, deviation in enumerate(rows.std(0)):
            caught = np.inf
            for slope in 32 * 2 ** (-np.arange(14) / 2):
                changed = rows[3008:7008].copy()
                changed[:, channel] += deviation * slope * np.arange(4000) / 1000
                if (judge(copy.deepcopy(monitor), changed).channel == f"ch{channel}").sum() < 200:
                    break
                caught = slope
            slowest.append(caught)
        print(f"| {name} |", " | ".join(f"{slope:.1f}" for slope in np.quantile(slowest, [0, 0.5, 1])), "|")


def on_board(runtime: str, kernels: str, rows: np.ndarray, k: int, detailed: bool) -> np.ndarray:
    script = ON_BOARD.format(kernels=kernels, d=rows.shape[1], k=k, detailed=detailed)
    printed = runtimes.run(runtime, script, {"rows.bin": rows[: len(rows) & -32].astype("<f4").tobytes()})
    return np.array([json.loads(line) for line in printed.splitlines()]).ravel()


def agreement(data: Path, runtime: str, kernels: str) -> None:
    normal, runs = tennessee_runs(data)
    rows = pump(data)
    rows[6000:6500, 4] += 4 * rows[:, 4].std()
    streams = {"pump with a step": (rows, 4)}
    streams |= {f"Tennessee Eastman {n}": (np.vstack([normal, runs[0], runs[n]]), 11) for n in (5, 10, 19, 21)}
    for name, (rows, k) in streams.items():
        theirs = on_board(runtime, kernels, rows, k, True)[1024:] > 1
        ours = judge(Monitor(rows.shape[1], k), rows).alarm[1024:][: len(theirs)]
        print(f"{name}: {(ours == theirs).mean():.2%} of {len(ours):,} rows agree; {ours.mean():.0%} are alarms")


def speed(runtime: str | None, kernels: str) -> None:
    for d, k in (8, 3), (52, 4), (128, 5):
        if runtime:
            spent = on_board(runtime, kernels, simulated(d, k, 1536), k, False)
            print(f"d={d}, k={k}: {spent[32:].mean() / 32:.0f} us a row, {spent[:32].mean() / 32:.0f} in commissioning")
        else:
            rows, monitor = simulated(d, k, 51_200), Monitor(d, k)
            start = time.process_time()
            judge(monitor, rows)
            print(f"d={d}, k={k}: {1e6 * (time.process_time() - start) / len(rows):.1f} us a row")


def main() -> None:
    on_data: dict[str, Callable[[Path], None]] = {f.__name__: f for f in (tennessee, skab, healthy, blame, ramp)}
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.monitor", description=__doc__)
    parser.add_argument("topic", choices=[*on_data, "agreement", "speed"])
    parser.add_argument("data", type=Path, nargs="?", help="a folder with skab/ and tep-braatz/")
    parser.add_argument("--runtime", help="unix, wasm or a Pico image; speed without one is CPython's")
    parser.add_argument("--kernels", choices=["integers", "arrays"], default="integers")
    args = parser.parse_args()
    if args.topic == "speed":
        speed(args.runtime, args.kernels)
    elif not args.data:
        parser.error(f"{args.topic} needs the data folder")
    elif args.topic == "agreement":
        agreement(args.data, args.runtime or "unix", args.kernels)
    else:
        on_data[args.topic](args.data)


if __name__ == "__main__":
    main()
