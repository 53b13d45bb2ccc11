import json

import numpy as np
import pandas as pd
import pytest

from isapca_host import load_model, replay, tune
from isapca_host.cli import main
from isapca_host.configs.files import load_config


@pytest.fixture
def source(tmp_path, monkeypatch, process):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(process(700, 4), columns=["flow", "level", "a=b", "rpm"])
    frame.iloc[50:60, 1] = np.nan
    frame.to_csv("in.csv", index=False)
    return frame


def run(capsys, *words):
    code = main(list(words))
    printed = capsys.readouterr()
    return printed.err if code else printed.out


def test_the_report_matches_the_decoded_recording(source, capsys, tmp_path):
    report = json.loads(run(capsys, "replay", "in.csv", "--record", "r.rec", "--save-model", "m.json", "--json"))
    run(capsys, "decode", "r.rec", "--out", "out.csv")
    errors = pd.read_csv("out.csv")[source.columns] - source
    assert [channel["rms"] for channel in report["channels"]] == pytest.approx(
        np.sqrt((errors**2).mean()).tolist(), 1e-3
    )
    assert [channel["spread"] for channel in report["channels"]] == pytest.approx(source.std(ddof=0).tolist())
    assert [channel["missing"] for channel in report["channels"]] == [0, 10, 0, 0]
    assert 0 <= (tmp_path / "r.rec").stat().st_size - report["bytes"] < 20
    assert report["rows_per_second"] == pytest.approx(11520 * 700 / report["bytes"])
    assert load_model("m.json").pca.n_samples_seen_ == 700


def test_bounds_by_name_hold_in_the_decoded_file(source, capsys):
    printed = run(capsys, "replay", "in.csv", "--max-error", "0.001", "--max-error", "a=b=0.5", "--record", "r.rec")
    run(capsys, "decode", "r.rec", "--out", "out.csv")
    largest = abs(pd.read_csv("out.csv")[source.columns] - source).max().to_numpy()
    assert "Bound" in printed and (largest <= [0.001, 0.001, 0.5, 0.001]).all() and largest[2] > 0.4


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-k", "9"], "the 4 channels"),
        (["--rule", "paper", "--sparsity", "0"], "neither"),
        (["--half-life", "8h"], "needs a file with times"),
        (["--max-error", "FL*=1"], "'level' no bound"),
        (["--max-error", "0"], "finer than"),
        (["--max-error=-1"], "max_error"),
        (["--max-error", "lots"], "'lots'"),
        (["--max-error", "speed=1"], "'speed'"),
        (["--baud", "0"], "--baud"),
        (["--out", "in.csv"], "already exists"),
        (["--out", "in.csv", "--force"], "named twice"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_recording(source, capsys, tmp_path, words, cause):
    assert cause in run(capsys, "replay", "in.csv", "--record", "r.rec", *words)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


@pytest.mark.parametrize("command", ["replay", "monitor", "compare", "reduce"])
@pytest.mark.parametrize("span", ["-5h", "infh", "nan", "soon"])
def test_every_command_refuses_the_same_half_lives(command, span, capsys):
    with pytest.raises(SystemExit):
        main([command, "in.csv", f"--half-life={span}"])
    assert (
        f"--half-life: expected a number of rows, or a duration like 30s, 15min or 8h, not {span!r}"
        in capsys.readouterr().err
    )


def test_tune_takes_standard_input(source, capsys, monkeypatch):
    with open("in.csv") as file:
        monkeypatch.setattr("sys.stdin", file)
        assert json.loads(run(capsys, "replay", "-", "--tune", "-k", "2", "--json"))["rows"] == 700


def test_tune_writes_the_config_that_it_chose(source, capsys):
    report = json.loads(run(capsys, "replay", "in.csv", "--tune", "--half-life", "never", "--json"))
    config = load_config("tuned.toml")
    assert config["k"] == 2 and config["half_life"] == "never" and 4 <= len(report["tuning"]["trials"]) <= 5
    assert json.loads(run(capsys, "replay", "in.csv", "--config", "tuned.toml", "--json"))["bytes"] == report["bytes"]
    assert "chosen" in run(capsys, "replay", "in.csv", "--tune", "-k", "1", "--sparsity", "0")
    assert load_config("tuned.toml") == config


def test_tune_finds_the_number_of_causes(process):
    assert tune(process(1500, 16, 3), {"half_life": 256}, sparsity=0.2).config["k"] == 3


def test_a_frame_keeps_its_times_and_gaps(source):
    times = pd.date_range("2024-03-01", periods=700, freq="10s", tz="Europe/Paris")
    for frame in source.set_index(times), source.astype("Float64").assign(when=times):
        result = replay(frame, k=np.int64(2), half_life="1h", record="r.rec", force=True)
        assert (result.pca.half_life, result.channels[1].missing, len(result.channels)) == (360, 10, 4)
        assert main(["decode", "r.rec", "--out", "out.csv", "--force"]) == 0
        assert (pd.to_datetime(pd.read_csv("out.csv").time) == times).all()
    with pytest.raises(ValueError, match="'note' does not hold numbers"):
        replay(source.assign(note="fine"))
    with pytest.raises(ValueError, match="needs data with times"):
        replay(source, half_life="1h")
    assert replay(["in.csv", "in.csv"]).rows == 1400


def test_the_python_api_takes_frames_arrays_and_paths(source):
    results = [replay(data, k=2, rule="paper") for data in (source, source.to_numpy(), "in.csv")]
    assert [result.channels[0].name for result in results] == ["flow", "ch0", "flow"]
    assert [result.error for result in results] == pytest.approx([results[0].error] * 3, 0.01)
