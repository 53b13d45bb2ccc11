"""Files that a release wrote must open to the same values for ever. Add a folder for a new format; never remake one.

Each folder was made from the synthetic plant, and `expected.npz` holds what its files opened to at that release.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from cable import Rig

from isapca import ISAPCA
from isapca.firmware.settings import resolve
from isapca.kernels.monitor import VALUE
from isapca.monitor import Monitor
from isapca_host import load_model, read_recording
from isapca_host.configs.files import load_config
from isapca_host.items import Block, Event, Evidence
from isapca_sim import VirtualBoard
from tools import runtimes

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.npz"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


class NoHost:
    def read(self):
        return b""

    def write(self, data, trusted):
        return 0


def opened_recording(path):
    items = list(read_recording(path))
    blocks = [item for item in items if isinstance(item, Block)]
    return {
        "names": blocks[0].schema.names,
        "units": blocks[0].schema.units,
        "seconds": np.concatenate([block.times for block in blocks]) % 86400,
        "values": np.vstack([block.values for block in blocks]),
        "scores": np.vstack([block.scores for block in blocks]),
        "errors": [block.error for block in blocks],
        "events": [json.dumps([item.kind, item.slot, item.details]) for item in items if isinstance(item, Event)],
        "evidence": [row for item in items if isinstance(item, Evidence) for row in item.values],
    }


def opened_estimator(pca):
    names = "components_", "steady_components_", "mean_", "scale_", "n_samples_seen_"
    return {name: getattr(pca, name) for name in names}


def opened_model(path):
    model = load_model(path)
    return {"names": model.names, "units": model.units, **opened_estimator(model.pca)}


def opened_checkpoint(release, scratch):
    model, flash = load_model(release / "model.json"), shutil.copytree(release / "isapca-state", scratch / "flash")
    board = VirtualBoard([], model.names, model.units, 0.05, load_config(release / "config.toml"), flash)
    pipeline = board.start(NoHost()).pipeline
    assert not list(flash.glob("*.aside"))
    ranges = opened_ranges(pipeline.monitor)
    if release.name == "0.1.0":
        with np.load(release / "expected.npz") as expected:
            origin, scale = expected["checkpoint/monitor.origin"], expected["checkpoint/monitor.scale"]
        # That release kept means and variances, in a unit of four standard deviations, and not ranges.
        low, high = np.transpose(ranges.pop("ranges"))
        assert (abs((low + high) / 2 - origin) < scale / 4).all()
        assert (scale / 8 < high - low).all() and (high - low < 3 * scale).all()
    return ranges | opened_estimator(ISAPCA.from_state(pipeline.pca.state()))


def opened_ranges(monitor):
    usual = [monitor.ranges.in_units(VALUE, j, *monitor.ranges.usual(VALUE, j)) for j in range(monitor.n_channels)]
    return {"status": monitor.status, "ranges": usual}


def opened_library_files(release):
    monitor = Monitor(12)
    monitor.load(release / "monitor.state")
    return opened_ranges(monitor) | opened_estimator(ISAPCA.load(release / "model.state"))


def opened_ring(release, scratch):
    """The rows that waited on the flash, as the next host gets them."""
    flash = shutil.copytree(release / "left-alone", scratch / "flash")
    blocks = Rig(rows=np.zeros((0, 12)), storage=flash).run(5).host.of(Block)
    return {"slots": np.concatenate([b.slots for b in blocks]), "values": np.vstack([b.values for b in blocks])}


def check(release, name, opened):
    with np.load(release / "expected.npz") as expected:
        for key, value in opened.items():
            wanted = expected[f"{name}/{key}"]
            if wanted.dtype.kind == "U":
                np.testing.assert_array_equal(value, wanted, key)
            else:
                np.testing.assert_allclose(value, wanted, 0 if key == "seconds" else 1e-5, 1e-4, err_msg=key)


@pytest.mark.parametrize("name", ["live.rec", "bounded.rec"])
def test_a_recording(release, name):
    check(release, name, opened_recording(release / name))


def test_a_model(release):
    check(release, "model", opened_model(release / "model.json"))


def test_a_checkpoint(release, tmp_path):
    check(release, "checkpoint", opened_checkpoint(release, tmp_path))


def test_what_a_program_saved_and_what_a_board_kept_on_its_flash(release, tmp_path):
    if release.name == "0.1.0":
        pytest.skip("that release had neither")
    check(release, "library", opened_library_files(release))
    check(release, "ring", opened_ring(release, tmp_path))


def test_a_config(release):
    settings = resolve(load_config(release / "config.toml"))
    with np.load(release / "expected.npz") as expected:
        wanted = json.loads(expected["config"].item())
    assert {key: settings[key] for key in wanted} == wanted


@pytest.mark.parametrize("runtime", ["unix", "wasm"])
def test_a_model_on_a_board(release, runtime):
    script = """
import json
from isapca import ISAPCA
with open("model.json") as file:
    pca = ISAPCA.from_state(json.load(file)["state"])
print(json.dumps([[list(row) for row in pca.components_], list(pca.mean_), list(pca.scale_)]))
"""
    printed = runtimes.run(runtime, script, {"model.json": (release / "model.json").read_bytes()})
    with np.load(release / "expected.npz") as expected:
        for name, values in zip(("components_", "mean_", "scale_"), json.loads(printed), strict=True):
            np.testing.assert_allclose(values, expected[f"model/{name}"], 1e-5, 2e-4, err_msg=name)
