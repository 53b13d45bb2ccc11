import os
import shutil

import numpy as np
import pytest

from isapca_host.items import Block, Model, Schema


@pytest.fixture(scope="session")
def program():
    """Finds a program that the tests drive. Only CI insists on having it."""

    def find(*names):
        path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
        if found := next(filter(None, (shutil.which(name, path=path) for name in names)), None):
            return found
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")

    return find


@pytest.fixture(scope="session")
def blocks():
    """Cuts rows into decoded blocks, whose one score is the first channel."""

    def cut(values, names=None, slots=None, start=1.8e9, period=0.01, boot=1, size=32, **fields):
        d = values.shape[1]
        schema = Schema("pump", boot, names or [f"ch{i}" for i in range(d)], ["V"] * d, period)
        model = Model(boot, np.eye(1, d), np.zeros(d), np.ones(d))
        slots = np.arange(len(values)) if slots is None else slots
        fields = {"error": 0.25, "score": 0.5, "state": "watching", **fields}
        for at in range(0, len(values), size):
            part, rows = slots[at : at + size], values[at : at + size]
            yield Block(schema, model, part, start + part * period, rows[:, :1], rows, **fields)

    return cut


@pytest.fixture
def hostile_names():
    return [
        "</script><script>document.title='taken'</script>",
        "<img src=x onerror=\"document.title='taken'\">",
        "<!-- <b>Δp</b> & $x^2$ %{y} [bold]",
        "a/b/+/#",
        "__proto__",
    ]


@pytest.fixture(scope="session")
def process():
    """Rows of channels in unlike units that follow wandering causes."""

    def rows(count, width=10, k=2, noise=0.1, seed=0):
        rng = np.random.default_rng(seed)
        causes = rng.normal(size=(count, k))
        for row in range(1, count):
            causes[row] = 0.95 * causes[row - 1] + 0.3 * causes[row]
        values = causes[:, np.arange(width) % k] + noise * rng.normal(size=(count, width))
        return (values + np.arange(width)) * 10.0 ** (np.arange(width) % 5 - 2)

    return rows
