import numpy as np
import pytest

from isapca_host.views.history import History


def fill(history, times, values, broken=None):
    broken = np.zeros(len(times), bool) if broken is None else broken
    for at in range(0, len(times), 500):
        part = slice(at, at + 500)
        history.add(times[part], values[part], broken[part])
    return history.all()


@pytest.mark.parametrize("even", [False, True])
def test_a_million_rows_keep_every_spike_and_gap_in_bounded_room(even):
    random = np.random.default_rng(0)
    times = 1.8e9 + 0.01 * np.arange(1_000_000)
    values = random.normal(size=(len(times), 2)).astype(np.float32)
    spikes, gaps = random.choice(len(times), (2, 20), replace=False)
    values[spikes, 0], values[spikes, 1] = 50, -50
    broken = np.zeros(len(times), bool)
    broken[gaps] = True
    kept = fill(History(4096, even), times, values, broken)
    assert len(kept.first) <= 2 * 4096
    drawn = kept.at_most(1000)
    assert 250 < len(drawn.first) <= 1000

    def holding(rows):
        return set(np.searchsorted(drawn.first, times[rows], "right") - 1)

    assert set(np.flatnonzero(drawn.high[:, 0] == 50)) == holding(spikes)
    assert set(np.flatnonzero(drawn.low[:, 1] == -50)) == holding(spikes)
    assert set(np.flatnonzero(drawn.broken)) == holding(gaps)
    assert (drawn.first[0], drawn.last[-1]) == (times[0], times[-1])


def test_the_newest_rows_stay_as_they_came():
    values = np.random.default_rng(1).normal(size=(100_000, 1))
    kept = fill(History(4096), 0.01 * np.arange(len(values)), values)
    assert (kept.low[-200:] == values[-200:]).all() and (kept.high[-200:] == values[-200:]).all()


def test_the_rows_around_the_latest_pinned_moments_outlive_the_thinning():
    history, rows = History(1000), np.arange(100_000.0)
    for part in np.split(rows, 1000):
        if part[0] % 1000 == 500:
            history.pin()
        history.add(part, np.tile(part[:, None], 50), np.zeros(100, bool))
    spans = history.close_ups()
    assert 5 < len(spans) < 20 and spans[-1] == (99_200, 99_799)
    start, end = spans[0]
    assert history.between(start, end).low[:, 0].tolist() == list(range(int(start), int(end) + 1))
    assert len(history.between(start - 1, end).first) < 100


def test_missing_values_stay_missing_and_hide_nothing():
    values = np.full((20_000, 1), np.nan)
    values[15_001] = 7
    kept = fill(History(100, even=True), np.arange(20_000.0), values)
    assert kept.high[np.isfinite(kept.high)].tolist() == [7]


def test_a_month_between_two_runs_costs_them_no_detail():
    times = np.r_[np.arange(50_000), 3e8 + np.arange(50_000)] * 0.01
    kept = fill(History(1000, even=True), times, np.zeros((len(times), 1)))
    assert (kept.last - kept.first).max() < 2.1


def test_rows_out_of_order_are_drawn_at_their_own_times():
    times = np.r_[np.arange(100.0, 200), np.arange(100.0)]
    kept = fill(History(1000), times, times[:, None])
    assert kept.first.tolist() == kept.low[:, 0].tolist() == list(range(200))


@pytest.mark.parametrize("even", [False, True])
def test_a_clock_that_stands_still_is_bounded_too(even):
    kept = fill(History(100, even), np.zeros(5000), np.arange(5000.0)[:, None])
    assert len(kept.first) <= 200 and kept.high.max() == 4999
