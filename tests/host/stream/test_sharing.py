import json
import os
from contextlib import closing

import pytest

from isapca_host.errors import UserError
from isapca_host.stream import sharing


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sharing, "_folder", lambda: tmp_path / "ports")
    return tmp_path / "ports"


class Board:
    def __init__(self, port):
        self.port = port
        self.settings = {}

    def info(self):
        return self.port

    def set(self, **settings):
        if "bad" in settings:
            raise ValueError("no such setting")
        self.settings.update(settings)
        return self.settings


def test_requests_and_their_errors_come_back():
    with closing(sharing.Share(Board("COM7"))), sharing.connect() as board:
        with pytest.raises(ValueError, match="no such setting"):
            board.set(bad=1)
        assert board.set(name=2) == {"name": 2}
        with pytest.raises(UserError, match="holds COM7"):
            board.close()
    assert sharing.held() == []


def test_a_port_is_known_by_any_of_its_names(tmp_path):
    (tmp_path / "by-id").symlink_to(tmp_path / "tty")
    with closing(sharing.Share(Board(str(tmp_path / "by-id")))) as share:
        assert sharing.held(str(tmp_path / "tty"))
        share.announce("COM8")
        assert sharing.held("COM8")
        assert not sharing.held(str(tmp_path / "tty"))


def test_one_of_several_boards_must_be_named():
    with closing(sharing.Share(Board("COM7"))), closing(sharing.Share(Board("COM8"))):
        with pytest.raises(UserError, match="COM7, COM8"), sharing.connect():
            pass
        with sharing.connect("COM8") as board:
            assert board.info() == "COM8"


def test_the_key_is_private_and_needed(folder):
    real = Board("COM7")
    with closing(sharing.Share(real)):
        [file] = folder.iterdir()
        assert os.name == "nt" or file.stat().st_mode & 0o077 == 0
        file.write_text(json.dumps({**json.loads(file.read_text()), "key": "00" * 32}))
        with pytest.raises(UserError, match="refused"), sharing.connect() as board:
            board.set(k=2)
    assert not real.settings


def test_a_stream_that_was_killed_holds_nothing(folder):
    with closing(sharing.Share(Board("COM7"))):
        left = next(folder.iterdir()).read_bytes()
    (folder / "left.json").write_bytes(left)
    assert sharing.held() == []
    assert not list(folder.iterdir())
