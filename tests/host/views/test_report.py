import json
import re

import numpy as np
import pytest

from isapca_host.cli import main
from isapca_host.decoder import Decoder
from isapca_host.storage.recording import Recorder
from isapca_host.storage.timeline import Clock
from isapca_sim.board import VirtualBoard
from isapca_sim.plant import Plant


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def record(path, name="pump", start=1.8e9, rows=320):
    with Recorder(path) as recorder:
        recorder.times(start + np.arange(rows), dated=True)
        for wire in VirtualBoard.of(Plant(rows=rows), name=name).frames():
            recorder.write(wire)


def boards(path):
    data = re.search(r'id="data">(.*?)</script>', path.read_text(encoding="utf-8"))[1]
    return {board["name"]: board for board in json.loads(data)["boards"]}


def test_parts_join_up_in_any_order_and_other_boards_and_runs_stay_apart(folder):
    record("late.rec", start=1.8e9 + 320)
    record("early.rec")
    record("overlap.rec", start=1.8e9 + 500)
    record("fan.rec", name="fan")
    assert main(["report", "late.rec", "early.rec", "overlap.rec", "fan.rec", "--out", "all.html"]) == 0
    found = boards(folder / "all.html")
    assert {name: board["rows"] for name, board in found.items()} == {
        "pump": 640,
        "pump (overlap.rec)": 320,
        "fan": 320,
    }
    assert found["pump"]["rowsPerSecond"] == 1
    assert found["pump"]["bytesPerRow"] == pytest.approx((folder / "early.rec").stat().st_size / 320, rel=0.15)


def test_rows_that_a_board_sent_to_two_live_recordings_count_once(folder):
    wire = b"".join(VirtualBoard.of(Plant(rows=640), name="pump").frames())
    clock = Clock(Decoder().feed(wire)[0].boot, 0, 1, 1.8e9, 1.8e9)
    for name, part in [("first.rec", wire[: len(wire) // 2]), ("second.rec", wire)]:
        with Recorder(name) as recorder:
            recorder.clock(clock)
            recorder.write(part)
    assert main(["report", "first.rec", "second.rec"]) == 0
    assert {name: board["rows"] for name, board in boards(folder / "first.html").items()} == {"pump": 640}


def test_no_file_is_overwritten_unasked(folder, capsys):
    record("run.rec")
    (folder / "run.html").write_text("mine")
    assert main(["report", "run.rec"]) == 1 and "--force" in capsys.readouterr().err
    assert main(["report", "run.rec", "--out", "run.rec", "--force"]) == 1
    assert (folder / "run.html").read_text() == "mine"
    assert main(["report", "run.rec", "--force"]) == 0 and boards(folder / "run.html")["pump"]["rows"] == 320


def test_a_recording_cut_short_reports_what_it_holds(folder):
    record("run.rec")
    (folder / "cut.rec").write_bytes((folder / "run.rec").read_bytes()[:-5])
    assert main(["report", "cut.rec"]) == 0 and boards(folder / "cut.html")["pump"]["rows"] == 288


def test_files_with_nothing_to_show_are_named_and_leave_no_page(folder, capsys):
    Recorder("empty.rec").close()
    (folder / "table.csv").write_text("a,b\n1,2\n")
    for name, cause in [("empty.rec", "holds no rows"), ("table.csv", "not a recording"), ("absent.rec", "no such")]:
        assert main(["report", name]) == 1
        message = capsys.readouterr().err
        assert name in message and cause in message
    assert not list(folder.glob("*.html"))
