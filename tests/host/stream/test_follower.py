"""Wall-clock times from a scripted board, whose crystal is 100 ppm slow."""

from types import SimpleNamespace

import numpy as np
import pytest

from isapca_host.errors import UserError
from isapca_host.items import Block, Schema
from isapca_host.stream import follower

START, DRIFT = 1_800_000_000.0, 100e-6


class Board:
    """Takes a row each second, and hands over at most 100 that are waiting in each read."""

    receipt, receipts = None, ()

    def __init__(self, answers=True):
        self.schema = Schema("b", 7, ["a"], [""], 1.0)
        self.seconds, self.sent, self.answers = 0.0, 0, answers

    def wall(self):
        return START + self.seconds * (1 + DRIFT)

    def backlog(self):
        return None

    def clock(self):
        if not self.answers:
            raise UserError("no answer")
        return 7, self.seconds

    def read(self, timeout, confirm):
        self.seconds += 1
        slots = np.arange(self.sent, min(self.sent + 100, int(self.seconds) + 1))
        first, self.sent = [self.schema] * (self.sent == 0), int(slots[-1]) + 1
        return b"", [*first, Block(self.schema, None, slots, slots * 1.0, None, None, 0)]


def worst_error(board, monkeypatch, sleeps, listen_only=False):
    monkeypatch.setattr(follower, "time", SimpleNamespace(time=board.wall))
    following, blocks = follower.Follower(board, lambda schema: None, listen_only), []
    for sleep in sleeps:
        board.seconds += sleep
        blocks += [item for _ in range(400) for item in following.read(0) if isinstance(item, Block)]
    slots, times = (np.concatenate([getattr(block, name) for block in blocks]) for name in ("slots", "times"))
    assert slots[-1] == board.seconds
    return abs(times - START - slots * (1 + DRIFT)).max()


def test_a_backlog_keeps_its_times_over_a_night_asleep(monkeypatch):
    assert worst_error(Board(), monkeypatch, [30, 8 * 3600]) < 0.01


def test_listening_alone_follows_drift_and_is_not_fooled_by_stale_rows(monkeypatch):
    assert worst_error(Board(), monkeypatch, [0, 0, 0, 0, 150, 0], listen_only=True) < 0.05


def test_a_board_that_does_not_tell_the_time_is_dated_by_its_first_rows(monkeypatch):
    assert worst_error(Board(answers=False), monkeypatch, [0]) == pytest.approx(400 * DRIFT, abs=0.02)


def test_a_backlog_from_before_a_restart_ends_where_the_new_start_begins(monkeypatch):
    old, new = (Schema("b", boot, ["a"], [""], 1.0) for boot in (1, 2))

    def block(schema, first):
        return Block(schema, None, np.arange(first, first + 10), np.arange(first, first + 10.0), None, None, 0)

    def read(timeout, confirm):
        board.schema, items = next(reads)
        return b"", items

    reads = iter([(old, [old, block(old, 0)]), (old, [block(old, 10)]), (new, [new, block(new, 0)])])
    board = SimpleNamespace(read=read, clock=lambda: (2, 500.0), backlog=lambda: None, receipt=None, receipts=())
    monkeypatch.setattr(follower, "time", SimpleNamespace(time=lambda: START))
    following = follower.Follower(board, lambda schema: None)
    firsts = [item.times[0] - START for _ in range(3) for item in following.read(0) if isinstance(item, Block)]
    assert firsts == [-519, -509, -500]
