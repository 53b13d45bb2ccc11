import numpy as np
import pytest

from isapca_host.items import Model

pytestmark = pytest.mark.filterwarnings("error")


def test_scores_are_least_squares_on_components_that_are_not_orthogonal():
    random = np.random.default_rng(0)
    model = Model(0, random.normal(size=(3, 7)), random.normal(size=7), random.uniform(0.1, 9, 7))
    rows = random.normal(size=(20, 7)) * 100
    expected = np.linalg.lstsq(model.components.T, ((rows - model.mean) / model.scale).T)[0].T
    np.testing.assert_allclose(model.scores(rows), expected)


def test_a_missing_reading_counts_as_the_mean():
    model = Model(0, np.array([[0.6, 0.8]]), np.array([10.0, 20.0]), np.array([2.0, 4.0]))
    rows = np.array([[12, np.nan], [12, np.inf], [12, 20]])
    np.testing.assert_allclose(model.scores(rows), 0.6)
    assert np.isnan(rows[0, 1])


def test_a_channel_without_loadings_has_no_say_however_small_its_scale():
    components = np.random.default_rng(1).normal(size=(2, 5)) * [0, 1, 1, 1, 1]
    model = Model(0, components, np.zeros(5, np.float32), np.float32([1e-30, 1, 1, 1, 1]))
    calm, wild = model.scores(np.float32([[0, 1, 2, 3, 4], [1e38, 1, 2, 3, 4]]))
    np.testing.assert_allclose(wild, calm)


def test_vast_readings_give_scores_that_float32_holds():
    model = Model(0, np.float32([[0.6, 0.8]]), np.float32([-3e38, 0]), np.float32([1e-30, 0]))
    assert model.scores(np.float32([[3e38, 1]])).astype(np.float32) == np.finfo(np.float32).max


def test_a_small_move_on_a_high_level_is_kept():
    model = Model(0, np.float32([[1]]), np.float32([101_325]), np.float32([0.3]))
    np.testing.assert_allclose(model.scores(np.float32([[101_326], [101_325]])), [[1 / 0.3], [0]], rtol=1e-6)


def test_empty_and_repeated_components_share_the_score():
    model = Model(0, np.array([[1.0, 0], [1, 0], [0, 0]]), np.zeros(2), np.ones(2))
    np.testing.assert_allclose(model.scores(np.array([[4.0, 9]])), [[2, 2, 0]], atol=1e-12)
