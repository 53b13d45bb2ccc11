"""The same estimator on CPython, on ulab and in integers makes the same error on rows that it has not learned."""

import numpy as np
import pytest

from isapca import ISAPCA
from tools import runtimes, streams

SCRIPT = """
from array import array
from isapca import ISAPCA

with open("rows.bin", "rb") as file:
    spread = array("f", file.read(4 * WIDTH))
    pca, total, count = ISAPCA(K, BATCH, HALF_LIFE), 0.0, 0
    while data := file.read(4 * WIDTH * BATCH):
        values = array("f", data)
        rows = [list(values[i : i + WIDTH]) for i in range(0, len(values), WIDTH)]
        if pca.n_samples_seen_ >= 128:
            for row, rebuilt in zip(rows, pca.inverse_transform(pca.transform(rows))):
                total += sum([((a - b) / s) ** 2 for a, b, s in zip(row, rebuilt, spread)])
            count += len(values)
        pca.partial_fit(rows)
print(total / count)
"""


def errors(rows, k, runtime, batch=32, spread=None, half_life=64):
    rows = rows[: len(rows) // batch * batch].astype("f4")
    spread = (rows.std(0) if spread is None else spread).astype("f4")
    script = f"WIDTH, K, BATCH, HALF_LIFE = {rows.shape[1]}, {k}, {batch}, {half_life}\n{SCRIPT}"
    files = {"rows.bin": spread.tobytes() + rows.tobytes()}
    there = float(runtimes.run(runtime, script, files, heap="32M"))
    return there, streams.unseen_error(rows, ISAPCA(k, batch, half_life), batch, spread)


def mixed(count, width, k=4):
    random = np.random.default_rng(width)
    causes = random.normal(size=(count, k)) + 0.05 * random.normal(size=(count, k)).cumsum(0)
    signal = causes @ (random.normal(size=(k, width)) * (random.random((k, width)) < 0.4))
    return (signal + 0.2 * random.normal(size=(count, width)) + 30) * 10 ** random.uniform(-3, 3, width)


@pytest.mark.parametrize(("runtime", "within"), [("wasm", 0.01), ("unix", 0.02)])
@pytest.mark.parametrize("name", streams.NAMES)
def test_real_streams(data, name, runtime, within):
    rows, k = streams.load(data, name)
    there, here = errors(rows, k, runtime)
    assert there == pytest.approx(here, rel=within)


@pytest.mark.parametrize("runtime", ["wasm", "unix"])
@pytest.mark.parametrize("half_life", [64, 32768])
def test_made_up_rows(runtime, half_life):
    there, here = errors(mixed(4096, 20), 4, runtime, half_life=half_life)
    assert there == pytest.approx(here, rel=0.01)


@pytest.mark.parametrize("hardship", ["spike", "waking", "wide", "long"])
def test_integers_do_not_wrap(hardship):
    rows = mixed(2048, 256 if hardship in ("wide", "long") else 24)
    spread = rows.std(0)
    if hardship == "spike":
        rows[70] += 1000 * spread
    if hardship == "waking":
        rows[:100, :6] = rows[0, :6]
    there, here = errors(rows, 4, "unix", 256 if hardship == "long" else 32, spread)
    assert there == pytest.approx(here, rel=0.05)
