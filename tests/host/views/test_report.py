import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from isapca.firmware import assembly
from isapca_host import Board
from isapca_host.cli import main
from isapca_host.decoder import Decoder
from isapca_host.storage.recording import MARK, Recorder
from isapca_host.storage.rotation import RotatingRecorder, Rotation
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


def streamed(path, boot, start, name="pump", chip=None, rows=640, rotation=None):
    """One start of a board, as a stream records it."""
    board = VirtualBoard.of(Plant(boot, rows), {"batch_size": 4, "monitor": {"enabled": False}})
    sent, sampler = [], board._open_sampler(board.settings)
    pipeline = assembly.build(board.settings, sampler, sent.append, name, boot)
    pipeline.encoder.about.update({"id": chip} if chip else {})
    while block := sampler.take():
        pipeline.process(block)
    recorder = RotatingRecorder(Path(path), rotation, bool) if rotation else Recorder(path)
    with closing(recorder):
        recorder.clock(Clock(boot, 0, 1, start, start))
        recorder.write(b"".join(sent))


def reported(*recordings):
    """Each board's rows, lost frames and events."""
    assert main(["report", *map(str, recordings), "--out", "all.html", "--force"]) == 0
    data = json.loads(re.search(r'id="data">(.*?)</script>', Path("all.html").read_text(encoding="utf-8"))[1])
    return {
        board["name"]: (board["rows"], board["lostFrames"], [event["text"] for event in one["view"]["events"]])
        for board, one in zip(data["boards"], data["views"], strict=True)
    }


@pytest.mark.parametrize(("chips", "labels"), [("ab", ["pump-a", "pump-b"]), ([None] * 2, ["run-pump", "run-pump-2"])])
def test_two_boards_of_one_name_stay_whole_and_apart(folder, chips, labels):
    for boot, (path, chip) in enumerate(zip(["run-pump.rec", "run-pump-2.rec"], chips, strict=True), 1):
        streamed(path, boot, 1.8e9 + boot, chip=chip, rows=960, rotation=Rotation(bytes=100))
    parts = sorted(folder.glob("run-*.rec"), reverse=True)
    assert len(parts) >= 6
    assert reported(*parts) == dict.fromkeys(labels, (960, 0, []))


def test_a_named_board_gives_its_chip_s_id_and_its_speed():
    with VirtualBoard.of(Plant(rows=64), {"name": "pump"}, name="e6614c31").serve(50) as port, Board(port) as board:
        schema = next(board.blocks()).schema
    assert (schema.board, schema.id, schema.speed) == ("pump", "e6614c31", 50)


def test_a_board_s_starts_join_up_and_another_chip_in_its_place_does_not():
    for day, chip in enumerate("aab", 1):
        streamed(f"{day}.rec", day, 1.8e9 + 86400 * day, chip=chip, rows=64)
    assert reported("3.rec", "2.rec", "1.rec") == {
        "pump-a": (128, 0, ["Gap: the board restarted"]),
        "pump-b": (64, 0, []),
    }


def test_a_part_that_is_left_out_is_no_loss_of_the_link_and_one_given_twice_counts_once(folder, capsys):
    streamed("run.rec", 1, 1.8e9, rows=960, rotation=Rotation(bytes=100))
    first, _, third = sorted(folder.glob("run-*.rec"))
    copy = shutil.copy(third, "copy.rec")
    found = reported(third, first, first.name, copy)
    assert found == {"pump": (640, 0, ["Gap of 320 rows: in none of the recordings that were given"])}
    assert main(["decode", str(third), str(first), first.name, copy, "--out", "rows.csv"]) == 0
    assert len((folder / "rows.csv").read_text().splitlines()) == 641
    assert capsys.readouterr().err.count("it is read once") == 4


def test_replays_of_two_machines_are_never_spliced(folder, capsys):
    for day, machine in enumerate(["north", "south"], 1):
        (folder / machine).mkdir()
        lines = [f"2024-05-0{day} 08:00:{second:02},{second % 7},{day * second % 5}\n" for second in range(50)]
        (folder / machine / "log.csv").write_text("time,a,b\n" + "".join(lines))
        assert main(["replay", f"{machine}/log.csv", "--record", f"{machine}.rec"]) == 0
    assert [*reported("north.rec", "south.rec")] == ["log-north", "log-south"]
    capsys.readouterr()
    assert main(["decode", "north.rec", "south.rec", "--out", "rows.csv"]) == 0
    assert "'log-south': 50 rows from south.rec to rows-log-south.csv" in capsys.readouterr().err
    assert [len(path.read_text().splitlines()) for path in folder.glob("rows*.csv")] == [51, 51]
    assert main(["decode", "north.rec", "south.rec"]) == 0
    rows = capsys.readouterr().out.splitlines()
    assert [json.loads(row)["board"] for row in rows] == ["log-north"] * 50 + ["log-south"] * 50


def test_a_report_gives_the_rate_and_the_bytes_of_its_recording(folder):
    record("run.rec")
    assert main(["report", "run.rec"]) == 0
    found = boards(folder / "run.html")["pump"]
    assert found["rowsPerSecond"] == 1
    assert found["bytesPerRow"] == pytest.approx((folder / "run.rec").stat().st_size / 320, rel=0.15)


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


def test_rows_that_damage_has_left_without_times_are_a_gap(folder, capsys):
    with Recorder("run.rec") as recorder:
        for first in 0, 100, 200:
            recorder.times(1.8e9 + np.arange(first, first + 100), dated=True)
        recorder.write(b"".join(VirtualBoard.of(Plant(rows=300), name="pump").frames()))
    whole = (folder / "run.rec").read_bytes()
    second = whole.index(MARK + b"T", 20)
    (folder / "run.rec").write_bytes(whole[: second + 9] + b"?" + whole[second + 10 :])
    assert reported("run.rec")["pump"][0] == 200 and "damaged" in capsys.readouterr().err


def test_files_with_nothing_to_show_are_named_and_leave_no_page(folder, capsys):
    Recorder("empty.rec").close()
    (folder / "table.csv").write_text("a,b\n1,2\n")
    for name, cause in [("empty.rec", "holds no rows"), ("table.csv", "not a recording"), ("absent.rec", "no such")]:
        assert main(["report", name]) == 1
        message = capsys.readouterr().err
        assert name in message and cause in message
    assert not list(folder.glob("*.html"))
