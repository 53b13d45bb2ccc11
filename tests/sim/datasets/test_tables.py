import gzip
import io
import sys
import tracemalloc

import numpy as np
import pytest

from isapca_sim.datasets import open_dataset, table

NAMES = ["Température", "pressure", "flow"]
START = 1710373800  # 2024-03-13 23:50 UTC
RNG = np.random.default_rng(0)
VALUES = (RNG.normal(size=(30, 3)) * [1, 50, 1] + [20, 101325, 0]).round(2)
TIMES = START + 60.0 * np.arange(30)


def lines(sep=",", number=repr, date="%Y-%m-%d %H:%M:%S", header=("time", *NAMES)):
    stamps = [moment.strftime(date) for moment in TIMES.astype("M8[s]").tolist()]
    rows = [[stamp, *map(number, row)] for stamp, row in zip(stamps, VALUES.tolist(), strict=True)]
    return [sep.join(row) for row in [header, *rows]]


def comma(value):
    return repr(value).replace(".", ",")


def saved(rows, end="\n", encoding="utf-8"):
    return (end.join(rows) + end).encode(encoding)


@pytest.mark.parametrize("mark", ",.")
@pytest.mark.parametrize("lead", [0, 600])
def test_a_column_that_crosses_a_thousand_shows_its_separator(load, mark, lead):
    speeds = [*[950] * lead, 980, 990, 995, 1005, 1360]
    rows = [f"7;{speed:,}".replace(",", mark) for speed in speeds]
    assert load(saved(["level;speed", *[f"7;{n}" for n in (901, 902, 903)], *rows]))[1].values[3:, 1].tolist() == speeds


def test_a_mark_that_is_used_both_ways_is_refused(load):
    content = "co;sensor\n2,6;980\n2,2;990\n1,6;995\n1,2;1,360\n"
    with pytest.raises(ValueError, match="line 5: the ',' in '1,360' may mark decimals or thousands"):
        load(content)
    assert load(content, decimal=",")[1].values[-1, 1] == 1.36


def test_decimals_may_start_late_and_a_code_for_missing_is_no_evidence(load):
    assert load("a;b\n" + "0;0\n" * 600 + "1,250;0\n1,5;0\n")[1].values[-2:, 0].tolist() == [1.25, 1.5]
    assert load("a;b\n1.250;0\n999;1\n1.360;2\n", missing=999)[1].values[::2, 0].tolist() == [1.25, 1.36]


def test_the_digits_of_a_date_do_not_choose_the_separator(load):
    chunk = load("time;a;b\n" + "".join(f"14 Nov 2023 22:13:{20 + i};{i};7\n" for i in range(9)))[1]
    assert (chunk.values.tolist(), chunk.times[0]) == ([[i, 7] for i in range(9)], 1.7e9)


def test_a_tag_is_the_same_in_any_letter_case(load):
    dataset, chunk = load("tag,time,value\nFlow,0,1\nLevel,0,5\nFLOW,1,2\nflow,2,3\n")
    assert (dataset.names, chunk.values[:, 0].tolist()) == (["Flow", "Level"], [1, 2, 3])


def test_a_reading_beyond_float32_is_named(load):
    with pytest.raises(ValueError, match=r"line 3: .* column 'b' .* --missing=-1.797e\+308"):
        load(content := "a,b\n1,2\n3,-1.797e308\n4,inf\n")
    assert np.isnan(load(content, missing=-1.797e308)[1].values[1, 1])


CLEAN = lines()
VARIANTS = {
    "clean": saved(CLEAN),
    "crlf": saved(CLEAN, "\r\n"),
    "cr": saved(CLEAN, "\r"),
    "bom": saved(CLEAN, encoding="utf-8-sig"),
    "gzip": gzip.compress(saved(CLEAN)),
    "pipes": saved(lines("|")),
    "padded": saved(lines(" , ")),
    "spaces": saved(lines("   ")),
    "quoted": saved(f'"{line}"' for line in lines('","')),
    "decimal commas": saved(lines(";", comma)),
    "quoted decimal commas": saved(lines(",", lambda value: f'"{comma(value)}"')),
    "thousands": saved(lines(";", "{:,.2f}".format)),
    "thousands points": saved(lines(";", lambda value: f"{value:,.2f}".translate(str.maketrans(",.", ".,")))),
    "typographic minus": saved(lines(",", lambda value: repr(value).replace("-", "\u2212"))),
    "minus as brackets": saved(lines(",", lambda value: f"({-value})" if value < 0 else repr(value))),
    "minus at the end": saved(lines(";", lambda value: comma(abs(value)) + "-" * (value < 0))),
    "unit in cells": saved(lines(",", "{} V".format)),
    "titles": saved(["Pump 3", "Rate,60,,", "Exported,2024-03-15,,", "", *CLEAN]),
    "comment header": saved(["# logger 1.2", "# " + CLEAN[0], *CLEAN[1:]]),
    "sep line": saved(["sep=;", *lines(";")]),
    "group row": saved([",Inlet,,Outlet", *CLEAN]),
    "units row": saved([CLEAN[0], ",°C,Pa,l/s", *CLEAN[1:]]),
    "footer": saved([*CLEAN, "Total,600,3039750,1.5", "Average,20,101325,0.1", "Rows: 30", "End of report,,,"]),
    "empty rows and columns": saved(
        [f",{line},," for line in CLEAN[:9]] + [",,,,,,", " "] + [f",{x},," for x in CLEAN[9:]]
    ),
    "repeated header": saved([*CLEAN[:9], CLEAN[0], *CLEAN[9:]]),
    "row numbers": saved(f"{i or ''},{line}" for i, line in enumerate(CLEAN)),
    "row names as R writes them": saved([CLEAN[0], *(f'"{i + 140}",{line}' for i, line in enumerate(CLEAN[1:]))]),
    "notes with line ends": saved([CLEAN[0] + ",note", *(line + ',"ok,\nfine"' for line in CLEAN[1:])]),
    "cut off": saved(CLEAN) + b"2024-03-14 00:20:00,20.1",
    "iso": saved(lines(date="%Y-%m-%dT%H:%M:%S.000+00:00")),
    "day first": saved(lines(date="%d/%m/%y %H:%M")),
    "month first": saved(lines(date="%m/%d/%Y %I:%M:%S %p")),
    "month name": saved(lines(date="%d-%b-%Y %H:%M")),
    "date and time": saved(lines(";", date="%d.%m.%Y;%H.%M.%S", header=("Date", "Time", *NAMES))),
    "calendar": saved(lines(date="%Y,%m,%d,%H,%M", header=("year", "month", "day", "hour", "minute", *NAMES))),
    "spreadsheet days": saved(
        [CLEAN[0], *(f"{t / 86400 + 25569:.9f}{x[19:]}" for t, x in zip(TIMES, CLEAN[1:], strict=True))]
    ),
    "unix ms": saved([CLEAN[0], *(f"{t * 1000:.0f}{line[19:]}" for t, line in zip(TIMES, CLEAN[1:], strict=True))]),
}


@pytest.mark.parametrize("chunk", [200, table.CHUNK_CHARACTERS])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_like_the_clean_file(load, monkeypatch, variant, chunk):
    monkeypatch.setattr(table, "CHUNK_CHARACTERS", chunk)
    dataset, rows = load(VARIANTS[variant])
    assert dataset.names == NAMES
    assert (dataset.period, dataset.dated) == (60, True)
    np.testing.assert_array_equal(rows.values, VALUES)
    np.testing.assert_array_equal(rows.times, TIMES)


@pytest.mark.parametrize("sep, number", [(",", repr), (";", comma)])
def test_every_bit_of_a_float64_is_read(load, sep, number):
    values = RNG.normal(size=(500, 4)) * 10.0 ** RNG.integers(-30, 30, (500, 4))
    dataset, rows = load(saved(sep.join(map(number, row)) for row in values.tolist()))
    assert dataset.names == ["ch0", "ch1", "ch2", "ch3"]
    np.testing.assert_array_equal(rows.values, values)


def test_sensors_that_rise_stand_still_or_start_late_are_sensors(load, monkeypatch):
    monkeypatch.setattr(table, "CHUNK_CHARACTERS", 500)
    rows = [f"{i},{20 + i / 10},{i * i},7,{'' if i < 900 else i},{'Bad' if i < 900 else i}," for i in range(1000)]
    dataset, read = load(saved(["energy,T,run_time,setpoint,late,mended,never", *rows]))
    assert dataset.names == ["energy", "T", "run_time", "setpoint", "late", "mended"]
    assert dataset.skipped == {"never": "empty"}
    assert read.times is None
    np.testing.assert_array_equal(read.values[[0, -1], 4:], [[np.nan, np.nan], [999, 999]])


def test_numbered_channels_are_all_kept(load):
    dataset, rows = load(saved(["ch0,ch1,ch2,ch3", *(f"{i},{1.7e9 + i},,5" for i in range(50))]))
    assert dataset.names == ["ch0", "ch1", "ch2", "ch3"]
    assert np.isnan(rows.values[:, 2]).all()


@pytest.mark.parametrize(
    "content, names, first",
    [
        ("0,1,2\n0.5,1.5,2.5\n3.5,4.5,5.5\n", ["0", "1", "2"], [0.5, 1.5, 2.5]),
        ("time,400,410\n0,0.5,1.5\n1,3.5,4.5\n", ["400", "410"], [0.5, 1.5]),
        ("x,y\n#DIV/0!,1\n2,3\n4,5\n", ["x", "y"], [np.nan, 1]),
        ("1A,pos error\n1,2\n4,5\n", ["1A", "pos error"], [1, 2]),
        ("time,x,y\nseconds,volts,litres\n0,1,2\n1,4,5\n", ["x", "y"], [1, 2]),
        ("x;y;z\n;;1,5\n2,5;;\n1;2;3\n", ["x", "y", "z"], [np.nan, np.nan, 1.5]),
        ("x,y\nnan,nan\n2,3\n4,5\n", ["x", "y"], [np.nan, np.nan]),
        ("x,x,pump on\n3,1,TRUE\n2,3,FALSE\n", ["x", "x 2", "pump on"], [3, 1, 1]),
        ("level\n1.5\n2.5\n", ["level"], [1.5]),
        ("# a b\n1.5 2\n2.5 1\n", ["a", "b"], [1.5, 2]),
        ("5,2\n1.5,2,3\n2.5,1,4\n3.5,1,4\n", ["ch0", "ch1", "ch2"], [1.5, 2, 3]),
    ],
)
def test_headers(load, content, names, first):
    dataset, rows = load(content)
    assert dataset.names == names
    np.testing.assert_array_equal(rows.values[0], first)


def test_units_come_from_the_header(load):
    dataset, rows = load("Time (ms),Flow (l/s),Speed [rpm],CO(GT)\n0,1,2,3\n10,4,5,6\n20,1,1,1\n")
    assert (dataset.names, dataset.units) == (["Flow", "Speed", "CO(GT)"], ["l/s", "rpm", ""])
    assert (dataset.period, dataset.dated, rows.times.tolist()) == (0.01, False, [0, 0.01, 0.02])


def test_a_time_of_day_runs_on_past_midnight(load):
    assert load("at,x\n23:59:59,1\n00:00:00,2\n00:00:01,3\n")[1].times.tolist() == [86399, 86400, 86401]


def test_words_and_codes_are_missing_and_a_word_is_reported(load):
    dataset, rows = load("a,b\n1,2\nScan Timeout,-200\n?,inf\n3,4\n", missing=-200)
    np.testing.assert_array_equal(rows.values, [[1, 2], [np.nan, np.nan], [np.nan, np.inf], [3, 4]])
    assert "line 3: 'Scan Timeout' in column 'a'" in dataset.notes[0]


def test_options_choose_columns(load):
    content = "tick,a1,a2,b,state,anomaly\n5,1,2,3,7,0\n6,4,5,6,8,1\n"
    dataset, rows = load(content, time="tick", drop="A*", label="state")
    assert (dataset.names, rows.times.tolist(), rows.labels.tolist()) == (["b"], [5, 6], [7, 8])
    dataset, rows = load(content, columns=["anomaly", "a2"])
    assert (dataset.names, rows.values.tolist()) == (["anomaly", "a2"], [[0, 2], [1, 5]])


@pytest.mark.parametrize(
    "content, message, remedy",
    [
        ("date,x\n01/02/2024,1\n01/03/2024,2\n", "line 2: 01/02/2024 can be read in several ways", {"dates": "mdy"}),
        ("x;y\n1,234;5\n2,345;6\n", "line 2: the ',' in '1,234'", {"decimal": ","}),
        ("x;y\n1,5;2,5\n1.5;2\n3,5;1\n", "line 3: '1.5' in column 'x'", {"skip_bad_lines": True}),
        ("x,y,z\n1,2,3\n4,5\n6,7,8\n6,7,8\n", "line 3: 2 fields", {"skip_bad_lines": True}),
        ("x,y,z\n1,2,3\n4,5,6,7\n6,7,8\n6,7,8\n", "line 3: 4 fields", {"skip_bad_lines": True}),
        ("time,x\n2024-01-01,1\n2024-02-31,2\n2024-03-01,2\n", "line 3: '2024-02-31'", {"skip_bad_lines": True}),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 1: the header has 2 names", None),
        ('x,y,note\n1,2,a\n1,2,a\n1,2,a\n3,4,"b\n5,6,c\n7,8,d\n', "line 5: a quotation mark", None),
        ("level\n1,5\n2,5\n1,25\n", "line 1: the header has 1 name", {"sep": ";"}),
        ("", "is empty", None),
        ("x,y\n", "no rows of numbers", None),
        (b"PK\x03\x04....", "save the table as CSV", None),
        (gzip.compress(saved(CLEAN))[:-30], "cut short", None),
        ("1 1:2 999999999:3\n", "over 20,000 columns", None),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(load, content, message, remedy):
    with pytest.raises(ValueError, match=message):
        load(content)
    if remedy:
        assert len(load(content, **remedy)[1].values) > 1


def test_midnight_tells_the_day_from_the_month(load):
    rows = load("date,x\n02/01/2024 22:00,1\n02/01/2024 23:00,1\n02/02/2024 00:00,2\n")[1]
    assert np.diff(rows.times).tolist() == [3600, 3600]


def test_files_are_matched_by_name(load):
    dataset, rows = load("a,Flow_in\n1,2\n3,4\n", "flow in;extra;A\n6;0;5\n")
    assert rows.values.tolist() == [[1, 2], [3, 4], [5, 6]]
    assert "left out extra" in dataset.notes[0]
    assert dataset.position == dataset.size
    with pytest.raises(ValueError, match=r"b\.csv has no column 'b'"):
        load("a,b\n1,2\n", "a,c\n1,2\n")
    with pytest.raises(ValueError, match="'p' is in psi"):
        load("p (bar),b\n1,2\n", "p (psi),b\n1,2\n")


def test_files_without_names_need_the_same_number_of_channels(load):
    with pytest.raises(ValueError, match=r"b\.csv: has 3 unnamed columns, and .*a\.csv 2"):
        load("5.5,2\n3.5,4\n", "5.5,2,7\n3.5,4,8\n")
    assert load("5.5,2\n3.5,4\n", "5.5,2,\n3.5,4,\n")[1].values.shape == (4, 2)


def test_a_column_is_empty_only_if_it_is_so_in_every_file(load):
    dataset, _ = load("a,late,never\n1,,\n2,,\n", "a,late,never\n1,5,\n2,6,\n")
    assert (dataset.names, dataset.skipped) == (["a", "late"], {"never": "empty"})


def test_a_file_that_lies_on_its_side_gets_a_note(load):
    dataset, _ = load(saved(",".join(map(repr, row)) for row in RNG.normal(size=(12, 60)).tolist()))
    assert "--transpose" in dataset.notes[0]


def test_select_takes_another_datasets_channels(load):
    other, _ = load("b,a\n1,2\n")
    dataset, _ = load("a,c,b\n1,2,3\n")
    dataset.select(other)
    assert dataset.read().values.tolist() == [[3, 1]]


def test_a_long_export_holds_each_value_until_it_changes(load):
    readings = [("P", 0, 1), ("P", 10, 2), ("P", 20, 3), ("P", 40, 4), ("F", 5, 7), ("F", 30, "Bad"), ("F", 40, 8)]
    content = saved(["Tag,Time,Value", *(f"{tag},2024-03-13 23:50:{at:02},{value}" for tag, at, value in readings)])
    dataset, rows = load(content)
    assert (dataset.names, dataset.period) == (["F", "P"], 10)
    np.testing.assert_array_equal(rows.values, [[np.nan, 1], [7, 2], [7, 3], [np.nan, 3], [8, 4]])
    np.testing.assert_array_equal(rows.times, START + 10 * np.arange(5))
    assert load(content, resample=20, columns="P")[1].values.tolist() == [[1], [3], [4]]
    with pytest.raises(ValueError, match="wrong date"):
        load(content + b"P,1970-01-01 00:00:00,1\n")


def test_devices_that_take_turns_become_channels(load):
    dataset, rows = load("time,who,t1,rh\n0,in,1,2\n0,out,3,4\n1,out,7,8\n1,in,5,6\n")
    assert dataset.names == ["in rh", "in t1", "out rh", "out t1"]
    assert rows.values.tolist() == [[2, 1, 4, 3], [6, 5, 8, 7]]


def test_joined_files_keep_their_gaps(load, monkeypatch):
    monkeypatch.setattr("isapca_sim.datasets.resample.CHUNK_CELLS", 32)
    dataset, rows = load("time,x\n0,1\n1,2\n2,3\n6,4\n", "time,x\n1,5\n3,6\n5,7\n", join=True)
    assert dataset.names == ["a x", "b x"]
    np.testing.assert_array_equal(rows.values.T, [[1, 2, 3, 3, np.nan, np.nan, 4], [np.nan, 5, 5, 6, 6, 7, 7]])


def test_libsvm_leaves_out_zeros(load):
    dataset, rows = load("1 1:0.5 2:3\n2;10.0 2:4 # note\n", "3 3:1e2\n")
    assert dataset.names == ["ch1", "ch2", "ch3"]
    assert (rows.values.tolist(), rows.labels.tolist()) == ([[0.5, 3, 0], [0, 4, 0], [0, 0, 100]], [1, 2, 3])


def test_transposed_text(load):
    dataset, rows = load("a,1,2,4\nb,5,3,6\n", transpose=True)
    assert (dataset.names, rows.values.tolist()) == (["a", "b"], [[1, 5], [2, 3], [4, 6]])


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("array", [VALUES, np.asfortranarray(VALUES), VALUES.astype(">f4"), VALUES.astype("i4")])
def test_npy(load, monkeypatch, array, pack):
    monkeypatch.setattr("isapca_sim.datasets.binary.CHUNK_CELLS", 33)
    np.testing.assert_array_equal(load(pack(npy(array)))[1].values, array)
    np.testing.assert_array_equal(load(pack(npy(array)), transpose=True)[1].values, array.T)


def test_npy_of_records(load):
    dataset, rows = load(npy(np.rec.fromarrays([TIMES.astype("M8[s]"), *VALUES.T], names="at,a,b,c")))
    assert (dataset.names, rows.times.tolist(), rows.values.tolist()) == ([*"abc"], TIMES.tolist(), VALUES.tolist())


def test_broken_npy_is_refused(load):
    with pytest.raises(ValueError, match="cut short"):
        load(npy(VALUES)[:-8])
    with pytest.raises(ValueError, match="Python objects"):
        load(npy(np.array([[{}]])))


def test_parquet(load):
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = {"at": pa.array(TIMES.astype("M8[s]")), "site": ["north"] * 30, **dict(zip(NAMES, VALUES.T, strict=True))}
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    dataset, rows = load(file.getvalue())
    assert (dataset.names, dataset.skipped) == (NAMES, {"at": "time", "site": "text"})
    np.testing.assert_array_equal(rows.values, VALUES)
    np.testing.assert_array_equal(rows.times, TIMES)


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(VARIANTS["gzip"])))
    dataset = open_dataset("-")
    for _ in range(2):
        np.testing.assert_array_equal(dataset.read().values, VALUES)


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "CHUNK_CHARACTERS", 20_000)
    peaks = []
    for repeats in 100, 1000:
        (path := tmp_path / "long.csv").write_bytes(saved(CLEAN[:1] + CLEAN[1:] * repeats))
        dataset = open_dataset(path)
        tracemalloc.start()
        assert sum(len(chunk.values) for chunk in dataset) == 30 * repeats
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize(
    "pattern, options, shape, period",
    [
        ("air-quality-uci/*", {"missing": -200}, (9357, 13), 3600),
        ("appliances-energy/*", {"drop": "rv*"}, (19735, 26), 600),
        ("gas-sensor-drift/*", {}, (6697, 128), None),
        ("household-power/*", {}, (260640, 7), 60),
        ("imu-xio/*.csv", {}, (13514, 9), pytest.approx(0.01, rel=0.01)),
        ("keti-smart-building/*", {"join": True}, (11239, 40), 60),
        ("occupancy-detection/*", {"label": "Occupancy"}, (20560, 5), 60),
        ("petrobras-process/*.gz", {}, (3169, 108), 300),
        ("skab/valve1/*", {}, (18160, 8), 1),
        ("tep-braatz/d00.dat", {"transpose": True}, (500, 52), None),
        ("tep-braatz/d*_te.dat", {}, (21120, 52), None),
    ],
)
def test_real_files(data, pattern, options, shape, period):
    dataset = open_dataset(sorted(data.glob(pattern)), **options)
    assert (dataset.read().values.shape, dataset.period) == (shape, period)
