"""The chips' arithmetic and waiting on each runtime, with bytes that are given here and not by the simulator."""

import struct

from fake_board import Board

from isapca.platform.one_wire import crc


def near(row, expected, within):
    return len(row) == len(expected) and all(abs(a - b) < within for a, b in zip(row, expected))


def test_the_bmp280_datasheets_example():
    board = Board({"type": "bmp280"})
    trims = struct.pack("<HhhH8hH", 27504, 26435, -1000, 36477, -10685, 3024, 2855, 140, -7, 15500, -14600, 6000, 0)
    counts = struct.pack(">I", 415148 << 12)[:3] + struct.pack(">I", 519888 << 12)[:3] + b"\0\0"
    board.registers.update({0xD0: b"\x58", 0x88: trims, 0xF7: counts})
    assert near(board.run(100), (25.08, 1006.533), 0.005) and board.kinds() == []


def test_hygrometers_and_their_checksums():
    for kind, reply, expected in (
        ("sht3x", b"\xbe\xef\x92\x00\x00\x81", (85.523, 0)),
        ("sht4x", b"\x00\x00\x81\xbe\xef\x92", (-45, 87.231)),
        ("aht20", b"\x1c\x3b\x5e\x86\x88\xb2\xd2", (31.675, 23.191)),
    ):
        board = Board({"type": kind, "rate": 5})
        board.registers[None] = reply
        assert near(board.run(150), expected, 0.001), kind
        board.registers[None] = reply[:2] + b"\x55" + reply[3:]
        assert board.run(250) == [None, None] and board.kinds() == ["sensor_lost"], kind


def test_meters_below_zero_and_above_15_bits():
    for kind, volts in ("ina219", 26), ("ina226", 0.00125 * 52002):
        board = Board({"type": kind, "shunt": 0.01})
        board.registers.update({0xFF: b"\x22\x60", 1: struct.pack(">h", -4000), 2: struct.pack(">H", 52002)})
        amperes = -4 if kind == "ina219" else -1
        assert near(board.run(50), (amperes, volts, amperes * volts), 0.001), kind


def test_a_converter_scales_each_input():
    board = Board({"type": "ads1115", "inputs": [2, "0-1"], "range": 0.512, "scale": [1, 10], "offset": 1})
    board.registers[0] = struct.pack(">h", -16384)
    assert near(board.run(250), (0.744, -1.56), 1e-5) and board.sampler.names == ["ads1115_a2", "ads1115_a0_1"]


def test_dust_frames():
    board = Board({"type": "pms5003", "tx": 0, "rx": 1})
    frame = b"BM" + struct.pack(">14H", 28, *range(1001, 1014))
    board.incoming = frame[9:] + frame + struct.pack(">H", sum(frame)) + frame[:9]
    assert board.run(120)[:7] == [1004, 1005, 1006, 1001, 1002, 1003, 1007]


def test_the_one_wire_checksum():
    assert crc(b"123456789") == 0xA1
