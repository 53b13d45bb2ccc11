import struct
from array import array
from math import pi, sin

from fake_board import Board

from isapca import kernels
from isapca.sensors.modbus import crc


def lines(**settings):
    board = Board(dict(settings, type="lines", tx=8, rx=9, channels=["a", "b", "c"]))
    board.incoming = b"5,6,7\n"  # the end of a line that began before the board listened
    assert board.run() == [None] * 3
    return board


def test_delimited_lines():
    board = lines()
    for line, row in (
        (b"1,2.5,-3\r\n", [1, 2.5, -3]),
        (b"4\t5\t6e1\r", [4, 5, 60]),
        (b"  7   8 +9 \n", [7, 8, 9]),
        (b"1,5;2,5;3\n", [1.5, 2.5, 3]),
        (b"1, 2, 3,\n", [1, 2, 3]),
        (b"4,,ovf\n", [4, None, None]),
        (b"1,1,1\n2,2,2\nready\na,b,c\n3,3\n4,4,", [2, 2, 2]),
        (b"4\n", [4, 4, 4]),
        (b"\xff\xfe,\x00,\x80\n", [4, 4, 4]),
    ):
        board.incoming = line
        assert board.run() == row, line


def test_brackets_quotes_and_units_are_taken_off():
    board = lines()
    for line in (
        "(1.5, 2.5, 3.5)",
        "[ 1.5  2.5  3.5 ]",
        "/*1.5,2.5,3.5*/",
        "<1.5,2.5,3.5>",
        "$1.5 2.5 3.5;",
        "1.5,2.5,3.5;",
        "((1.5, 2.5), 3.5)",
        '"1.5","2.5","3.5"',
        "1.5°C, 2.5 %RH, 3.5 m/s^2",
        "15e-1V 2.5mA 3.5µg/m3",
    ):
        board.incoming = b"0,0,0\n"
        board.run()
        board.incoming = line.encode() + b"\n"
        assert board.run() == [1.5, 2.5, 3.5], line
    for line, row in (
        (b"(True, None, -2)\n", [1, None, -2]),
        (b"12:30:01,0x1F,4\n", [None, None, 4]),
        (b"1/2,<0.5,5\n", [None, None, 5]),
        (b"1.2.3,2\xff.5,6\n", [None, None, 6]),
        (b"1,2,\n", [1, 2, None]),
        (b"1 2 OK\n", [1, 2, None]),
    ):
        board.incoming = line
        assert board.run() == row, line


def test_messages_with_numbers_in_them_are_skipped():
    board = lines()
    board.incoming = b"1.5 2.5 3.5\n"
    board.run()
    for line in b"Found 77 probes", b"77 probes found", b"Retry 1 3", b"boot, 5, done", b"9 probes, 2 failed, 1 absent":
        board.incoming = line + b"\n"
        assert board.run() == [1.5, 2.5, 3.5], line


def test_each_channel_that_stays_missing_is_reported_with_a_line():
    board = lines(timeout=0.2)
    for line in [b"1,2,3*4F\n"] * 20 + [b"nan,2,3*4F\n"] * 40:
        board.incoming = line
        assert board.run()[1:] == [2, None]
    first, second = [event["reason"] for event in board.sampler.events]
    assert "no c for" in first and "'1,2,3*4F'" in first and "no a, c for" in second


def test_named_lines():
    board = lines(format="named")
    for line, row in (
        (b"a:1,b:2,c:3\n", [1, 2, 3]),
        (b"c=4 other=9 a = 5\n", [5, 2, 4]),
        (b"b: 6\nc: 7 kPa\n", [5, 6, 7]),
        (b"a:1,5; b:nan\n", [1.5, None, 7]),
        (b"a:1 b:2, c:3\n", [1, 2, 3]),
        (b"a:,b:4\n", [1, 4, 3]),
        (b"a:7,5 b:8,5\n", [1, 4, 3]),
        (b":: = a\n", [1, 4, 3]),
        ("a: 7,5°C  b: 8,5%\n".encode(), [1, 4, 3]),
        ("a: 21.5°C  b: 45.0%\n".encode(), [21.5, 45, 3]),
        (b'{"at": "12:30:01", "a": 1, "b": null, "c": -2e1}\n', [1, None, -20]),
        (b">b:6\n", [1, 6, -20]),
    ):
        board.incoming = line
        assert board.run() == row, line


def test_a_prefix_picks_the_lines():
    board = lines(prefix="$D|", separator="|")
    board.incoming = b"$D|1|2|3\n$X|7|8|9\n"
    assert board.run() == [1, 2, 3]


def test_a_silent_sender_goes_missing_and_says_what_it_could_not_read():
    board = lines(rate=10)
    board.incoming = b"1,2,3\n1,2\n"
    assert board.run(290) == [1, 2, 3]
    assert board.run(80) == [None] * 3
    assert "1,2" in board.sampler.events[0]["reason"]
    board.incoming = b"4,5,6\n"
    assert board.run(290) == [4, 5, 6]
    assert board.kinds() == ["sensor_lost", "sensor_back"]


def test_lines_are_not_spliced_across_a_time_with_interrupts_off():
    board = lines()
    board.incoming = b"1,2,3\n4,5"
    board.run()
    board.clock.now += 50
    board.incoming = b".00000000000000000000000000,6\n7,8"
    assert board.run() == [1, 2, 3]
    board.incoming = b",9\n2,3,4\n"
    assert board.run() == [2, 3, 4]


def test_modbus_request_and_formats():
    registers = [
        {"name": "a", "address": 107, "format": "int16", "scale": 0.5},
        {"name": "c", "address": 110, "format": "uint32", "word_order": "little"},
        {"name": "b", "address": 108, "format": "float32"},
    ]
    board = Board({"type": "modbus", "tx": 0, "rx": 1, "unit_id": 17, "registers": registers})
    frame = struct.pack(">BBBhfHH", 17, 3, 10, -7, 1.25, 2, 1)
    requests = []
    # The transceiver echoes the request, and adds a byte as it turns round.
    board.reply = lambda request: requests.append(request) or request + b"\0" + frame + struct.pack("<H", crc(frame))
    assert board.run(50) == [-3.5, 65538, 1.25]
    assert requests[0][:6] == b"\x11\x03\x00\x6b\x00\x05" and len(requests) == 1
    assert crc(b"123456789") == 0x4B37


def meter(entry, data):
    """A board that polls one register five times a second. `data` gives its bytes for the number of the poll."""
    board = Board({"type": "modbus", "tx": 0, "rx": 1, "rate": 5, "registers": [dict(entry, name="a", address=0)]})

    def reply(request):
        body = data(board.clock.now // 200)
        frame = bytes((1, 3, len(body))) + body
        return frame + struct.pack("<H", crc(frame))

    board.reply = reply
    return board


def test_modbus_codes_for_no_reading():
    for form, missing, sent, value in (
        ("int16", 0x8000, b"\x80\0", None),
        ("int16", [0x7FFF, -32768], b"\x80\0", None),
        ("int16", 0x8000, b"\xff\xff", -1),
        ("uint16", 0xFFFF, b"\xff\xff", None),
        ("int32", 0x80000000, b"\x80\0\0\0", None),
        ("uint64", 0xFFFFFFFFFFFFFFFF, b"\xff" * 8, None),
        ("float32", -9999, struct.pack(">f", -9999), None),
        ("float32", 0x7F7FFFFF, b"\x7f\x7f\xff\xff", None),
    ):
        assert meter({"format": form, "missing": missing}, lambda poll, sent=sent: sent).run(50) == [value], form


def test_wide_counters_are_differenced_before_they_are_rounded():
    for entry, data, per_second in (
        ({"format": "uint64"}, lambda poll: struct.pack(">Q", 10**18 + 3 * poll), 15),
        ({"format": "int64", "word_order": "little"}, lambda poll: struct.pack(">4H", 2 * poll, 7, 8, 9), 10),
        ({"format": "uint32"}, lambda poll: struct.pack(">I", 4000000000 + poll), 5),
        # 2**40, in steps of an eighth.
        ({"format": "float64"}, lambda poll: struct.pack(">II", 0x42700000, 512 * poll), 0.625),
        ({"format": "float32"}, lambda poll: struct.pack(">I", 0x4B000000 + poll), 5),
        ({"missing": 0xFFFF}, lambda poll: struct.pack(">H", 0xFFFF if poll == 3 else poll), 5),
    ):
        assert abs(meter(dict(entry, counter=True), data).run(900)[0] / per_second - 1) < 0.02, entry


def test_pixels_below_zero():
    board = Board({"type": "amg8833"}, rate=10)
    board.registers[0x80] = struct.pack("<64H", 0xF9C, 0xFFF, *range(100, 162))
    assert board.run(300)[:4] == [-25, -0.25, 25, 25.25]
    assert board.kinds() == []


def test_registers_scale_to_the_nearest_float():
    board = Board({"type": "mpu6050", "range": 16, "gyro_range": 250})
    board.registers[0x75] = b"\x68"
    board.registers[0x3B] = bytes(14)
    assert board.run(110)[:3] == [0, 0, 0]
    for count in [1, -1, 32767, -32768, 16384] + list(range(-32000, 32000, 2999)):
        board.registers[0x3B] = struct.pack(">7h", *[count] * 7)
        row = board.run()
        assert abs(row[0] / (count * 9.80665 / 2048) - 1) < 1e-6 and abs(row[6] / (count / 131) - 1) < 1e-6
    assert board.sampler.events[0]["channels"][0] == "accel_x"


def test_spectrum_of_small_and_full_scale_tones():
    module = __import__("isapca.sensors.spectrum_" + kernels.current().NAME, None, None, ("Spectrum",))
    for size in 128, 512:
        spectrum = module.Spectrum(size, [2, size // 8, size // 4, size // 2])
        samples = memoryview(bytearray(6 * size))
        for level, low, high in (4096, 60, 20), (0, 24000, 8000), (-30000, 1000, 1000):
            signal = array("h", range(size))
            for i in range(size):
                signal[i] = round(level + low * sin(2 * pi * 0.0625 * i) + high * sin(2 * pi * 0.18 * i))
                struct.pack_into(">h", samples, 6 * i + 2, signal[i])
            extreme, peak, power, bands = spectrum.axis(samples, 2, 3, 6)
            assert extreme == max(max(signal), -min(signal))
            assert abs(peak / (low + high) - 1) < 0.03
            assert abs(2 * power / (low * low + high * high) - 1) < 0.02
            assert abs(2 * bands[0] / (low * low) - 1) < 0.02 and abs(2 * bands[1] / (high * high) - 1) < 0.02
            assert bands[2] < 0.2 + 1e-5 * power
        assert spectrum.axis(samples, 0, 1, 6) == (0, 0, 0, [0, 0, 0])
