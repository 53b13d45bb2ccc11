import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isapca.sensors.lines import LONGEST_LINE, Lines
from isapca_sim.chips import LineSender

TABLE = {"type": "lines", "tx": 8, "rx": 9, "baud": 115200, "channels": ["a", "b", "c"]}


def parser(rig_of, form):
    rig = rig_of(TABLE | {"format": form})
    rig.machine.uarts.clear()
    rig.run(0.01)
    [source] = rig.sampler.sources
    source.feed(b"\n", 0)
    return source


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    rows=st.lists(st.tuples(*[st.floats(width=32, allow_nan=False)] * 3), min_size=1, max_size=4),
    separator=st.sampled_from([",", ", ", ";", "\t", "  "]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    label=st.sampled_from(["", "{}:", "{}: ", "{}=", "{} = "]),
    piece=st.integers(1, 80),
)
def test_the_last_line_arrives_exactly_however_it_is_cut(rig_of, rows, separator, end, label, piece):
    source = parser(rig_of, "named" if label else "delimited")
    fields = ([label.format(name) + repr(value) for name, value in zip("abc", row, strict=True)] for row in rows)
    data = "".join(separator.join(line) + end for line in fields).encode()
    for at in range(0, len(data), piece):
        source.feed(data[at : at + piece], 0)
    assert tuple(source.values) == rows[-1]


@pytest.mark.parametrize(("form", "good"), [("delimited", b"1,2,3"), ("named", b"a:1 b:2 c:3")])
def test_fuzz_never_raises_never_hoards_and_always_recovers(rig_of, form, good):
    source: Lines = parser(rig_of, form)
    random = np.random.default_rng(0)
    words = [*(bytes([byte]) for byte in b"abc:=,; \t\n.-+e_\0\xff\xc3"), b"1", b"23", b"1e999", b"9e99", b"nan", good]
    for _ in range(3000):
        noise = b"".join(words[i] for i in random.integers(len(words), size=random.integers(30)))
        for data in noise, random.bytes(20), b"7" * 900 * (random.random() < 0.05):
            source.feed(data * random.integers(1, 4), 0)
            assert len(source._partial or b"") <= LONGEST_LINE
        source.feed(b"\n" + good + b"\n", 0)
        assert list(source.values) == [1, 2, 3]


def test_an_overflowing_buffer_is_reported_and_splices_no_line(rig_of):
    rig = rig_of(TABLE)
    rig.machine.uarts[9] = LineSender(rig.clock, lambda t: b"1111,2222,3333\n", 100)
    rig.run(0.1)
    rig.machine.uarts[9].rate = 8000
    rows = rig.run(0.2)
    assert (rows == [1111, 2222, 3333]).all() and ("overflow", "lines") in rig.events()


def test_one_label_that_stops_goes_missing_alone(rig_of):
    rig = rig_of(TABLE | {"format": "named", "timeout": 1})
    rig.machine.uarts[9] = LineSender(rig.clock, lambda t: b"a:1 b:2\n" + b"c:3\n" * (t < 1), 10)
    assert rig.run(1.5)[-1].tolist() == [1, 2, 3]
    assert rig.run(1)[-1] == pytest.approx([1, 2, np.nan], nan_ok=True) and "no c for 1 s" in rig.reasons()


def test_a_sender_is_heard_while_the_loop_is_often_late(rig_of):
    rig = rig_of(TABLE, rate=10)
    rig.machine.uarts[9] = LineSender(rig.clock, lambda t: b"%d,0,0\n" % t, 1)
    for _ in range(100):
        row = rig.run(0.1)[-1]
        rig.clock.spend(0.07)
    assert row[0] >= rig.clock.seconds - 1.5 and rig.events() == []
