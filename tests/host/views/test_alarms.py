import numpy as np
import pytest

from isapca_host.views.alarms import Alarms


@pytest.fixture
def after(blocks):
    """Plays a script. A state is the next block of ten rows a second apart, and a tuple an event."""

    def play(*script):
        alarms, latest = Alarms(), -1
        for step in script:
            if isinstance(step, str):
                alarms.block(next(blocks(np.zeros((1, 1)), state=step)), latest + 1, latest := latest + 10)
            elif step[0] == "begin":
                alarms.begin(*step[1:], latest)
            else:
                alarms.finish(*step[1:])
        return alarms.spans()

    return play


def test_a_span_runs_from_event_to_event_and_channels_overlap(after):
    begun = "watching", "alarm", ("begin", "a", 17), "alarm", ("begin", "b", 22)
    assert after(*begun) == [(17, 29)]
    assert after(*begun, "alarm", ("end", "a", 31), "watching", ("end", "b", 44), "watching") == [(17, 44)]
    assert after("watching", ("begin", "a", 2), ("end", "a", 5), "watching") == [(2, 5)]


def test_blocks_stand_in_for_events_that_never_came(after):
    assert after("alarm", "alarm", "watching", ("end", "a", 23)) == [(0, 23)]
    assert after("alarm", ("begin", "a", 4), "alarm", "watching", "alarm", ("begin", "a", 35)) == [(4, 19), (35, 39)]


def test_endless_alarms_take_bounded_memory_and_none_is_left_uncovered():
    alarms, starts = Alarms(), np.random.default_rng(0).uniform(2, 100, 5000).cumsum()
    for start in starts:
        alarms.begin("a", start, start)
        alarms.finish("a", start + 1)
    firsts, lasts = np.transpose(alarms.spans())
    assert len(firsts) <= 2000 and (lasts[np.searchsorted(firsts, starts, "right") - 1] >= starts + 1).all()
