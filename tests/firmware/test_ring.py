"""Rows on the flash: long absences, power cuts, wear and times."""

import shutil

import numpy as np
import pytest
from cable import BOUND, EXACT, Host, Rig

from isapca.firmware import ring
from isapca.firmware.outbox import PIECE
from isapca_host.decoder import Decoder
from isapca_host.items import Block, Evidence, Gap
from isapca_host.storage.timeline import Clock
from isapca_host.stream.backlog import Backlog
from isapca_sim import board
from isapca_sim.plant import Plant
from tools import runtimes

# Noise takes some ten bytes a row, and so fills a buffer in few blocks.
ROWS = np.random.default_rng(0).normal(0, 1000, (30_000, 4))
NAMES = list("abcd")


def alone(folder, rows=ROWS, config=EXACT, buffer=4096):
    rig = Rig(config, rows, NAMES, folder, buffer)
    rig.host = None
    return rig


def fetch(rig, host=None):
    rig.host = host or Host()
    while rig.run(1).node.link.outbox.stored or rig.node.link.busy():
        pass
    return rig.run(1).host


def files(folder):
    return list(folder.glob("rows.*"))


def of_start(host, rig):
    """The slots that came from that start of the board, each of whose rows must be right."""
    blocks = [block for block in host.of(Block) if block.schema.boot == rig.node.journal.boot]
    for block in blocks:
        assert abs(block.values - rig.rows.astype("f4")[block.slots]).max() <= BOUND
    return [slot for block in blocks for slot in block.slots.tolist()]


def test_a_host_that_keeps_up_leaves_the_flash_and_the_ring_s_code_alone(tmp_path):
    rig = Rig(EXACT | {"checkpoint": 60}, ROWS, NAMES, tmp_path, 4096).run(70)
    assert rig.node.backlog.ring is None and {file.stem for file in tmp_path.iterdir()} == {"model"}


def test_an_absence_far_longer_than_the_buffer_costs_no_row(tmp_path):
    rig = alone(tmp_path).run(100)
    assert sum(file.stat().st_size for file in files(tmp_path)) > 15 * rig.node.link.outbox.size
    host = fetch(rig)
    assert of_start(host, rig) == list(range(len(host.slots))) and len(host.slots) > 10_000
    assert not host.of(Gap) and not files(tmp_path)


@pytest.mark.parametrize("share", [0.25, 0.5])
def test_a_full_ring_keeps_to_its_share_and_to_the_newest_rows(tmp_path, monkeypatch, share):
    monkeypatch.setattr(board, "FLASH_BYTES", 300_000)
    rig = alone(tmp_path, config=EXACT | {"flash_buffer": share})
    for _ in range(28):
        rig.run(10)
        assert sum(-(-file.stat().st_size // ring.BLOCK) for file in files(tmp_path)) * ring.BLOCK <= share * 300_000
    held = sum(file.stat().st_size for file in files(tmp_path))
    fetch(rig).assert_true_to(rig.rows)
    assert [gap.slot for gap in rig.host.of(Gap)] == [0] and held > 0.5 * share * 300_000


def test_a_share_of_nothing_turns_the_ring_off(tmp_path):
    rig = alone(tmp_path, config=EXACT | {"flash_buffer": 0}).run(30)
    assert not list(tmp_path.iterdir())
    fetch(rig).assert_true_to(rig.rows)


def test_past_its_wear_the_ring_waits_for_the_next_hour_and_the_hole_is_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(ring, "HOURS_AHEAD", 0.1)
    monkeypatch.setattr(ring, "_HOUR_MS", 100_000)
    rig = alone(tmp_path).run(60)
    before = rig.node.link.outbox.stored
    assert 0 < before < 0.1 * board.FLASH_BYTES and rig.run(30).node.link.outbox.stored == before
    assert rig.run(40).node.link.outbox.stored > before
    fetch(rig).assert_true_to(rig.rows)
    assert rig.host.slots[0] == 0 and rig.host.of(Gap)


def test_a_drive_that_spreads_no_wear_gets_a_write_an_hour(tmp_path, monkeypatch):
    monkeypatch.setattr(ring, "SPREADS_WEAR", False)
    monkeypatch.setattr(ring, "HOURS_AHEAD", 3)
    rig = alone(tmp_path).run(40)
    assert rig.node.storage.read("backlog.1")["generation"] == 3
    rig.clock.sleep(3_600_000)
    assert rig.run(0.1).node.storage.read("backlog.0")["generation"] == 4


def test_hosts_that_each_fetch_a_part_get_every_row_once(tmp_path):
    rig, slots = alone(tmp_path).run(100), []
    for part in range(12):
        # Only a few segments cross this cable before it is pulled.
        rig.host, passed = Host(), []
        rig.mangle = lambda data, passed=passed: passed.append(1) or (bytes(data) if len(passed) < 70 else b"")
        rig.run(0.3)
        rig.to_board += rig.host.receiver.farewell() if part % 2 else rig.host.receiver.acknowledgement(1e9)
        assert not rig.host.of(Gap) and len(rig.host.slots)
        slots, rig.host = slots + of_start(rig.host, rig), None
        rig.run(0.1)
    rig.mangle = bytes
    slots += of_start(fetch(rig), rig)
    assert slots == list(range(len(slots))) and len(slots) > 10_000


def test_rows_outlive_power_cuts_up_to_the_last_checkpoint_and_say_that_their_time_is_unknown(tmp_path):
    config = EXACT | {"checkpoint": 60}
    starts = [alone(tmp_path, ROWS[at:], config, None).run(65) for at in (0, 7000)]
    rig = alone(tmp_path, ROWS[14_000:])
    host = fetch(rig.run(5))
    for start in starts:
        slots = of_start(host, start)
        assert slots == list(range(len(slots))) and 6000 <= len(slots) < 6500
    assert of_start(host, rig)[0] == 0 and [gap.cause for gap in host.of(Gap)] == ["restart"] * 2
    assert [event.boot for event in host.events("undated")] == [start.node.journal.boot for start in starts]


def test_a_host_that_a_power_cut_interrupts_gets_no_row_twice(tmp_path):
    starts = [alone(tmp_path, ROWS[at:]).run(20) for at in (0, 3000)]
    third, host = alone(tmp_path, ROWS[6000:]), Host()
    third.host, third.mangle = host, lambda data: b"" if data[:1] == b"#" and len(host.slots) else bytes(data)
    assert len(of_start(third.run(2).host, starts[1])) and files(tmp_path)
    fourth = alone(tmp_path, ROWS[9000:])
    fetch(fourth, host)
    for start in *starts, third, fourth:
        assert (slots := of_start(host, start)) and slots == list(range(len(slots)))


def test_the_next_host_learns_of_a_power_cut_that_left_no_rows(tmp_path):
    first = Rig(EXACT, ROWS, NAMES, tmp_path).run(3)
    first.host = None
    first.run(5)
    rig = alone(tmp_path)
    assert [(gap.cause, gap.rows) for gap in fetch(rig).of(Gap)] == [("restart", None)] and rig.host.slots[0] == 0


def test_a_file_that_is_cut_short_anywhere_gives_its_whole_blocks(tmp_path):
    first = alone(tmp_path / "whole", buffer=2048).run(9)
    [file] = files(tmp_path / "whole")
    before = 0
    for cut in range(0, file.stat().st_size, 211):
        folder = shutil.copytree(tmp_path / "whole", tmp_path / str(cut))
        (folder / file.name).write_bytes(file.read_bytes()[:cut])
        rig = alone(folder, ROWS[:64])
        slots = of_start(fetch(rig), first)
        assert slots == list(range(len(slots))) and before <= len(slots) <= before + 32
        assert of_start(rig.host, rig) == list(range(64))
        before = len(slots)
    assert before > 500


# Puts the frames of "wire" into an outbox, in two halves, and starts again after each byte that the second programs.
CUTS = """
import binascii, vfs
from isapca.firmware.backlog import Backlog
from isapca.firmware.link import Link
from isapca.firmware.storage import Storage

class Flash:
    def __init__(self, data):
        self.data, self.log = bytearray(data), []
    def readblocks(self, block, into, at):
        into[:] = memoryview(self.data)[4096 * block + at : 4096 * block + at + len(into)]
    def writeblocks(self, block, data, at):
        self.data[4096 * block + at : 4096 * block + at + len(data)] = data
        self.log.append((4096 * block + at, bytes(data)))
    def ioctl(self, operation, block):
        if operation == 6:
            self.writeblocks(block, b"\\xff" * 4096, 0)
        return {4: len(self.data) // 4096, 5: 4096}.get(operation, 0)

def power_up(flash, frames):
    vfs.mount(vfs.VfsLfs2(flash, progsize=256), "/flash")
    try:
        link, storage = Link(None, int, 1, None), Storage("/flash/state")
        backlog, box = Backlog(link, storage, int, None), link.outbox
        storage.prepare()
        backlog.begin(1, 1.0)
        backlog.share, kept, box.sent = 0.8, b"", box.tail
        while box.sent < box.head:
            kept += box.take()
        for frame in frames:
            box.put(frame + b"\\0")
        backlog.tend(1, True)
        return kept
    finally:
        vfs.umount("/flash")

frames = open("wire", "rb").read().split(b"\\0")[:-1]
first = Flash(b"\\xff" * 4096 * 16)
vfs.VfsLfs2.mkfs(first, progsize=256)
power_up(first, frames[: len(frames) // 2])
second, found, cut = Flash(first.data), set(), 0
power_up(second, frames[len(frames) // 2 :])
for start, data in second.log:
    step = 512 if len(data) == 4096 else 1  # an erase
    for at in range(0, len(data), step):
        first.data[start + at : start + at + step] = data[at : at + step]
        found.add(power_up(Flash(first.data), []))
        cut += 1
print(cut, *[binascii.hexlify(kept).decode() for kept in found])
"""


def test_a_power_cut_at_any_byte_of_a_write_to_littlefs_leaves_whole_rows_on_micropython():
    wire = b"".join(board.VirtualBoard([ROWS[:160]], NAMES, config=EXACT).frames())
    cuts, *found = runtimes.run("unix", CUTS, {"wire": wire}).split()
    rows = [
        np.vstack([item.values for item in Decoder().feed(bytes.fromhex(kept)) if isinstance(item, Block)])
        for kept in sorted(found, key=len)
    ]
    assert int(cuts) > len(wire) and len(rows) == 2 and 0 < len(rows[0]) < len(rows[1]) == 160
    assert all(abs(values - ROWS[: len(values)].astype("f4")).max() <= BOUND for values in rows)


def test_a_file_that_has_gone_or_rotted_costs_only_counted_rows(tmp_path):
    rig = alone(tmp_path).run(150)
    first, second, *_ = sorted(files(tmp_path), key=lambda file: int(file.suffix[1:]))
    first.unlink()
    second.write_bytes(second.read_bytes()[:5000] + bytes(range(256)) + second.read_bytes()[5256:])
    fetch(rig).assert_true_to(rig.rows)
    assert len(rig.host.of(Gap)) == 2


def test_a_flash_that_refuses_for_a_while_is_reported_and_costs_only_counted_rows(tmp_path):
    def refuse(unlocked):
        raise OSError("read-only")

    rig = alone(tmp_path).run(30)
    working, rig.node.storage._unlock = rig.node.storage._unlock, refuse
    assert "read-only" in rig.run(30).node.storage_fault
    rig.node.storage._unlock = working
    fetch(rig.run(30)).assert_true_to(rig.rows)
    assert len(rig.host.of(Gap)) == 1 and rig.host.slots[0] == 0


def test_an_alarm_that_is_both_in_the_ring_and_in_the_journal_arrives_once(tmp_path):
    config = {"max_error": 0.001, "monitor": {"commission": 768}}
    rows = Plant(rows=3000, fault_at=1200, fault_rows=100, fault_size=6).read()
    first = Rig(config, rows, storage=tmp_path, buffer=4096)
    first.host = None
    first.run(25)
    host = fetch(Rig(config, rows[:100], storage=tmp_path))
    assert [len(found) for found in (host.events("alarm"), host.events("alarm_end"), host.of(Evidence))] == [1] * 3
    assert not host.events("alarm")[0].uncertain and not list(tmp_path.glob("note.*"))


def test_a_large_buffer_goes_to_the_flash_a_piece_at_a_time(tmp_path):
    rig, sizes = alone(tmp_path, config=EXACT | {"checkpoint": 60}, buffer=None).run(59), [0]
    for _ in range(50):
        sizes.append(rig.run(0.1).node.link.outbox.stored)
    assert sizes[-1] > 5 * PIECE and max(np.diff(sizes)) < 1.1 * PIECE


def test_starts_are_dated_by_what_the_board_was_told_and_else_by_the_next():
    starts = [
        [1, 10, 0.5, 100, 0, 0],
        [2, 20, 0.5, 100, 20, 5_000_000],
        [3, 20, 1.0, 30, 0, 0],
        [4, 30, 1.0, 7, 0, 0],
        [5, 30, 1.0, 500, 0, 0],
    ]
    clocks = Backlog({"bookmark": [0], "starts": starts}).clocks({5: Clock(5, 0, 0, 9000, 9000)}, 9500)
    assert {clock.boot: float(clock.unix(0)) for clock in clocks} == {1: 4940, 2: 4990, 3: 5040, 4: 8993}
