"""What loggers, databases and serial monitors save."""

import gzip
import json
import re
import shlex

import numpy as np
import pytest

from isapca_host.cli import main
from isapca_sim.datasets import open_dataset, table

VALUES = np.random.default_rng(0).normal([21, -3, 1013], 1, (12, 3)).round(2)
NAMES, NUMBERED = ["tank", "duct", "flow"], ["ch0", "ch1", "ch2"]
NOON = 1718193600  # 2024-06-12 12:00 UTC


def text(form, head=""):
    """`form` is filled with a row's a, b and c, its number i and its time t, which is ten seconds after the last."""
    times = (NOON + 10 * np.arange(12)).astype("M8[s]").tolist()
    rows = enumerate(zip(times, VALUES.tolist(), strict=True))
    return head + "".join(form.format(i=i, s=10 * i, t=t, a=a, b=b, c=c) + "\r\n" for i, (t, (a, b, c)) in rows)


def long(form, head, by_tag=True):
    """A line for each tag and time, with its value v."""
    rows = [text(form.replace("{tag}", tag).replace("{v}", "{%s}" % v)) for tag, v in zip(NAMES, "abc", strict=True)]  # noqa: UP031
    return head + "".join(rows if by_tag else map("".join, zip(*(row.splitlines(True) for row in rows), strict=True)))


BOOT = "ets Jul 29 2019 12:21:46\r\nrst:0x1 (POWERON_RESET),boot:0x13\r\nmode:DIO, clock div:1\r\nFound 77 probes\r\n"
CAPTURES = {
    "arrow": (text("{t:%T}.000 -> {a},{b},{c}"), NUMBERED, 43200),
    "arrow, blanks": (text("{t:%T}.000 -> {a} {b}\t{c}", BOOT), NUMBERED, 43200),
    "arrow, heading": (text("{t:%T}.000 -> {a},{b},{c}", "11:59:59.000 -> tank,duct,flow\n"), NAMES, 43200),
    "arrow, labels": (text("{t:%T}.000 > tank: {a}°C  duct: {b}%  flow = {c} l/s", BOOT), NAMES, 43200),
    "a line each": (text("{t:%T} -> tank: {a}\n{t:%T} -> duct: {b}\n{t:%T} -> flow: {c}\n---"), NAMES, 43200),
    "brackets": (text("[{t}.000] {a};{b};{c}"), NUMBERED, NOON),
    "tab": (text("{t}\t{a},{b},{c}"), NUMBERED, NOON),
    "tab, blanks": (text("{t}\t{a} {b} {c}"), ["ch2", "ch3", "ch4"], NOON),
    "colours": (text("\x1b[0;32m{t:%T} -> {a},{b},{c}\x1b[0m"), NUMBERED, 43200),
    "among messages": (text("{a},{b},{c}\nloop {i} done"), NUMBERED, None),
    "blank": (text("{t:%FT%T}Z {a}, {b}, {c},"), NUMBERED, NOON),
    "python logging": (text("{t},000 ({a}, {b}, {c})"), NUMBERED, NOON),
    "comma, labels": (text("{t},tank={a},duct={b},flow={c}"), NAMES, NOON),
    "labels": (text("tank:{a},duct:{b},flow:{c}", BOOT), NAMES, None),
    "topics": (text("Accel X: {a}, Y: {b}\nGyro X: {c}"), ["Accel X", "Accel Y", "Gyro X"], None),
    "numbered labels": (text("Temp 1: {a}, Temp 2: {b}, Temp 3: {c}"), ["Temp 1", "Temp 2", "Temp 3"], None),
    "plotter": (text(">tank:{a}\n>duct:{b}\n>flow:{c}"), NAMES, None),
    "time as a label": (text("t={s} tank={a} duct={b} flow={c}"), NAMES, 0),
    "tuples": (text("({a}, {b}, {c})", "MPY: soft reboot\n"), NUMBERED, None),
    "lists": (text("[{a}, {b}, {c}]"), NUMBERED, None),
    "framed": (text("/*{a},{b},{c}*/"), NUMBERED, None),
    "messages": (text("{a} {b} {c}") + "Found 77 probes\n", NUMBERED, None),
    "dicts": (text("{{'tank': {a}, 'duct': {b}, 'flow': {c}}}"), NAMES, None),
    "json": (text('{{"time":"{t:%FT%T}Z","tank":{a},"duct":"{b}","flow":{c},"site":"x"}}'), NAMES, NOON),
    "json, stamped": (text('{t:%T} -> {{"tank":{a},"duct":{b},"flow":{c}}}', BOOT), NAMES, 43200),
    "json, nested": (text('{{"p":{{"t":{a}}},"xy":[{b},{c}]}}'), ["p.t", "xy.0", "xy.1"], None),
    "json, one list": ("[\n" + text('{{"t":{s},"tank":{a},\n"duct":{b},"flow":{c}}},')[:-3] + "]", NAMES, 0),
    "json, lists": (json.dumps(VALUES.tolist(), indent=1), NUMBERED, None),
    "edge impulse": (
        json.dumps(
            {
                "payload": {
                    "interval_ms": 10_000,
                    "sensors": [{"name": name, "units": "m/s2"} for name in NAMES],
                    "values": VALUES.tolist(),
                }
            }
        ),
        NAMES,
        0,
    ),
}
HEAD = "time,tank,duct,flow\n"
TABLES = {
    "colons": (text("{t:%Y/%m/%d %T}::000,{a},{b},{c}", HEAD), NAMES, NOON),
    "unpadded": (text("{a}, {b}, {c}, 2024/6/12 - 12:{t.minute}:{t.second}", "tank, duct, flow, at\n"), NAMES, NOON),
    "ctime": (text("{t:%a %b %d %T %Y},{a},{b},{c}", HEAD), NAMES, NOON),
    "an id for each row": (text("x{i}f,{t},{a},{b},{c}", "id," + HEAD), NAMES, NOON),
    "dots": (text("{t:%Y.%m.%d.%H.%M.%S},{a},{b},{c}", ",tank,duct,flow\n"), NAMES, NOON),
    "file names": (text("{t:%F_%H-%M-%S},{a},{b},{c}", HEAD), NAMES, NOON),
    "packed": (text("{t:%Y%m%d%H%M%S},{a},{b},{c}", HEAD), NAMES, NOON),
    "packed in two": (text("{t:%Y%m%d_%H%M%S},{a},{b},{c}", HEAD), NAMES, NOON),
    "zone": (text("{t:%F 07:%M:%S} -05:00,{a},{b},{c}", HEAD), NAMES, NOON),
    "zone in the header": (text("{t:%F 14:%M:%S},{a},{b},{c}", '"Date Time, GMT+02:00",tank,duct,flow\n'), NAMES, NOON),
    "quoted": (text('"{t}","{a}","{b}","{c}","pump 2 is on"', '"time","tank","duct","flow","note"\n'), NAMES, NOON),
    "second clocks": (
        text("{t},{s}000,{a},{b},{c},{s}.5,17181{s:05}", "time,device_ms (ms),tank,duct,flow,run_time,x\n"),
        NAMES,
        NOON,
    ),
    "labview": (
        text(
            "{s}\t{a}\t{b}\t{c}",
            "LabVIEW Measurement\t\nChannels\t3\t\t\t\nSamples\t12\t12\t12\t\nDelta_X\t10\t10\t10\t\n"
            "***End_of_Header***\t\t\t\t\nX_Value\ttank\tduct\tflow\tComment\n",
        ).replace("\r\n", "\tstarted\r\n", 1),
        NAMES,
        0,
    ),
    "influx, pivoted": (
        text(",_result,0,2024-06-12T00:00:00Z,{t:%FT%T}Z,{a},{b},{c}", ",result,table,_start,_time,tank,duct,flow\n"),
        NAMES,
        NOON,
    ),
}
INFLUX = "#group,false,false,true,false,false,true,true\n#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,"
INFLUX += "double,string,string\n#default,_result,,,,,,\n,result,table,_stop,_time,_value,_field,_measurement\n"
INFLUX_ROW = ",,0,2024-06-13T00:00:00Z,{t:%FT%T}Z,{v},{tag},rig"
LONG = {
    "home assistant": long("{tag},{v},{t:%FT%T}.000Z", "entity_id,state,last_changed\n")
    + "sun,up,2024-06-12T12:00:00Z",
    "influx": long(INFLUX_ROW, INFLUX),
    "influx, a header each": re.sub("(?=,,0.*12:00:00Z)", "\n" + INFLUX, long(INFLUX_ROW, "")),
    "notes with line ends": long('{tag},{t},{v},"one\ntwo"', "tag,time,value,note\n"),
    "mqtt": long("{t},{tag},{v}", "received,topic,payload\n", False),
    "described": long("{tag},the {tag} probe,hall,{t},{v},Good", "Tag,Description,Location,Time,Value,Status\n"),
    "any name": long("{t},{tag},{v}", "when,what,level\n", False),
    "json": long('{{"ts":17181{s:05},"sensor":"{tag}","value":{v}}}', "", False),
}


@pytest.mark.parametrize("chunk", [700, table.CHUNK_CHARACTERS])
@pytest.mark.parametrize("kind", CAPTURES | TABLES)
def test_each_reads_as_the_same_rows(load, monkeypatch, kind, chunk):
    monkeypatch.setattr(table, "CHUNK_CHARACTERS", chunk)
    content, names, start = (CAPTURES | TABLES)[kind]
    dataset, rows = load(content)
    assert dataset.names == names
    np.testing.assert_array_equal(rows.values, VALUES)
    assert rows.times is None if start is None else rows.times.tolist() == list(range(start, start + 120, 10))


@pytest.mark.parametrize("kind", LONG)
def test_each_long_export_has_a_channel_for_each_tag(load, kind):
    dataset, rows = load(LONG[kind])
    assert (dataset.names, dataset.period) == (["duct", "flow", "tank"], 10)
    np.testing.assert_array_equal(rows.values, VALUES[:, [1, 2, 0]])


def test_a_tag_or_a_device_may_first_appear_far_down(load, monkeypatch):
    monkeypatch.setattr(table, "CHUNK_CHARACTERS", 150)
    assert load(LONG["home assistant"])[0].names == ["duct", "flow", "tank"]
    assert load(long("{t},{tag},{v},1", "time,device,x,y\n"), drop="* y")[0].names == ["duct x", "flow x", "tank x"]


def test_what_a_capture_leaves_out_is_said(load):
    dataset, rows = load('{"a":1,"b":2}\n{"a":3,"b":4}\n{"a":5,"b\n{"b":NaN,"c":true}\n{"a":6,"b":7')
    np.testing.assert_array_equal(rows.values, [[1, 2, np.nan], [3, 4, np.nan], [np.nan, np.nan, 1]])
    assert [note.split(", ")[1][:6] for note in dataset.notes] == ["line 3", "line 5"]
    assert load(b"\xff\x00\x81 boot\n" + CAPTURES["arrow"][0].encode())[1].values.shape == (12, 3)


def test_tables_are_not_taken_for_captures(load):
    assert load(text("{t}\t{i},5"))[1].values[:2, 0].tolist() == [0.5, 1.5]
    assert load(text("{t}\t{s},5"), sep=",")[1].values[:2].tolist() == [[0, 5], [10, 5]]
    assert load(text("ns=2;s=Tank,{t},{a}", "Tag,Time,Value\n"))[0].names == ["ns=2;s=Tank"]
    assert load(text("{t},{a},mode=2", "time,tank,note\n"))[0].names == ["tank"]


@pytest.mark.parametrize("column, ids", [("device", "pq"), ("node_id", "37"), ("rig", "pq"), ("pump", "12")])
def test_devices_that_take_turns_at_their_own_times(load, column, ids):
    content = f"time,{column},t1,rh\n" + "".join(f"{5 * i},{ids[i % 2]},{100 * (i % 2) + i},7\n" for i in range(20))
    dataset, rows = load(content)
    assert dataset.names == [f"{device} {name}" for device in ids for name in ("rh", "t1")]
    assert rows.values[1].tolist() == [7, 2, 7, 101]
    assert load(content, by="none", drop=column)[0].names == ["t1", "rh"]


def test_a_tag_that_several_devices_have_gets_their_names(load):
    rows = "".join(f",,0,2024-06-12T12:00:0{i}Z,{i},t,rig,{host}\n" for host in "pq" for i in range(5))
    assert load(",result,table,_time,_value,_field,_measurement,cell\n" + rows)[0].names == ["p t", "q t"]


@pytest.mark.parametrize(
    "header, rows",
    [
        ("time,rig,x", [(10 * (i % 9) + i // 9, "pq"[i // 9], i) for i in range(18)]),
        ("time,pump,x", [(i, device, i) for i, device in enumerate("ppqpqqqpqpp")]),
    ],
)
def test_devices_one_after_another_or_in_no_order(load, header, rows):
    assert load(header + "".join("\n{},{},{}".format(*row) for row in rows))[0].names == ["p", "q"]


def test_a_device_that_falls_silent_is_missing(load):
    rows = "".join(f"{i},{device},{i % 5},1\n" for i in range(20) for device in "pq" if device == "p" or i < 10)
    assert np.isnan(load("time,device,x,y\n" + rows)[1].values[:, 2]).tolist() == [False] * 12 + [True] * 8


def test_a_device_and_a_quantity_name_a_channel_together(load):
    rows = "".join(f"{i // 4},{'pq'[i % 2]},{'th'[i // 2 % 2]},{i % 4}\n" for i in range(16))
    dataset, read = load("time,device,kind,value\n" + rows)
    assert (dataset.names, read.values[0].tolist()) == (["p h", "p t", "q h", "q t"], [2, 0, 3, 1])


def test_a_state_that_changes_now_and_then_names_no_series(load):
    rows = "".join(f"{i},{['idle', 'run', 'wash'][i // 2 % 3]},{i % 5},{i % 3}\n" for i in range(40))
    assert load("time,state,a,b\n" + rows)[0].names == ["a", "b"]


@pytest.mark.parametrize(
    "good, bad",
    [(192, 0), (216, 24), (192, 64), ("0xC0", "0x18"), (0, 2147483648), ("Good", "Bad_Timeout"), ("Good", "Uncertain")],
)
def test_a_reading_of_bad_quality_is_missing(load, good, bad):
    rows = [f"{i},{i + 5},{bad if i == 1 else good}" for i in range(4)]
    dataset, read = load("Tag,Time,Value,Quality\n" + "".join(f"A,{row}\n" for row in rows))
    np.testing.assert_array_equal(read.values[:, 0], [5, np.nan, 7, 8])
    assert "are read as missing" in dataset.notes[0]


def test_quality_beside_each_column_of_a_table(load):
    dataset, rows = load("time,A Value,A Quality,B,B.quality,air,air quality\n0,1,192,2,Bad,5,6\n1,0,0,4,Good,5,7\n")
    assert dataset.names == ["A Value", "B", "air", "air quality"]
    np.testing.assert_array_equal(rows.values[:, :2], [[1, np.nan], [np.nan, 4]])


def autumn(step=10):
    """Berlin's clocks in the night in which 02:00 comes twice, and the true times."""
    true = np.datetime64("2023-10-28T23:00", "s") + np.arange(0, 14400, 60 * step)
    local = true + np.where(true < np.datetime64("2023-10-29T01:00"), 7200, 3600)
    return [*enumerate(local.tolist())], true.astype(float)


@pytest.mark.parametrize("step", [10, 60])
@pytest.mark.parametrize("order", [list, reversed, lambda rows: sorted(rows, key=lambda row: row[1])])
def test_clocks_that_go_back_need_their_zone(load, step, order):
    rows, true = autumn(step)
    content = "tag,time,value\n" + "".join(f"{tag},{time},{i}\n" for i, time in order(rows) for tag in "AB")
    with pytest.raises(ValueError, match="clocks seem to go back: add their --zone"):
        load(content)
    read = load(content, zone="Europe/Berlin")[1]
    assert (read.times.tolist(), read.values[:, 1].tolist()) == (true.tolist(), list(range(len(rows))))


def test_times_out_of_order_are_said_to_be(load):
    rows, true = autumn()
    dataset, read = load(content := "time,x\n" + "".join(f"{time},{i % 3}\n" for i, time in rows))
    assert len(read.values) == 24 and "line 14: the clocks seem to go back" in dataset.notes[0]
    assert load(content, zone="Europe/Berlin")[1].times.tolist() == true.tolist()
    assert "line 4: times are out of order, here by 1 s" in load("time,x\n0,1\n2,1\n1,1\n3,1\n4,1\n")[0].notes[-1]
    assert "newest row comes first" in load("time,x\n3,1\n2,1\n1,1\n")[0].notes[0]
    assert "b.csv: starts before the file ahead" in load("time,x\n5,1\n6,1\n", "time,x\n1,1\n2,1\n")[0].notes[0]


def test_resampling_says_what_excursion_it_drops(load):
    content = "time,calm,p\n" + "".join(f"{i},{i // 7},{95 if i == 23 else 20}\n" for i in range(60))
    dataset, rows = load(content, resample=10)
    assert rows.values[:, 1].max() == 20
    assert len(dataset.notes) == 2 and "'p' reaches 95 just before 30 s" in dataset.notes[1]
    assert len(load(content, resample=1)[0].notes) == 1


def test_many_notes_of_one_kind_hide_no_other(load):
    dataset, _ = load("time,x\n" + "".join(f"{i},1\n# remark {i}\n" for i in [*range(30), 3]))
    assert len(dataset.notes) == 4 and "out of order" in dataset.notes[-1]


@pytest.mark.parametrize(
    "header, names, units",
    [
        ('"Temp, °F (LGR S/N: 7, SEN S/N: 7)","RH, % (LGR S/N: 7)"', ["Temp", "RH"], ["°F", "%"]),
        ("Current (A),Current (B)", ["Current (A)", "Current (B)"], ["", ""]),
        ("Current (A),Energy kWh (C)", ["Current", "Energy kWh (C)"], ["A", ""]),
        ("Temp (C),Temp (F)", ["Temp (C)", "Temp (F)"], ["C", "F"]),
        ('"Pump, north",\'=x', ["Pump, north", "=x"], ["", ""]),
    ],
)
def test_only_a_unit_is_taken_for_one(load, header, names, units):
    dataset, _ = load(header + "\n1.5,2\n3,4\n")
    assert (dataset.names, dataset.units) == (names, units)


@pytest.mark.parametrize(
    "content, advice, first",
    [
        ("时间,水温\n5,6\n7,8\n".encode("gbk"), "--encoding gbk", [5, 6]),
        ("Время,Температура\n5,6\n7,8\n".encode("cp1251"), "--encoding cp1251", [5, 6]),
        ("a\tb\n5\t6\n7\t8\n".encode("utf-16le"), "--encoding utf-16le", [5, 6]),
        ("log\na,b\n9.5,5,6\n7.5,7,8\n", "--skip-lines 2", [9.5, 5, 6]),
        ("a;b\n800;1\n1.200;2\n2.400;3\n", "--decimal ,", [800, 1]),
        ("a;b\n0;1\n1.200;2\n2.400;3\n", "--decimal ,", [0, 1]),
        ("Zeit;a\n13.03.2024;1.200\n14.03.2024;2.400\n", "--decimal ,", [1200]),
        ("time,a\n24-03-10 10:00,4\n24-03-10 10:01,3\n", "--dates ymd", [4]),
        ("time,a\n24/03/10 10:00,4\n24/03/10 10:01,3\n", "--dates ymd", [4]),
        ("time,a\n2024-03-10 10h00,4\n2024-03-10 10h01,3\n", "--time none", [4]),
        ("time,a\n2024-03-10 10h00,4\n2024-03-10 10h01,3\n", "--dates '%Y-%m-%d %Hh%M'", [4]),
        ("device,a\np,1\nq,2\np,3\nq,4\n", "--by none", [1]),
        ("tag,time,value,quality\nA,0,4,100\nA,1,5,0\nA,2,4,100\n", "--good 100", [4]),
    ],
)
def test_the_advice_in_a_refusal_works(tmp_path, capsys, content, advice, first):
    (path := tmp_path / "in.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    command, words = ["replay", str(path), "--max-error", "0", "--record", str(tmp_path / "rec")], shlex.split(advice)
    assert main(command) == 1
    said = capsys.readouterr().err
    assert words[0] in said and (words[1] in said or words[1].startswith("%"))
    assert main([*command, *words]) == main(["decode", str(tmp_path / "rec"), "--out", str(tmp_path / "out.csv")]) == 0
    assert open_dataset(tmp_path / "out.csv").read().values[0].tolist() == first


def test_an_option_gives_the_times_unit(load):
    content = "timestamp,x\n0,1\n16,2\n32,1\n"
    assert "--time-unit" in load(content)[0].notes[0]
    assert load(content, time_unit="ms")[0].period == 0.016


@pytest.mark.parametrize(
    "contents, period",
    [
        ([f"time,x\n2024-06-12 12:0{i}:00,1\n" for i in range(3)], 60),
        (["time,x\n" + "".join(f"2024-06-12 12:00:0{i // 2500},1\n" for i in range(10_000))], pytest.approx(4e-4, 0.3)),
    ],
)
def test_any_times_give_a_period(load, contents, period):
    assert load(*contents)[0].period == period


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "npz", "npy"])
@pytest.mark.parametrize("more", [[], ["--quality"]])
def test_what_decode_writes_reads_back(tmp_path, suffix, more):
    (source := tmp_path / "in.csv").write_text(text("{t},{a},{b},{c}", "time,tank (l),duct,flow\n"))
    out, recording = tmp_path / f"out.{suffix}", str(tmp_path / "rec")
    assert main(["replay", str(source), "--max-error", "0.01", "--record", recording]) == 0
    assert main(["decode", recording, "--out", str(out), *more * (suffix != "npy")]) == 0
    dataset = open_dataset(out)
    assert dataset.names == (["ch1", "ch2", "ch3"] if suffix == "npy" else NAMES)
    assert (dataset.period, dataset.units[0]) == (10, "l" * (suffix in ("parquet", "npz")))
    np.testing.assert_allclose(dataset.read().values, VALUES, atol=0.01)


@pytest.mark.parametrize("start", ["", "a,b\n1,2\n3,4\n", "1 1:2\n", '{"a":1}\n{"a":2}\n'])
@pytest.mark.parametrize("filler", ["\n", " \r\n", ",,\n", "7"])
def test_a_small_gzip_of_endless_nothing_is_refused_early(load, monkeypatch, start, filler):
    for name, size in ("CHUNK_CHARACTERS", 1000), ("MAX_BLANK", 1000), ("MAX_LINE", 1000):
        monkeypatch.setattr(table, name, size)
    # Reading on to the end would find the file cut short.
    with pytest.raises(ValueError, match=r"blank lines|longer than the limit"):
        load(gzip.compress((start + filler * 100_000).encode())[:-8])
