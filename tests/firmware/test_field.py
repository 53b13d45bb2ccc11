"""Alarms, checkpoints and changes of settings, across power cuts and absent hosts."""

import json

import numpy as np
import pytest
from cable import Host, Rig

from isapca import ISAPCA
from isapca import packing as state
from isapca.firmware import journal
from isapca.firmware.storage import Storage
from isapca_host.items import Block, Evidence, Gap, Schema
from isapca_host.storage.matching import push_request
from isapca_sim.plant import Plant

WATCHED = {"monitor": {"commission": 768, "pin": 15}}
NAMES = Plant().names


def faulty(rows=3000, at=1500, lasting=None):
    return Plant(rows=rows, fault_at=at, fault_rows=lasting, fault_size=6).read()


def test_an_alarm_drives_the_pin_and_brings_exact_rows(tmp_path):
    rig = Rig(WATCHED, faulty(lasting=200), storage=tmp_path).run(14)
    assert rig.levels == {15: False}
    assert rig.run(2.5).levels == {15: True}
    assert rig.run(15).levels == {15: False}
    [alarm], [evidence] = rig.host.events("alarm"), rig.host.of(Evidence)
    assert alarm.details["channels"][0] == "bearing_temp" and not alarm.uncertain
    assert evidence.slots.tolist() == list(range(alarm.slot - 8, alarm.slot + 8))
    assert (evidence.values == rig.rows.astype("f4")[evidence.slots]).all()
    assert not list(tmp_path.glob("note.*")) and not rig.node.journal.entries


@pytest.mark.parametrize("batch_size", [3, 8, 13])
def test_evidence_spans_blocks(batch_size):
    rig = Rig({**WATCHED, "batch_size": batch_size}, faulty(1100, 1000)).run(12)
    alarm, evidence = rig.host.events("alarm")[-1], rig.host.of(Evidence)[-1]
    assert evidence.slots.tolist() == list(range(alarm.slot - 8, alarm.slot + 8))
    assert (evidence.values == rig.rows.astype("f4")[evidence.slots]).all()


def test_a_fault_with_no_host_then_a_power_cut_then_a_host_hours_later(tmp_path):
    rows = faulty(9000)
    before = Rig(WATCHED, rows[:2000], storage=tmp_path)
    before.host = None
    before.run(18)

    rig = Rig(WATCHED, rows[2000:], storage=tmp_path, buffer=2048)
    rig.host = None
    rig.run(55)
    rig.clock.sleep(3 * 3600_000)
    rig.host = Host()
    rig.run(5)
    old, new, *_ = sorted(rig.host.events("alarm"), key=lambda event: not event.uncertain)
    assert old.uncertain and 1500 <= old.slot < 1540 and old.details["channels"][0] == "bearing_temp"
    [evidence] = [evidence for evidence in rig.host.of(Evidence) if evidence.uncertain]
    assert (evidence.values == rows.astype("f4")[evidence.slots]).all()
    # The fault was not learned: it alarms again at once, and the host hears that it lasted.
    assert not new.uncertain and new.slot < 64
    assert max(event.details["rows"] for event in rig.host.events("moved") + rig.host.events("alarm_end")) > 500
    assert rig.host.events("alarm_end")[0].details["cause"] == "learned"
    assert not list(tmp_path.glob("note.*"))


def test_an_alarm_that_the_buffer_overran_arrives_once_even_without_flash():
    rig = Rig({**WATCHED, "max_error": 0.05}, faulty(4000, lasting=100), buffer=2048).run(10)
    rig.open = False
    rig.run(28).open = True
    rig.run(5)
    assert rig.host.of(Gap)[0].rows > 2000
    assert [
        len(found) for found in (rig.host.events("alarm"), rig.host.events("alarm_end"), rig.host.of(Evidence))
    ] == [1] * 3


def test_the_ring_of_events_is_bounded_and_spares_the_flash(tmp_path, monkeypatch):
    rig, writes, write = Rig(storage=tmp_path), [], Storage.write
    monkeypatch.setattr(Storage, "write", lambda *arguments: writes.append(write(*arguments)))
    rig.host = None
    for slot in range(300):
        rig.node.journal.add({"kind": "stuck", "slot": slot})
        rig.run(0.5)
    assert len(writes) == journal.ENTRIES + 2
    assert len(list(tmp_path.glob("note.*"))) <= len(rig.node.journal.entries) == journal.ENTRIES


def test_accept_and_relearn_end_an_alarm_and_outlive_a_power_cut(tmp_path):
    rows = faulty(4000, 1000)
    rig = Rig(WATCHED, rows[:3000], storage=tmp_path).run(13)
    assert rig.ask("accept") == {}
    assert rig.run(12).host.events("alarm_end")[0].details["cause"] == "accepted" and not rig.levels[15]
    rig = Rig(WATCHED, rows[3000:], storage=tmp_path).run(8)
    assert rig.ask("info")["monitor"] == "watching" and not rig.host.events("alarm")
    assert rig.ask("relearn") == {"model": True, "monitor": True}
    rig.run(0.5)
    rig = Rig(WATCHED, rows, storage=tmp_path)
    assert rig.ask("info")["monitor"] == "commissioning" and rig.node.pipeline.pca.n_samples_seen_ == 32


def test_one_channel_is_accepted_limits_are_set_and_the_smallest_changes_are_told():
    rig = Rig(WATCHED, faulty(4000, 1000)).run(13)
    assert "'flux'" in rig.ask("accept", channel="flux")["error"]
    assert rig.ask("accept", channel="bearing_temp") == {} and rig.run(1).ask("info")["monitor"] == "watching"
    unwatched = [name for name, change in zip(NAMES, rig.ask("smallest")["changes"], strict=True) if change is None]
    assert unwatched == ["bearing_temp"]
    rig.ask("set", changes={"monitor.high": {"bearing_temp": 0}})
    assert rig.run(1).host.events("alarm")[-1].details["why"] == "over" and rig.levels[15]


def test_checkpoints_are_rare_and_a_restart_goes_on_from_the_last(tmp_path):
    config = {"checkpoint": "1min", "monitor": {"enabled": False}}
    Rig(config, Plant(rows=14000).read(), storage=tmp_path).run(140)
    assert Storage(str(tmp_path)).read("model.0")["generation"] == 2 and len(list(tmp_path.iterdir())) == 2
    assert Rig(config, storage=tmp_path).node.pipeline.pca.n_samples_seen_ == pytest.approx(12000, abs=100)


@pytest.mark.parametrize(
    "config, names, reason",
    [({}, NAMES[::-1], "other channels"), ({"k": 2}, NAMES, "k"), ({"rule": "paper"}, NAMES, "rule")],
)
def test_a_checkpoint_that_does_not_fit_is_set_aside(tmp_path, config, names, reason):
    Rig(WATCHED, storage=tmp_path).run(9)
    kept = (tmp_path / "model.1").read_bytes()
    rig = Rig(WATCHED | config, names=names, storage=tmp_path)
    assert rig.node.pipeline.pca.n_samples_seen_ == 0
    event = rig.run(1).host.events("set_aside")[0]
    assert event.details["part"] == "model" and reason in event.details["reason"]
    assert (tmp_path / "model.1.aside").read_bytes() == kept


def test_a_checkpoint_from_a_newer_version_is_set_aside(tmp_path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(state, "VERSION", 9)
        Storage(str(tmp_path)).save("model", {})
    assert "version 9" in Rig(storage=tmp_path).run(1).host.events("set_aside")[0].details["reason"]


def test_a_flash_that_refuses_is_reported_once_and_the_stream_goes_on(tmp_path):
    (tmp_path / "file").touch()
    rig = Rig({"checkpoint": 60, **WATCHED}, faulty(14000), storage=tmp_path / "file" / "state").run(143)
    assert len(rig.host.events("storage_failed")) == 1 and len(rig.host.slots) == 14000
    assert rig.set({"max_wait": 1}) == {"restarted": False, "saved": False}


def test_a_live_setting_loses_no_row_and_outlives_a_power_cut(tmp_path):
    rig = Rig(WATCHED, storage=tmp_path).run(10)
    changes = {
        "half_life": "never",
        "max_error": {"flow": 0.001, "*": 0.5},
        "monitor.sensitivity": 0.5,
        "monitor.pin": 3,
    }
    assert rig.set(changes) == {"restarted": False, "saved": True}
    last = rig.run(32).host.of(Block)[-1]
    assert rig.host.slots.tolist() == list(range(4000)) and not rig.host.of(Gap) and 3 in rig.levels
    assert (rig.node.pipeline.pca.half_life, rig.node.pipeline.pca.n_samples_seen_) == (None, 4000)
    assert abs(last.values - rig.rows.astype("f4")[last.slots])[:, 0].max() <= 0.001
    assert Rig(WATCHED, storage=tmp_path).node.pipeline.monitor.sensitivity == 0.5
    assert Rig({**WATCHED, "max_wait": 3}, storage=tmp_path).node.pipeline.monitor.sensitivity == 1


def test_a_setting_that_restarts_the_stream_keeps_what_was_learned():
    rig = Rig(WATCHED).run(10)
    assert rig.set({"half_life": "10s", "batch_size": 16})["restarted"]
    pipeline = rig.run(1).node.pipeline
    assert (pipeline.pca.half_life, pipeline.monitor.status) == (
        1000,
        "watching",
    ) and pipeline.pca.n_samples_seen_ > 1000
    assert not rig.set({"k": 2, "monitor.half_life": "1min"})["restarted"]
    assert rig.node.pipeline.monitor.half_life == 6000
    assert rig.run(31).host.of(Block)[-1].scores.shape[1] == 2 and rig.node.pipeline.monitor.status == "watching"
    assert [gap.cause for gap in rig.host.of(Gap)] == ["restart"] and len(rig.host.slots) == 4000


@pytest.mark.parametrize(
    "changes, words",
    [
        ({"kk": 1}, "unknown setting 'kk'"),
        ({"k": 13}, "only 12 channels"),
        ({"k": 13, "batch_size": 8}, "only 12 channels"),
        ({"k": 2, "monitor.k": 2, "max_error": [1]}, "12"),
        ({"half_life": "soon"}, "'soon'"),
        ({"max_error": {"flux": 1}, "monitor.sensitivity": 2}, "'flux'"),
        ({"max_error": [1, 2]}, "12"),
        ({"monitor.run_channel": "speed"}, "'speed'"),
        ({"sensor": []}, "isapca flash"),
    ],
)
def test_a_wrong_setting_is_refused_and_changes_nothing(tmp_path, changes, words):
    refused(tmp_path, lambda rig: rig.set(changes), words)


@pytest.mark.parametrize(
    "changes, words",
    [
        ({"k": 13}, "only 12 channels"),
        ({"k": 13, "batch_size": 8}, "only 12 channels"),
        ({"half_life": "soon"}, "'soon'"),
        ({"k": 2, "max_error": [1]}, "12"),
        ({"max_error": 0.1, "checkpoint": []}, "TypeError"),
    ],
)
def test_the_board_undoes_a_setting_that_no_laptop_checked_and_that_fails(tmp_path, changes, words):
    refused(tmp_path, lambda rig: rig.ask("set", changes=changes), words)


def refused(tmp_path, change, words):
    rig = Rig(WATCHED, storage=tmp_path).run(9)
    config = json.dumps(rig.node.config)
    assert words in change(rig)["error"]
    monitor = rig.run(33).node.pipeline.monitor
    assert json.dumps(rig.node.config) == config and (monitor.status, monitor.sensitivity) == ("watching", 1)
    assert len(rig.host.slots) == rig.node.pipeline.pca.n_samples_seen_ == 4000 and not list(tmp_path.glob("settings*"))
    assert rig.host.of(Schema)[-1].max_error is None


def test_a_frozen_model_stays_through_rows_relearning_and_a_power_cut(tmp_path):
    pca = ISAPCA(3, sparsity=0.4).partial_fit(Plant(1, 640).read())
    rig = Rig(WATCHED, storage=tmp_path).run(3)
    assert rig.ask(**push_request(pca, NAMES, True, rig.ask("info"))) == {"saved": True}
    assert rig.run(5).ask("relearn")["model"] is False
    for node in rig.run(5).node, Rig(WATCHED, storage=tmp_path).run(5).node:
        np.testing.assert_allclose(ISAPCA.from_state(node.pipeline.pca.state()).components_, pca.components_, atol=1e-6)
    assert not rig.host.of(Gap) and rig.host.of(Block)[-1].scores.shape[1] == 3
    rig.set({"frozen": False})
    assert rig.run(1).node.pipeline.pca.n_samples_seen_ > 640
