import io
import threading

import numpy as np
import pytest

from isapca_host.items import Event, Gap, Health
from isapca_host.views import Summary, describe, printable, status


def event(kind, **details):
    return Event(kind, 0, 12.5, details)


@pytest.mark.parametrize("cause", ["recovered", "accepted", "relearned", "learned", "something new"])
def test_only_a_recovery_is_called_one(cause):
    text = describe(event("alarm_end", rows=1200, peak=3.5, channels=["flow", "heat"], cause=cause))
    assert ("Back to normal" in text) == (cause == "recovered")
    assert "flow" in text


def test_events_that_are_unknown_or_malformed_are_still_shown():
    assert describe(event("low_battery", volts=3.1)) == "Low battery: volts 3.1"
    assert describe(event("alarm", score=None, channels=7)) == "Alarm: score None, channels 7"


def test_gaps_and_uncertain_times_say_so():
    assert describe(Gap(0, 0, 1, "lost")) == "Gap of 1 row: lost on the way from the board"
    assert describe(Gap(0, 0, None, "restart")) == "Gap: the board restarted"
    assert "uncertain" in describe(Event("paused", 0, 0, uncertain=True))


def test_names_cannot_drive_the_terminal():
    assert printable("Δp\x1b[2J\r\n\x9b\u202e°C") == "Δp\\x1b[2J\\r\\n\\x9b\\u202e°C"
    file = io.StringIO()
    with Summary(file) as summary:
        summary.put("[red]:fire:\x1b]0;x\x07", event("stuck", channels=["[/b] {value} \x1b[2J"], value=1))
    assert "\x1b" not in file.getvalue()
    assert "12.5 s  [red]:fire:\\x1b]0;x\\x07  Stuck sensor: [/b] {value} \\x1b[2J stays at 1" in file.getvalue()


def test_a_port_leaves_the_table_once_its_board_is_up():
    with Summary(file := io.StringIO()) as summary:
        summary.put("COM7", event("link", text="busy"))
        summary.put("pump", event("link", text="up", replaces="COM7"))
    assert file.getvalue().count("COM7") == 1


def test_without_a_terminal_events_come_once_and_the_table_last(blocks):
    file = io.StringIO()
    with Summary(file) as summary:
        summary.put("pump", next(blocks(np.zeros((32, 2)), state="alarm", score=2.5)))
        summary.put("pump", event("alarm", score=2.5, channels=["ch1"]))
        summary.health("pump", Health(rows=2000, bytes=3000, lost_frames=1, lost_rows=32))
        summary.health("fan", Health())
    first, _, _, pump, fan = file.getvalue().splitlines()
    assert first.endswith("pump  Alarm on ch1 (score 2.50)")
    assert pump.split() == ["pump", "alarm", "2.50", "1", "2,000", "-", "1.50", "32"]
    assert fan.split()[:2] == ["fan", "waiting"]


def test_a_terminal_that_stops_reading_holds_nothing_up():
    stalled, released = threading.Event(), threading.Event()

    class Stalled(io.StringIO):
        def write(self, text):
            stalled.set()
            assert released.wait(60)
            return super().write(text)

    file = Stalled()
    with Summary(file) as summary:
        summary.put("pump", event("paused"))
        assert stalled.wait(60)
        for _ in range(1003):
            summary.put("pump", event("resumed"))
        released.set()
    assert "3 events not shown" in file.getvalue()


def test_rates_follow_the_link_and_a_quiet_board_is_called_silent(blocks, monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(status, "time", clock := Clock())
    board, health = status.Status(), Health()
    for block in blocks(np.zeros((3200, 2))):
        clock.now += 0.32
        health.rows += 32
        board.put(block)
        board.update(health)
    assert (board.state, board.score, board.rows_per_second) == ("watching", 0.5, pytest.approx(100))
    clock.now += 11
    assert (board.state, board.score, board.rows_per_second) == ("silent", None, 0)

    slow = next(blocks(np.zeros((32, 2)), period=600))
    for speed, state in (1, "watching"), (6000, "silent"):
        slow.schema.speed = speed
        board.put(slow)
        clock.now += 11
        assert board.state == state
    board.put(event("end"))
    assert (board.state, board.rows_per_second) == ("ended", None)
