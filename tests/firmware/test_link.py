import random
import struct

import numpy as np
import pytest
from cable import Host, Rig
from hypothesis import given, settings
from hypothesis import strategies as st

from isapca import packing as codec
from isapca.firmware import control
from isapca.wire import frames
from isapca_host.decoder import Decoder
from isapca_host.errors import UserError
from isapca_host.items import Block, Gap
from isapca_host.stream.receiver import Receiver


def whole(rig):
    rig.host.assert_true_to(rig.rows)
    return rig.host.slots.tolist() == list(range(len(rig.rows)))


def test_every_row_arrives_and_is_acknowledged():
    rig = Rig().run(43)
    assert whole(rig) and rig.host.events("end")
    assert rig.node.link.outbox.tail == rig.node.link.outbox.head


def flipped(data, at, random):
    return data[:at] + bytes([data[at] ^ 1 << random.randrange(8)]) + data[at + 1 :]


def dropped(data, at, random):
    return data[:at] + data[at + random.choice([1, 7, 200]) :]


def inserted(data, at, random):
    return data[:at] + random.randbytes(random.choice([1, 30])) + data[at:]


def text(data, at, random):
    return b"Traceback (most recent call last):\r\n\x1b]0;code.py\x1b\\" + data


@pytest.mark.parametrize("damage", [flipped, dropped, inserted, text])
@pytest.mark.parametrize("seed", range(2))
def test_damage_in_both_directions_costs_no_row(damage, seed):
    rig, chance = Rig(), random.Random(seed)
    hits = []

    def mangle(data):
        if data and chance.random() < 0.1:
            hits.append(data)
            return damage(bytes(data), chance.randrange(len(data)), chance)
        return bytes(data)

    rig.mangle = mangle
    assert whole(rig.run(90)) and len(hits) > 20


def test_a_last_segment_that_vanishes_whole_is_sent_again():
    rig = Rig().run(39)
    rig.mangle = lambda data: bytes(data) if data[:1] == b"#" else b""
    rig.run(1.5).mangle = bytes
    assert whole(rig.run(5))


@pytest.mark.parametrize("fault", ["stops reading", "unplugged"])
def test_an_absence_that_fits_the_buffer_costs_no_row(fault):
    rig = Rig().run(5)
    if fault == "stops reading":
        rig.open = False
    else:
        rig.mangle = lambda data: b""  # as an ESP32 does, the board writes on into nothing
    rig.run(20)
    assert rig.node.pipeline.pca.n_samples_seen_ > 2450 and not rig.node.link.attached
    rig.open, rig.mangle = True, bytes
    assert whole(rig.run(20))


@pytest.mark.parametrize("buffer", [2048, 3001, 8000])
def test_a_longer_absence_keeps_the_newest_rows_and_counts_the_rest(buffer):
    rig = Rig(buffer=buffer).run(3)
    rig.open = False
    rig.run(30).open = True
    rig.run(10).host.assert_true_to(rig.rows)
    [gap] = rig.host.of(Gap)
    per_row = rig.host.decoder.health.bytes / rig.host.decoder.health.rows
    kept = 3300 - (gap.slot + gap.rows)
    assert gap.cause == "lost" and rig.host.slots[-1] == 3999
    assert kept * per_row > 0.4 * buffer


def test_a_first_host_that_comes_late_gets_the_backlog():
    rig = Rig()
    rig.host = None
    rig.run(25).host = Host()
    assert whole(rig.run(20))


def test_the_next_host_goes_on_where_the_last_one_left():
    rig = Rig().run(10)
    first = rig.host
    rig.to_board += first.receiver.farewell()
    rig.host = None
    rig.run(10).host = Host()
    rig.run(25).host.assert_true_to(rig.rows, len(first.slots))
    assert [*first.slots, *rig.host.slots] == list(range(4000))


@pytest.mark.parametrize("pause", [0, 1, 10])
@pytest.mark.parametrize("seconds", [10, 27])
def test_a_host_that_joins_after_one_was_killed_gets_the_next_row(seconds, pause):
    rig = Rig().run(seconds)
    first = rig.host
    rig.to_board += first.receiver.acknowledgement(rig.clock.seconds + 1)
    rig.host = None
    rig.run(pause).host = Host()
    assert [*first.slots, *rig.run(43 - seconds - pause).host.slots] == list(range(4000))
    assert not rig.host.of(Gap) and [len(host.events("end")) for host in (first, rig.host)] == [0, 1]


@pytest.mark.parametrize("pause", [0.5, 25])
def test_the_next_host_counts_the_rows_that_a_small_buffer_no_longer_has(pause):
    rig = Rig(buffer=2048).run(10)
    first = rig.host
    rig.to_board += first.receiver.acknowledgement(rig.clock.seconds + 1)
    rig.host = None
    rig.run(pause).host = Host()
    rig.run(5).host.assert_true_to(rig.rows, len(first.slots))
    assert rig.host.of(Gap)[0].slot == len(first.slots)


def test_a_first_host_counts_the_rows_that_the_buffer_has_dropped():
    rig = Rig(buffer=2048)
    rig.host = None
    rig.run(30).host = Host()
    rig.run(5).host.assert_true_to(rig.rows)
    assert rig.host.decoder.health.lost_rows > 2000


def test_nothing_is_counted_after_a_host_that_left_no_bookmark():
    rig = Rig(buffer=2048).run(10)
    receiver, rig.host = rig.host.receiver, None
    receiver.confirmed = receiver.receipt()._replace(position=rig.run(1).node.link.outbox.head)
    rig.to_board += receiver.farewell()
    rig.run(20).host = Host()
    assert len(rig.run(5).host.slots) and not rig.host.of(Gap)


@pytest.mark.parametrize("skipped", [0, 1, 777, 5000])
def test_a_host_that_only_listens_can_join_anywhere(skipped):
    rig, heard = Rig(), []
    rig.host, rig.mangle = None, lambda data: heard.append(bytes(data)) or b""
    rig.run(42)
    host = Host()
    host.items = host.decoder.feed(b"".join(heard)[skipped:])
    host.assert_true_to(rig.rows, host.slots[0])
    first = len([item for item in Decoder().feed(b"".join(heard)[:skipped]) if isinstance(item, Block)])
    assert host.slots[0] <= 32 * (first + 33) and host.slots[-1] == 3999


def test_the_ticks_wrap_unnoticed():
    rig = Rig(start_ms=(1 << 30) - 5000).run(4)
    for _ in range(30):
        assert rig.run(0.1).node.link.attached
    rig.open = False
    assert not rig.run(4).node.link.attached


def test_requests_alone_leave_the_backlog():
    rig = Rig()
    host, rig.host = rig.host, None
    rig.run(10).host = Host()
    assert rig.ask("info")["buffered"] > 1000 and rig.ask("pull")["state"]["seen"] > 900
    rig.host = host
    assert whole(rig.run(33))


def test_a_repeated_request_is_obeyed_once():
    rig = Rig().run(2)
    data = b"".join(codec.pack({"do": "set", "changes": {"k": 2}}))
    assert rig.send(control.PUT, 0, len(data), data) == rig.send(control.PUT, 0, len(data), data)
    assert len(rig.run(1).host.events("settings")) == 1


def test_an_absurd_size_is_refused_before_it_arrives():
    rig = Rig()
    assert b"too large" in rig.send(control.PUT, 0, 2**32 - 1, b"x")[2]


def test_a_newer_link_version_is_refused():
    with pytest.raises(UserError, match="newer"):
        Receiver().feed(frames.control(bytes([control.MARK, control.VERSION + 1]) + bytes(30)))


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 300)
    | st.floats()
    | st.sampled_from(["8h", "auto", "never", "", "paper"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["$", "k", "*"]), inner, max_size=2),
    max_leaves=4,
)
KEYS = "k rule rate half_life max_error max_wait checkpoint batch_size monitor monitor.k monitor.pin paper.eta k.x"
REQUESTS = st.fixed_dictionaries(
    {"do": st.sampled_from(["set", "set", "push", "accept", "pull", "clock", "nonsense"]) | JSON},
    optional={"changes": st.dictionaries(st.sampled_from(KEYS.split()), JSON, max_size=2) | JSON, "state": JSON},
)
PARTS = st.builds(
    lambda *fields: struct.pack(control.PART_LAYOUT, *fields),
    st.sampled_from([control.PUT, control.GET, control.CLOCK]),
    *[st.sampled_from([0, 1, 13, 2**32 - 1])] * 3,
)
ACKS = st.builds(
    lambda *fields: struct.pack(control.ACK_LAYOUT, control.ACK, *fields),
    st.integers(0, 3),
    st.sampled_from([0, 5, 2**64 - 1]),
    st.integers(0, 255),
)
LINES = st.binary(max_size=400) | (
    st.binary(max_size=180) | ACKS | st.builds(bytes.__add__, PARTS, st.binary(max_size=40))
).map(frames.command)


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(st.lists(LINES, max_size=6), st.lists(REQUESTS, max_size=3))
def test_no_input_stops_the_firmware(lines, requests):
    rig = Rig({"max_error": 0.05}, np.random.default_rng(0).normal(size=(160, 3)), ["a", "b", "c"]).run(0.4)
    rig.to_board += b"".join(lines) + b"\n"
    rig.run(0.4)
    rig.number = 100
    for request in requests:
        # Values are the laptop's to check, and all else the board's.
        changes = request.get("changes") if request["do"] == "set" else None
        assert isinstance(rig.set(changes) if isinstance(changes, dict) else rig.ask(**request), dict)
    assert rig.run(3).ask("info")["fault"] is None and rig.host.events("end")


@given(st.binary(max_size=frames.COMMAND_BYTES))
@settings(derandomize=True, database=None, deadline=None)
def test_commands_hold_no_repl_control_bytes(payload):
    assert not set(frames.command(payload)) & {1, 2, 3, 4, 5}


def test_a_reply_that_finds_no_memory_is_an_error_and_the_stream_goes_on(monkeypatch):
    def pack(state):
        if "config" in state:
            raise MemoryError
        return codec.pack(state)

    rig = Rig().run(2)
    monkeypatch.setattr("isapca.firmware.node.pack", pack)
    assert "out of memory" in rig.ask("info")["error"] and whole(rig.run(41))
