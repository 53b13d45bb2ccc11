"""`main.py` on MicroPython's unix port, with umqtt, against Mosquitto and a time server on loopback."""

import json
import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from itertools import groupby
from socketserver import TCPServer
from urllib.parse import quote

import numpy as np
import pytest
from brokers import PASSWORD, free_port, until

from isapca_host import Board, Stream, UserError, doctor, flash, read_recording
from isapca_host.cli import main
from isapca_host.configs import profiles
from isapca_host.configs.files import to_board
from isapca_host.items import Block, Event, Gap
from isapca_host.provision import install, payload, radio
from isapca_host.provision.flashing import settings_files
from isapca_sim.config import network
from tools import flash_image, runtimes
from tools.install import umqtt
from tools.unix_board import UnixBoard

PATIENCE = 120
WIFI_PASSWORD = "hunter2hunter2"
YEAR_2040 = 2_208_988_800  # past the wrap of NTP's seconds
BOUND = 0.25
# With its 64-bit pointers, the unix port takes at least this much more for the same firmware.
PICO_W_HEAP = str(profiles.load("pico-w").heap * 4 // 3)
# The port has no radio and no calendar. The file "no-wifi" takes the network out of range.
STAND_INS = {
    "network.py": f"""
import os
STA_IF, STAT_WRONG_PASSWORD, STAT_NO_AP_FOUND = 0, -3, -2
class WLAN:
    login = None
    def __init__(self, interface): pass
    def active(self, on): pass
    def disconnect(self): self.login = None
    def connect(self, ssid, password): self.login = ssid, password
    def isconnected(self): return self.login == ("Halle Süd", {WIFI_PASSWORD!r}) and "no-wifi" not in os.listdir()
""".encode(),
    "machine.py": b"""
class RTC:
    def datetime(self, fields):
        with open("calendar", "w") as file:
            file.write(repr(fields))
""",
    # Each row holds its own number, and noise that follows from it.
    "counter.py": b"""
class Counter:
    count = -1
    def read(self):
        self.count += 1
        return self.count, self.count * self.count % 4999, self.count * self.count * 7 % 4993
""",
}
COUNTER = {"type": "driver", "driver": "counter.Counter", "bus": False, "channels": ["n", "a", "b"], "read": ["read"]}


@pytest.fixture
def time_server():
    """Says that 2040 has just begun."""
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(0.05)
        began, stop = time.monotonic(), threading.Event()

        def serve():
            while not stop.is_set():
                with suppress(TimeoutError):
                    request, client = server.recvfrom(48)
                    ticks = int((2 * YEAR_2040 + time.monotonic() - began) * 2**32) % 2**64
                    server.sendto(struct.pack("!BB22x8sQQ", 0x24, 2, request[40:], ticks, ticks), client)

        thread = threading.Thread(target=serve)
        thread.start()
        yield f"127.0.0.1:{server.getsockname()[1]}"
        stop.set()
        thread.join()


@pytest.fixture
def package_index(monkeypatch):
    """MicroPython's package index, as far as `mip` needs it."""

    class Index(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            listing = json.dumps({"hashes": [["umqtt/simple.py", "0123abcd"]]}).encode()
            self.wfile.write(listing if self.path.endswith("/umqtt.simple/latest.json") else umqtt().read_bytes())

    with TCPServer(("127.0.0.1", 0), Index) as server:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(radio, "INDEX", f"http://127.0.0.1:{server.server_address[1]}")
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield
        server.shutdown()


def config(url, time_server, **more):
    wifi = {"ssid": "Halle Süd", "password": WIFI_PASSWORD, "ntp": time_server}
    usual = {"name": "pump", "rate": 400, "k": 1, "max_error": BOUND, "buffer": 0, "monitor": {"enabled": False}}
    return usual | {"sensor": [COUNTER], "wifi": wifi, "mqtt": {"url": url}} | more


@contextmanager
def powered(folder, table=None, heap="2M"):
    """Leaving the block kills the process, as a power cut would."""
    if table:
        files = {"main.py": payload.MAIN.read_bytes(), install.NETWORK: to_board(network.record(table))}
        files["lib/umqtt/simple.mpy"] = payload.precompile("umqtt.simple", umqtt().read_bytes(), None)
        library = runtimes.library(True, runtimes.UNIX_ARCH)
        flash_image.write_tree(folder, library | STAND_INS | files | settings_files(network.public(table)))
    with UnixBoard(folder, heap) as board:
        yield board.port


def on_flash(folder):
    with suppress(FileNotFoundError):
        return sum(file.stat().st_size for file in folder.glob("isapca-state/rows.*"))
    return 0


def read_until(stream, done):
    items = []
    until(lambda: items.extend(item for _, item in stream.read()) or done(items))
    return items


def blocks_of(items):
    return [item for item in items if isinstance(item, Block)]


def assert_every_row_once(blocks):
    """From the first row of each start. The counter shows a row that was taken and is missing, whatever was missed."""
    for _, group in groupby(blocks, lambda block: block.schema.boot):
        values = np.vstack([block.values for block in group])
        n = np.arange(len(values))
        assert abs(values - np.column_stack([n, n * n % 4999, n * n * 7 % 4993])).max() <= BOUND


def test_every_row_arrives_once_through_absences_a_broker_restart_and_a_power_cut(broker, time_server, tmp_path):
    broker.start()
    folder, port, heap = tmp_path / "flash", f"{broker.url}/plant/pump", PICO_W_HEAP
    with powered(folder, config(f"{broker.url}/plant", time_server), heap):
        state = broker.retained(lambda topics: topics.get("plant/pump/state", {}).get("time"))["plant/pump/state"]
        before = on_flash(folder)
        until(lambda: on_flash(folder) > before + 5000)
    assert YEAR_2040 <= state["time"] < YEAR_2040 + 10 * PATIENCE and state["channels"].keys() == {"n", "a", "b"}
    assert (folder / "calendar").read_text().startswith("(2040, 1, 1, 6, 0, ")
    broker.retained(lambda topics: topics.get("plant/pump/online", {}).get("online") is False)

    with powered(folder, heap=heap):
        with Stream(port, record=tmp_path / "a.rec") as stream:
            items = read_until(stream, lambda items: len({block.schema.boot for block in blocks_of(items)}) == 2)
            until(lambda: items.extend(item for _, item in stream.read()) or not on_flash(folder))
            broker.stop()
            until(lambda: items.extend(item for _, item in stream.read()) or on_flash(folder) > 3000)
            broker.start()
            items += read_until(stream, lambda new: "network_back" in [getattr(item, "kind", "") for item in new])
        before = on_flash(folder)
        until(lambda: on_flash(folder) > before + 6000)
        with Stream(port, record=tmp_path / "b.rec") as stream:
            later = read_until(stream, lambda items: blocks_of(items) and not on_flash(folder))
        with Board(port, PATIENCE) as board:
            assert board.info()["buffer_size"] < 3000 and board.pull_model().n_samples_seen_

    assert_every_row_once(blocks_of(items + later))
    assert [gap.cause for gap in items + later if isinstance(gap, Gap) and gap.cause != "missed"] == ["restart"]
    assert "undated" not in [item.kind for item in items if isinstance(item, Event)]
    assert YEAR_2040 - PATIENCE < blocks_of(items)[0].times[0] < YEAR_2040 + 10 * PATIENCE
    assert_every_row_once(blocks_of(read_recording(tmp_path / "a.rec", tmp_path / "b.rec")))


def test_a_board_samples_on_while_its_network_and_broker_say_nothing(time_server, tmp_path):
    flash_image.write_tree(tmp_path, {"no-wifi": b""})
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"mqtt://127.0.0.1:{mute.getsockname()[1]}"
        with powered(tmp_path, config(url, time_server)) as port, Stream(port) as stream:
            items = read_until(stream, lambda items: len(blocks_of(items)) > 5)
            (tmp_path / "no-wifi").unlink()
            mute.settimeout(PATIENCE)
            with mute.accept()[0]:
                # The board now waits for an answer to its login.
                items += read_until(stream, lambda items: len(blocks_of(items)) > 15)
            items += read_until(stream, lambda new: "network_lost" in [getattr(item, "kind", "") for item in new])
    assert_every_row_once(blocks_of(items))


def test_a_board_with_no_time_server_goes_on_and_doctor_says_so_and_names_a_refused_login(broker, tmp_path):
    def problems(port):
        with Board(port, PATIENCE) as board:
            until(lambda: (status := board.info()["network"])["connected"] or status["fault"])
        return " ".join(doctor(port).problems)

    broker.start_with_password()
    with socket.socket(type=socket.SOCK_DGRAM) as mute:
        mute.bind(("127.0.0.1", 0))
        for password in quote(PASSWORD, safe=""), "wrong":
            url = f"mqtt://pump:{password}@127.0.0.1:{broker.port}"
            with powered(tmp_path / "flash", config(url, f"127.0.0.1:{mute.getsockname()[1]}", rate=20)) as port:
                said = problems(port)
            assert "time server 127.0.0.1: it does not answer" in said
            assert ("refuses its user and password" in said) == (password == "wrong")
    assert broker.retained(lambda topics: "isapca/pump/state" in topics)["isapca/pump/state"]["time"] is None


@pytest.mark.parametrize("authority, trusted", [("broker", True), ("stranger", False)])
def test_mqtts_checks_the_broker_s_certificate_and_shows_its_own(broker, time_server, tmp_path, authority, trusted):
    for name in "broker", "stranger", "board":
        broker.certificate(name)
    broker.start(
        "allow_anonymous true\ncertfile broker.crt\nkeyfile broker.key\ncafile board.crt\nrequire_certificate true"
    )
    files = f"ca={tmp_path}/{authority}.crt&cert={tmp_path}/board.crt&key={tmp_path}/board.key"
    table = config(f"mqtts://127.0.0.1:{broker.port}?{files}", time_server, rate=20)
    with powered(tmp_path / "flash", table) as port, Board(port, PATIENCE) as board:
        status = until(lambda: (now := board.info()["network"]) and (now["connected"] or now["fault"]) and now)
        assert status["connected"] == trusted and (trusted or "certificate" in status["fault"])
        if trusted:
            with Board(f"mqtt://127.0.0.1:{broker.side_port}/isapca/pump", PATIENCE) as remote:
                assert next(remote.blocks()).slots[0] == 0


def test_flash_installs_the_client_and_the_passwords_which_then_show_nowhere(
    broker, time_server, tmp_path, monkeypatch, capsys, package_index
):
    broker.start_with_password()
    url = f"mqtt://pump:{quote(PASSWORD, safe='')}@127.0.0.1:{broker.port}"
    table = config(url, time_server, rate=50)
    del table["wifi"]["password"]
    folder = tmp_path / "flash"
    flash_image.write_tree(folder, STAND_INS)
    with powered(folder) as port, broker.listen() as heard:
        with pytest.raises(UserError, match="ISAPCA_WIFI_PASSWORD"):
            flash(port, config=table)
        monkeypatch.setenv("ISAPCA_WIFI_PASSWORD", WIFI_PASSWORD)
        shown = repr(flash(port, config=table))
        monkeypatch.delenv("ISAPCA_WIFI_PASSWORD")
        assert main(["flash", port, "--json"]) == 0  # which keeps the config and the passwords
        with Board(port, PATIENCE) as board:
            until(lambda: board.info()["network"]["connected"])
        remote = f"{url}/isapca/pump"
        assert main(["stream", remote, "--rows", "64", "--record", str(tmp_path / "a.rec"), "--json"]) == 0
        for words in ["set", port], ["set", remote, "--json"], ["doctor", remote, "--json"], ["loadings", remote]:
            main(words)
        assert main(["set", remote, "max_wait=1"]) == main(["set", port, f"wifi.password={WIFI_PASSWORD}"]) == 1
        assert main(["bench", remote]) == 1 and main(["set", port, "max_wait=1"]) == 0
        files = [
            path for path in tmp_path.rglob("*") if path.is_file() and path.name not in ("network.json", "network.py")
        ]
        shown += "".join(capsys.readouterr()) + repr(heard) + repr([path.read_bytes() for path in files])
        assert "takes no changes through its broker" in shown and 'ssid = "Halle Süd"' in shown
        assert "s3cret" not in shown and "hunter2" not in shown

        flash(port, config={"sensor": [COUNTER]})
        assert not list(folder.glob("*/**/network.*"))


def test_a_client_that_cannot_be_fetched_leaves_the_board_as_it_was(tmp_path, monkeypatch, package_index):
    monkeypatch.setattr(radio, "INDEX", f"http://127.0.0.1:{free_port()}")
    flash_image.write_tree(tmp_path, STAND_INS)
    with powered(tmp_path) as port, pytest.raises(UserError, match=r"mpremote mip install umqtt\.simple"):
        flash(port, config=config("mqtt://127.0.0.1", "127.0.0.1"))
    assert not (tmp_path / "main.py").exists()


def test_a_password_in_a_hand_written_config_is_refused_unread(tmp_path):
    table = {"wifi": {"ssid": "x", "password": WIFI_PASSWORD}, "sensor": [COUNTER]}
    files = {"main.py": payload.MAIN.read_bytes(), "isapca.json": json.dumps(table).encode()}
    flash_image.write_tree(tmp_path, runtimes.library(True, runtimes.UNIX_ARCH) | STAND_INS | files)
    with powered(tmp_path) as port, Board(port, PATIENCE) as board:
        info = board.info()
    assert "holds a password" in info["fault"] and WIFI_PASSWORD not in repr(info)
