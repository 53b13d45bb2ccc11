import json

import numpy as np
import pytest

from isapca_host import replay
from isapca_host.analysis.spectrum import Spectrum
from isapca_host.cli import main

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def causes(rows, width):
    """Three hidden causes, in channels of very different units and levels."""
    random = np.random.default_rng(0)
    mixed = random.normal(size=(rows, 3)) * [3, 2, 1] @ random.normal(size=(3, width))
    return (mixed + random.normal(size=(rows, width)) + 1000) * 10.0 ** random.integers(-20, 20, width)


def exact(rows):
    variances = np.linalg.svd((rows - rows.mean(0)) / rows.std(0), compute_uv=False) ** 2
    return variances / variances.sum()


def shares(rows):
    spectrum = Spectrum(rows.shape[1])
    for start in range(0, len(rows), 1000):
        spectrum.add(rows[start : start + 1000])
    return spectrum.shares()


@pytest.mark.parametrize("shape", [(2000, 2), (2000, 52), (60, 300)])
def test_a_file_that_fits_the_sample_gets_ordinary_pca(shape):
    np.testing.assert_allclose(shares(causes(*shape)), exact(causes(*shape)), atol=1e-4)


def test_a_long_file_is_sampled_from_end_to_end():
    rows = causes(100_000, 6)
    rows[50_000:] = np.random.default_rng(1).permuted(rows[50_000:], axis=0)
    np.testing.assert_allclose(shares(rows), exact(rows), atol=0.01)


@pytest.mark.parametrize("shape", [(1000, 12), (300, 600)])
def test_glitches_gaps_and_dead_channels_change_little(shape):
    rows = causes(*shape)
    spoiled = np.c_[rows, np.full((len(rows), 3), [101_325.1, np.nan, 0])]
    spoiled[np.random.default_rng(2).random(spoiled.shape) < 0.2] = np.nan
    spoiled[100:105], spoiled[7, 0], spoiled[9, 1] = 1e38, -np.inf, 1e300
    found = shares(spoiled)
    np.testing.assert_allclose(found[:5], exact(rows)[:5], atol=0.02)
    assert min(found) >= 0 and sum(found) <= 1 + 1e-9


def test_a_switch_that_is_seldom_on_is_no_glitch():
    on = np.arange(2000) % 25 == 0
    np.testing.assert_allclose(shares(np.c_[on, 5 * on, np.arange(2000) % 2]), [2 / 3, 1 / 3, 0], atol=1e-4)


def test_nothing_varies():
    assert shares(np.ones((100, 3))) == shares(np.ones((1, 3))) == shares(np.full((9, 2), np.nan)) == []


def test_replay_says_it_in_text_json_and_python(tmp_path, capsys):
    rows = causes(500, 12)
    rows /= rows.std(0)
    np.save(path := tmp_path / "rows.npy", rows)
    explained = replay(rows, k=2).explained
    np.testing.assert_allclose(explained, exact(rows), atol=1e-4)
    assert main(["replay", str(path), "-k", "2", "--json"]) == 0
    np.testing.assert_allclose(json.loads(capsys.readouterr().out)["explained"], explained, atol=1e-6)
    assert main(["replay", str(path), "-k", "2"]) == 0
    [line] = [line for line in capsys.readouterr().out.splitlines() if "this run" in line]
    assert f"{explained[1]:.1%}" in line and f"{sum(explained[:2]):.1%}" in line
