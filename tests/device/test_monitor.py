import json
import sys

from planted import Planted, refusal

from isapca.kernels.monitor import VALUE
from isapca.monitor import Monitor
from isapca.monitor.drift import Drift
from isapca.monitor.offline import statistics

NAN = float("nan")


class Rig:
    """Six channels in two groups. A fault is a function that changes a row, given in standard deviations."""

    def __init__(self, fault=None, rows=512, **settings):
        self.source, self.settings = Planted(6, 2), settings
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

    def restart(self):
        state, self.monitor = json.dumps(self.monitor.state()), None
        self.monitor = Monitor(6, 2, commission=512, **self.settings)
        self.monitor.restore(json.loads(state))


def step(channel, size):
    def fault(row, _):
        row[channel] += size

    return fault


def fixed(channel, value):
    def fault(row, _):
        row[channel] = value

    return fault


def both(first, second):
    return lambda row, i: (first(row, i), second(row, i))


def told(events):
    """Each event as its kind, its channel and its reason."""
    return [
        " ".join([event["kind"]] + event.get("channels", []) + [event.get("why", event.get("cause", ""))]).strip()
        for event in events
        if event["kind"] != "drift"
    ]


def test_it_commissions_and_then_stays_quiet():
    rig = Rig(rows=480)
    assert rig.monitor.status == "commissioning" and rig.first == [] and max(rig.scores) < 0.001
    assert rig.run(1024) == [{"kind": "commissioned", "slot": 511}]
    assert rig.monitor.status == "watching" and 0.2 < max(rig.scores) < 0.9


def test_a_fault_is_one_alarm_with_a_start_an_end_a_peak_and_a_name():
    rig = Rig(names=list("abcdef"), units=["m"] * 6)
    events = rig.run(256, step(3, 8))
    assert told(events) == ["alarm d high"] and 512 < events[0]["slot"] < 532 and events[0]["unit"] == "m"
    (low, high), gain = events[0]["expected"], rig.source.gains[3]
    assert 0.5 * gain < high - low < 3 * gain and 6 * gain < events[0]["value"] - (low + high) / 2 < 11 * gain
    assert rig.monitor.alarm and rig.monitor.status == "alarm" and rig.monitor.blamed()[0] == "d"
    peak, (end,) = max(rig.scores), rig.run(256)
    assert told([end]) == ["alarm_end d recovered"] and not rig.monitor.alarm
    assert abs(end["peak"] - peak) < 0.2 and end["slot"] + 1 - events[0]["slot"] == end["rows"] < 400


def test_each_kind_of_fault_is_told_apart():
    def noise(row, i):
        row[1] += 3 * (1 + i % 3) * (-1) ** i

    assert told(Rig().run(128, step(0, -8))) == ["alarm ch0 low"]
    assert told(Rig().run(128, noise)) == ["alarm ch1 noisy"]
    rig = Rig()
    events = rig.run(128, step(4, 0.7))
    assert told(events) == ["alarm ch4 apart"]
    assert 0.2 < (events[0]["value"] - events[0]["expected"][1]) / rig.source.gains[4] < 0.9


def test_a_second_fault_gets_its_own_alarm_and_end():
    rig = Rig()
    assert told(rig.run(128, step(0, 8))) == ["alarm ch0 high"]
    assert told(rig.run(128, both(step(0, 8), step(3, 0.8)))) == ["alarm ch3 apart"]
    assert told(rig.run(192, step(3, 0.8))) == ["alarm_end ch0 recovered"] and rig.monitor.blamed() == ["ch3"]


def test_a_lasting_state_is_told_and_then_learned_unless_frozen():
    rig = Rig()
    assert told(rig.run(1664, step(0, 12))) == ["alarm ch0 high", "moved ch0", "alarm_end ch0 learned"]
    assert told(rig.run(64, step(0, 40))) == ["alarm ch0 high"]
    rig = Rig(learning="frozen")
    assert told(rig.run(1280, step(0, 12))) == ["alarm ch0 high", "moved ch0"] and min(rig.scores) > 1


def test_accept_moves_to_a_level_far_out_of_range_and_relearn_starts_over():
    rig = Rig()
    rig.run(64, step(2, 5000))
    rig.monitor.accept()
    assert told(rig.run(512, step(2, 5000))) == ["alarm_end ch2 accepted", "commissioned"]
    assert told(rig.run(64, step(2, 5008))) == ["alarm ch2 high"]
    rig.monitor.relearn()
    assert told(rig.run(640)) == ["alarm_end ch2 relearned", "commissioned"]


def test_accepting_one_channel_leaves_the_other_alarm_on():
    rig, fault = Rig(), both(step(0, 9), step(1, -9))
    rig.run(64, fault)
    rig.monitor.accept("ch0")
    assert told(rig.run(384, fault)) == ["alarm_end ch0 accepted"] and rig.monitor.blamed() == ["ch1"]
    assert told(rig.run(64, step(1, -9))) == ["alarm ch0 low"]
    assert "'flux'" in refusal(rig.monitor.accept, "flux")


def test_always_learning_never_calls_it_a_recovery():
    rig = Rig(learning="always")
    assert told(rig.run(512, step(0, 6)))[:2] == ["alarm ch0 high", "alarm_end ch0 learned"] and not rig.monitor.alarm


def test_a_slow_drift_is_followed_and_told_or_if_frozen_an_alarm():
    def drift(row, i):
        for channel in (0, 2, 4):
            row[channel] += i / 400

    rig = Rig()
    events = [event for event in rig.run(2048, drift) if event["kind"] != "drift"]
    assert set(told(events)) == {"creep ch0", "creep ch2", "creep ch4"}
    assert 1 < events[0]["by"] / rig.source.gains[int(events[0]["channels"][0][2])] < 5
    assert told(Rig(learning="frozen").run(2048, drift))[0].startswith("alarm ")


def test_the_smallest_change_is_what_is_caught_and_follows_the_sensitivity():
    rig = Rig(rows=256)
    assert rig.monitor.smallest_changes() == [None] * 6
    rig.run(512)
    least = rig.monitor.smallest_changes()[1] / rig.source.gains[1]
    assert told(rig.run(128, step(1, 0.25 * least)) + rig.run(128)) == []
    assert told(rig.run(128, step(1, -1.1 * least))) == ["alarm ch1 apart"]
    rig = Rig(rows=768)
    rig.monitor.sensitivity = 0.25
    rig.run(32)
    assert rig.monitor.smallest_changes()[1] / rig.source.gains[1] > 1.3 * least


def test_glitches_and_gaps_raise_nothing_and_blunt_nothing():
    def noisy_bus(row, i):
        if i % 97 == 50:
            row[i % 6] = (1e30, -1e30, float("inf"))[i % 3]
        if i % 23 == 7:
            row[i % 5] = NAN

    rig = Rig(noisy_bus)
    assert told(rig.run(512, noisy_bus)) == []
    assert told(rig.run(64, step(1, 1))) == ["alarm ch1 apart"]


def test_a_dead_sensor_is_told_and_the_others_are_watched_as_before():
    rig, dead = Rig(), fixed(2, NAN)
    assert told(rig.run(256, dead)) == ["missing ch2"]
    assert told(rig.run(128, both(dead, step(3, 0.8))) + rig.run(192, dead)) == [
        "alarm ch3 apart",
        "alarm_end ch3 recovered",
    ]
    assert told(rig.run(64)) == ["present ch2"]


def test_a_sensor_that_dies_in_alarm_has_not_recovered():
    rig = Rig()
    assert told(rig.run(64, step(2, 8)) + rig.run(256, fixed(2, NAN))) == ["alarm ch2 high", "missing ch2"]
    assert told(rig.run(256)) == ["present ch2", "alarm_end ch2 recovered"]


def test_a_sensor_that_comes_after_commissioning_is_learned_first():
    rig = Rig(fixed(2, NAN))
    assert told(rig.first + rig.run(704)) == ["missing ch2", "commissioned", "present ch2"]
    assert told(rig.run(64, step(2, 9))) == ["alarm ch2 high"]


def test_a_stuck_sensor_is_its_own_event():
    rig = Rig()
    (stuck,) = [event for event in rig.run(448, fixed(2, 2.25)) if event["kind"] == "stuck"]
    assert (stuck["channels"], stuck["value"]) == (["ch2"], 2.25 * rig.source.gains[2])
    assert "unstuck ch2" in told(rig.run(32))


def test_one_step_of_a_coarse_sensor_is_no_alarm_and_five_are():
    for usual, tick in (30.0, 1.0), (0.0, 1.0), (21.0625, -0.0625):
        rig = Rig(rows=0)
        events = rig.run(704, fixed(2, usual)) + rig.run(448, fixed(2, usual + tick)) + rig.run(64, fixed(2, usual))
        assert told(events) == ["commissioned"]
        assert told(rig.run(128, fixed(2, usual + 5 * tick))) == ["alarm ch2 " + ("high" if tick > 0 else "low")]


def test_a_constant_that_wakes_up_is_an_alarm():
    def awake(row, i):
        row[2] = 0.5 + 0.01 * (i * i % 7)

    rig = Rig(fixed(2, 0.0))
    assert rig.monitor.smallest_changes()[2] == 1
    assert told(rig.run(64, awake)) == ["alarm ch2 high"]


def test_plain_limits_hold_from_the_first_row_and_are_never_learned():
    rig = Rig(rows=64, high={"ch2": 100}, low={"ch2": -100})
    (alarm,) = rig.run(32, lambda row, i: i == 9 and fixed(2, 101)(row, i))
    assert (alarm["slot"], alarm["why"], alarm["value"], alarm["limit"]) == (73, "over", 101, 100)
    assert [row for row, score in enumerate(rig.monitor.scores) if score > 1] == [9] and rig.monitor.status == "alarm"
    assert told(rig.run(32)) == ["alarm_end ch2 within"]
    assert told(rig.run(1600, fixed(2, -200)))[0] == "alarm ch2 under" and min(rig.scores) > 1
    rig.restart()
    assert rig.monitor.alarm and "alarm ch2 under" not in told(rig.run(32, fixed(2, -200)))


def test_stops_raise_no_alarm_and_then_a_fault_does():
    def cycle(row, i):
        running = min(1, max(0, (i % 192 - 32) / 16), (191 - i % 192) / 24)
        for channel in range(6):
            row[channel] = (row[channel] + 30) * running

    rig = Rig(cycle, rows=192 * 9, run_channel="ch2", run_above=15, settle=32)
    assert "commissioned" in told(rig.first)
    assert told(rig.run(192 * 10, cycle)) == ["resumed", "paused"] * 10 and max(rig.scores) <= 1
    assert rig.monitor.status == "paused"
    events = rig.run(192 * 2, both(step(5, 12), cycle))
    assert [kind[:9] for kind in told(events)] == ["resumed", "alarm ch5", "paused", "resumed", "paused"]
    assert not rig.monitor.alarm


def test_drift_says_how_far_the_loadings_have_turned():
    rig = Rig(rows=1536)
    rig.source.k = 3
    (drift,) = [event for event in rig.run(1024) if event["kind"] == "drift"]
    assert drift["usual"] > 0.9 and drift["explained"] < 0.7 and 30 < drift["degrees"] < 75


def test_drift_needs_a_drop_that_lasts_and_is_told_once():
    drift = Drift()
    levels = [0.88] * 40 + [0.3] + [0.88] * 20 + [0.6] * 200
    assert len([i for i, level in enumerate(levels) if drift.update(level, 32) and i > 61]) == 1
    assert drift.active and drift.usual > 0.8 and abs(drift.recent - 0.6) < 0.01


def test_any_block_length_will_do():
    for size in (1, 7, 30, 64):
        rig = Rig(rows=0)
        assert told(rig.run(640, size=size)) == ["commissioned"], size
        assert told(rig.run(64, step(3, 8), size)) == ["alarm ch3 high"], size
        assert len(rig.monitor.scores) == size and rig.monitor.scores[-1] > 1


def test_a_state_carries_commissioning_and_an_open_alarm_over_a_restart():
    rig = Rig(rows=128)
    for rows, fault, expected in (
        (256, None, []),
        (256, None, ["commissioned"]),
        (64, step(3, 0.8), ["alarm ch3 apart"]),
        (64, step(3, 0.8), []),
    ):
        rig.restart()
        assert told(rig.run(rows, fault)) == expected
    (end,) = rig.run(256)
    assert told([end]) == ["alarm_end ch3 recovered"] and end["rows"] > 128


def test_a_version_1_state_watches_at_once():
    rig, columns = Rig(rows=0), [[1 / 16] * 14, [1 / 8] * 14, [1 / 512] * 14]
    means = [sum(column) / 256 for column in zip(*rig.source.rows(256))]
    state = {"version": 1, "channels": 6, "components": 2, "left": 0, "origin": means, "mean": [0] * 14}
    state.update(zip(("variance", "step", "slow"), columns))
    rig.monitor.restore(dict(state, scale=[4 * gain for gain in rig.source.gains], patience=[128] * 6))
    assert rig.monitor.status == "watching" and "isapca.monitor.migration" not in sys.modules
    assert told(rig.run(64) + rig.run(64, step(3, 8)) + rig.run(768)) == ["alarm ch3 high", "alarm_end ch3 recovered"]


def test_a_wrong_state_is_refused_and_changes_nothing():
    rig = Rig()
    state = rig.monitor.state()
    assert "version 3" in refusal(rig.monitor.restore, dict(state, version=3))
    assert "other channels" in refusal(Monitor(5, 2).restore, state)
    assert "edges" in refusal(rig.monitor.restore, dict(state, edges=[NAN] * 36))
    assert "damaged" in refusal(rig.monitor.restore, dict(state, settling=[[9, 1]]))
    assert "damaged" in refusal(rig.monitor.restore, dict(state, age="old"))
    assert rig.run(128) == []


def test_the_oldest_monitor_still_follows_and_catches():
    rig = Rig(sensitivity=0.25)
    ranges = rig.monitor.ranges
    ranges.age, ranges.epoch_left = ranges.oldest, ranges.oldest // 2

    def highest():
        return ranges.in_units(VALUE, 2, *ranges.usual(VALUE, 2))[1]

    before = highest()
    for _ in range(3):
        ranges.since = ranges.oldest // 64 - 160  # a lesson is nearly due
        assert told(rig.run(192, both(both(step(0, 0.5), step(2, 0.5)), step(4, 0.5)))) == []
    assert ranges.age == ranges.oldest and highest() > before + 0.05
    assert told(rig.run(64, step(1, 8))) == ["alarm ch1 high"]


def test_a_machine_that_mostly_rests_is_quiet_at_the_highest_sensitivity():
    def bursts(row, i):
        for channel in range(6):
            row[channel] = 0.01 * row[channel] + 50 * (i % 256 < 32)

    rig = Rig(bursts, rows=2048, sensitivity=4)
    assert told(rig.first + rig.run(1024, bursts)) == ["commissioned"]


def test_a_channel_that_nothing_predicts_is_as_it_was_after_its_fault():
    rig = Rig(rows=0)
    rig.monitor = Monitor(6, 3, commission=512)

    def alone(row, i):
        row[2] = rig.source.uniform()

    events = rig.run(1024, alone) + rig.run(320, both(alone, step(2, 9))) + rig.run(1024, alone)
    assert told(events) == ["commissioned", "alarm ch2 high", "alarm_end ch2 recovered"]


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
    assert "'rpm'" in refusal(Monitor, 4, high={"rpm": 1})
    assert "under its high" in refusal(Monitor, 4, high={"ch0": 1}, low={"ch0": 2})
    assert "(3,)" in refusal(Monitor(4).update, [1, 2, 3])
