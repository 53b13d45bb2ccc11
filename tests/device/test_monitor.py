from planted import Planted, refusal

from isapca.monitor import Monitor
from isapca.monitor.drift import Drift
from isapca.monitor.offline import statistics

NAN = float("nan")


class Rig:
    """Six channels in two groups. A fault is a function that changes a row, given in standard deviations."""

    def __init__(self, fault=None, rows=512, **settings):
        self.source = Planted(6, 2)
        self.monitor = Monitor(6, 2, commission=512, **settings)
        self.first = self.run(rows, fault)

    def run(self, count, fault=None, size=32):
        events, gains = [], self.source.gains
        self.scores = []
        for start in range(0, count, size):
            rows = self.source.rows(size)
            if fault:
                for i, row in enumerate(rows):
                    values = [x / gain for x, gain in zip(row, gains)]
                    fault(values, start + i)
                    rows[i] = [x * gain for x, gain in zip(values, gains)]
            events += self.monitor.update(rows)
            self.scores.append(self.monitor.score)
        return events


def step(channel, size):
    def fault(row, _):
        row[channel] += size

    return fault


def fixed(channel, value):
    def fault(row, _):
        row[channel] = value

    return fault


def kinds(events):
    return [event["kind"] for event in events if event["kind"] != "drift"]


def test_it_commissions_and_then_stays_quiet():
    rig = Rig(rows=480)
    assert rig.monitor.status == "commissioning" and rig.first == [] and max(rig.scores) == 0
    assert rig.run(1024) == [{"kind": "commissioned", "slot": 511}]
    assert rig.monitor.status == "watching" and 0.2 < max(rig.scores) < 0.9


def test_a_fault_is_one_alarm_with_a_start_an_end_a_peak_and_a_name():
    rig = Rig(names=list("abcdef"))
    (alarm,) = [event for event in rig.run(256, step(3, 5)) if event["kind"] == "alarm"]
    assert alarm["channels"][0] == "d" and 512 < alarm["slot"] < 544
    assert rig.monitor.alarm and rig.monitor.status == "alarm" and rig.monitor.blamed()[0] == "d"
    peak, (end,) = max(rig.scores), rig.run(256)
    assert (end["kind"], end["cause"], end["channels"][0]) == ("alarm_end", "recovered", "d")
    assert abs(end["peak"] - peak) < 0.2 and end["slot"] + 1 - alarm["slot"] == end["rows"] and 256 < end["rows"] < 400
    assert not rig.monitor.alarm


def test_a_channel_that_leaves_its_group_is_named_while_still_in_range():
    rig = Rig()
    events = rig.run(128, step(4, 0.5))
    assert kinds(events) == ["alarm"] and events[0]["channels"][0] == "ch4"


def test_a_lasting_fault_is_not_learned_until_it_is_accepted():
    rig = Rig(half_life=128)
    assert kinds(rig.run(1280, step(0, 3))) == ["alarm", "moved"] and min(rig.scores[1:]) > 1
    rig.monitor.accept()
    events = rig.run(512, step(0, 3))
    assert kinds(events) == ["alarm_end", "commissioned"] and events[0]["cause"] == "accepted"
    assert kinds(rig.run(64)) == ["alarm"]


def test_accept_reaches_a_level_far_out_of_range_and_relearn_starts_over():
    rig = Rig()
    rig.run(64, step(2, 5000))
    rig.monitor.accept()
    assert kinds(rig.run(512, step(2, 5000))) == ["alarm_end", "commissioned"]
    assert kinds(rig.run(64, step(2, 5004))) == ["alarm"]
    rig.monitor.relearn()
    events = rig.run(640)
    assert kinds(events) == ["alarm_end", "commissioned"] and events[0]["cause"] == "relearned"


def test_always_learning_never_calls_it_a_recovery():
    rig = Rig(learning="always", half_life=128)
    events = [event for event in rig.run(1280, step(0, 3)) if event["kind"] == "alarm_end"]
    assert [event["cause"] for event in events] == ["learned"] and not rig.monitor.alarm


def test_a_slow_drift_is_followed_unless_frozen():
    def drift(row, i):
        for channel in (0, 2, 4):
            row[channel] += i / 500

    assert kinds(Rig(half_life=128).run(1280, drift)) == []
    assert kinds(Rig(half_life=128, learning="frozen").run(1280, drift))[0] == "alarm"


def test_sensitivity_decides_about_a_small_fault():
    rig = Rig(sensitivity=0.25)
    assert kinds(rig.run(128, step(1, 0.17))) == []
    rig.monitor.sensitivity = 4
    assert kinds(rig.run(128, step(1, 0.17))) == ["alarm"]


def test_glitches_and_gaps_raise_nothing_and_blunt_nothing():
    def noisy_bus(row, i):
        if i % 97 == 50:
            row[i % 6] = (1e30, -1e30, float("inf"))[i % 3]
        if i % 23 == 7:
            row[i % 5] = NAN

    rig = Rig(noisy_bus)
    assert kinds(rig.run(512, noisy_bus)) == []
    assert kinds(rig.run(64, step(1, 4))) == ["alarm"]


def test_a_lost_sensor_is_no_alarm_and_no_recovery():
    rig = Rig()
    assert kinds(rig.run(256, fixed(2, NAN)) + rig.run(64)) == []
    assert kinds(rig.run(64, step(2, 4)) + rig.run(256, fixed(2, NAN))) == ["alarm"]
    assert kinds(rig.run(256)) == ["alarm_end"]


def test_a_stuck_sensor_is_its_own_event():
    rig = Rig()
    (stuck,) = [event for event in rig.run(448, fixed(2, 2.25)) if event["kind"] == "stuck"]
    assert (stuck["channels"], stuck["value"]) == (["ch2"], 2.25)
    assert "unstuck" in kinds(rig.run(32))


def test_a_constant_is_never_stuck_and_may_tick_but_not_jump():
    rig = Rig(fixed(2, 20.0))
    assert kinds(rig.run(2304, fixed(2, 20.0)) + rig.run(128, fixed(2, 20.1))) == []
    assert kinds(rig.run(64, fixed(2, 22.0))) == ["alarm"]


def test_a_channel_may_wake_up_or_stray_during_commissioning():
    def restless(row, i):
        row[2] = row[2] + 100 if i >= 288 else 0
        if 330 < i < 370:
            row[3] += 200

    rig = Rig(restless)
    assert kinds(rig.run(256, step(2, 100))) == []
    assert kinds(rig.run(64, step(2, 105))) == ["alarm"]


def test_thirty_stops_raise_no_alarm_and_then_a_fault_does():
    def cycle(row, i):
        running = min(1, max(0, (i % 192 - 32) / 16), (191 - i % 192) / 24)
        for channel in range(6):
            row[channel] = (row[channel] + 30) * running

    rig = Rig(cycle, rows=192 * 9, run_channel="ch2", run_above=15, settle=32)
    assert "commissioned" in kinds(rig.first)
    assert kinds(rig.run(192 * 30, cycle)) == ["resumed", "paused"] * 30 and max(rig.scores) <= 1
    assert rig.monitor.status == "paused"

    def faulty(row, i):
        row[5] += 4
        cycle(row, i)

    events = rig.run(192 * 2, faulty)
    assert kinds(events) == ["resumed", "alarm", "paused", "resumed", "paused"] and events[1]["channels"][0] == "ch5"
    assert not rig.monitor.alarm


def test_drift_says_how_far_the_loadings_have_turned():
    rig = Rig(rows=1024)
    rig.source.k = 3
    (drift,) = [event for event in rig.run(640) if event["kind"] == "drift"]
    assert drift["usual"] > 0.9 and drift["explained"] < 0.7 and 30 < drift["degrees"] < 75


def test_drift_needs_a_drop_that_lasts_and_is_told_once():
    drift = Drift()
    levels = [0.88] * 40 + [0.3] + [0.88] * 20 + [0.6] * 200
    assert len([i for i, level in enumerate(levels) if drift.update(level, 32) and i > 61]) == 1
    assert drift.active and drift.usual > 0.8 and abs(drift.recent - 0.6) < 0.01


def test_any_block_length_will_do():
    for size in (1, 7, 30, 64):
        rig = Rig(rows=0)
        assert kinds(rig.run(768, size=size)) == ["commissioned"], size
        events = rig.run(64, step(3, 5), size)
        assert kinds(events) == ["alarm"] and events[0]["channels"][0] == "ch3"
        assert len(rig.monitor.scores) == size and rig.monitor.scores[-1] > 1


def test_a_state_carries_commissioning_and_an_open_alarm_over_a_restart():
    rig = Rig(rows=128)
    for rows, fault, expected in (
        (256, None, []),
        (256, None, ["commissioned"]),
        (64, step(3, 5), ["alarm"]),
        (0, None, []),
    ):
        state, rig.monitor = rig.monitor.state(), Monitor(6, 2, commission=512)
        rig.monitor.restore(state)
        assert kinds(rig.run(rows, fault)) == expected
    assert rig.monitor.alarm and kinds(rig.run(64, step(3, 5))) == []
    (end,) = [event for event in rig.run(256) if event["kind"] == "alarm_end"]
    assert end["channels"][0] == "ch3" and end["rows"] > 128


def test_a_wrong_state_is_refused_and_changes_nothing():
    rig = Rig()
    state = rig.monitor.state()
    assert "version 2" in refusal(rig.monitor.restore, dict(state, version=2))
    assert "other channels" in refusal(Monitor(5, 2).restore, state)
    assert "slow" in refusal(rig.monitor.restore, dict(state, mean=[9.0] * 14, slow=[NAN] * 14))
    assert rig.run(128) == []


def test_t2_and_spe_have_their_textbook_means():
    rig = Rig()
    t2, spe = statistics(rig.monitor, rig.source.rows(96))
    assert 1.4 < sum(t2) / 96 < 2.8 and 0.025 < sum(spe) / 96 < 0.08


def test_wrong_settings_and_rows_are_refused():
    assert "9" in refusal(Monitor, 4, 9)
    assert "sometimes" in refusal(Monitor, 4, learning="sometimes")
    assert "rpm" in refusal(Monitor, 4, run_channel="rpm")
    assert "sensitivity" in refusal(Monitor, 4, sensitivity=0)
    assert "2 names" in refusal(Monitor, 4, names=["a", "b"])
    assert "(3,)" in refusal(Monitor(4).update, [1, 2, 3])
