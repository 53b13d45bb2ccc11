"""What real interpreters encode, with viper and with ulab, decodes on the laptop."""

from pathlib import Path

import numpy as np
import pytest

from isapca_host.decoder import Decoder
from isapca_host.items import Block
from tools import runtimes
from tools.emulator import IMAGES

SCRIPT = """
import binascii
from array import array
from isapca.rows import Rows
from wire_rig import Sender
sender = Sender(10, 3, {max_error!r})
with open("rows", "rb") as file:
    for count in {counts!r}:
        values = array("f", file.read(40 * count))
        sender.send(Rows(memoryview(values), count))
        while sender.frames:
            print(binascii.hexlify(sender.frames.pop(0)).decode())
"""
COUNTS = [32] * 6 + [1, 7, 20] + [32] * 11


def through(runtime, rows, max_error):
    rig = Path(__file__).parents[2] / "device" / "wire_rig.py"
    files = {"rows": rows.tobytes(), rig.name: rig.read_bytes()}
    wire = bytes.fromhex(runtimes.run(runtime, SCRIPT.format(max_error=max_error, counts=COUNTS), files))
    return [item for item in Decoder().feed(wire) if isinstance(item, Block)]


@pytest.fixture
def rows(process):
    rows = process(sum(COUNTS)).astype("f4")
    rows[:, 0] = 101325 + 100 * rows[:, 0]
    rows[:, 9] = rows[:, 9].round() * -1
    rows[100:250, 1], rows[300, 2], rows[400:, 3] = np.nan, -1e30, rows[400:, 3] + 1e4
    return rows


@pytest.mark.parametrize("runtime", ["unix", "wasm", *IMAGES])
def test_scores(runtime, rows):
    blocks = through(runtime, rows, None)
    values = np.concatenate([block.values for block in blocks]).astype(float)
    assert (np.isnan(values) == np.isnan(rows)).all() and values[300, 2] == rows[300, 2]
    values[300, 2] = rows[300, 2] = np.nan
    assert np.sqrt(np.nanmean(((values - rows) / np.nanstd(rows, axis=0)) ** 2)) < 0.25
    actual = np.sqrt(np.mean(((blocks[-1].values - rows[-32:]) / blocks[-1].model.scale) ** 2))
    assert 0.65 < blocks[-1].error / actual < 1.5


@pytest.mark.parametrize("runtime", ["unix", "wasm", *IMAGES])
def test_the_bound(runtime, rows):
    rows[:, 8] = 1.6e7 * (-1) ** (np.arange(len(rows)) // 3)  # the largest levels and jumps that the integers meet
    bounds = [0.01, 1e-3, 0.3, 0.05, 20, 1e-9, 0, 1e6, 400, 0]
    values = np.concatenate([block.values for block in through(runtime, rows, bounds)])
    assert (np.isnan(values) == np.isnan(rows)).all() and not (abs(values - rows) > bounds).any()
