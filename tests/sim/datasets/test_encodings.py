"""Text reads the same however it was saved."""

import gzip

import numpy as np
import pytest

from isapca_sim.datasets import table

TEXT = "Kühler (°C)\tdust (µg/m³)\n21.5\t3\n22.5\t4\n"
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "mark, encoding", [*(("", name) for name in ENCODINGS), ("\ufeff", "utf-16be")], ids=[*ENCODINGS, "utf-16be"]
)
def test_names_and_units_are_whole(load, mark, encoding, end, pack):
    dataset, rows = load(pack((mark + TEXT.replace("\n", end)).encode(encoding)))
    assert (dataset.names, dataset.units, dataset.notes) == (["Kühler", "dust"], ["°C", "µg/m³"], [])
    assert rows.values.tolist() == [[21.5, 3], [22.5, 4]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_character_may_lie_across_the_end_of_a_chunk(load, monkeypatch, encoding):
    for size in range(1, 30):
        monkeypatch.setattr(table, "CHUNK_CHARACTERS", size)
        assert load("a,水温,é🌡\n1,2,3\n4,5,6\n".encode(encoding))[0].names == ["a", "水温", "é🌡"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_first_letter_beyond_ascii_may_come_far_down(load, monkeypatch, encoding):
    monkeypatch.setattr(table, "CHUNK_CHARACTERS", 1000)
    rows = "".join(f"{'flow' if i < 900 else 'Kühler'},{i},{i % 7}\n" for i in range(1000))
    assert load(f"tag,time,value\n{rows}".encode(encoding))[0].names == ["Kühler", "flow"]
    rows = "".join(f"{i / 2},{'ok' if i < 900 else 'gestört'}\n" for i in range(1000))
    read = load(f"x,label\n{rows}".encode(encoding))[1]
    assert (read.values[:, 0].tolist(), read.labels[-1]) == ([i / 2 for i in range(1000)], "gestört")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_that_is_cut_within_a_character_keeps_its_names(load, encoding):
    dataset, rows = load((TEXT + "23.5°").encode(encoding)[:-1])
    assert (dataset.units, len(rows.values)) == (["°C", "µg/m³"], 2)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("name, encoding", [("水温", "gbk"), ("圧力", "shift_jis"), ("Давление", "cp1251")])
def test_another_script_is_refused_until_its_encoding_is_given(load, name, encoding, transpose):
    content = (f"{name},5,7\nx,6,8\n" if transpose else f"{name},x\n5,6\n7,8\n").encode(encoding)
    with pytest.raises(ValueError, match=f"is garbled: add --encoding .*{encoding}"):
        load(content, transpose=transpose)
    assert load(content, encoding=encoding, transpose=transpose)[0].names == [name, "x"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_noise_of_a_board_that_starts_up_does_not_garble_a_capture(load, encoding):
    dataset, rows = load(b"r\x9c\xe0|\x03\n\x8cl\xfe\n" + "Kühler: 21.5°C  duct: 45%\n".encode(encoding) * 5)
    assert (dataset.names, rows.values.tolist()) == (["Kühler", "duct"], [[21.5, 45]] * 5)


def test_other_bytes_are_not_text(load):
    with pytest.raises(ValueError, match="this is not text"):
        load(np.random.default_rng(0).bytes(10_000))
