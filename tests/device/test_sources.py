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
            extreme, peak, power, bands = spectrum.axis(samples, 1)
            assert extreme == max(max(signal), -min(signal))
            assert abs(peak / (low + high) - 1) < 0.03
            assert abs(2 * power / (low * low + high * high) - 1) < 0.02
            assert abs(2 * bands[0] / (low * low) - 1) < 0.02 and abs(2 * bands[1] / (high * high) - 1) < 0.02
            assert bands[2] < 0.2 + 1e-5 * power
        assert spectrum.axis(samples, 0) == (0, 0, 0, [0, 0, 0])
