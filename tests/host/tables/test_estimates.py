"""Estimates are marked as such, and never mixed with bounded rows unmarked."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from isapca_host.items import Block, Model, Schema
from isapca_host.mqtt.messages import Messages
from isapca_host.tables.export import RowExport

SCHEMA = Schema("pump", 1, ["time", "flow"], ["s", "m³/h"], 1.0)
MODEL = Model(7, np.array([[0.6, 0.8]]), np.array([10.0, 101_325]), np.array([1.0, 2.0]))


def block(bounds=None, values=None, first=0):
    values = np.array([[1, 2], [3, 4]] if values is None else values, np.float32 if bounds is None else float)
    slots = first + np.arange(len(values))
    return Block(
        SCHEMA, MODEL, slots, slots * 1.0, MODEL.scores(values), values, 0.1, bounds=bounds and np.array(bounds)
    )


def export(path, *blocks, **options):
    with RowExport(path, **options) as rows:
        for one in blocks:
            rows.put("pump", one)
            rows.flush()
    return rows.written


def metadata(path):
    return json.loads(pq.read_schema(path).metadata[b"isapca"])


def test_parquet_has_units_and_the_widest_bounds_of_all_its_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr("isapca_host.tables.binary.ROW_GROUP_BYTES", 1)
    estimated, bounded = export(tmp_path / "out.parquet", block(), block([0.5, 0]), block([0.25, 2]), quality=True)
    about = {"version": 1, "board": "pump", "units": {"time_2": "s", "flow": "m³/h"}}
    assert metadata(estimated) == about | {"estimate": True, "bounds": None}
    assert metadata(bounded) == about | {"estimate": False, "bounds": {"time_2": 0.5, "flow": 2}}
    assert pq.read_schema(estimated).field("flow").metadata == {b"unit": "m³/h".encode(), b"estimate": b"true"}
    assert pq.read_table(bounded).schema.field("flow").metadata[b"bound"] == b"2.0"
    assert pq.ParquetFile(bounded).num_row_groups == 2


def test_npz_says_the_same_and_promises_no_bound_where_some_rows_have_none(tmp_path):
    estimated, bounded = map(np.load, export(tmp_path / "out.npz", block(), block([0.5, 0]), block([0.25, 2])))
    assert estimated["estimate"] and "bounds" not in estimated and list(estimated["units"]) == SCHEMA.units
    assert not bounded["estimate"] and list(bounded["bounds"]) == [0.5, 2]
    [mixed] = map(np.load, export(tmp_path / "mixed.npz", block([1, 1]), block(), block([1, 1]), quality=True))
    assert list(mixed["estimate"]) == [0, 0, 1, 1, 0, 0] and "bounds" not in mixed


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".npy"])
def test_without_the_column_each_kind_gets_a_file(tmp_path, capsys, suffix):
    assert len(set(export(tmp_path / f"out{suffix}", block(), block([1, 1]), block([2, 2]), block()))) == 3
    assert "now within max_error" in capsys.readouterr().err


@pytest.mark.parametrize("option", ["quality", "scores"])
def test_with_the_column_they_share_one(tmp_path, option):
    [path] = export(tmp_path / "out.csv", block(), block([1, 1]), **{option: True})
    assert list(pd.read_csv(path).estimate) == [1, 1, 0, 0]
    [path] = export(tmp_path / "out.npy", block(), block([1, 1]), **{option: True})
    assert list(np.load(path)[:, -1]) == [1, 1, 0, 0]


def test_other_units_get_another_file(tmp_path):
    litres = replace(block(), schema=replace(SCHEMA, units=["s", "l/s"]))
    assert [metadata(path)["units"]["flow"] for path in export(tmp_path / "a.parquet", block(), litres)] == [
        "m³/h",
        "l/s",
    ]


def test_stdout_gains_the_column_and_has_it_from_the_start_for_several_boards(capsys):
    export(None, block(), block([1, 1]), block())
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "time,time_2,flow"
    assert list(pd.read_csv(io.StringIO("\n".join(lines[3:]))).estimate) == [0, 0, 1, 1]
    export(None, block(), several=True)
    assert json.loads(capsys.readouterr().out.splitlines()[0])["estimate"] is True


def payloads(messages):
    return [json.loads(message.payload) for message in messages]


def test_mqtt_marks_scores_and_channels():
    messages = Messages("isapca", "pump")
    for bounds in None, [0.5, 2]:
        assert payloads(messages.block(block(bounds)))[0]["estimate"] is (bounds is None)
        channels = payloads(messages.channels(block(bounds)))
        assert [(one["estimate"], one["bound"]) for one in channels] == [(not bounds, b) for b in bounds or [None] * 2]


def test_the_mqtt_recipe_follows_levels_that_the_model_lacks_and_scores_keep_their_meaning():
    messages, numbers = Messages("isapca", "pump"), set()
    for first, level in enumerate([[0, 0], [5, -3], [-40, 7]]):
        values = np.linspace(-1, 1, 8)[:, None] @ MODEL.components * MODEL.scale + MODEL.mean + level
        values[3, 0] = 65535
        scores, model = payloads(messages.block(block(values=values, first=8 * first)))
        rebuilt = np.array(scores["scores"]) @ model["components"] * model["scale"] + model["mean"]
        np.testing.assert_allclose(np.delete(rebuilt, 3, 0), np.delete(values, 3, 0), rtol=0, atol=0.02)
        assert model["center"] == list(MODEL.mean) and scores["basis"] == model["basis"] == MODEL.number
        assert scores["model"] == model["model"] not in numbers
        numbers.add(model["model"])


def test_under_a_bound_the_mqtt_model_stays_put_until_the_board_restarts():
    messages = Messages("isapca", "pump")
    (_, model), (scores, same) = messages.block(block([1, 1])), messages.block(block([1, 1], first=2))
    assert model is same and payloads([model])[0]["mean"] == list(MODEL.mean)
    assert payloads([scores])[0].items() >= {"values": [[1, 2], [3, 4]], "estimate": False}.items()
    assert payloads(messages.block(replace(block([1, 1]), schema=replace(SCHEMA, boot=2))))[1]["boot"] == 2
