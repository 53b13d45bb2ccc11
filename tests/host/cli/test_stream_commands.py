"""`demo`, `stream`, `decode`, `loadings` and `push`, as users run them."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from isapca import ISAPCA
from isapca_host import Stream, connect, load_model, read_recording, save_model
from isapca_host.cli import main
from isapca_host.items import Block
from isapca_host.storage.recording import Recorder
from isapca_sim.board import VirtualBoard
from isapca_sim.datasets import open_dataset
from isapca_sim.plant import Plant

PATIENCE = 120
COMMAND = [sys.executable, "-c", "import sys; from isapca_host.cli import main; sys.exit(main())"]
NAMES = Plant().names
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and file size limits")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def isapca(capsys):
    """Runs a command in this process, and gives its stdout, or its stderr if it is to fail."""

    def run(*words, fails=False):
        code = main([*map(str, words)])
        out, err = capsys.readouterr()
        assert code == fails, err
        return err if fails else out

    return run


def process(*words, **options):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, timeout=PATIENCE, **options)


@contextmanager
def streaming(*words):
    """`isapca stream` as a process, from when it has recorded some rows to run.rec."""
    with subprocess.Popen([*COMMAND, "stream", *words, "--record", "run.rec"], stdout=subprocess.DEVNULL) as running:
        try:
            deadline = time.monotonic() + PATIENCE
            while not os.path.exists("run.rec") or os.path.getsize("run.rec") < 8 or len(slots("run.rec")) < 100:
                assert running.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            yield running
        finally:
            running.kill()


def slots(*paths):
    return [slot for item in read_recording(*paths) if isinstance(item, Block) for slot in item.slots]


def virtual(rows=None, name="pump", **config):
    return VirtualBoard.of(Plant(0, rows), config, name=name)


def test_the_demo_compresses_finds_the_groups_and_names_the_culprit(isapca, tmp_path):
    result = json.loads(isapca("demo", "--json", "--rows", 2200))
    assert result["rows"] == 2200
    assert result["bytes_per_row"] < result["raw_bytes_per_row"] / 5
    assert result["error"] < 0.5
    groups = [sorted(list(component["loadings"])[:3]) for component in result["model"]["components"]]
    assert ["vibration_x", "vibration_y", "vibration_z"] in groups
    [alarm] = result["alarms"]
    assert alarm["channel"] == result["fault"]["channel"]
    assert 0 <= alarm["row"] - result["fault"]["row"] < 50
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "k"), [("gas-sensor-drift/batch1.dat", 5), ("tep-braatz/d00_te.dat", 4)])
def test_real_data_over_a_pty_decodes_with_the_error_that_replay_reports(data, isapca, name, k):
    dataset = open_dataset([data / name])
    source = dataset.read().values

    def error(recording):
        isapca("decode", recording, "--out", "out.csv", "--force")
        decoded = pd.read_csv("out.csv")
        assert list(decoded) == ["time", *dataset.names]
        assert len(decoded) == len(source)
        return np.sqrt((((decoded[dataset.names].to_numpy() - source) / source.std(0)) ** 2).mean())

    with VirtualBoard.of(dataset, {"k": k}).serve(None) as port:
        streamed = process("stream", port, "--record", "live.rec")
        pulled = process("loadings", port, "--json")
    assert streamed.returncode == pulled.returncode == 0, streamed.stderr + pulled.stderr
    assert len(pd.read_csv(io.StringIO(streamed.stdout))) == len(source)
    loadings = json.loads(pulled.stdout)
    assert (loadings["channels"], len(loadings["components"])) == (dataset.names, k)
    reported = json.loads(isapca("replay", data / name, "-k", k, "--record", "replay.rec", "--json"))
    assert error("live.rec") == pytest.approx(error("replay.rec"), rel=0.05)
    assert error("live.rec") == pytest.approx(reported["error"], rel=0.05)


@posix
def test_other_commands_work_while_a_stream_runs_and_sigterm_finishes_its_files(isapca):
    with virtual().serve(20) as port, streaming(port, "--out", "out.parquet") as running:
        assert "vibration_x" in process("loadings", "--out", "model.json").stdout
        assert "frozen" in isapca("push", "model.json", "--frozen")
        isapca("set", "max_wait=1")
        isapca("accept")
        with connect(port) as board:
            assert board.info()["config"].items() >= {"frozen": True, "max_wait": 1}.items()
        running.terminate()
        assert running.wait(PATIENCE) == 0
    assert slots("run.rec") == list(range(len(pd.read_parquet("out.parquet"))))


@posix
def test_a_killed_stream_leaves_a_recording_and_the_next_one_gets_the_rest(isapca):
    with virtual().serve(50) as port:
        with streaming(port) as running:
            running.send_signal(signal.SIGKILL)
            running.wait(PATIENCE)
        isapca("stream", port, "--record", "rest.rec", "--rows", 500, "--duration", PATIENCE)
    both = slots("run.rec", "rest.rec")
    assert len(both) > len(slots("run.rec")) >= 100
    assert both == list(range(len(both)))


@posix
def test_a_full_disk_ends_the_stream_clearly_and_the_board_keeps_the_rest(isapca):
    limited = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); " + COMMAND[2]
    with virtual(2000).serve(None) as port:
        words = [sys.executable, "-B", "-c", limited, "stream", port, "--record", "run.rec"]
        failed = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE)
        isapca("stream", port, "--record", "rest.rec", "--duration", PATIENCE)
    assert failed.returncode == 1
    assert "cannot write run.rec" in failed.stderr and "Traceback" not in failed.stderr
    assert slots("run.rec")
    assert slots("run.rec", "rest.rec") == list(range(2000))


def test_a_stream_records_unless_told_not_to_and_says_where(tmp_path, capsys):
    for words, kept in (["--no-record"], 0), ([], 1):
        with virtual(100).serve(None) as port:
            assert main(["stream", port, *words]) == 0
        out, err = capsys.readouterr()
        assert [path.name in err for path in tmp_path.iterdir()] == [True] * kept
        assert out.splitlines()[0] == "time,z1,z2,z3,z4,model,error,gap,monitor,state,estimate"
        assert len(out.splitlines()) == 101


def test_several_boards_share_a_pipe_and_get_a_file_each(isapca):
    def stream(*words, fails=False):
        with virtual(100).serve(None) as one, virtual(70, "fan", k=2).serve(None) as two:
            return isapca("stream", one, two, "--no-record", *words, fails=fails)

    rows = [json.loads(line) for line in stream().splitlines()]
    assert sorted((row["board"], "z3" in row) for row in rows) == [("fan", False)] * 70 + [("pump", True)] * 100
    stream("--out", "out.csv", "--channels")
    assert (len(pd.read_csv("out-pump.csv")), list(pd.read_csv("out-fan.csv"))) == (100, ["time", *NAMES])
    assert "--force" in stream("--out", "out.csv", fails=True)


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """A recording with an alarm, whose fourth block was lost."""
    path = tmp_path_factory.mktemp("faulty") / "run.rec"
    frames = list(VirtualBoard.of(Plant(0, 3200, fault_at=2600), name="pump").frames())
    with Recorder(path) as recorder:
        recorder.write(b"".join(frames[:3] + frames[4:]))
    return path


def test_decode_marks_gaps_invents_no_row_and_keeps_the_evidence(isapca, faulty):
    words = "--out", "out.csv", "--quality", "--events", "events.csv", "--evidence", "exact.npz", "--json"
    totals = json.loads(isapca("decode", faulty, *words))
    rows, events, exact = pd.read_csv("out.csv"), pd.read_csv("events.csv"), np.load("exact.npz")
    assert len(rows) == totals["rows"] == 3200 - totals["missing_rows"]
    assert list(rows.index[rows.gap == 1]) == [96]
    assert rows.error.max() == pytest.approx(totals["worst_error"])
    assert list(events.kind).count("gap") == 1
    assert list(events.channel[events.kind == "alarm"]) == ["bearing_temp"]
    truth = Plant(0, 3200, fault_at=2600).read().astype(np.float32)
    np.testing.assert_array_equal(exact["values"], truth[np.rint(exact["time"] / Plant.period).astype(int)])


def test_decode_never_overwrites_unasked_and_a_failure_leaves_the_old_output(isapca, faulty, tmp_path):
    (tmp_path / "out.csv").write_text("mine")
    (tmp_path / "empty.rec").write_bytes(faulty.read_bytes()[:8])
    assert "--force" in isapca("decode", faulty, "--out", "out.csv", fails=True)
    assert "no rows" in isapca("decode", "empty.rec", "--out", "out.csv", "--force", fails=True)
    assert "twice" in isapca("decode", faulty, "--out", "out.csv", "--events", "out.csv", "--force", fails=True)
    assert (tmp_path / "out.csv").read_text() == "mine"


def test_decode_starts_another_file_for_another_board(isapca, faulty, tmp_path):
    (tmp_path / "in.csv").write_text(
        "time,=a,b\n" + "".join(f"2024-05-01 08:00:{s:02},{s % 7},{s % 5}\n" for s in range(50))
    )
    isapca("replay", "in.csv", "-k", 1, "--max-error", 0, "--record", "other.rec")
    isapca("decode", faulty, "other.rec", "--out", "out.csv")
    assert list(pd.read_csv("out.csv")) == ["time", *NAMES]
    assert (tmp_path / "out-in.csv").read_text().splitlines()[::50] == [
        "time,'=a,b",
        "2024-05-01T08:00:49.000000Z,0.0,4.0",
    ]


@pytest.fixture(scope="module")
def trained():
    return ISAPCA(3).partial_fit(Plant(1, 1000).read()[:, ::-1])


def test_a_model_file_gives_the_same_model_back(trained):
    save_model("model.json", trained, NAMES[::-1])
    model, rows = load_model("model.json"), Plant(2, 10).read()[:, ::-1]
    assert model.names == NAMES[::-1]
    np.testing.assert_allclose(model.pca.transform(rows), trained.transform(rows), atol=1e-5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "upgrade"),
        ({"format": "x"}, "not a model"),
        ({"names": ["a"]}, "damaged"),
        ({"state": 1}, "damaged"),
    ],
)
def test_a_bad_model_file_is_explained(isapca, trained, tmp_path, change, cause):
    save_model("model.json", trained, NAMES)
    (tmp_path / "bad.json").write_text(json.dumps(json.loads((tmp_path / "model.json").read_text()) | change))
    assert cause in isapca("loadings", "bad.json", fails=True)


def test_loadings_go_to_a_table_or_a_page(isapca, trained, tmp_path):
    save_model("model.json", trained, NAMES[::-1])
    isapca("loadings", "model.json", "--out", "table.csv")
    table = pd.read_csv("table.csv", index_col="channel")
    np.testing.assert_allclose(table.loc[NAMES[::-1], ["z1", "z2", "z3"]].T, trained.steady_components_, atol=1e-6)
    isapca("loadings", "model.json", "--against", "model.json", "--out", "page.html")
    assert "vibration_x" in (tmp_path / "page.html").read_text("utf-8")


def test_push_matches_channels_by_name_and_refuses_others(isapca, trained):
    save_model("model.json", trained, NAMES[::-1])
    save_model("other.json", trained, ["speed", *NAMES[1:]])
    save_model("metres.json", trained, NAMES[::-1], ["m"] * len(NAMES))
    with virtual().serve(20) as port, Stream(port) as stream:
        next(stream.blocks())
        assert "'speed'" in isapca("push", "other.json", port, fails=True)
        assert "'m'" in isapca("push", "metres.json", port, fails=True)
        isapca("push", "model.json", port, "--frozen")
        isapca("loadings", port, "--out", "back.json")
    np.testing.assert_allclose(load_model("back.json").pca.components_[:, ::-1], trained.components_, atol=1e-3)


def test_parquet_keeps_the_bound_when_it_is_set_midway(isapca):
    board = virtual()
    with board.serve(20) as port, Stream(port, record="run.rec") as stream:
        next(stream.blocks())
        isapca("set", "max_error=0.001")
        bounded = next(block for block in stream.blocks() if block.bounds is not None)
    isapca("decode", "run.rec", "--out", "out.parquet")
    np.testing.assert_array_equal(pd.read_parquet("out-2.parquet")[NAMES][: len(bounded.values)], bounded.values)


@posix
def test_the_table_after_a_killed_stream_goes_on_from_the_first_in_the_board_s_own_time(isapca):
    with virtual(name="pump").serve(50) as port:
        with streaming(port, "--out", "a.csv", "--board-time"):
            deadline = time.monotonic() + PATIENCE
            while not (os.path.exists("a.csv") and os.path.getsize("a.csv") > 20_000):
                assert time.monotonic() < deadline
                time.sleep(0.01)
        isapca("stream", port, "--no-record", "--rows", 3000, "--out", "b.csv", "--board-time")
    first, second = pd.read_csv(io.StringIO(Path("a.csv").read_text().rpartition("\n")[0])), pd.read_csv("b.csv")
    assert list(second.columns[-2:]) == ["boot", "board_time"] and not second.gap.any()
    rows = (pd.concat([first, second]).board_time / Plant().period).round()
    assert sorted(set(rows)) == list(range(int(rows.max()) + 1))


def test_rows_that_the_board_dropped_before_a_stream_are_its_first_gap(isapca, monkeypatch):
    monkeypatch.setattr("isapca.firmware.assembly.LARGEST", 4096)
    board = virtual(4000)
    with board.serve(1e6, socket=True) as port:
        deadline = time.monotonic() + PATIENCE
        while not board.ended:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        assert "before the oldest rows are dropped" in isapca("doctor", port)
        isapca("stream", port, "--record", "a.rec", "--out", "a.csv", "--events", "events.csv")
    table, totals = pd.read_csv("a.csv"), json.loads(isapca("decode", "a.rec", "--out", "b.csv", "--json"))
    assert table.gap.tolist() == [1] + [0] * (len(table) - 1) and totals["missing_rows"] == 4000 - len(table)
    assert f"Gap of {4000 - len(table):,} rows" in pd.read_csv("events.csv").text[0]
