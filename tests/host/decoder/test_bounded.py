import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isapca.wire import frames
from isapca_host import read_recording, replay
from isapca_host.cli import main
from isapca_host.decoder import Decoder
from isapca_host.decoder.frames import unstuff
from isapca_host.items import Block
from isapca_host.storage.recording import Recorder


def hostile(rng, count):
    """One channel: noise, walks, steps and tones at any level and size, with spikes and holes."""
    shapes = [
        rng.normal(size=count),
        rng.normal(size=count).cumsum(),
        np.zeros(count),
        (np.arange(count) > rng.integers(count)) * 1.0,
        (-1.0) ** np.arange(count),
        np.sin(np.arange(count) * rng.uniform(0, 3)),
        rng.standard_cauchy(count),
        rng.choice([-1, 1], count) * 2 ** rng.uniform(-10, 30, count),
    ]
    column = shapes[rng.integers(len(shapes))] * 10 ** rng.uniform(-3, 7) + rng.choice([0, 1, -101325, 2**24, 3e9])
    for odd in rng.choice([np.nan, np.inf, -np.inf, 3e38, -1e30, 1e-44, -0.0], rng.integers(4)):
        start = rng.integers(count)
        column[start : start + rng.choice([1, 2, 50])] = odd
    return column.round() if rng.random() < 0.3 else column


@settings(max_examples=250, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.integers(1, 5), st.sampled_from([1, 5, 32, 100]))
def test_the_bound_holds_on_hostile_signals(trip, seed, width, size):
    rng = np.random.default_rng(seed)
    rows = np.column_stack([hostile(rng, 150) for _ in range(width)])
    bounds = np.where(rng.random(width) < 0.2, 0, 10 ** rng.uniform(-4, 5, width))
    values, present = trip(rows, 1, bounds.tolist(), size).values, np.isfinite(rows)
    assert (np.isnan(values) == ~present).all()
    # The bound holds against the float64 source too, wherever float32 itself is that close to it.
    for source in rows.astype(np.float32).astype(float), rows:
        with np.errstate(invalid="ignore"):
            broken = (abs(values - source) > bounds) & (abs(rows.astype(np.float32) - source) <= bounds)
        assert not broken.any()


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.integers(1, 5), st.sampled_from([1, 5, 32, 100]), st.sampled_from([None, "auto"]))
def test_hostile_signals_always_decode_with_their_holes(trip, seed, width, size, max_error):
    rng = np.random.default_rng(seed)
    rows = np.column_stack([hostile(rng, 150) for _ in range(width)])
    values = trip(rows, int(rng.integers(width)) + 1, max_error, size).values
    assert (np.isfinite(values) == np.isfinite(rows)).all()


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(st.floats(width=32), min_size=1, max_size=40), st.sampled_from([0, 1e-30, 0.1, 1e30]))
def test_the_bound_holds_for_any_float32(trip, column, bound):
    rows = np.array(column)[:, None]
    values, present = trip(rows, 1, bound).values, np.isfinite(rows)
    assert (abs(values[present] - rows[present]) <= bound).all() and np.isnan(values[~present]).all()


def test_a_bound_of_zero_on_integers_is_lossless_and_small(trip):
    rows = np.random.default_rng(0).integers(-3, 4, (2000, 6)).cumsum(0) + np.array([0, 9, -500, 4e4, 1e6, 16e6])
    sent = trip(rows, 2, 0)
    assert (sent.values == rows).all() and len(sent.wire) * 8 < 3.7 * rows.size


def test_scores_help_where_channels_move_together_and_cost_nothing_elsewhere(trip):
    rng = np.random.default_rng(0)
    apart = rng.normal(size=(1024, 16))
    together = apart[:, :1] * np.tile([1, -1], 8) + 0.02 * rng.normal(size=apart.shape)
    entropy = apart.size * np.log2((2 * np.pi * np.e) ** 0.5 / 0.1) / 8
    assert len(trip(together, 1, 0.05).wire) < 0.55 * entropy < entropy < len(trip(apart, 1, 0.05).wire) < 1.1 * entropy


@pytest.mark.parametrize("size", [1, 32])
def test_auto_finds_each_channels_noise_under_a_trend(trip, size):
    noise, rng = np.array([0.01, 1, 300]), np.random.default_rng(0)
    rows = noise * (rng.normal(size=(2400, 3)) + 100 * np.sin(np.arange(2400) / 50)[:, None])
    blocks = trip(np.column_stack([rows, np.arange(2400) // 500 * 100]), 2, "auto", size).blocks
    assert blocks[-1].bounds[:3] == pytest.approx(noise, rel=0.4) and blocks[-1].bounds[3] < 0.1
    assert all(
        (abs(block.values[:, :3] - rows[block.slots].astype("f4")) <= block.bounds[:3]).all() for block in blocks
    )


def test_the_mode_can_change_on_a_live_stream(trip, process):
    rows = process(64)
    sent = trip(rows)
    sent.encoder.set_max_error(0.01)
    sent.add(rows)
    assert [block.bounds is None for block in sent.blocks] == [True, True, False, False]
    assert abs(sent.values[64:] - rows).max() <= 0.01


def test_a_bound_finer_than_float32_is_refused_with_the_reason():
    with pytest.raises(ValueError, match=r"finer than a board's float32.*'ch1'.*101325\.123"):
        replay([[1, 101325.123]] * 9, max_error=0.0001)


def test_sim_refuses_such_a_bound_too(tmp_path, capsys):
    (path := tmp_path / "meter.csv").write_text("a,count\n" + "".join(f"1,{123456789 + i}\n" for i in range(99)))
    assert main(["sim", str(path), "--max-error", "0.5"]) == 1
    assert "finer than a board's float32 can hold for 'count'" in capsys.readouterr().err


@pytest.mark.parametrize("max_error", [0.5, 0, [0.5, 0.5], "auto"])
def test_a_reading_that_outgrows_float32_gets_its_true_bound(trip, tmp_path, capsys, max_error):
    rows = np.arange(200.0)[:, None] + [0, 123_456_789]
    sent = trip(rows, 1, max_error)
    assert all((abs(block.values - rows[block.slots]) <= block.bounds).all() for block in sent.blocks)
    with Recorder(tmp_path / "run.rec") as recorder:
        recorder.write(sent.wire)
    assert main(["decode", str(tmp_path / "run.rec")]) == 0
    said = capsys.readouterr().err
    assert (said.count("is within 4 of the reading"), "every value" in said) == (
        max_error != "auto",
        max_error == "auto",
    )


def test_auto_loses_nothing_of_a_channel_without_noise(trip):
    time = np.arange(4000)
    whole = np.column_stack([1_234_567 + time, 1000 * time, 9_000_000 + time // 700, 1_234_567 + time // 3])
    sent = trip(whole, 1, "auto")
    assert (sent.values == whole).all() and len(sent.wire) < whole.size
    meter = (123_456.7 + 0.1 * time)[:, None]
    assert abs(trip(meter, 1, "auto").values - meter).max() < 0.05


def test_the_compiled_loops_give_the_same_bytes_and_values(trip, compile_loops):
    def everything():
        rng = np.random.default_rng(0)
        for size in [1, 5, 32, 100] * 8:
            rows = np.column_stack([hostile(rng, 150) for _ in range(6)])
            sent = trip(rows, 2, np.where(rng.random(6) < 0.2, 0, 10 ** rng.uniform(-4, 5, 6)).tolist(), size)
            yield sent.wire, sent.values.tobytes()
        released = read_recording(Path(__file__).parents[2] / "released/0.1.0/bounded.rec")
        yield [item.values.tobytes() for item in released if isinstance(item, Block)]

    plain = list(everything())
    compile_loops()
    assert list(everything()) == plain


def test_the_compiled_reader_survives_damage_with_a_good_crc(trip, process, compile_loops):
    schema, key = trip(process(32), 2, 0.01).frames
    body, rng, decoded = unstuff(key.strip(b"\0"))[:-4], random.Random(0), 0
    compile_loops()
    for _ in range(500):
        at = rng.randrange(8, len(body))
        spoilt = body[:at] + rng.choice([b"", b"\xff" * 40, rng.randbytes(1) + body[at + 1 :], rng.randbytes(2000)])
        decoded += any(isinstance(item, Block) for item in Decoder().feed(schema + frames.pack(spoilt)))
    assert 0 < decoded < 500


def test_a_small_file_does_not_load_the_compiler():
    program = (
        "import sys, numpy, isapca_host; isapca_host.replay(numpy.ones((2000, 8)), max_error=1); print(*sys.modules)"
    )
    assert "numba" not in subprocess.check_output([sys.executable, "-c", program], text=True).split()
