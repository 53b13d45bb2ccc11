import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from isapca_host import cli


def spectrum(rows, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, 32)) / np.arange(1, 33) ** 0.5 @ np.linalg.qr(rng.normal(size=(32, 32)))[0]


@pytest.fixture
def reduce(tmp_path, capsys):
    def reduce(rows, *options):
        np.save(tmp_path / "in.npy", rows)
        words = ["reduce", tmp_path / "in.npy", "-k", 6, "--out", tmp_path / "z.npy", "--json", *options]
        assert cli.main(list(map(str, words))) == 0
        result = json.loads(capsys.readouterr().out)
        with np.load(result["basis"]) as basis:
            return result, np.load(result["scores"]) @ basis["values"].T * basis["scale"] + basis["mean"]

    return reduce


@pytest.mark.parametrize("method", ["isapca", "ipca"])
def test_the_saved_basis_rebuilds_every_row_as_well_as_exact_pca(reduce, method):
    rows = spectrum(60_003) + 1e9
    result, rebuilt = reduce(rows, "--method", method)
    variances = np.linalg.eigvalsh(np.cov(rows.T))
    assert result["explained"] == pytest.approx(1 - np.mean((rows - rebuilt) ** 2) / rows.var(0).mean(), abs=1e-5)
    assert result["explained"] == pytest.approx(variances[-6:].sum() / variances.sum(), abs=0.001)
    assert [event["kind"] for event in result["events"]] == ["explained"]


def test_a_short_file_gets_the_basis_of_all_its_rows(reduce):
    rows = np.vstack([1.5 * spectrum(1000), spectrum(2000, seed=1)])
    variances = np.linalg.eigvalsh(np.cov(rows.T))
    assert reduce(rows)[0]["explained"] == pytest.approx(variances[-6:].sum() / variances.sum(), abs=0.004)


def test_sparse_scores_of_standardised_channels(reduce):
    rows = spectrum(5000) * 10.0 ** np.linspace(-4, 4, 32)
    result, rebuilt = reduce(rows, "--standardize", "--sparsity", 0.2)
    assert result["explained"] == pytest.approx(1 - np.mean(((rows - rebuilt) / rows.std(0)) ** 2), abs=1e-4)
    assert result["explained"] > 0.5


@pytest.mark.parametrize("method", ["isapca", "ipca"])
def test_drift_raises_the_alarm_and_gaps_do_no_harm(reduce, method):
    rows = np.vstack([spectrum(20_000), spectrum(5000, seed=1)]).astype(np.float32)
    rows[:700, 0], rows[900, 1] = np.nan, np.inf
    result, rebuilt = reduce(rows, "--method", method)
    [event] = result["events"]
    assert (event["kind"], 20_000 <= event["row"] <= 22_000) == ("drift", True)
    assert np.isfinite(rebuilt).all()


def test_a_late_channel_and_an_early_spike_leave_the_basis_alone(reduce):
    rows = spectrum(40_000) + 101325
    dirty = rows.copy()
    dirty[:17_000, 0], dirty[5, 1] = np.nan, 1e30
    rebuilt = reduce(dirty)[1]
    assert np.mean((rows - rebuilt)[20_000:] ** 2) < 0.45 * rows.var(0).mean()


def test_a_table_keeps_its_times_and_nothing_is_overwritten(tmp_path, capsys):
    times = pd.date_range("2024-01-01", periods=100, freq="min", tz="UTC", name="time")
    pd.DataFrame(spectrum(100), times).add_prefix("s").to_csv(source := tmp_path / "in.csv")
    words = ["reduce", str(source), "-k", "2", "--out", str(tmp_path / "z.csv")]
    assert cli.main(words) == 0
    scores = pd.read_csv(tmp_path / "z.csv", parse_dates=["time"])
    assert (list(scores), list(scores.time)) == (["time", "z1", "z2"], list(times))
    assert list(pd.read_csv(tmp_path / "z-basis.csv").channel) == [f"s{i}" for i in range(32)]
    assert cli.main(words) == cli.main([*words[:-1], str(source), "--force"]) == 1
    assert "being read" in capsys.readouterr().err


def test_npy_needs_no_heavy_library(tmp_path):
    np.save(tmp_path / "in.npy", np.vstack([spectrum(9000), spectrum(3000, seed=1)]))
    script = "import sys; from isapca_host.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "reduce", "in.npy", "-k", "4", "--out", "z.npy"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Drift" in done.stderr
    assert not {"pandas", "sklearn", "scipy", "pyarrow", "plotly", "matplotlib"} & set(done.stdout.split())
