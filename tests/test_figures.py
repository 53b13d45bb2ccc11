"""The README's figures, measured again and held against its own text.

The numbers of channels are in runtimes/test_wide_emulated.py. The speed on a laptop has no test, since none is timed.
The emulator counts cycles, so its speeds are the same on any machine.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.decomposition import IncrementalPCA

from isapca.firmware import settings
from isapca_host import replay
from isapca_host.decoder import Decoder
from isapca_host.items import Event
from isapca_host.provision import benching
from isapca_sim import Plant, VirtualBoard
from tools import device_suite, runtimes, streams
from tools.benchmarks import compression, estimator, faults, monitor, rates
from tools.emulator import IMAGES, Emulator

MICROPYTHON = [image for image in IMAGES if not Emulator(image).circuitpython]


def geometric_mean(figures):
    return np.exp(np.log(figures).mean())


@pytest.fixture(scope="module")
def eight(data):
    """Each stream's rows, the same standardised, its k, and IncrementalPCA's error on it."""
    loaded = [(streams.load(data, name)[0], *compression.standardised(data, name)) for name in streams.NAMES]
    assert len(loaded) == 8
    return [(rows, scaled, k, streams.unseen_error(scaled, IncrementalPCA(k))) for rows, scaled, k in loaded]


def test_scores_are_small_keep_the_variance_and_give_no_wild_estimate(eight, claimed):
    sizes, gains, errors, kept = [], [], [], []
    for rows, scaled, k, peer in eight:
        result, blocks = compression.decoded_blocks(rows, k=k)
        scores, values = (np.vstack([getattr(block, part) for block in blocks]) for part in ("scores", "values"))
        off, late = (values - rows) / rows.std(0), slice(len(rows) // 4, None)
        assert abs(off).max() < 8 and not (values < 0)[:, rows.min(0) >= 0].any()
        sizes.append(result.bytes_per_row)
        gains.append(4 * k / result.bytes_per_row)
        errors.append(np.mean(off[streams.WARM_UP :] ** 2) / peer)
        kept.append(streams.variance_kept(scores[late], scaled[late]))
    assert geometric_mean(sizes) <= claimed("# bytes a row").high
    assert geometric_mean(gains) >= claimed("# times smaller than float32 scores").figure
    assert geometric_mean(errors) <= claimed("at # of the squared error").high
    assert geometric_mean(kept) >= claimed("keep # of the variance").low and min(kept) > 0.6


def test_bounded_mode_beats_delta_rice(eight, claimed, compile_loops):
    compile_loops()  # which give the plain loops' bytes, in a fraction of their time
    gains = []
    for _, scaled, k, _ in eight:
        for bound in 0.1, 0.3:
            result = replay(scaled, k=k, max_error=bound)
            assert max(channel.largest for channel in result.channels) <= bound
            gains.append(compression.delta_rice(scaled, bound) / result.bytes)
    assert geometric_mean(gains) >= claimed("# times smaller than delta+Rice").low


def test_the_quick_tracker_beats_incremental_pca_on_every_stream_with_sparse_loadings(eight, claimed):
    ratios, zeros = [], []
    for rows, _, k, peer in eight:
        tracker = estimator.Watched(k)
        ratios.append(streams.unseen_error(rows, tracker) / peer)
        zeros.append(np.mean(tracker.zeros))
    assert max(ratios) < 1 and geometric_mean(ratios) <= claimed("# of IncrementalPCA's squared error").high
    assert 100 * np.mean(zeros) >= claimed("#% of loadings").low


def test_the_monitor_is_quieter_than_plain_limits_and_catches_what_they_miss(data, claimed):
    def figures(blame):
        for rows in monitor.healthy(data, False).values():
            usual = blame(rows)
            caught = [faults.caught(blame, rows, usual, kind, seeds=1) for kind in ("noise", "apart")]
            yield faults.nuisance(usual)[1], *caught

    ours, plain = (np.nanmean([*figures(method(None))], axis=0) for method in (monitor.monitored, faults.plain_limits))
    assert plain[0] / ours[0] >= claimed("plain limits at four standard deviations raise over # times").figure
    assert ours[1] > 0.9 and ours[2] > 0.4 and max(plain[1:]) < 0.1


def test_all_21_tennessee_eastman_faults(data, claimed):
    normal, runs = monitor.tennessee_runs(data)
    ours, classic = (np.array([*map(method(normal, 11), runs)]) >= 0 for method in (monitor.monitored, faults.classic))
    faulty = np.s_[1:, monitor.FAULT_ROW :]
    assert len(ours[faulty]) == 21 and 100 * ours[faulty].mean() >= claimed("detects #% of Tennessee").low
    assert 100 * classic[faulty].mean() <= claimed("T2 with SPE #%").high
    assert ours[0].mean() < 0.02 and ours[:, : monitor.FAULT_ROW].mean() < 0.02


def test_commissioning_takes_about_a_minute(claimed):
    board = VirtualBoard.of(Plant(0, 1200))
    done = next(item for item in Decoder().feed(b"".join(board.frames())) if isinstance(item, Event))
    assert done.kind == "commissioned" and done.slot + 1 == claimed("its first # rows, about a minute").figure
    assert 45 < (done.slot + 1) / settings.resolve({})["rate"] < 75


@pytest.mark.parametrize("image", MICROPYTHON)
def test_the_speed_on_an_rp2040(image, claimed):
    with runtimes.session(image) as execute:
        paper = Path(rates.__file__).with_name("algorithm_1.py").read_text() + "print(microseconds_per_row(52, 4))"
        baseline = int(execute(paper)) if "arrays" in device_suite.kernel_sets(execute) else None
        times = json.loads(execute(benching.program(52, 4, "integers") + "\nimport json\nprint(json.dumps(result))"))
    slack = 0.95  # times move by as much with the heap's layout
    if baseline:
        assert baseline / times["learn"] >= slack * claimed("it is # times as fast as the paper's").low
    else:
        assert 1e6 / times["all"] >= slack * claimed("about # such rows a second").figure


@pytest.mark.parametrize("image", MICROPYTHON)
def test_no_row_is_missed_at_the_highest_rate(image, claimed):
    assert rates.misses(image, 7, claimed("gaps above # rows a second").figure, 1000)[1] == 0
