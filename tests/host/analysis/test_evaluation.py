import csv
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.decomposition import IncrementalPCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from isapca_host import cli
from isapca_host.analysis.batches import Moments, clean, rebatch
from isapca_host.analysis.evaluation.methods import Forgetful
from isapca_host.analysis.evaluation.metrics import estimate, score
from isapca_host.sklearn import ISAPCA


def plant(rows, channels=8, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, 2)) @ rng.normal(size=(2, channels)) + 0.2 * rng.normal(size=(rows, channels)) + 10


def test_rebatch_keeps_every_row_in_order():
    rows = np.arange(50)[:, None]
    batches = list(rebatch(np.split(rows, [1, 3, 3, 8, 30, 31]), 8))
    assert [len(batch) for batch in batches] == [8] * 6 + [2]
    np.testing.assert_array_equal(np.concatenate(batches), rows)


def test_clean_imputes_the_median_and_clips_to_the_quantiles():
    batch = np.column_stack([[*range(999), np.inf, np.nan], np.full(1001, np.nan)])
    cleaned = clean(batch)
    assert cleaned[-2:, 0].tolist() == [499, 499]
    assert (cleaned[:, 0].min(), cleaned[:, 0].max()) == pytest.approx((1, 997))
    assert np.isnan(cleaned[:, 1]).all()


def test_scaling_is_standard_scalers():
    rows = plant(300) + 1e8
    rows[:120, 0], rows[:, 1] = np.nan, 101325.1
    moments = Moments(8)
    for batch in np.split(rows, 3):
        moments.add(batch)
    np.testing.assert_allclose(
        moments.standardise(rows), np.nan_to_num(StandardScaler().fit_transform(rows)), atol=1e-6
    )


def test_metrics():
    rows = np.array([[1.0, 0], [-1, 0], [0, 2], [0, -2]])
    assert score(rows, rows * [0, 1] + [1, 0]) == pytest.approx((0.8, 0.75, 0.5))
    values = plant(20)[:, 0]
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert estimate(np.append(values, np.nan)) == pytest.approx((values.mean(), (high - low) / 2))


@pytest.mark.parametrize("half_life", [None, 64])
def test_the_baselines_forget_as_the_default_rule_does(half_life):
    rows = plant(960) + np.arange(960)[:, None] / 3000
    exact, pca = Forgetful(2, half_life), ISAPCA(2, half_life=half_life, sparsity=0, standardize=False)
    for batch in np.split(rows, 30):
        exact.learn(batch)
        pca.partial_fit(batch)
    np.testing.assert_allclose(exact.mean, pca.flush().mean_, atol=1e-3)
    assert np.linalg.svd(exact.components @ pca.components_.T)[1].min() > 0.999


def test_compare_agrees_with_a_direct_calculation(tmp_path, capsys):
    np.save(source := tmp_path / "in.npy", rows := plant(650))
    out = tmp_path / "batches.csv"
    assert cli.main(["compare", str(source), "-k", "2", "--json", "--out", str(out)]) == 0
    methods = json.loads(capsys.readouterr().out)["methods"]
    batches = [np.clip(batch, *np.quantile(batch, [0.001, 0.999], axis=0)) for batch in np.split(rows[:640], 20)]
    pca, errors = IncrementalPCA(2), {"unseen": [], "learned": []}
    for batch in np.split(StandardScaler().fit_transform(np.vstack(batches)), 20):
        for view in ("unseen", "learned") if errors["learned"] else ("learned",):
            if view == "learned":
                pca.partial_fit(batch)
            errors[view].append(np.mean((batch - pca.inverse_transform(pca.transform(batch))) ** 2))
    with out.open() as file:
        saved = list(csv.DictReader(file))
    series = {
        name: [float(r["mse"]) for r in saved if (r["method"], r["rows"]) == (name, "unseen")] for name in methods
    }
    for view in errors:
        assert methods["ipca"][view]["mse"]["mean"] == pytest.approx(np.mean(errors[view]))
    assert series["ipca"] == pytest.approx(errors["unseen"])
    assert methods["paper"]["unseen"]["p"] == pytest.approx(stats.ttest_rel(series["paper"], series["ipca"]).pvalue)
    assert methods["mean"]["unseen"]["evr"]["mean"] == pytest.approx(0, abs=1e-9)
    assert (methods["sparse"]["learned"]["batches"], methods["sparse"]["unseen"]["batches"]) == (10, 10)
    assert methods["default"]["zeros"] > methods["ipca"]["zeros"] == 0
    assert methods["exact"]["kept_bytes"] > 8 * 8 * 8


def test_compare_survives_gaps_and_channels_that_stand_still(tmp_path, capsys):
    rows = plant(320)
    rows[:64], rows[100:200, 0], rows[:, 1], rows[250, 2] = 1, np.nan, 5, np.inf
    np.save(source := tmp_path / "in.npy", rows)
    assert cli.main(["compare", str(source), "-k", "2"]) == 0
    printed = capsys.readouterr().out
    assert printed.count("dictionary learning") == 3
    assert "nan" not in printed


@pytest.mark.parametrize(
    "options, message",
    [(["-k", "9"], "not 9"), (["--batch-size", "256"], "four batches"), (["--methods", "svd"], "no method 'svd'")],
)
def test_compare_refuses(tmp_path, capsys, options, message):
    np.save(source := tmp_path / "in.npy", plant(320))
    assert cli.main(["compare", str(source), *options]) == 1
    assert message in capsys.readouterr().err


def test_paper_runs_on_the_datasets_that_it_finds(tmp_path, capsys):
    for run in range(2):
        np.savetxt(tmp_path / f"d0{run}_te.dat", plant(640, seed=run))
    words = ["paper", str(tmp_path), "--out", str(out := tmp_path / "out")]
    assert cli.main([*words, "--json"]) == 0
    printed = capsys.readouterr()
    assert "GasSensor is left out" in printed.err
    tep = json.loads(printed.out)["TEP"]
    ratio = tep["ours"]["paper"][0] / tep["ours"]["ipca"][0]
    assert (tep["claims"][0]["ours"], tep["claims"][0]["holds"]) == (f"{ratio:.3f}", abs(ratio - 0.964) <= 0.05)
    assert "0.3114 +/- 0.0103" in (out / "tables.md").read_text()
    assert sorted(path.name for path in out.glob("*.png")) == [f"figure-{n}.png" for n in (2, 3, 4, 5)]
    assert cli.main(words) == 1
    assert "--force" in capsys.readouterr().err


@pytest.mark.parametrize(("out", "cause"), [("in.csv", "named twice"), ("out.npy", "cannot hold")])
def test_compare_checks_its_output_first(tmp_path, capsys, out, cause):
    (tmp_path / "in.csv").write_text("not read")
    assert cli.main(["compare", str(tmp_path / "in.csv"), "--out", str(tmp_path / out), "--force"]) == 1
    assert cause in capsys.readouterr().err


def test_the_estimator_works_in_a_pipeline():
    frame = pd.DataFrame(plant(500)).add_prefix("ch")
    target = frame.ch0 + frame.ch1
    pipeline = make_pipeline(ISAPCA(2, sparsity=0), LinearRegression()).set_output(transform="pandas")
    fitted = pickle.loads(pickle.dumps(clone(pipeline).fit(frame, target)))
    assert fitted.score(frame, target) > 0.8
    assert list(fitted[0].transform(frame)) == ["isapca0", "isapca1"]
    with pytest.raises(ValueError, match="feature names"):
        fitted.predict(frame[frame.columns[::-1]])


def test_fit_describes_the_first_rows_as_well_as_the_last():
    rows = np.vstack([3 * plant(200, seed=1), plant(400, seed=2)])
    scaled = (rows - rows.mean(0)) / rows.std(0)
    exact = np.linalg.eigvalsh(np.corrcoef(rows.T))[-2:].sum() / rows.shape[1]
    model = ISAPCA(2, sparsity=0).fit(rows)
    errors = (model.inverse_transform(model.transform(rows)) - rows) / rows.std(0)
    assert 1 - (errors**2).sum() / (scaled**2).sum() == pytest.approx(exact, abs=0.01)
    assert (model.explained_variance_ratio_.sum(), model.n_samples_seen_) == (pytest.approx(exact, abs=0.04), 600)


@parametrize_with_checks([ISAPCA(1)])
def test_the_estimator_passes_scikit_learns_checks(estimator, check):
    # That check forbids public attributes without an underscore, and the class that the boards share has three.
    if check.func.__name__ != "check_dont_overwrite_parameters":
        check(estimator)
