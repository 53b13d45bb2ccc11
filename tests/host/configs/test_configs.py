import re
import tomllib

import pytest

from isapca_host import check_config as check
from isapca_host.configs import profiles
from isapca_host.configs.changing import checked_change
from isapca_host.configs.files import load_config, save_config, to_board
from isapca_host.errors import UserError
from isapca_sim.config.keys import KEYS
from tools.install import ROOT

TEXT = 'rate = 5\n\n[[sensor]]\ntype = "adc"\npins = [26]\nchannels = ["Kühler"]\nunits = ["°C"]\n'
MPU = {"type": "mpu6050"}


def lines(tx, rx, count=2, name="a", **more):
    return {"type": "lines", "tx": tx, "rx": rx, "channels": [f"{name}{i}" for i in range(count)], **more}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_config_reads_the_same_however_an_editor_saved_it(tmp_path, encoding, newline):
    (tmp_path / "rig.toml").write_text(TEXT, encoding, newline=newline)
    assert load_config(tmp_path / "rig.toml") == tomllib.loads(TEXT)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"rate = 5\nk = \n", "line 2"),
        (b"rat = 5", "unknown setting 'rat'"),
        (b"version = 2", "version 2"),
        (b"rate = nan", "rate must be"),
        (b"rate = 'fast'", "'fast'"),
        (b"[monitor]\npinn = 1", "monitor.pinn"),
        (TEXT.replace("Kühler", "水温").encode("gbk"), "save it as UTF-8"),
        (TEXT.encode("utf-16le"), "save it as UTF-8"),
        (TEXT.encode("utf-16")[:-1], "save it as UTF-8"),
        (b"#" * 100_000, "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "rig.toml").write_bytes(content)
    with pytest.raises(UserError, match=message):
        load_config(tmp_path / "rig.toml")


def test_a_saved_config_loads_again_and_takes_another_sensor(tmp_path):
    config = {"version": 1, "sensor": [{"type": "mpu6050", "address": 0x69, "i2c": {"sda": 2, "scl": 3}}], "k": 2}
    save_config(path := tmp_path / "rig.toml", config)
    assert load_config(path) == config
    assert "address = 0x69" in path.read_text()
    path.write_text(path.read_text() + '[[sensor]]\ntype = "temperature"\n')
    assert len(load_config(path)["sensor"]) == 2
    with pytest.raises(UserError, match="already exists"):
        save_config(path, config)


def test_the_manual_has_every_key_and_its_example_works():
    manual = (ROOT / "docs/config.md").read_text("utf-8")
    for key in [*KEYS, *KEYS["monitor"], *KEYS["paper"]]:
        assert re.search(rf"`\[*{key}\]*`", manual), key
    assert check(tomllib.loads(re.search(r"(?s)```toml(.*?)```", manual)[1])).k == 3


def test_what_json_cannot_hold_is_refused():
    with pytest.raises(UserError, match="dates"):
        to_board(tomllib.loads("since = 2020-01-01"))


@pytest.mark.parametrize(
    ("runtime", "machine", "name"),
    [
        ("micropython", "Raspberry Pi Pico with RP2040", "pico"),
        ("micropython", "Raspberry Pi Pico W with RP2040", "pico-w"),
        ("micropython", "Raspberry Pi Pico2 with RP2350", "pico2"),
        ("micropython", "Raspberry Pi Pico2 with RP2350-RISCV", "pico2"),
        ("micropython", "Raspberry Pi Pico 2 W with RP2350", "pico2-w"),
        ("micropython", "Adafruit Feather RP2040 with RP2040", "rp2040"),
        ("micropython", "Generic ESP32 module with ESP32", "esp32"),
        ("micropython", "Generic ESP32 module with SPIRAM with ESP32", "esp32"),
        ("micropython", "Generic ESP32S3 module with ESP32S3", "esp32-s3"),
        ("micropython", "Arduino Nano ESP32 with ESP32-S3", "esp32-s3"),
        ("micropython", "ESP32C3 module with ESP32C3", "esp32-c3"),
        ("circuitpython", "Raspberry Pi Pico with rp2040", "circuitpython-rp2040"),
        ("circuitpython", "Adafruit QT Py ESP32-S3 no psram with ESP32S3", "circuitpython-esp32-s3"),
        ("micropython", "Generic ESP32S2 module with ESP32-S2", None),
        ("micropython", "PYBv1.1 with STM32F405RG", None),
    ],
)
def test_boards_are_detected(runtime, machine, name):
    assert getattr(profiles.detect(runtime, machine), "name", None) == name


@pytest.mark.parametrize("board", profiles.names())
def test_every_board_runs_with_nothing_wired_and_with_a_chip_on_its_usual_pins(board):
    assert len(check({}, board).channels) == 4
    assert check({"sensor": [MPU]}, board).config["i2c"].items() >= profiles.load(board).defaults["i2c"].items()


@pytest.mark.parametrize("path", sorted(profiles.PROFILES.glob("examples/*.toml")), ids=lambda path: path.name)
def test_the_examples_fit_their_boards(path):
    load = check(path).load
    assert max(load.memory, load.time, load.link) < 1


def test_buses_follow_from_the_pins():
    pico = check({"i2c": {"sda": 2, "scl": 3}, "sensor": [MPU, lines(0, 1), lines(8, 9, name="b")]}, "pico").config
    assert (pico["i2c"]["id"], pico["sensor"][1]["uart"], pico["sensor"][2]["uart"]) == (1, 0, 1)
    esp32 = check({"sensor": [lines(4, 5), lines(18, 34, name="b", uart=1)]}, "esp32").config
    assert [sensor["uart"] for sensor in esp32["sensor"]] == [2, 1]


def test_an_unused_default_bus_is_not_in_the_way():
    config = {"sensor": [MPU | {"i2c": {"sda": 0, "scl": 1}}, lines(4, 5)]}
    assert check(config, "pico").config["sensor"][0]["i2c"]["id"] == 0


@pytest.mark.parametrize(
    ("board", "config", "message"),
    [
        ("uno", {}, "unknown board 'uno'"),
        ("pico", {"sensor": [{"type": "mpu9250"}]}, "mpu9250"),
        ("pico", {"sensor": {"type": "mpu6050"}}, "two brackets"),
        ("pico", {"sensor": [MPU], "i2c": {"sda": 5, "scl": 4}}, "no I2C bus with sda = 5 and scl = 4"),
        ("pico", {"sensor": [MPU], "i2c": {"sda": "GP4"}}, "'GP4'"),
        ("pico", {"sensor": [MPU], "i2c": 4}, "i2c must be a table"),
        ("pico", {"sensor": [lines(0, 5)]}, "no UART with tx = 0 and rx = 5"),
        ("pico", {"sensor": [lines(0, 1), lines(12, 13, name="b")]}, "UART 0 belongs to sensor 1"),
        ("pico", {"sensor": [{"type": "adc", "pins": [15]}]}, "the ADC reaches 26-29"),
        ("pico-w", {"monitor": {"pin": 25}}, "free GPIO numbers are 0-22, 26-28"),
        ("pico", {"monitor": {"pin": 4}, "sensor": [MPU]}, "pin 4 cannot be monitor.pin"),
        ("esp32", {"sensor": [lines(34, 35)]}, "input only"),
        ("esp32", {"sensor": [lines(1, 3)]}, "pin 1 cannot be"),
        ("pico", {"k": 9}, "only 4 channels"),
        ("pico", {"max_error": [1, 2]}, "2 bounds for 4 channels"),
        ("pico", {"monitor": {"run_channel": "speed"}}, "'speed'"),
        ("pico", {"sensor": [lines(0, 1, 500)], "k": 16, "rate": 1}, "of the memory"),
        ("pico", {"sensor": [lines(0, 1, 100)], "rate": 1000}, "the board can hold a rate of about"),
        ("esp32", {"sensor": [lines(4, 5, 100)], "rate": 250, "max_error": 0.1}, "the link can hold a rate"),
    ],
)
def test_a_config_that_cannot_work_is_refused(board, config, message):
    with pytest.raises(UserError, match=message):
        check(config, board)


def test_force_overrides_estimates_but_not_mistakes():
    assert check({"sensor": [lines(0, 1, 100)], "rate": 1000}, "pico", force=True).load.time > 1
    with pytest.raises(UserError):
        check({"sensor": [lines(0, 5)]}, "pico", force=True)


def test_set_refuses_a_rate_that_would_cost_rows_unless_the_board_runs_at_more():
    def info(rate):
        config = {"board": "pico", "rate": rate, "sensor": [{"type": "mpu6050"}]}
        return {"config": config, "runtime": "micropython", "fault": None, "heap_free": 50_000}

    with pytest.raises(UserError, match="of the board's time"):
        checked_change({"rate": 1000}, info(20))
    assert checked_change({"rate": 50}, info(20)) and checked_change({"rate": 900}, info(1000))
