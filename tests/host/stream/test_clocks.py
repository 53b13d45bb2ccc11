import numpy as np
import pytest

from isapca_host.items import Event, Evidence, Schema
from isapca_host.storage.timeline import Timeline
from isapca_host.stream.clocks import Reading, corrected, first_clock

START = 1_800_000_000.0


def follow(wall, moments, delay=lambda: 0.001):
    """Reads the board's clock at each of `moments`, then places the rows taken since the last. `wall` is the truth."""
    clock, previous, placed, rows, times, notes = None, None, 0.0, [], [], 0
    for moment in moments:
        reading = Reading(1, moment, wall(moment) - 0.001, wall(moment) + delay())
        new = corrected(clock, previous, reading, placed) if clock else first_clock(reading)
        notes += new != clock
        clock, previous = new, reading
        rows.append(np.linspace(placed, moment, 11)[1:])
        times.append(clock.unix(rows[-1]))
        placed = moment
    return np.concatenate(rows), np.concatenate(times), notes


@pytest.mark.parametrize("drift", [-100e-6, 0, 50e-6])
def test_times_follow_a_crystal_for_hours_although_some_replies_are_late(drift):
    random = np.random.default_rng(0)

    def wall(seconds):
        return START + seconds * (1 + drift)

    moments = np.arange(5, 4 * 3600, 5)
    delays = iter([0.001, *random.choice([0.001, 0.003, 2.0], len(moments), p=[0.6, 0.3, 0.1])])
    rows, times, notes = follow(wall, moments, delays.__next__)
    assert abs(times - wall(rows)).max() < 0.01
    assert (np.diff(times) > 0).all()
    assert notes <= 1 + abs(drift) * 4 * 3600 / 0.002


def test_rows_buffered_while_the_laptop_slept_share_the_drift():
    def wall(seconds):
        return START + seconds * (1 + 100e-6)

    rows, times, _ = follow(wall, [5, 10, 15, 8 * 3600, 8 * 3600 + 5])
    assert abs(times - wall(rows)).max() < 0.01


@pytest.mark.parametrize("step", [-3600, 3600])
def test_times_follow_a_wall_clock_that_was_set(step):
    def wall(seconds):
        return START + seconds + step * (seconds > 22)

    rows, times, _ = follow(wall, range(5, 60, 5))
    settled = (rows <= 20) | (rows > 25)
    assert abs(times - wall(rows))[settled].max() < 0.01


@pytest.mark.parametrize("speed", [0.2, 1000])
def test_a_simulator_that_is_not_paced_keeps_its_period(speed):
    rows, times, _ = follow(lambda seconds: START + seconds / speed, np.arange(5, 60, 5) * speed)
    np.testing.assert_allclose(np.diff(times), np.diff(rows), atol=1e-6)


def test_what_happened_before_a_restart_is_placed_by_the_clock_of_its_own_start():
    timeline = Timeline()
    timeline.add(first_clock(Reading(1, 0, START, START)))
    timeline.add(first_clock(Reading(3, 0, START + 500, START + 500)))
    timeline.place(Schema("b", 3, ["a"], [""], 1))
    assert timeline.place(Event("alarm", 7, 7.0, boot=3)).time == START + 507
    assert timeline.place(Event("alarm", 7, 7.0, uncertain=True, boot=1)).time == START + 7
    assert timeline.place(Event("alarm", 9000, 9000.0, uncertain=True, boot=2)).time == START + 500
    evidence = Evidence(np.array([8, 9]), np.array([8.0, 9.0]), np.zeros((2, 1)), uncertain=True, boot=2)
    assert list(timeline.place(evidence).times) == [START + 499, START + 500]
