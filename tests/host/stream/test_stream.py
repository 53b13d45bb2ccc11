"""The Python API, against virtual boards on real ports."""

import itertools
import time
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest

from isapca_host import Board, Rotation, Stream, UserError, connect, read_recording
from isapca_host.items import Block, Event, Gap
from isapca_host.stream import stream as stream_module
from isapca_sim.board import VirtualBoard
from isapca_sim.plant import Plant

PATIENCE = 120


def virtual(rows=None, name="pump", seed=0, **config):
    return VirtualBoard.of(Plant(seed, rows), config, name=name)


def joined(items, name):
    return np.concatenate([getattr(item, name) for item in items if isinstance(item, Block)])


def read_until(stream, done):
    items, deadline = [], time.monotonic() + PATIENCE
    while not done(items):
        assert time.monotonic() < deadline
        items += [item for _, item in stream.read()]
    return items


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has(kind):
    return lambda items: any(isinstance(item, kind) for item in items)


def test_a_recording_decodes_to_just_what_was_seen_live(tmp_path):
    with virtual(1000).serve(None) as port, Stream(port, record=tmp_path) as stream:
        live = list(stream.blocks())
    [path] = tmp_path.glob("isapca-pump-*.rec")
    assert list(joined(live, "slots")) == list(range(1000))
    for name in "times", "values", "scores":
        np.testing.assert_array_equal(joined(read_recording(path), name), joined(live, name))


def test_rows_that_waited_on_the_board_have_the_times_when_they_were_taken():
    board = VirtualBoard(Plant(), Plant().names, period=0.01)
    before = time.time()
    with board.serve() as port:
        after = time.time()
        wait_for(lambda: board.pipeline.sampler.slot > 100)
        opened = time.time()
        with Stream(port) as stream:
            first = next(stream.blocks())
            slack = (time.time() - opened) / 2 + 0.05  # half of the longest that the board can have taken to answer
    assert first.slots[0] == 0
    assert before - slack < first.times[0] < after + slack


def test_a_restart_is_marked_and_times_go_on():
    with VirtualBoard(Plant(), Plant().names, period=0.005).serve() as port, Stream(port) as stream:
        items = read_until(stream, has(Block))
        with connect(port) as board:
            assert board.set(k=2, batch_size=16)["restarted"]
        items += read_until(stream, lambda new: any(isinstance(b, Block) and b.scores.shape[1] == 2 for b in new))
    assert [item.cause for item in items if isinstance(item, Gap)] == ["restart"]
    assert abs(joined(items, "times") - time.time()).max() < 2 * PATIENCE


def test_an_unplugged_board_comes_back_with_nothing_lost():
    board = virtual(3000)
    with board.serve(100, socket=True) as port, Stream(port) as stream:
        items = read_until(stream, has(Block))
        board.console.unplug()
        items += [item for _, item in stream]
    assert list(joined(items, "slots")) == list(range(3000))


def test_boards_are_told_apart_and_one_that_is_absent_disturbs_none(tmp_path):
    with ExitStack() as stack:
        boards = virtual(400, "pump"), virtual(500, "pump", 1), virtual(600, "../fan", 2)
        ports = [stack.enter_context(board.serve(None)) for board in boards]
        stream = stack.enter_context(Stream(*ports, str(tmp_path / "absent"), record=tmp_path / "run.rec"))
        items = list(stream)
    *working, absent = stream.links
    assert {link.board for link in working} == {"pump", "pump-2", "../fan"}
    for link, rows in zip(working, (400, 500, 600), strict=True):
        assert len(joined([item for board, item in items if board == link.board], "slots")) == rows
        assert len(joined(read_recording(link.recording), "slots")) == rows
        assert link.recording.parent == tmp_path
    [told] = [item for board, item in items if board == absent.board]
    assert "no port" in told.details["text"]


def test_a_board_that_is_plugged_in_later_joins(tmp_path, monkeypatch):
    monkeypatch.setattr(stream_module, "RETRY_SECONDS", 0.05)
    late = tmp_path / "late"
    with virtual().serve() as one, virtual(name="fan").serve(20) as two, Stream(one, str(late)) as stream:
        read_until(stream, has(Event))
        late.symlink_to(two)
        joins = next(item for board, item in stream if board == "fan")
    assert joins.details["replaces"] == str(late)
    assert (stream.links[1].board, stream.links[1].error) == ("fan", None)


def test_a_stream_with_no_working_board_raises(tmp_path):
    with pytest.raises(UserError, match="no port"), Stream(str(tmp_path / "absent"), record=tmp_path) as stream:
        list(stream)
    assert not list(tmp_path.iterdir())


def test_a_second_stream_leaves_the_first_alone():
    with virtual().serve(20, socket=True) as port, Stream(port) as first:
        read_until(first, has(Block))
        with pytest.raises(UserError, match="another `isapca stream`"), Stream(port) as second:
            list(second)
        assert not has(Gap)(read_until(first, has(Block)))


def test_a_stream_after_the_end_of_the_data_is_told_so():
    with virtual(100).serve(None) as port:
        with Stream(port) as first:
            assert len(joined(list(first.blocks()), "slots")) == 100
        with pytest.raises(UserError, match="has sent all its data"), Stream(port) as second:
            read_until(second, has(Block))


def test_readers_that_each_stop_anywhere_get_every_row_once(tmp_path):
    slots = []
    with virtual(2000).serve(None) as port:
        for turn, blocks in enumerate([1, 7, 2, 20]):
            with Board(port) if turn % 2 else Stream(port, record=tmp_path / f"{turn}.rec") as source:
                slots += list(joined(list(itertools.islice(source.blocks(), blocks)), "slots"))
        with Stream(port, record=tmp_path / "last.rec") as stream:
            items = [item for _, item in stream]
    assert [*slots, *joined(items, "slots")] == list(range(2000)) and not has(Gap)(items)
    assert joined(read_recording(tmp_path / "last.rec"), "slots")[0] == 30 * 32


def test_rows_that_a_reader_failed_on_go_to_the_next_stream():
    with virtual(2000).serve(None) as port:
        with pytest.raises(ZeroDivisionError), Stream(port) as first:
            for block in first.blocks():
                assert 1 / (int(block.slots[0]) - 64)
        with Stream(port) as second:
            assert next(second.blocks()).slots[0] == 64


def test_a_stream_that_joins_during_an_alarm_is_told_of_it():
    plant = Plant(rows=1700, fault_at=1200, fault_rows=None, fault_size=6)
    with VirtualBoard.of(plant, {"monitor": {"commission": 768, "learning": "frozen"}}).serve(None) as port:
        with Stream(port) as first:
            next(block for block in first.blocks() if block.slots[0] > 1400)
        with Stream(port) as second:
            events = [item for _, item in second if isinstance(item, Event)]
    assert (events[0].kind, events[0].details["channels"][0]) == ("in_alarm", "bearing_temp")


def test_rows_from_before_a_power_cut_keep_the_times_that_an_earlier_stream_told_the_board(tmp_path):
    def powered():
        return VirtualBoard(Plant(fault_at=None), Plant().names, period=1, config={"checkpoint": 60}, storage=tmp_path)

    before = powered()
    with before.serve(200) as port:
        with Stream(port) as first:
            last = next(first.blocks())
        link = before.node.link
        wait_for(lambda: len(link.bookmark) > 1 and not link.attached)
        head = link.outbox.head
        wait_for(lambda: link.outbox.stored > head)
        _, _, period, _, slot, unix_ms = before.node.backlog.starts[-1]
    with powered().serve() as port, Stream(port, record=tmp_path / "a.rec") as second:
        items = read_until(second, has(Block))
    blocks = [item for item in items if isinstance(item, Block) and item.schema.boot == last.schema.boot]
    assert blocks[0].slots[0] == last.slots[-1] + 1 and "undated" not in [getattr(item, "kind", "") for item in items]
    times = joined(blocks, "times")
    assert times == pytest.approx(unix_ms / 1000 + (joined(blocks, "slots") - slot) * period, abs=1e-3, rel=0)
    np.testing.assert_array_equal(joined(read_recording(tmp_path / "a.rec"), "times")[: len(times)], times)


def test_a_live_recording_rotates(tmp_path):
    with virtual(1500).serve(100) as port, Stream(port, record=tmp_path / "a.rec", rotation=Rotation(500)) as stream:
        live = list(stream.blocks())
    parts = sorted(tmp_path.iterdir())
    assert len(parts) > 1
    np.testing.assert_array_equal(
        joined([i for part in parts for i in read_recording(part)], "times"), joined(live, "times")
    )
    with pytest.raises(UserError, match="--force"):
        Stream(port, record=tmp_path / "a.rec", rotation=Rotation(500))


def test_a_rotating_stream_that_starts_again_within_a_second_gets_a_name_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr("isapca_host.stream.stream.itertools", SimpleNamespace(count=lambda _: itertools.count(0)))
    for _ in range(2):
        with virtual(64).serve(None) as port, Stream(port, record=tmp_path, rotation=Rotation(10**6)) as stream:
            assert list(stream.blocks())
    assert len(list(tmp_path.glob("*-00001.rec"))) == 2


def test_a_board_that_is_only_listened_to_is_recorded_and_dated(tmp_path):
    board = virtual()
    with board.serve(100, socket=True) as port, Stream(port, record=tmp_path / "a.rec", listen_only=True) as stream:
        items = read_until(stream, has(Block))
        assert not board.node.link.attached
    times = joined(items, "times")
    assert abs(times - time.time()).max() < 2 * PATIENCE
    np.testing.assert_array_equal(joined(read_recording(tmp_path / "a.rec"), "times")[: len(times)], times)
