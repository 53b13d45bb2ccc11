import pytest

from isapca_host import check_config
from isapca_host.errors import UserError
from tools import flash_image

CIRCUITPYTHON = "circuitpython-rp2040"


def check(folder, driver, files, board):
    config = f'[[sensor]]\ntype = "driver"\ndriver = "{driver}"\nchannels = ["a"]'
    flash_image.write_tree(folder, {name: text.encode() for name, text in (files | {"rig.toml": config}).items()})
    return check_config(folder / "rig.toml", board)


@pytest.mark.parametrize(
    ("driver", "files", "board", "message"),
    [
        (
            "adafruit_bme280.basic.Chip",
            {},
            "pico",
            "adafruit_bme280.basic is a CircuitPython driver, and this board runs Mi",
        ),
        ("adafruit_sht4x.Chip", {"lib/adafruit_sht4x.mpy": "C"}, "pico", "adafruit_sht4x is a CircuitPython driver"),
        ("a.b.Chip", {"a/b.py": "from . import c", "a/c.py": "from busio import I2C"}, "pico", "it imports busio"),
        ("a.Chip", {"a.py": "import adafruit_bus_device.i2c", "adafruit_bus_device/i2c.py": ""}, "pico", "bus_device"),
        ("a.Chip", {"a.py": "from machine import I2C"}, CIRCUITPYTHON, "a is a MicroPython driver"),
    ],
)
def test_a_driver_for_the_other_runtime_is_refused_by_name(tmp_path, driver, files, board, message):
    with pytest.raises(UserError, match=message):
        check(tmp_path, driver, files, board)


@pytest.mark.parametrize(
    ("driver", "files"),
    [
        ("a.Chip", {"a.py": "try:\n    import busio\nexcept ImportError:\n    import machine"}),
        ("a.Chip", {"a.py": "import board", "board.py": "LED = 25"}),
        ("a.b.Chip", {"a/b.py": "", "a/example.py": "import board"}),
        ("a.Chip", {"a.py": "def \0("}),
        ("adafruit_sgp30.Chip", {"adafruit_sgp30.py": "from machine import I2C"}),
    ],
)
def test_a_driver_that_may_run_is_left_for_the_board_to_judge(tmp_path, driver, files):
    assert "leaves out what its drivers take" in str(check(tmp_path, driver, files, "pico"))
