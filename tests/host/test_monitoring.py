import json
import re

import numpy as np
import pandas as pd
import pytest

from isapca import ISAPCA
from isapca.monitor import Monitor
from isapca_host.cli import main
from isapca_host.monitoring import Scorecard, faulty, judge, train, whole_blocks
from isapca_sim.datasets import Chunk, open_dataset

NAMES = ["flow", "=pressure", "current", "temp", "speed", "level"]


def process(rows, seed=0):
    rng = np.random.default_rng(seed)
    return (np.repeat(rng.normal(size=(rows, 2)), 3, axis=1) + 0.2 * rng.normal(size=(rows, 6)) + 10) * [
        1,
        9,
        1,
        5,
        50,
        1,
    ]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(process(600, 1), columns=NAMES).to_csv("normal.csv", index=False)
    frame = pd.DataFrame(process(2003), pd.date_range("2024-05-01", periods=2003, freq="min", name="time"), NAMES)
    frame["label"] = (np.arange(2003) >= 1500) & (np.arange(2003) < 1700)
    frame.loc[frame.label, "=pressure"] += 30
    frame[["label", *NAMES[::-1]]].to_csv("run.csv")


def command(capsys, *words):
    assert main(["monitor", "run.csv", "--json", *words]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("words", "watched"),
    [
        ([], 2003 - 1024),
        (["--commission", "8h"], 2003 - 480),
        (["--train", "normal.csv"], 2003),
        (["--train", "normal.csv", "--train-from", "100", "--train-until", "500"], 2003),
        (["--train-from", "2024-05-01T01:00", "--train-until", "2024-05-01T10:01"], 2003 - 601),
    ],
)
def test_each_way_of_learning_finds_and_names_the_fault(files, capsys, words, watched):
    result = command(capsys, "--out", "out.csv", "--statistics", *words)
    assert (result["rows"], result["watched_rows"], result["alarms"]) == (2003, watched, 1)
    (alarm,) = [event for event in result["events"] if event["kind"] == "alarm"]
    assert alarm["channels"][0] == "=pressure" and 1500 < alarm["row"] < 1530
    assert pd.Timestamp(alarm["time"]) == pd.Timestamp("2024-05-01T00:00Z") + pd.Timedelta(minutes=alarm["row"])
    assert result["labels"]["faults_caught"] == 1 and result["labels"]["mean_delay_rows"] == alarm["row"] - 1500
    assert result["labels"]["f1"] > 0.85
    out = pd.read_csv("out.csv")
    assert list(out) == ["time", "score", "alarm", "channel", "t2", "spe"] and len(out) == 2003
    assert (out.alarm == (out.score > 1)).all() and set(out.channel[out.alarm == 1]) == {"'=pressure"}
    assert out.spe[1500:1700].mean() > 10 * out.spe[1100:1500].mean()


def test_events_are_printed_in_words(files, capsys):
    assert main(["monitor", "run.csv"]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"Alarm on =pressure: .*It reads 1\d\d(\.\d)?, expected \d+(\.\d)? to \d+", printed)
    assert re.search(r"would now be caught:\n  level: [\d.]+\n  speed: \d+\n", printed)
    assert "Back to normal" in printed and "faults caught 1 of 1" in printed


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["-k", "7"], "not 7"),
        (["--out", "normal.csv"], "--force"),
        (["--out", "run.csv", "--force"], "named twice"),
        (["--train-until", "2024-05-01T01:00"], "at least 128"),
        (["--train-until", "noon"], "'noon'"),
        (["--train-from", "2024-05-01"], "--train-until"),
        (["--run-channel", "rpm"], "'rpm'"),
        (["--settle", "5"], "--run-channel"),
        (["--half-life", "never"], "--learning frozen"),
        (["--statistics"], "needs --out"),
        (["--commission", "300", "--train-until", "300"], "give one of them"),
        (["--run-channel", "*"], "takes one channel"),
        (["--sensitivity", "nan"], "sensitivity"),
        (["--commission", "5000"], "too short to be watched"),
        (["--train-until", "2025-01-01"], "no rows are left"),
        (["--run-channel", "flow", "--run-above", "99"], "was not over 99"),
        (["--high", "rpm=3"], "'rpm'"),
        (["--high", "flow=nan"], "high limit of 'flow'"),
        (["--high", "flow=1", "--low", "flow=2"], "under its high limit"),
    ],
)
def test_mistakes_are_named(files, capsys, words, complaint):
    assert main(["monitor", "run.csv", *words]) == 1
    assert complaint in capsys.readouterr().err


def test_plain_limits_alarm_on_each_row_beyond_them(files, capsys):
    command(capsys, "--high", "=pressure=125", "--low", "flow=7", "--out", "out.csv")
    frame, out = pd.read_csv("run.csv"), pd.read_csv("out.csv")
    beyond = (frame["=pressure"] > 125) | (frame.flow < 7)
    assert beyond[:1024].any() and (out.alarm[:1024] == beyond[:1024]).all() and out.alarm[beyond].all()


def test_a_dead_sensor_and_a_stuck_one_are_printed(tmp_path, capsys):
    rows = process(2000)
    rows[1200:, 0], rows[1400:, 4] = np.nan, 500
    pd.DataFrame(rows, columns=NAMES).to_csv(tmp_path / "in.csv", index=False)
    assert main(["monitor", str(tmp_path / "in.csv")]) == 0
    printed = capsys.readouterr().out
    assert "Dead sensor: flow" in printed and "speed stays at 500" in printed and "flow: not watched now" in printed


def test_a_monitor_and_a_model_are_saved_and_loaded_with_a_call_each(tmp_path):
    rows, later = process(1504), process(320, 1) + 2 * np.eye(6)[2]
    monitor, pca, twin = Monitor(6), ISAPCA(2).partial_fit(rows), Monitor(6)
    monitor.update(rows)
    for _ in range(2):
        monitor.save(tmp_path / "monitor.bin")
    pca.save(tmp_path / "model.bin")
    twin.load(tmp_path / "monitor.bin")
    np.testing.assert_allclose(judge(twin, later).score[3:], judge(monitor, later).score[3:], rtol=1e-3)
    assert twin.blamed() == ["ch2"]
    np.testing.assert_allclose(ISAPCA.load(tmp_path / "model.bin").transform(later), pca.transform(later), atol=1e-4)
    with pytest.raises(ValueError, match="holds no saved monitor"):
        twin.load(tmp_path / "model.bin")


def pump(speeds, rng):
    """Flow, head, current, speed and vibration by the affinity laws, with 0.5% noise."""
    rows = np.stack([50 * speeds, 4 * speeds**2, 2 + 10 * speeds**3, 1500 * speeds, 0.5 + 2 * speeds**1.5], 1)
    return rows + 0.005 * rows.max(0) * rng.normal(size=rows.shape)


@pytest.mark.parametrize("dwell", [150, 400, 2000])
def test_a_pump_with_three_speeds_is_quiet_and_its_loss_of_flow_is_named(dwell):
    rows = pump(np.resize(np.repeat([0.8, 1, 0.6], dwell), 8000 + 8 * dwell), np.random.default_rng(dwell))
    rows[-600:, 0] *= 0.9
    verdicts = judge(Monitor(5), rows)
    assert not verdicts.alarm[len(rows) // 2 : -600].any() and (verdicts.channel[-500:] == "ch0").mean() > 0.8


@pytest.mark.parametrize(("running", "stopped"), [(12, 12), (300, 900), (100, 2900), (9000, 9000)])
def test_starts_and_stops_are_learned_with_no_run_channel(running, stopped):
    speeds = np.resize(np.repeat([0.0, 1], [stopped, running]), 6000 + 12 * (running + stopped))
    rows = pump(speeds, np.random.default_rng(0))
    rows[-150:, 4] += 6
    verdicts = judge(Monitor(5), rows)
    assert not verdicts.alarm[len(rows) * 3 // 4 : -150].any() and (verdicts.channel[-120:] == "ch4").all()


@pytest.mark.parametrize("rows_a_day", [24, 1440, 20_000])
def test_a_daily_cycle_is_quiet_from_its_second_day_and_a_warm_room_is_not(rows_a_day):
    days = np.arange(3000 + 3 * rows_a_day) / rows_a_day
    rows = np.sin(2 * np.pi * days[:, None] + [0, 0.3, 2, 3]) + np.random.default_rng(0).normal(
        20, 0.05, (len(days), 4)
    )
    rows[-300:, 1] += 5
    verdicts = judge(Monitor(4), rows)
    assert not verdicts.alarm[1024 + rows_a_day : -300].any() and (verdicts.channel[-280:] == "ch1").all()


def test_a_score_does_not_depend_on_later_rows():
    rows = process(320)
    rows[100:, 0] += 3
    whole = judge(train(Monitor(6), process(600, 1)), rows).score
    for end in 101, 110, 127, 170:
        np.testing.assert_allclose(judge(train(Monitor(6), process(600, 1)), rows[:end]).score, whole[:end], rtol=1e-4)


def test_chunks_are_cut_at_whole_blocks():
    rows = np.arange(200.0)
    chunks = list(whole_blocks(Chunk(part[:, None], part) for part in np.split(rows, [5, 9, 75, 139])))
    assert [len(chunk.values) for chunk in chunks] == [64, 64, 64, 8]
    assert (np.concatenate([chunk.times for chunk in chunks]) == rows).all()


def test_the_scorecard_follows_faults_across_chunks():
    fault = faulty(np.array(["ok", "leak", "leak", "leak", "Normal", "", "jam", "0"], object))
    alarm, card = np.array([0, 0, 0, 1, 1, 0, 0, 0], bool), Scorecard()
    for span in slice(2), slice(2, 2), slice(2, 8):
        card.add(alarm[span], fault[span])
    assert list(card.figures().values()) == [2, 1, 2, 1 / 4, 1 / 4, 1 / 3]


def test_a_healthy_pump_is_quiet_and_a_step_is_held_and_named(data):
    rows = open_dataset(data / "skab/anomaly-free/anomaly-free.csv").read().values
    assert judge(Monitor(8), rows).alarm[1024:].mean() < 0.01
    rows[6000:, 5] += 4 * rows[:, 5].std()
    assert (judge(Monitor(8), rows).channel[6030:6600] == "ch5").all()


def test_a_channel_that_float32_cannot_follow_is_named(tmp_path, capsys):
    np.save(tmp_path / "in.npy", np.random.default_rng(0).normal(size=(100, 3)) * [1, 1, 0] + [1e5, 1e9, 1e9])
    assert main(["monitor", str(tmp_path / "in.npy")]) == 1
    assert [line[:5] for line in capsys.readouterr().err.splitlines() if "float32" in line] == ["'ch1'"]


def test_a_word_among_zeros_labels_a_fault(tmp_path):
    (tmp_path / "in.csv").write_text("a,label\n" + "1,0\n" * 60 + "2,leak\n3,\n")
    assert faulty(open_dataset(tmp_path / "in.csv").read().labels).tolist() == [False] * 60 + [True, False]


def test_only_the_training_file_is_transposed(tmp_path, capsys):
    np.savetxt(tmp_path / "normal.dat", process(300).T)
    np.savetxt(tmp_path / "run.dat", process(400, 1))
    words = ["monitor", str(tmp_path / "run.dat"), "--train", str(tmp_path / "normal.dat")]
    assert main([*words, "--transpose"]) == 1 and "400 unnamed columns" in capsys.readouterr().err
    assert main([*words, "--train-transpose"]) == 0 and "Watched 400 of 400" in capsys.readouterr().out


@pytest.mark.parametrize("words", [["monitor", "--out", "out.csv"], ["replay", "--record", "out.rec"]])
def test_a_late_bad_line_leaves_no_half_output(tmp_path, monkeypatch, capsys, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("isapca_sim.datasets.table.CHUNK_CHARACTERS", 2000)
    (tmp_path / "in.csv").write_text("a,b\n" + "1,2\n3,5\n" * 2000 + "1,2,3\n1,2\n")
    assert main([*words, "in.csv"]) == 1 and "line 4002" in capsys.readouterr().err
    assert main([*words, "in.csv", "--skip-bad-lines"]) == 0
