"""What only numpy can ask of the estimator. tests/device has the rest."""

import pickle

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from isapca import ISAPCA
from isapca_host.sklearn import ISAPCA as Estimator


def mixed(count, width=12, k=3):
    random = np.random.default_rng(0)
    causes = random.normal(size=(count, k)) * 2.0 ** -np.arange(k)
    return causes @ random.normal(size=(k, width)) + 0.1 * random.normal(size=(count, width))


def test_the_paper_rule_is_algorithm_1():
    batches = np.split(mixed(5120) + np.linspace(0, 3, 5120)[:, None], 20)
    pca, mean = ISAPCA.paper(3, alpha=0.9, lam=0.2, eta=0.01), batches[0].mean(0)
    basis = np.linalg.eigh(np.cov(batches[0].T))[1][:, :-4:-1]
    pca.partial_fit(batches[0])
    for batch in batches[1:]:
        pca.partial_fit(batch)
        mean += 0.1 * (batch.mean(0) - mean)
        moment = (batch - mean).T @ (batch - mean) / 256
        basis += 0.01 * (moment @ basis - basis @ np.tril(basis.T @ moment @ basis))
        basis = np.linalg.qr(basis - basis.clip(-0.002, 0.002)).Q
    assert abs((pca.components_ * basis.T).sum(1)) == pytest.approx(1, abs=1e-4)
    assert pca.mean_ == pytest.approx(mean, abs=1e-4)


def test_without_forgetting_or_sparsity_it_is_pca():
    rows = mixed(20000)
    pca = ISAPCA(3, half_life=None, sparsity=0, standardize=False).partial_fit(rows)
    variances, axes = np.linalg.eigh(np.cov(rows.T))
    assert abs((pca.components_ * axes.T[:-4:-1]).sum(1)) == pytest.approx(1, abs=1e-3)
    assert pca.explained_variance_ratio_ == pytest.approx(variances[:-4:-1] / variances.sum(), abs=0.01)


@pytest.mark.parametrize("layout", [np.asfortranarray, lambda rows: np.repeat(rows, 2, 1)[:, ::2], np.ndarray.tolist])
def test_any_layout_gives_the_same_model_and_is_left_alone(layout):
    rows = mixed(100).astype("f4")
    given = layout(rows.copy())
    assert np.array_equal(ISAPCA(3).partial_fit(given).transform(given), ISAPCA(3).partial_fit(rows).transform(rows))
    assert np.array_equal(given, rows)


def test_a_pickled_model_goes_on():
    rows = mixed(200)
    pca = ISAPCA(3).partial_fit(rows[:70])
    copy = pickle.loads(pickle.dumps(pca))
    assert np.array_equal(copy.partial_fit(rows[70:]).components_, pca.partial_fit(rows[70:]).components_)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "make", [ISAPCA, ISAPCA.paper, lambda k: ISAPCA(k, standardize=False), lambda k: ISAPCA(k, half_life=64)]
)
@pytest.mark.parametrize("seed", range(20))
def test_hostile_rows_leave_everything_finite(make, seed):
    random, pca = np.random.default_rng(seed), make(3)
    for _ in range(12):
        rows = mixed(int(random.integers(1, 80)), 5) * 10.0 ** random.integers(-35, 35, 5) * (random.random(5) < 0.7)
        odd = random.random(rows.shape) < random.choice([0, 0.02, 0.5, 1])
        rows[odd] = random.choice([np.nan, np.inf, -np.inf, 1e300, -3e38, 1e30, 0], odd.sum())
        pca.partial_fit(rows)
        rebuilt = pca.inverse_transform(pca.transform(pca.mean_))
        for values in rebuilt, pca.components_, pca.scale_, pca.explained_variance_ratio_:
            assert np.isfinite(values).all()


def groups(random, count, width=40, k=4, size=6):
    truth = np.zeros((k, width))
    for component, members in zip(truth, random.permutation(width)[: k * size].reshape(k, size), strict=True):
        component[members] = random.choice([-1, 1], size) / size**0.5
    return truth, random.normal(size=(count, k)) @ truth * size**0.5 + 0.5 * random.normal(size=(count, width))


@pytest.mark.parametrize("half_life", [1024, 4096, ISAPCA().half_life])
@pytest.mark.parametrize("seed", range(3))
def test_after_a_lasting_change_the_new_groups_are_found_within_four_half_lives(half_life, seed):
    random, pca = np.random.default_rng(seed), ISAPCA(4, half_life=half_life)
    for _ in range(2):
        truth, rows = groups(random, 4 * int(half_life))
        found = pca.partial_fit(rows).components_
        assert abs(found / np.linalg.norm(found, axis=1, keepdims=True) @ truth.T).max(0).min() > 0.95


def test_a_pipeline_predicts_far_beyond_its_training_rows():
    random = np.random.default_rng(0)
    cause, gains = random.normal(size=500), np.array([1, -2, 30, 0.1])
    rows = np.outer(cause, gains) + 0.01 * gains * random.normal(size=(500, 4))
    for half_life in None, 64:
        pipeline = make_pipeline(Estimator(1, half_life=half_life), LinearRegression()).fit(rows, cause)
        assert pipeline.predict(np.outer([30, 100, 1000], gains)) == pytest.approx([30, 100, 1000], rel=0.01)


@pytest.mark.parametrize("standardize", [True, False])
def test_the_scikit_learn_class_has_the_variances_of_pca_in_order(standardize):
    rows = mixed(2000)
    fitted = Estimator(3, sparsity=0, standardize=standardize).fit(rows)
    exact = PCA(3).fit((rows - rows.mean(0)) / (rows.std(0) if standardize else 1))
    assert fitted.explained_variance_ == pytest.approx(exact.explained_variance_, rel=0.06)
    assert fitted.components_ == pytest.approx(exact.components_, abs=0.03)
    sparse = Estimator(4, standardize=standardize).fit(groups(np.random.default_rng(1), 2000)[1])
    assert (np.diff(sparse.explained_variance_) <= 0).all() and (sparse.components_ == 0).mean() > 0.5


def test_a_share_of_the_variance_picks_the_fewest_components_that_explain_it():
    rows = mixed(1000)
    for share in 0.5, 0.9, 0.95:
        fitted = Estimator(share).fit(rows)
        k = fitted.n_components_
        assert fitted.n_components == share <= fitted.explained_variance_ratio_.sum()
        assert k == 1 or Estimator(k - 1).fit(rows).explained_variance_ratio_.sum() < share
        assert fitted.inverse_transform(fitted.transform(rows)).shape == rows.shape
        assert ISAPCA.from_state(fitted.state()).n_components == k
    with pytest.raises(ValueError, match="call fit"):
        Estimator(0.95).partial_fit(rows)
