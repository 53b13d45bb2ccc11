"""The board's end by itself. tests/host/decoder decodes what each runtime sends."""

from planted import Planted, block_of, refusal
from wire_rig import Sender

from isapca.wire import frames
from isapca.wire.encoder import KEY_BLOCKS


def kind_of(frame):
    return frames.DELTA if frame[0] else frame[2]


def test_a_frame_is_cobs_with_a_crc():
    assert frames.pack(b"\x05a\x00b") == b"\x00\x03\x05a\x06b" + frames.checked(b"\x05a\x00b")[4:] + b"\x00"
    for size in 248, 249, 250, 600:
        frame = frames.control(b"x" * size)
        assert frame[0] == frame[-1] == 0 and 0 not in list(frame[1:-1]) and kind_of(frame) == frames.CONTROL


def test_commands_are_printable_and_limited():
    assert min(frames.command(bytes(range(frames.COMMAND_BYTES)))[:-1]) > 32
    assert "181" in refusal(frames.command, bytes(181))


def test_keys_come_in_time_and_on_request():
    sender, rows = Sender(4), Planted(4, 2)
    for block in range(KEY_BLOCKS + 3):
        if block == KEY_BLOCKS + 2:
            sender.encoder.restart()
        sender.send(block_of(rows.rows(2)))
    kinds = [kind_of(frame) for frame in sender.frames]
    first, chain = [frames.SCHEMA, frames.KEY], [frames.DELTA] * (KEY_BLOCKS - 1)
    assert kinds == first + chain + [frames.KEY, frames.DELTA] + first


def test_a_still_block_costs_about_its_frame():
    for max_error in None, 0.1, 0:
        sender = Sender(12, max_error=max_error)
        for _ in range(16):
            sender.send(block_of([[5.0 * j for j in range(12)]] * 8), 0.5, "watching")
        assert len(sender.frames[-1]) <= 10


def test_impossible_bounds_are_refused():
    for bound in -1, 1e-35, float("nan"), "tight", [0.1]:
        assert "max_error" in refusal(Sender, 4, 2, bound)
