import io
from array import array

from isapca import packing as codec
from isapca.firmware.changes import merge
from isapca.firmware.outbox import Outbox
from isapca.firmware.settings import resolve


def test_a_state_comes_back_from_its_bytes():
    state = {"n": 1 << 40, "unit": "°C", "none": None, "b": array("f", [1.5, -2]), "in": {"a": array("f", [3])}}
    data = b"".join([bytes(piece) for piece in codec.pack(state)])
    back = codec.unpack(io.BytesIO(data), len(data))
    assert (list(back.pop("b")), list(back.pop("in")["a"])) == ([1.5, -2], [3])
    assert back == {"n": 1 << 40, "unit": "°C", "none": None}
    for size in 0, 12, 20, len(data) - 5, len(data) - 1:
        try:
            codec.unpack(io.BytesIO(data[:size]), size)
        except codec.Damaged:
            continue
        raise AssertionError(size)


def test_the_outbox_gives_whole_frames_in_order_as_it_wraps_and_grows():
    box, put, taken = Outbox(), 0, 0
    for turn in range(40):
        if turn == 20:
            box.allocate(3001)
        while box.head - box.tail < 1500:
            box.put(bytes([1 + put % 255]) * (1 + put * 7 % 90) + b"\0")
            put += 1
        *frames, rest = bytes(box.take()).split(b"\0")
        assert frames and not rest
        for frame in frames:
            assert frame == bytes([1 + taken % 255]) * (1 + taken * 7 % 90)
            taken += 1
        box.release(box.sent)
    assert box.head > 5 * box.size and not box.lost


def test_durations_become_rows_or_seconds():
    config = merge({"rate": 10, "half_life": "2h", "max_wait": "500ms", "k": 2}, {"monitor.settle": "1min", "k": None})
    settings = resolve(config)
    assert (settings["half_life"], settings["monitor"], "k" in settings) == (72000, {"settle": 600}, False)
    assert abs(settings["max_wait"] - 0.5) < 1e-6 and resolve({"half_life": "never"})["half_life"] is None
