"""The figures of docs/monitoring.md."""

import argparse
import copy
import json
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from isapca.monitor import Monitor, alarms, ranges, residuals
from isapca_host.monitoring import judge, train
from isapca_sim.datasets import open_dataset
from tools import runtimes, streams
from tools.benchmarks import faults
from tools.benchmarks.faults import Blame

FAULT_ROW = 160  # in each Tennessee Eastman run
COLUMNS = "In alarm | Alarms | Step | Ramp | Noise | Apart"
ON_BOARD = """
import gc, json, time
from array import array
from isapca import kernels, models
from isapca.monitor import Monitor
from isapca.monitor.watcher import Watcher
from isapca.rows import Rows
kernels.use({kernels!r})
ticks = getattr(time, "ticks_us", lambda: time.monotonic_ns() // 1000)
values = array("f", range(32 * {d}))
rows, model = Rows(memoryview(values), 32), models.create({k}, {d})
monitor = Monitor({d}, {k}) if {detailed} else Watcher(model, True, [""] * {d})
with open("rows.bin", "rb") as file:
    while file.readinto(values):
        if {detailed}:
            monitor.update([values[row * {d} : (row + 1) * {d}] for row in range(32)])
            print(json.dumps(monitor.scores))
        else:
            gc.collect()
            model.see(rows)
            start = ticks()
            monitor.watch(rows)
            print(ticks() - start)
            model.learn(rows)
"""
# A year at 20 rows a second, in blocks of 256. Channel 0 has a daily cycle and a season, and channel 2 three faults.
YEAR = """
import math, random
from array import array
from isapca import models
from isapca.monitor.watcher import Watcher
from isapca.rows import Rows
random.seed(1)
DAY = 6750
noise = [array("f", [random.random() + 101325 * (i & 3 == 3) for i in range(1024)]) for _ in range(61)]
model = models.create(2, 4, 3 * 256 * DAY)
monitor, told = Watcher(model, True, "abcd"), {}
for block in range(365 * DAY):
    values, day = noise[block % 61], block / DAY
    if block % DAY < 61 or not block // 61 % 8:
        level = math.sin(6.2832 * day) + 4 * math.sin(day / 58.1)
        for row in range(0, 1024, 4):
            values[row] = level + random.random()
    if block % (120 * DAY) in range(119 * DAY, 119 * DAY + 20):
        values = array("f", [x + 3 * (i & 3 == 2) for i, x in enumerate(values)])
    rows = Rows(memoryview(values), 256, 256 * block)
    model.see(rows)
    for event in monitor.watch(rows):
        told.setdefault((event["kind"], event.get("channels", "-")[0]), []).append(int(day))
    model.learn(rows, monitor.restraint())
print(model.n_samples_seen_, "rows. Days of the events:", told, "Smallest changes:", monitor.smallest_changes())
"""


def read(path: Path, rows: slice = slice(None), drop: tuple[str, ...] = ()) -> np.ndarray:
    values = open_dataset(path, drop=list(drop), missing=["?"]).read().values[rows]
    return values[np.isfinite(values).all(1)]


@cache
def healthy(data: Path, held_out: bool) -> dict[str, np.ndarray]:
    """Streams that nobody has labelled, and that are taken to be healthy. The held-out ones had no part in tuning."""
    power = read(data / "household-power/household_power_consumption.csv.gz")[:, -7:]
    office = [read(data / "occupancy-detection" / name)[:, -6:-1] for name in ("datatest2.txt", "datatraining.txt")]
    if held_out:
        later = {f"power, from row {start:,}": power[start : start + 20_000] for start in (50_000, 150_000)}
        return later | {"office, another week": office[1], "plant": streams.load(data, "plant")[0]}
    tuned = {name: streams.load(data, name)[0] for name in ("building", "air", "pump", "home")}
    return tuned | {"power": power[:20_000], "office": office[0]}


@cache
def tennessee_runs(data: Path) -> tuple[np.ndarray, list[np.ndarray]]:
    """The training rows, and the 22 test runs, of which the first is normal."""
    folder = data / "tep-braatz"
    return np.loadtxt(folder / "d00.dat").T, [np.loadtxt(folder / f"d{fault:02}_te.dat") for fault in range(22)]


@cache
def engines(data: Path) -> tuple[np.ndarray, list[np.ndarray]]:
    """The first 40 cycles of 30 turbofans, and the whole lives of 50 others."""
    table = np.loadtxt(data / "turbofan/train_FD001.txt.gz")
    lives = [table[table[:, 0] == engine, 5:] for engine in range(1, 101)]
    return np.vstack([life[:40] for life in lives[:30]]), lives[50:]


def monitored(normal: np.ndarray | None, k: int = 0) -> Blame:
    trained = None if normal is None else train(Monitor(normal.shape[1], k), normal)

    def blame(rows: np.ndarray) -> np.ndarray:
        names = judge(copy.deepcopy(trained) or Monitor(rows.shape[1]), rows).channel
        return np.array([int(name[2:]) if name else -1 for name in names])

    return blame


def cells(figures: np.ndarray) -> str:
    share, count, *caught = figures
    return " | ".join([f"{share:.1%}", f"{count:.1f}", *("-" if np.isnan(x) else f"{x:.0%}" for x in caught)])


def line(data: Path, method: Callable[..., Blame]) -> str:
    """A method's mean figures on the healthy streams, and its figures on the engines and on Tennessee Eastman."""
    field = np.nanmean([faults.measure(method(None), rows) for rows in healthy(data, False).values()], axis=0)
    normal, lives = engines(data)
    worn = [alarm >= 0 for alarm in map(method(normal), lives)]
    warned, early = sum(alarm[50:-5].any() for alarm in worn), sum(alarm[:50].any() for alarm in worn)
    normal, runs = tennessee_runs(data)
    raised = np.array(list(map(method(normal, 11), runs))) >= 0
    false = np.r_[raised[0], raised[1:, :FAULT_ROW].ravel()].mean()
    return f"{cells(field)} | {warned} ({early}) | {raised[1:, FAULT_ROW:].mean():.0%} ({false:.1%}) |"


def without_pca() -> AbstractContextManager:
    return patch.object(residuals.Residuals, "take", lambda self, values: values.fill(0))


def table(data: Path, methods: dict[str, tuple[Callable[..., Blame], AbstractContextManager]]) -> None:
    print(f"| | {COLUMNS} | Engines | Tennessee Eastman |\n" + "|---" * 9 + "|")
    for name, (method, change) in methods.items():
        with change:
            print(f"| {name} | {line(data, method)}", flush=True)


def compare(data: Path) -> None:
    table(
        data,
        {
            "Plain limits": (faults.plain_limits, nullcontext()),
            "Classic T2 and SPE": (faults.classic, nullcontext()),
            "This monitor, PCA off": (monitored, without_pca()),
            "This monitor": (monitored, nullcontext()),
        },
    )


def ablate(data: Path) -> None:
    changes: dict[str, Any] = {
        "Roughness": patch.object(ranges, "FLOOR", (*ranges.FLOOR[:2], 10**6)),
        "The lean of the limits": patch.object(ranges, "LEANING", 0),
        "Wider margins in youth": patch.object(ranges, "YOUTH", 0),
        "Following a drift": patch.object(ranges, "WIDENING", 0),
        "Quicker widening of residuals": patch.object(ranges, "HASTE", (1, 1, 1)),
        "Forgetting": patch.object(ranges, "_EPOCH", 1 << 29),
        "Learning lasting states": patch.object(alarms.Alarms, "_spent", lambda *_: 0),
        "Learning states that return": patch.object(alarms, "RETURNS", 1e9),
        "Learning from passing alarms": patch.object(alarms, "PASSING", 0),
        "Slower smoothing with age": patch.object(ranges, "SEASONED", 1 << 29),
        "The least margins": patch.object(ranges, "FLOOR", (1, 1, 1)),
        "Leaving suspects out": patch.object(residuals, "_MOST_SUSPECTS", 0),
    }
    table(data, {name: (monitored, change) for name, change in changes.items()})


def field(data: Path) -> None:
    print(f"| Stream | Rows x channels | {COLUMNS} | Plain limits: in alarm | Alarms |\n" + "|---" * 10 + "|")
    for name, rows in (healthy(data, False) | healthy(data, True)).items():
        ours, plain = (faults.measure(method(None), rows) for method in (monitored, faults.plain_limits))
        print(f"| {name} | {len(rows):,} x {rows.shape[1]} | {cells(ours)} | {cells(plain[:2])} |", flush=True)


def skab(data: Path) -> None:
    files = [open_dataset(path).read() for path in sorted((data / "skab").glob("*/[0-9]*.csv"))]
    fault = np.concatenate([file.labels[400:] for file in files if file.labels is not None]) != 0
    for sensitivity in 0.25, 0.5, 1, 2:
        new = partial(Monitor, 8, sensitivity=sensitivity)
        alarm = np.concatenate([judge(train(new(), file.values[:400]), file.values[400:]).alarm for file in files])
        f1 = 2 * (alarm & fault).sum() / (alarm.sum() + fault.sum())
        print(f"Sensitivity {sensitivity}: F1 {f1:.3f}, false alarms {alarm[~fault].mean():.1%}")


def simulated(width: int, causes: int, rows: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, causes)) @ rng.normal(size=(causes, width)) + 0.3 * rng.normal(size=(rows, width))


def on_board(runtime: str, kernels: str, rows: np.ndarray, k: int, detailed: bool) -> np.ndarray:
    script = ON_BOARD.format(kernels=kernels, d=rows.shape[1], k=k, detailed=detailed)
    printed = runtimes.run(runtime, script, {"rows.bin": rows[: len(rows) & -32].astype("<f4").tobytes()})
    return np.array([json.loads(line) for line in printed.splitlines()]).ravel()


def faulty_streams(data: Path) -> Iterator[tuple[str, np.ndarray]]:
    for name, rows in healthy(data, False).items():
        yield f"{name} with steps", faults.planted(rows, "step", 0)[0]
    normal, runs = tennessee_runs(data)
    yield from ((f"Tennessee Eastman {n}", np.vstack([normal, runs[0], runs[n]])) for n in (5, 10, 19, 21))


def agreement(data: Path, runtime: str, kernels: str) -> None:
    same = []
    for name, rows in faulty_streams(data):
        monitor = Monitor(rows.shape[1])
        theirs = on_board(runtime, kernels, rows, monitor.n_components, True)[1024:] > 1
        ours = judge(monitor, rows).alarm[1024:][: len(theirs)]
        same.append(ours == theirs)
        print(f"{name}: {same[-1].mean():.2%} of {len(ours):,} rows agree; {ours.mean():.0%} are alarms", flush=True)
    print(f"All: {np.concatenate(same).mean():.2%}")


def speed(runtime: str | None, kernels: str) -> None:
    for d, k in (8, 3), (52, 4), (128, 5):
        if runtime:
            spent = on_board(runtime, kernels, simulated(d, k, 1536), k, False) / 32
            print(f"d={d}, k={k}: {spent[32:].mean():.0f} us a row, {spent[:32].mean():.0f} in commissioning")
        else:
            rows, monitor = simulated(d, k, 51_200), Monitor(d, k)
            start = time.process_time()
            judge(monitor, rows)
            print(f"d={d}, k={k}: {1e6 * (time.process_time() - start) / len(rows):.1f} us a row")


def main() -> None:
    on_data: dict[str, Callable[[Path], None]] = {f.__name__: f for f in (compare, field, ablate, skab)}
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.monitor", description=__doc__)
    parser.add_argument("topic", choices=[*on_data, "agreement", "speed", "year"])
    parser.add_argument("data", type=Path, nargs="?", help="the folder of public datasets")
    parser.add_argument("--runtime", help="unix, wasm or a Pico image; speed without one is CPython's")
    parser.add_argument("--kernels", choices=["integers", "arrays"], default="integers")
    args = parser.parse_args()
    if args.topic == "speed":
        speed(args.runtime, args.kernels)
    elif args.topic == "year":
        with runtimes.session("unix") as execute:
            print(execute(YEAR))
    elif not args.data:
        parser.error(f"{args.topic} needs the data folder")
    elif args.topic == "agreement":
        agreement(args.data, args.runtime or "unix", args.kernels)
    else:
        on_data[args.topic](args.data)


if __name__ == "__main__":
    main()
