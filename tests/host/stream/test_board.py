"""`Board` and the commands, against virtual boards on real ports."""

import errno
import itertools
import os
import re
import signal
import subprocess
import sys
import time
import tomllib
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
import serial

from isapca import ISAPCA
from isapca.firmware import commands
from isapca_host import Board, UserError, doctor
from isapca_host.cli import main
from isapca_host.decoder import Decoder
from isapca_host.items import Block
from isapca_host.stream import connection, ports
from isapca_sim import Plant, VirtualBoard
from isapca_sim.chips import SimulatedHardware
from isapca_sim.ports import PtyConsole, SocketConsole

PATIENCE = 120
posix = pytest.mark.skipif(os.name != "posix", reason="needs a pty")


@pytest.mark.parametrize("socket", [pytest.param(False, marks=posix), True])
def test_a_served_board_gives_every_row_and_the_model_that_replay_does(socket):
    plant, config = Plant(rows=3001), {"max_error": 0.02}
    with VirtualBoard.of(plant, config).serve(None, socket) as port, Board(port, PATIENCE) as board:
        values = np.vstack([block.values for block in board.blocks()])
        pulled = board.pull_model()
        assert board.connected and board.clock()[1] == pytest.approx(3001 * plant.period)
    assert abs(values - plant.read().astype("f4")).max() <= 0.02
    replayed = VirtualBoard.of(plant, config)
    assert sum(map(len, replayed.frames()))
    np.testing.assert_allclose(
        pulled.components_, ISAPCA.from_state(replayed.pipeline.pca.state()).components_, atol=1e-6
    )
    assert pulled.feature_names_in_ == plant.names


def test_the_wire_does_not_depend_on_how_rows_are_chunked():
    rows, names = Plant(rows=300).read(), Plant().names
    whole, pieces = (
        VirtualBoard(chunks, names).frames() for chunks in ([rows], np.split(np.asfortranarray(rows), [0, 1, 40, 41]))
    )
    assert b"".join(whole) == b"".join(pieces)


def test_a_slow_board_sends_short_blocks():
    board = VirtualBoard([np.arange(200.0)[:, None]], ["level"], period=60, config={"max_wait": 0.1})
    with board.serve(600, True) as port, Board(port, PATIENCE) as host:
        assert len(next(host.blocks()).slots) < 32


def test_simulated_chips_stream():
    config = {"rate": 50, "sensor": [{"type": "mpu6050"}], "max_error": 0.01}
    with VirtualBoard.wired(config).serve(None, True) as port, Board(port, PATIENCE) as board:
        block = next(board.blocks())
        assert board.set(rate=10)["restarted"] and board.info()["period"] == 0.1
    assert block.values[:, 2].mean() == pytest.approx(9.81, abs=0.5)


def test_info_names_the_sensors_that_are_lost():
    config = {"sensor": [{"type": "mpu6050", "name": "pump"}, {"type": "ina3221"}]}
    hardware = SimulatedHardware(config)
    del hardware.bus.devices[0x68]
    with VirtualBoard.wired(config, hardware).serve(None, True) as port, Board(port, PATIENCE) as board:
        next(board.blocks())
        assert board.info()["lost_sensors"] == ["pump"]


def test_data_that_fails_reaches_the_host_and_the_owner():
    def chunks():
        yield np.random.default_rng(0).normal(size=(100, 2))
        raise ValueError("line 101 is garbled")

    with (
        pytest.raises(ValueError, match="garbled"),
        VirtualBoard(chunks(), "ab").serve(None, True) as port,
        Board(port, PATIENCE) as board,
    ):
        error = next(item for item in board if getattr(item, "kind", "") == "error")
        assert "garbled" in error.details["reason"] and board.health.rows == 96


def test_the_host_finds_a_board_again_after_a_reset():
    first, second = (VirtualBoard.of(Plant(seed, 640)) for seed in (0, 1))
    with first.serve(None, True) as port:
        board = Board(port, PATIENCE)
        assert sum(len(block.slots) for block in board.blocks()) == 640
    board.read(0.1)
    assert not board.connected
    with second.serve(None, int(port.rpartition(":")[2])), board:
        items = list(board)
    assert items[0].cause == "restart" and sum(len(item.slots) for item in items if isinstance(item, Block)) == 640


def test_a_pushed_model_is_matched_by_name():
    plant, order = Plant(rows=500), np.random.default_rng(0).permutation(12)
    names = [plant.names[i] for i in order]
    pca = ISAPCA(3).partial_fit(plant.read()[:, order])
    with VirtualBoard.of(Plant()).serve(1, True) as port, Board(port, PATIENCE) as board:
        with pytest.raises(UserError, match=r"lacks: 'speed'. It has '" + plant.names[0]):
            board.push_model(pca, ["speed", *names[1:]])
        with pytest.raises(UserError, match=f"the model lacks: '{names[0]}'"):
            board.push_model(ISAPCA(3).partial_fit(plant.read()[:, 1:]), names[1:])
        with pytest.raises(UserError, match="is in 'furlongs' in the model"):
            board.push_model(pca, names, units=["furlongs"] * 12)
        board.push_model(pca, names, frozen=True)
        pulled = board.pull_model()
    np.testing.assert_allclose(pulled.components_[:, order], pca.components_, atol=1e-6)
    np.testing.assert_allclose(pulled.mean_[order], pca.mean_)


def test_doctor_shows_the_smallest_changes_and_accept_takes_a_channel(capsys):
    with VirtualBoard.of(Plant(), {"monitor": {"commission": 256}}).serve(100, True) as port:
        with Board(port) as board:
            next(item for item in board if getattr(item, "kind", None) == "commissioned")
        main(["doctor", port])
        assert re.search(r"catches +bearing_temp: [\d.]+ ", capsys.readouterr().out)
        assert main(["accept", port, "--channel", "bearing_temp"]) == 0
        assert main(["accept", port, "--channel", "flux"]) == 1 and "'flux'" in capsys.readouterr().err


def test_set_accept_and_relearn(capsys):
    with VirtualBoard.of(Plant()).serve(1, True) as port:
        assert main(["set", port, "half-life=8h", "monitor.learning=frozen", "max_error=0.5", "k=3"]) == 0
        assert main(["set", port, "k="]) == main(["accept", port]) == main(["relearn", port]) == 0
        assert "lasts until the next power cut" in capsys.readouterr().err
        assert main(["set", port]) == 0
        shown = tomllib.loads(capsys.readouterr().out)
        assert (shown["half_life"], shown["max_error"], shown["monitor"]["learning"]) == ("8h", 0.5, "frozen")
        assert "k" not in shown
        for word, cause in [
            ("k=99", "only 12 channels"),
            ("kay=1", "unknown setting"),
            ("kay=", "unknown setting"),
            ("k", "KEY=VALUE"),
        ]:
            assert main(["set", port, word]) == 1 and cause in capsys.readouterr().err


@posix
def test_sim_serves_a_file_until_it_is_interrupted(tmp_path):
    rows = Plant(rows=200).read()[:, :3]
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=",", header="a,b,c", comments="")
    words = ["sim", tmp_path / "rows.csv", "--max-error", "0.01"]
    command = [sys.executable, "-c", "import sys; from isapca_host.cli import main; sys.exit(main())", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sim:
        try:
            with Board(sim.stdout.readline().strip(), PATIENCE) as board:
                assert abs(np.vstack([block.values for block in board.blocks()]) - rows).max() < 0.0101
        finally:
            sim.send_signal(signal.SIGINT)
    assert sim.returncode == 130


@posix
def test_a_port_that_is_only_read_carries_the_whole_stream():
    decoder = Decoder()
    with VirtualBoard.of(Plant(rows=4000), {"max_error": 0.01}).serve(None) as port, open(port, "rb", 0) as tty:
        while decoder.health.rows < 4000:
            decoder.feed(tty.read(4096))
    assert not decoder.health.lost_rows


@posix
def test_a_busy_port_a_missing_one_and_a_silent_one_each_say_what_to_do(tmp_path):
    with closing(PtyConsole()) as console, Board(console.port, 0.2) as board:
        with pytest.raises(UserError, match="is busy: close the program"):
            Board(console.port)
        console.write(b"ImportError: no module named 'isapca'\r\n>>> ", False)
        time.sleep(0.1)
        for ask in board.info, lambda: board.read(5):
            with pytest.raises(UserError, match=r"not running .* `isapca flash`.*no module named"):
                ask()
    with pytest.raises(UserError, match="there is no port"):
        Board(str(tmp_path / "ttyACM0"))


@pytest.mark.parametrize(
    "error, words",
    [
        (serial.SerialException(errno.EACCES, "could not open port"), "usermod -aG dialout"),
        (serial.SerialException("could not open port 'COM3': PermissionError(13, 'Access is denied.')"), "is busy"),
        (serial.SerialException("could not open port 'COM3': FileNotFoundError(2, '')"), "no port"),
    ],
)
def test_each_system_error_has_its_remedy(monkeypatch, error, words):
    def refuse(self):
        raise error

    monkeypatch.setattr(serial.Serial, "open", refuse)
    with pytest.raises(UserError, match=words):
        ports.open_port("COM3")


def test_rts_is_never_up_without_dtr_on_windows(monkeypatch):
    states = []

    class Lines:
        dtr = rts = True
        is_open = False

        def open(self):
            self.is_open = True

        def close(self):
            self.is_open = False

        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            states.extend([(self.dtr, self.rts)] * self.is_open)

    monkeypatch.setattr(ports, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(serial, "serial_for_url", lambda *_, **__: Lines())
    ports.close_port(ports.open_port("COM3"))
    assert states == [(False, False), (True, False), (True, True), (True, False), (False, False)]


def test_a_board_that_never_reads_is_left_room_to_hear_ctrl_c(monkeypatch):
    seconds = itertools.count(step=0.05)
    monkeypatch.setattr(connection, "time", SimpleNamespace(monotonic=lambda: next(seconds), sleep=bool))
    with closing(SocketConsole()) as console:
        with Board(console.port, 600) as board, pytest.raises(UserError, match="not running"):
            board.info()
        assert 0 < sum(len(console.read()) for _ in range(10)) < 260


def test_ports_are_found_and_found_again_under_a_new_name(monkeypatch):
    def usb(device, vid, number):
        return SimpleNamespace(device=device, vid=vid, pid=5, serial_number=number, location="1-1")

    attached = [usb("ttyS0", None, None)]
    monkeypatch.setattr(ports.list_ports, "comports", lambda **_: attached)
    with pytest.raises(UserError, match="no board"):
        ports.find_port()
    attached += [usb("modem", 0x1199, "m"), usb("ACM0", 0x2E8A, "a")]
    pico = ports.identity(ports.find_port())
    attached[2:] = [usb("ACM0", 0x2E8A, "b")]
    assert ports.find_again("ACM0", pico) is None
    attached.append(usb("ACM1", 0x2E8A, "a"))
    assert ports.find_again("ACM0", pico) == "ACM1"
    with pytest.raises(UserError, match=r"several boards.*ACM0, ACM1"):
        ports.find_port()


def test_a_socket_serves_one_host_at_a_time():
    with closing(SocketConsole()) as console, closing(ports.open_port(console.port)) as first:
        console.read()
        with closing(ports.open_port(console.port)):
            console.read()
            console.write(b"x", False)
            first.timeout = PATIENCE
            assert first.read(1) == b"x"


def test_the_plant_repeats_and_its_fault_is_where_it_says():
    healthy, faulty = (Plant(3, 2500, at, 100).read() for at in (None, 2000))
    rows, channels = np.nonzero(faulty != healthy)
    assert rows.tolist() == list(range(2000, 2100)) and set(channels) == {Plant().names.index("bearing_temp")}


def test_a_board_of_the_first_release_takes_settings_and_is_told_to_be_flashed_for_a_model(monkeypatch):
    info = commands._info
    monkeypatch.setattr(commands, "_info", lambda node: {key: v for key, v in info(node).items() if key != "revision"})
    plant = Plant(rows=500)
    with VirtualBoard.of(Plant()).serve(1, True) as port:
        with Board(port, PATIENCE) as board:
            assert board.set(max_error=0.5)["restarted"] is False
            with pytest.raises(UserError, match=r"firmware is older.*`isapca flash`"):
                board.push_model(ISAPCA(3).partial_fit(plant.read()), plant.names)
        assert "run `isapca flash`" in doctor(port).problems[0]


@pytest.mark.parametrize("listen_only", [False, True])
def test_a_board_that_fails_before_its_first_row_says_why(listen_only):
    virtual = VirtualBoard.of(Plant(), {"max_wait": "never"})
    with virtual.serve(0.01, True) as port, Board(port, PATIENCE, listen_only) as board:
        time.sleep(0.2)  # until it has taken the call
        virtual.node.announce("sensor_lost")
        while not board.schema:
            board.read()
        virtual.node.fault = "the board is out of memory"
        with pytest.raises(UserError, match="cannot run: the board is out of memory"):
            next(board.blocks())
