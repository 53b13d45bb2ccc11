from array import array

from planted import Planted, apart, listed, refusal

from isapca import ISAPCA, kernels

NAN, INF = float("nan"), float("inf")
FLOOR = 0.02  # twice the planted noise


def trained(width=9, k=3, blocks=12, **settings):
    source = Planted(width, k)
    return source, source.train(ISAPCA(k, **settings), blocks)


def test_it_finds_planted_groups_with_exact_zeros_elsewhere():
    source, pca = trained()
    assert source.error(pca) < FLOOR
    for components in pca.components_, pca.steady_components_:
        groups = sorted([i for i, x in enumerate(row) if x] for row in listed(components))
        assert groups == [[0, 3, 6], [1, 4, 7], [2, 5, 8]]
    assert 0.95 < sum(pca.explained_variance_ratio_) < 1.01
    assert all(0.7 < scale / gain < 1.3 for scale, gain in zip(pca.scale_, source.gains))


def test_signs_and_order_stay_put():
    source, pca = trained()
    before = listed(pca.components_)
    assert apart(source.train(pca, 10).components_, before) < 0.15


def test_dense_components_are_orthonormal_and_in_order_of_variance():
    pca = ISAPCA(2, sparsity=0, standardize=False, half_life=None)
    source = Planted(1, 1)
    for _ in range(320):
        a, b = 3 * source.uniform(), source.uniform()
        pca.partial_fit([0.6 * a + 0.8 * b + 50, 0.8 * a - 0.6 * b, 7])
    assert apart([[abs(x) for x in row] for row in listed(pca.components_)], [[0.6, 0.8, 0], [0.8, 0.6, 0]]) < 0.06
    assert apart(pca.scale_, [1, 1, 1]) < 1e-6 and apart(pca.mean_, [50, 0, 7]) < 0.4
    assert apart(pca.inverse_transform(pca.transform([52, 1, 7])), [[52, 1, 7]]) < 0.02


def test_how_rows_are_split_and_what_is_read_meanwhile_change_nothing():
    source = Planted(6, 2)
    # Made among the source's garbage, the rows would cut a board's whole heap into small pieces.
    rows = [array("f", range(6)) for _ in range(300)]
    for row in rows:
        row[:] = array("f", source.row())
    whole, pieces = ISAPCA(2).partial_fit(rows), ISAPCA(2)
    start = 0
    for count in (1, 2, 40, 0, 21, 97, 33, 106):
        pieces.partial_fit(rows[start : start + count])
        start += count
        assert len(pieces.transform(rows[0])) == 1
    assert pieces.n_samples_seen_ == whole.n_samples_seen_ == 300
    assert apart(pieces.components_, whole.components_) < 2e-3
    assert pieces.flush().n_samples_seen_ == 300 and not pieces.state()["pending"]


def test_the_quick_tracker_follows_a_change_of_structure():
    source, pca = trained(half_life=64)
    source.k = 2
    assert source.error(pca) > 5 * FLOOR
    assert source.error(source.train(pca, 16)) < FLOOR


def test_bad_readings_do_not_poison_the_model():
    for bad in (NAN, INF, -INF, 1e30, -3e38, 1000.0):
        source, pca = Planted(9, 3), ISAPCA(3)
        for block in range(20):
            rows = source.rows(32)
            if block in (0, 6):
                rows[0][1] = rows[31][5] = bad
            pca.partial_fit(rows)
        assert source.error(pca) < 1.5 * FLOOR, bad


def test_a_long_glitch_is_forgotten():
    for first in (0, 6):
        source, pca = Planted(6, 2), ISAPCA(2)
        for block in range(first + 24):
            rows = source.rows(32)
            for row in rows[: 9 if block == first else 0]:
                row[2] = 1e30
            pca.partial_fit(rows)
        assert source.error(pca) < 0.25 and pca.scale_[2] < 100, first


def test_a_channel_that_was_constant_or_missing_joins_in():
    for asleep in (0.0, 101325.0, NAN):
        source, pca = Planted(6, 2), ISAPCA(2, half_life=64)
        for _ in range(6):
            pca.partial_fit([[asleep] + row[1:] for row in source.rows(32)])
        source.gains[0] = 1e4
        assert source.error(source.train(pca, 24)) < (0.1 if asleep > 0 else FLOOR), asleep


def test_more_components_than_the_data_has():
    pca = ISAPCA(3, half_life=64)
    for _ in range(3):
        pca.partial_fit([[5, 0, -2, 1]] * 32)
    assert apart(pca.inverse_transform(pca.transform([5, 0, -2, 1])), [[5, 0, -2, 1]]) < 1e-4
    rows = [[i % 5, 2 * (i % 5), -2, 1] for i in range(160)]
    assert apart(pca.partial_fit(rows).inverse_transform(pca.transform(rows[:5])), rows[:5]) < 0.05
    source = Planted(4, 3, noise=0)
    source.gains = [1] * 4
    assert source.error(source.train(pca, 40)) < FLOOR


def test_a_small_movement_on_a_large_level():
    source, pca = Planted(1, 1), ISAPCA(1, half_life=None)
    rows = [[101325 + x, 3 * x] for x in [source.uniform() for _ in range(320)]]
    assert apart(pca.partial_fit(rows).inverse_transform(pca.transform(rows[:9])), rows[:9]) < 0.2
    assert abs(pca.mean_[0] - 101325 - sum(row[1] for row in rows) / 960) < 0.05


def test_as_many_components_as_channels():
    for width in (1, 2, 5):
        source = Planted(width, width)
        assert source.error(source.train(ISAPCA(width, sparsity=0), 3)) < 1e-4
        assert source.error(source.train(ISAPCA(width), 3)) < 1e-3


def test_blocks_of_one_row():
    source, pca = Planted(6, 2), ISAPCA(2, batch_size=1)
    for _ in range(250):
        pca.partial_fit(source.row())
    assert source.error(pca) < 1.5 * FLOOR


def test_weights_keep_many_like_channels_from_outvoting_a_few():
    source = Planted(1, 1)
    rows = [[a] * 8 + [b] * 2 for a, b in [(source.uniform(), source.uniform()) for _ in range(192)]]
    assert listed(ISAPCA(1).partial_fit(rows).components_)[0][0] != 0
    assert listed(ISAPCA(1, weights=[0.1] * 8 + [1, 1]).partial_fit(rows).components_)[0][:8] == [0] * 8


def test_wrong_settings_are_refused_by_value():
    for name, value in (("n_components", 0), ("n_components", 2.5), ("batch_size", "8"), ("half_life", -1)):
        message = refusal(ISAPCA, **{name: value})
        assert name in message and repr(value) in message
    assert "1.5" in refusal(ISAPCA, sparsity=1.5) and "'no'" in refusal(ISAPCA, standardize="no")
    assert "1.5" in refusal(ISAPCA.paper, alpha=1.5)
    pca = ISAPCA(5)
    assert "5" in refusal(pca.partial_fit, [1, 2, 3]) and pca.model is None and not pca.n_samples_seen_


def test_wrong_shapes_leave_the_model_as_it_was():
    source, pca = trained(blocks=2)
    source.error(pca)
    before = pca.state()
    assert "(2, 4)" in refusal(pca.partial_fit, [[1, 2, 3, 4]] * 2)
    assert refusal(pca.partial_fit, source.rows(40) + [[1, 2]])
    assert refusal(pca.partial_fit, [["x"] * 9]) and refusal(pca.partial_fit, None)
    assert "3 scores" in refusal(pca.inverse_transform, [1, 2]) and refusal(pca.transform, [1])
    assert all(str(value) == str(before[name]) for name, value in pca.state().items())


def test_a_restored_model_goes_on_as_the_original():
    for pca in ISAPCA(2), ISAPCA(2, sparsity=0, weights=[1, 1, 1, 0.5, 1, 1]), ISAPCA.paper(2):
        source = Planted(6, 2)
        copy = ISAPCA.from_state(source.train(pca, 6).partial_fit(source.rows(5)).state())
        assert copy.n_samples_seen_ == 197
        rows = source.rows(64)
        assert apart(copy.partial_fit(rows).components_, pca.partial_fit(rows).components_) < 5e-3
    state = pca.state()
    assert "99" in refusal(ISAPCA.from_state, dict(state, version=99))
    assert "moments" in refusal(ISAPCA.from_state, dict(state, moments=state["moments"][1:]))


def test_the_paper_rule_takes_the_printed_step():
    source, alpha, lam, eta = Planted(4, 2), 0.9, 0.5, 0.05
    source.gains = [1, 0.5, 1, 0.5]
    pca = source.train(ISAPCA.paper(2, alpha, lam, eta), 1)
    w, rows = listed(pca.components_), source.rows(16)
    mean = [alpha * m + (1 - alpha) * sum(column) / 16 for m, column in zip(pca.mean_, zip(*rows))]
    x = [[a - m for a, m in zip(row, mean)] for row in rows]
    y = [[sum(a * b for a, b in zip(row, vector)) for row in x] for vector in w]
    gram = [sum(a * b for a, b in zip(y[0], scores)) for scores in y]
    first = [
        w[0][i] + eta / 16 * (sum(s * row[i] for s, row in zip(y[0], x)) - gram[0] * w[0][i] - gram[1] * w[1][i])
        for i in range(4)
    ]
    first = [v - max(-lam * eta, min(lam * eta, v)) for v in first]
    length = sum(v * v for v in first) ** 0.5
    pca.partial_fit(rows)
    assert apart(listed(pca.components_)[0], [v / length for v in first]) < 2e-3
    assert apart(pca.mean_, mean) < 2e-3 and apart(pca.scale_, [1] * 4) < 1e-6


def test_long_updates_poll():
    kernel, calls = kernels.current(), []
    source, pca = trained(width=24, blocks=3)
    idle = kernel.poll
    kernels.set_poll(lambda: calls.append(1))
    try:
        pca.partial_fit([[100 * x for x in row] for row in source.rows(32)])  # every channel has to be rescaled
    finally:
        kernels.set_poll(idle)
    assert calls


def test_the_default_takes_fewer_than_four_channels():
    for width in 1, 3, 6:
        pca = Planted(width, 1).train(ISAPCA(), 2)
        assert pca.n_components == len(pca.components_) == min(width, 4)
        assert ISAPCA.from_state(pca.state()).n_components == min(width, 4)


def test_the_shares_of_the_variance_never_add_up_to_more_than_all_of_it():
    for sparsity in 0, 0.15, 0.9:
        source, pca = Planted(7, 2, noise=0.01), ISAPCA(4, sparsity=sparsity)
        for _ in range(8):
            assert 0.5 < sum(source.train(pca, 1).explained_variance_ratio_) <= 1


def test_scores_are_linear_however_far_out_a_reading_is():
    for standardize in True, False:
        pca = trained(width=6, k=2, blocks=4, standardize=standardize)[1]
        mean, step = list(pca.mean_), [0, 0, 0, 10, 100, 0]
        near = listed(pca.transform([m + s for m, s in zip(mean, step)]))[0]
        assert max(abs(z) for z in near) > 0.3
        for times in 30, -1000, 1e6:
            far = listed(pca.transform([m + times * s for m, s in zip(mean, step)]))[0]
            assert apart([z / times for z in far], near) < 0.01 * max(abs(z) for z in near)
        assert apart(pca.transform([NAN, INF] + mean[2:]), [[0, 0]]) < 0.01


def test_a_glitch_leaves_the_scale_alone_and_a_lasting_step_does_not():
    source, pca = trained(width=4, k=2, blocks=32)
    usual = pca.scale_[2]
    for code in 65535.0, -400.0, 1e30:
        for count in 5, 32, 11, 0:
            rows = source.rows(32)
            for row in rows[:count]:
                row[2] = code
            pca.partial_fit(rows)
    assert 0.8 < pca.flush().scale_[2] / usual < 1.25 and source.error(pca) < FLOOR
    for _ in range(16):
        pca.partial_fit([row[:2] + [row[2] + 100] + row[3:] for row in source.rows(32)])
    assert pca.flush().scale_[2] > 25 * usual


def test_the_value_that_a_sensor_gives_before_it_is_ready_is_dropped():
    for batch, count in (1, 1), (1, 6), (32, 40):
        source, pca = Planted(4, 2), ISAPCA(2, batch)
        for t in range(320):
            row = source.row()
            row[2] = 65535.0 if t < count else row[2]
            pca.partial_fit(row)
        assert pca.flush().scale_[2] < 2 and abs(pca.mean_[2] - 2) < 0.5, batch


def test_a_model_that_is_saved_after_every_block_still_learns():
    source, whole = trained(width=4, k=2, blocks=1)
    pieces = ISAPCA.from_state(whole.state())
    source.gains[1] *= 3
    for _ in range(12):
        rows = source.rows(32)
        pieces = ISAPCA.from_state(pieces.partial_fit(rows).state())
        whole.partial_fit(rows)
    assert apart(pieces.components_, whole.components_) < 0.01 and apart(pieces.scale_, whole.scale_) < 0.01


def test_an_excursion_that_comes_back_is_learned_but_not_lone_garbage():
    source, pca = trained(width=4, k=2, blocks=32)
    usual = list(pca.scale_)
    for block in range(12):
        rows = source.rows(32)
        rows[3][0], rows[20][0] = 1e20 * source.uniform(), 1e20 * source.uniform()
        for row in rows[8 : 11 if block % 6 == 0 else 8]:
            row[2] += 2000
        pca.partial_fit(rows)
    assert pca.flush().scale_[0] < 1.3 * usual[0] and pca.scale_[2] > 50 * usual[2]


def test_a_model_s_state_stays_as_it_was_while_the_model_learns_on():
    pca = trained()[1]
    state = pca.model.state()
    before = {name: list(values) for name, values in state.items() if isinstance(values, array)}
    pca.partial_fit([[1000.0 * (t % 5)] * 9 for t in range(256)])
    assert list(pca.model.state()["scale"]) != before["scale"]
    assert all(list(state[name]) == values for name, values in before.items())
