import json
import zlib

import numpy as np
import pytest

from isapca.wire import frames
from isapca_host import replay
from isapca_host.analysis.replaying import Table
from isapca_host.cli import main
from isapca_host.errors import UserError
from isapca_host.storage.modelfile import load_model, save_model
from isapca_host.storage.recording import CLOCK, MARK, NOTE_HEAD, TIMES_HEAD

ROWS = 4200  # over two notes of times, and two keys


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    path, rows = tmp_path_factory.mktemp("made") / "a.rec", np.random.default_rng(0).normal(size=(ROWS, 2))
    result = replay(Table(rows, times=1.7e9 + np.arange(ROWS), period=1), record=path)
    return path.read_bytes(), result.pca


def read(tmp_path, capsys, content):
    """The lines that `decode` writes, and the damage that both it and `report` tell of."""
    (path := tmp_path / "a.rec").write_bytes(content)
    assert main(["report", str(path)]) == 0
    said = capsys.readouterr().err
    assert main(["decode", str(path)]) == 0
    table, more = capsys.readouterr()
    assert said in more
    return table.splitlines()[1:], said


@pytest.mark.parametrize(
    "kind, payload, words",
    [
        (b"C", b"short", "a clock is lost"),
        (b"C", CLOCK.pack(1, 0, 1, np.nan, 1e300), "a clock is lost"),
        (b"T", b"", "lost the times"),
        (b"T", TIMES_HEAD.pack(0, True, 0) + b"not zlib", "lost the times"),
        (b"T", TIMES_HEAD.pack(0, True, 0) + zlib.compress(b"\x7f" * 8), "lost the times"),
        (b"?", b"", "unknown kind"),
    ],
)
def test_a_note_of_nonsense_costs_no_row(made, tmp_path, capsys, kind, payload, words):
    note = frames.checked(NOTE_HEAD.pack(MARK, kind, len(payload)) + payload)
    lines, said = read(tmp_path, capsys, made[0][:8] + note + made[0][8:])
    assert len(lines) == ROWS and words in said


def test_rows_that_lost_their_times_are_still_decoded(made, tmp_path, capsys):
    at = made[0].rindex(MARK + b"T") + 9
    lines, said = read(tmp_path, capsys, made[0][:at] + b"?" + made[0][at + 1 :])
    assert [line.startswith(",") for line in lines] == [False] * 4096 + [True] * 104 and "lost the times" in said


def test_a_damaged_first_key_is_said(made, tmp_path, capsys):
    at = made[0].index(b"\0\0", made[0].index(b'"board"')) + 20
    lines, said = read(tmp_path, capsys, made[0][:at] + b"??" + made[0][at + 2 :])
    assert f"its first {ROWS - len(lines):,} rows cannot be read" in said


@pytest.mark.parametrize("text", [b'{"kind":', b'{"kind":"alarm","slot":1,"value":1%b}' % (b"0" * 400)], ids=len)
def test_an_unreadable_event_is_said(made, tmp_path, capsys, text):
    lines, said = read(tmp_path, capsys, made[0] + frames.pack(frames.varints(frames.EVENT, 1, 0) + text))
    assert len(lines) == ROWS and "events or their evidence are lost" in said


@pytest.mark.parametrize("key", ["origin", "seen", "half_life"])
def test_an_absurd_number_in_a_model_is_named(made, tmp_path, key):
    save_model(path := tmp_path / "model.json", made[1], "ab")
    content = json.loads(path.read_text())
    content["state"][key] = [10**400, 1] if key == "origin" else 10**400
    path.write_text(json.dumps(content))
    with pytest.raises(UserError, match=r"model\.json is damaged"):
        load_model(path)
