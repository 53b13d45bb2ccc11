import numpy as np
import pytest

from isapca import models
from isapca_host.decoder import Decoder
from isapca_host.items import Block, Gap


def error(decoded, rows):
    return np.sqrt(np.nanmean(((decoded - rows) / np.nanstd(rows, axis=0)) ** 2))


@pytest.mark.parametrize("size", [1, 3, 20, 32, 256])
def test_any_block_size_comes_back_close_to_the_noise(trip, process, size):
    rows = process(700)
    assert error(trip(rows, size=size).values, rows) < 0.2


def test_scores_are_far_smaller_than_float32_scores(trip, process):
    rows = process(4096, 20, 4, noise=0.3)
    assert len(trip(rows, 4).wire) < 4096 * 4 * 4 / 8


def test_values_are_the_scores_on_the_named_model(trip, process):
    for block in trip(process(320)).blocks:
        model = block.model
        rebuilt = block.scores @ model.components * model.scale + model.mean
        assert (abs(rebuilt - block.values) < 1e-3 * model.scale).all()


@pytest.mark.parametrize("noise", [0.05, 1])
def test_each_block_says_how_far_off_it_is(trip, process, noise):
    rows = process(2600, noise=noise)
    rows[1500:1532] += rows.std(0) * np.random.default_rng(1).normal(size=(32, 10))
    for block in trip(rows).blocks:
        actual = np.sqrt(np.mean(((block.values - rows[block.slots]) / block.model.scale) ** 2))
        assert 0.65 < block.error / actual < 1.5


def test_missing_stays_missing_and_a_spike_arrives_exactly(trip, process):
    rows = process(640)
    clean = rows.copy()
    rows[:70, 0] = rows[100:400, 3] = rows[450, 5] = rows[500:540] = np.nan
    rows[300, 7], rows[200, 1], rows[610, 2] = np.inf, 1e30, -4e7
    values = trip(rows).values
    assert (np.isnan(values) == ~np.isfinite(rows)).all()
    assert values[200, 1] == np.float32(1e30) and values[610, 2] == -4e7
    values[200, 1] = values[610, 2] = np.nan
    assert error(values, clean) < 0.5


def test_large_levels_small_moves_and_channels_that_wake(trip, process):
    rows = process(3200)
    rows[:, 0] = 101325 + 50 * rows[:, 0]
    rows[:1000, 1], rows[:2000, 2] = 0, 7
    rows[1500:, 3] += 1e4 * rows[:, 3].std()
    assert (np.sqrt(((trip(rows).values - rows) ** 2).mean(0)) < 0.3 * rows.std(0)).all()


def test_a_frozen_model_still_follows_a_process_that_has_moved(trip, process):
    rows = process(1280)
    rows[960:, 4] += 100 * rows[:, 4].std()
    sent = trip(rows[:640])
    sent.add(rows[640:], learn=False)
    assert error(sent.values, rows) < 0.2


def test_the_papers_rule_and_a_new_model_on_a_live_stream(trip, process):
    rows = process(640)
    rows /= rows.std(0)
    sent = trip(rows[:320], pca=models.create(2, 10, paper=(0.95, 0.05, 0.005)))
    sent.pca = models.create(3, 10)
    sent.add(rows[320:])
    assert [block.scores.shape[1] for block in sent.blocks] == [2] * 10 + [3] * 10
    assert error(sent.values, rows) < 0.25


def test_missed_slots_are_reported_and_times_are_right(trip, process):
    sent = trip(process(4))
    sent.add(process(4), slot=2, gaps=((1, 1), (3, 2**33)))
    sent.add(process(4), slot=2**40)
    items = Decoder().feed(sent.wire)
    gaps = [(item.slot, item.rows, item.cause) for item in items if isinstance(item, Gap)]
    assert gaps == [(4, 2, "missed"), (7, 1, "missed"), (10, 2**33, "missed"), (11 + 2**33, 2**40, "missed")]
    block = [item for item in items if isinstance(item, Block)][1]
    assert block.slots.tolist() == [6, 8, 9, 10 + 2**33] and (block.times == block.slots / 2).all()


def test_the_monitors_score_keeps_its_side_of_one(trip, process):
    sent, scores = trip(process(4)), [0.0, 0.5, 1.0, 1.0001, 40.0, float("inf")]
    for score in scores:
        sent.add(process(4), score=score, state="alarm" if score > 1 else "watching")
    first, *blocks = sent.blocks
    assert first.score is None and first.state is None
    assert [block.score for block in blocks[:-1]] == pytest.approx(scores[:-1], rel=0.05)
    assert [(block.score > 1, block.state) for block in blocks] == [(False, "watching")] * 3 + [(True, "alarm")] * 3
