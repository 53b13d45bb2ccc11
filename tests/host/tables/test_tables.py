import csv
import json

import numpy as np
import pandas as pd
import pytest

from isapca_host import tables
from isapca_host.errors import UserError
from isapca_host.storage import files

NAMES = ["a,b", 'say "%s"', "°C\nnext"]
TIMES = 1_800_000_000.25 + np.arange(6)
VALUES = np.random.default_rng(0).normal(size=(6, 3)) * [1e-9, 1, 1e20]
VALUES[2, 1] = np.nan
STATES = ["ok", "", "ok", "a longer, later text", "null", "ok"]


def written(path):
    with tables.open_table(path, ["time", *NAMES, "alarm", "state"]) as table:
        for rows in (slice(0, 1), slice(1, 1), slice(1, 6)):
            table.write(tables.time_column(TIMES[rows], True), VALUES[rows], VALUES[rows, 0] > 0, STATES[rows])
    return path


def read_csv(path):
    numbers = dict.fromkeys(NAMES, lambda cell: float(cell or "nan"))
    return pd.read_csv(path, keep_default_na=False, converters=numbers)


def read_npz(path):
    with np.load(path) as arrays:
        channels = dict(zip(arrays["names"], arrays["values"].T, strict=True))
        return pd.DataFrame({"time": arrays["time"], **channels, "alarm": arrays["alarm"], "state": arrays["state"]})


READERS = {
    ".csv": read_csv,
    ".jsonl": lambda path: pd.DataFrame(map(json.loads, path.read_bytes().splitlines())),
    ".parquet": pd.read_parquet,
    ".npz": read_npz,
}


@pytest.mark.parametrize("suffix", READERS)
def test_every_format_reads_back_exactly(tmp_path, suffix):
    frame = READERS[suffix](written(tmp_path / f"out{suffix}"))
    assert list(frame) == ["time", *NAMES, "alarm", "state"]
    np.testing.assert_array_equal(frame[NAMES].to_numpy(float), VALUES)
    assert [moment.timestamp() for moment in pd.to_datetime(frame.time, utc=True)] == list(TIMES)
    assert list(frame.alarm) == list(VALUES[:, 0] > 0)
    assert list(frame.state) == STATES


def test_npy_is_one_matrix_with_dates_as_unix_time(tmp_path):
    with tables.open_table(tmp_path / "out.npy", ["time", *NAMES]) as table:
        for _ in range(200):
            table.write(tables.time_column(TIMES, True), np.asfortranarray(VALUES))
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), np.tile(np.c_[TIMES, VALUES], (200, 1)))


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_table_without_rows_keeps_its_columns(tmp_path, suffix):
    tables.open_table(tmp_path / f"out{suffix}", ["time", "state"]).close()
    assert list(READERS[suffix](tmp_path / f"out{suffix}")) == ["time", "state"]


def test_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    names = ["=1+1", "+12V", "-5V", "@a", " =1", "a;=1"]
    with tables.open_table(tmp_path / "out.csv", names) as table:
        table.write(np.full((1, 5), -1.5), ["=SUM(A1)"])
    text = (tmp_path / "out.csv").read_text()
    header, row = csv.reader(text.splitlines())
    assert header == ["'=1+1", "'+12V", "'-5V", "'@a", "' =1", "a;=1"]
    assert '"a;=1"' in text
    assert row == ["-1.5"] * 5 + ["'=SUM(A1)"]


def test_no_column_hides_another(tmp_path):
    with tables.open_table(tmp_path / "out.jsonl", ["time", "time", "time_2"]) as table:
        table.write(np.array([[1, 2, 3]]))
    assert json.loads((tmp_path / "out.jsonl").read_text()) == {"time": 1, "time_3": 2, "time_2": 3}


def test_a_file_is_overwritten_only_when_asked(tmp_path):
    before = written(tmp_path / "out.csv").read_bytes()
    with pytest.raises(UserError, match="--force"):
        tables.open_table(tmp_path / "out.csv", ["a"])
    assert (tmp_path / "out.csv").read_bytes() == before
    tables.open_table(tmp_path / "out.csv", ["a"], force=True).close()
    assert (tmp_path / "out.csv").read_text() == "a\n"


@pytest.mark.parametrize(("name", "cause"), [("out.xlsx", ".csv"), ("nowhere/out.csv", "no folder")])
def test_a_bad_name_is_explained(tmp_path, name, cause):
    with pytest.raises(UserError, match=cause):
        tables.check_table(tmp_path / name)


def test_any_text_makes_its_own_file_in_the_same_folder(tmp_path):
    tags = ["pump", "Pump", "../pump", "..\\pump", "a/b", "a:b", "x" * 500, "\0", "温度", "压力"]
    paths = [files.tagged(tmp_path / "out.csv", tag) for tag in tags]
    for path in paths:
        files.create(path).close()
    assert len({path.name.lower() for path in tmp_path.glob("out-*.csv")}) == len(tags)
    assert paths[0].name == "out-pump.csv"
