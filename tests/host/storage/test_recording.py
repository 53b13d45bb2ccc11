import errno

import numpy as np
import pytest

from isapca_host import Rotation, UserError, read_recording
from isapca_host.items import Block, Gap
from isapca_host.storage import recording
from isapca_host.storage.recording import Recorder
from isapca_host.storage.rotation import RotatingRecorder
from isapca_host.stream.clocks import Reading, first_clock
from isapca_sim.board import VirtualBoard
from isapca_sim.plant import Plant

ROWS = 200 * 8
START = 1_800_000_000.0


@pytest.fixture(scope="module")
def frames():
    """One entry for each block of eight rows."""
    return list(VirtualBoard.of(Plant(0, ROWS), {"batch_size": 8, "monitor": {"enabled": False}}).frames())


def column(paths, name):
    blocks = [item for path in paths for item in read_recording(path) if isinstance(item, Block)]
    return np.concatenate([getattr(block, name) for block in blocks]) if blocks else np.empty(0)


def recorded(path, frames, times=None, dated=True):
    with Recorder(path) as recorder:
        for number, frame in enumerate(frames):
            if times is not None and number % 30 == 0:
                recorder.times(times[number * 8 : (number + 30) * 8], dated)
            recorder.write(frame)
    return path


def test_a_recording_is_the_wire_and_eight_bytes(tmp_path, frames):
    assert recorded(tmp_path / "a.rec", frames).read_bytes()[8:] == b"".join(frames)
    found = read_recording(tmp_path / "a.rec")
    assert sum(len(item.slots) for item in found if isinstance(item, Block)) == found.health.rows == ROWS
    assert not found.dated


@pytest.mark.parametrize(
    "times",
    [
        START + 600.0 * np.arange(ROWS),
        np.round(START + np.random.default_rng(0).uniform(-1, 5, ROWS).cumsum(), 3),
        np.random.default_rng(0).normal(size=ROWS).cumsum(),
        np.geomspace(1e-300, 1e300, ROWS),
    ],
    ids=["regular", "milliseconds that sometimes go back", "all digits", "extreme"],
)
def test_a_files_own_times_come_back_exactly(tmp_path, frames, times, monkeypatch):
    monkeypatch.setattr(recording, "READ_BYTES", 61)
    monkeypatch.setattr(recording, "TIMES_PER_NOTE", 100)
    path = recorded(tmp_path / "a.rec", frames, times, dated=times.max() < 1e11)
    np.testing.assert_array_equal(column([path], "times"), times)


def test_regular_times_cost_almost_nothing(tmp_path):
    with Recorder(tmp_path / "a.rec") as recorder:
        recorder.times(START + np.arange(100_000) / 100, True)
    assert recorder.size < 100_000 / 20


def test_bytes_that_only_look_like_a_note_are_passed_on(tmp_path, frames):
    noisy = [part for frame in frames for part in (frame, recording.MARK + b"C\x28\x01\0")]
    assert len(column([recorded(tmp_path / "a.rec", noisy)], "slots")) == ROWS


def test_a_file_cut_anywhere_keeps_its_whole_blocks(tmp_path, frames):
    times = START + np.arange(ROWS)
    whole = recorded(tmp_path / "a.rec", frames[:4], times).read_bytes()
    values = column([tmp_path / "a.rec"], "values")
    ends = [whole.index(frame) + len(frame) for frame in frames[:4]]
    for size in {*range(8, 100), *range(100, len(whole), 17), *ends}:
        (tmp_path / "cut.rec").write_bytes(whole[:size])
        rows = 8 * sum(end <= size for end in ends)
        np.testing.assert_array_equal(column([tmp_path / "cut.rec"], "values").ravel(), values[:rows].ravel())


def test_losses_that_leave_no_gap_are_worded(tmp_path, frames):
    whole = recorded(path := tmp_path / "a.rec", frames[:4], START + np.arange(ROWS)).read_bytes()
    for content, words in (
        (whole, []),
        (whole[:-3], ["cut short"]),
        (whole[:20] + b"?" + whole[21:], ["lost the times"]),
    ):
        path.write_bytes(content)
        list(found := read_recording(path))
        assert all(word in loss for word, loss in zip(words, found.damage, strict=True))


def test_damage_makes_a_counted_gap_and_no_wrong_row(tmp_path, frames):
    values = column([recorded(tmp_path / "a.rec", frames)], "values")
    path = recorded(tmp_path / "b.rec", [*frames[:20], frames[20][:-3] + b"??\0", *frames[21:]])
    slots = column([path], "slots")
    np.testing.assert_array_equal(column([path], "values"), values[slots])
    assert [item.rows for item in read_recording(path) if isinstance(item, Gap)] == [ROWS - len(slots)]


def test_a_lost_note_gives_no_row_the_time_of_another(tmp_path, frames):
    times = START + np.arange(ROWS)
    whole = recorded(tmp_path / "a.rec", frames, times).read_bytes()
    second = whole.index(recording.MARK + b"T", 20)
    (tmp_path / "b.rec").write_bytes(whole[: second + 9] + b"?" + whole[second + 10 :])
    slots, found = column([tmp_path / "b.rec"], "slots"), column([tmp_path / "b.rec"], "times")
    lost = (slots >= 240) & (slots < 480)
    np.testing.assert_array_equal(found[~lost], times[slots[~lost]])
    assert np.isnan(found[lost]).all()


def test_a_full_disk_is_explained_and_what_was_written_reads(tmp_path, frames):
    class Filling:
        def __init__(self, file, room):
            self.file, self.room, self.close = file, room, file.close

        def write(self, data):
            if not self.room:
                raise OSError(errno.ENOSPC, "No space left on device")
            written = self.file.write(data[: self.room])
            self.room -= written
            return written

    with pytest.raises(UserError, match=r"a\.rec: No space"), Recorder(tmp_path / "a.rec") as recorder:
        recorder._file = Filling(recorder._file, len(b"".join(frames[:10])) + 5)
        for frame in frames:
            recorder.write(frame)
    assert len(column([tmp_path / "a.rec"], "slots")) == 80


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "not a"), (b"a,b\n1,2\n", "not a"), (b"\x89ISAPCA\x02", "upgrade")]
)
def test_other_files_are_refused(tmp_path, content, cause):
    (tmp_path / "a.rec").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read_recording(tmp_path / "a.rec")


def rotated(folder, pieces, rotation):
    asked = []
    recorder = RotatingRecorder(folder / "run.rec", rotation, lambda: asked.append(1))
    recorder.clock(first_clock(Reading(1, 0, START, START)))
    for piece in pieces:
        recorder.write(piece)
    recorder.close()
    assert asked
    return sorted(folder.glob("run-*.rec"))


@pytest.mark.parametrize("rotation", [Rotation(bytes=200), Rotation(seconds=0)])
def test_each_part_decodes_alone_and_each_row_is_in_one(tmp_path, frames, rotation):
    resent = b"".join(frames[:100] + frames[50:])
    parts = rotated(tmp_path, [resent[at : at + 97] for at in range(0, len(resent), 97)], rotation)
    assert len(parts) >= 3
    assert not [item for part in parts for item in read_recording(part) if isinstance(item, Gap)]
    np.testing.assert_array_equal(column(parts, "values"), column([recorded(tmp_path / "a.rec", frames)], "values"))
    np.testing.assert_allclose(column(parts, "times") - START, np.arange(ROWS) * Plant.period, atol=1e-6)


def test_a_gap_is_not_lost_between_parts(tmp_path, frames):
    parts = rotated(tmp_path, frames[:20] + frames[21:], Rotation(bytes=200))
    gaps = [item.rows for part in parts for item in read_recording(part) if isinstance(item, Gap)]
    assert gaps == [ROWS - len(column(parts, "slots"))]


def test_parts_read_as_one_stream_and_only_in_order(tmp_path, frames):
    first, second, *rest = rotated(tmp_path, frames, Rotation(bytes=200))
    without = read_recording(first, *rest)
    [gap] = [item for item in without if isinstance(item, Gap)]
    assert (gap.rows, gap.cause) == (len(column([second], "slots")), "absent")
    assert without.health.lost_frames == without.health.lost_rows == 0
    with pytest.raises(UserError, match="oldest first"):
        list(read_recording(second, first))


def test_replays_are_never_taken_for_each_other(tmp_path, frames):
    both = read_recording(recorded(tmp_path / "a.rec", frames), recorded(tmp_path / "b.rec", frames))
    assert sum(len(item.slots) for item in both if isinstance(item, Block)) == both.health.rows == 2 * ROWS
