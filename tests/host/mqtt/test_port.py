"""Virtual boards that are at a broker themselves, and the state that a broker retains of any board."""

import json
import re
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from urllib.parse import quote

import numpy as np
import pytest
from brokers import until

from isapca.firmware.presence import Presence
from isapca_host import Board, Stream, UserError, check_config, connect
from isapca_host.cli import main
from isapca_host.items import Block, Event, Gap, Health
from isapca_host.mqtt import Publisher
from isapca_host.stream import broker as broker_port
from isapca_sim.board import VirtualBoard
from isapca_sim.plant import Plant

PATIENCE = 120
COMMAND = [sys.executable, "-c", "import sys; from isapca_host.cli import main; sys.exit(main())"]
WATCHED = {"monitor": {"commission": 768, "learning": "frozen"}}
WIFI = {"ssid": "hall", "password": "hunter2hunter2"}


@contextmanager
def at(broker, name="pump", plant=None, speed=50, url=None, commands=False, **config):
    table = {"mqtt": {"url": url or f"{broker.url}/plant?every=10ms", "commands": commands}, **config}
    board = VirtualBoard.of(plant or Plant(fault_at=None), table, name=name)
    with board.serve(speed, socket=True) as cable:
        yield board.broker_port, cable


def slots(items):
    return [slot for item in items if isinstance(item, Block) for slot in item.slots.tolist()]


def faulty():
    return Plant(fault_at=1000, fault_rows=None, fault_size=6)


def test_a_stream_and_requests_share_the_broker_and_changes_are_refused_there(broker, tmp_path, capsys):
    broker.start()
    with at(broker, "Pump 1/ü#", Plant(rows=1500), None) as (port, cable):
        assert port.partition("?")[0] == f"{broker.url}/plant/Pump%201%2Fü%23"
        with Stream(port, record=tmp_path / "a.rec", share=False) as stream:
            first = next(stream.blocks())
            assert main(["doctor", port]) == main(["loadings", port]) == 0
            assert re.search(r"network +connected", capsys.readouterr().out)
            with Board(port, PATIENCE) as remote, Board(cable, PATIENCE) as local:
                for change in remote.accept, remote.relearn, lambda: remote.set(max_wait=1):
                    with pytest.raises(UserError, match="no changes through its broker"):
                        change()
                assert local.set(max_wait=1) and remote.info()["config"]["max_wait"] == 1
                with pytest.raises(UserError, match="name cannot change"):
                    local.set(name="fan")
            assert slots([first, *stream.blocks()]) == list(range(1500))


def test_the_config_may_allow_changes(broker):
    broker.start()
    with at(broker, commands=True) as (port, _), connect(port) as board:
        assert board.set(k=2) and until(lambda: board.info()["config"]["k"] == 2)


def test_one_stream_has_a_board_and_the_next_goes_on_through_the_other_port(broker, monkeypatch):
    broker.start()
    monkeypatch.setattr("isapca.firmware.link._SILENCE_MS", 1000 * PATIENCE)
    with at(broker) as (port, cable):
        with Stream(cable) as stream, Board(port, patience=0.2) as second:
            seen = slots([next(stream.blocks())])

            def refusal():
                with pytest.raises(UserError) as refused:
                    second.read(PATIENCE)
                return str(refused.value)

            until(lambda: "other port" in refusal())
        for source in port, cable, port:
            with Stream(source) as stream:
                seen += slots([next(stream.blocks())])
    assert seen == list(range(len(seen)))


def test_a_prefix_takes_every_board_that_is_there_or_comes(broker, tmp_path, capsys):
    broker.start()
    prefix, heard = f"{broker.url}/plant", {}
    with ExitStack() as stack:
        stack.enter_context(at(broker, "pump"))
        stream = stack.enter_context(Stream(prefix, record=tmp_path / "run.rec"))
        stack.enter_context(at(broker, "a/b"))
        until(lambda: heard.update((board, item) for board, item in stream.read() if slots([item])) or len(heard) == 2)
        assert main(["doctor", prefix, "--json"]) == 0 and main(["loadings", prefix]) == 1
    printed = capsys.readouterr()
    assert [found["firmware"]["board"] for found in json.loads(printed.out)] == ["a/b", "pump"]
    assert (
        "several boards" in printed.err and heard.keys() == {"pump", "a/b"} and len(list(tmp_path.glob("run-*"))) == 2
    )


def test_a_board_that_is_absent_or_offline_is_said_to_be(broker, monkeypatch):
    broker.start()
    with at(broker) as (port, _):
        broker.retained(lambda topics: "plant/pump/online" in topics)
    broker.retained(lambda topics: not topics["plant/pump/online"]["online"])
    with Board(port, patience=0.2) as board, pytest.raises(UserError, match="is offline"):
        board.info()
    monkeypatch.setattr(broker_port, "ANNOUNCING_SECONDS", 0.1)
    with pytest.raises(UserError, match="no board has announced itself"):
        Board(f"{broker.url}/plant/fan")


def in_alarm(topics):
    return topics.get("plant/pump/state", {}).get("blame") and topics["plant/pump/online"]["online"]


def assert_known_to_home_assistant(topics):
    state = topics["plant/pump/state"]
    assert (state["alarm"], state["monitor"], state["blame"]) == (True, "alarm", "bearing_temp")
    assert list(state["channels"]) == Plant().names and state["channels"]["bearing_temp"] > 62
    entities = [payload for topic, payload in topics.items() if topic.startswith("homeassistant/")]
    assert {entity["name"] for entity in entities} == {"Alarm", "Channel to blame", "Monitor", *Plant().names}


def test_a_board_alone_is_found_with_its_alarm_also_by_a_broker_that_forgot(broker):
    broker.start()
    with at(broker, plant=faulty(), speed=200, **WATCHED):
        assert_known_to_home_assistant(broker.retained(in_alarm))
        broker.stop()
        broker.start()
        assert_known_to_home_assistant(broker.retained(in_alarm))


def test_a_board_whose_firmware_stops_leaves_no_readings_standing(broker):
    def chunks():
        yield np.ones((64, 2))
        while not broken.is_set():
            yield np.ones((32, 2))
        raise OSError("the sensor is on fire")

    broker.start()
    broken = threading.Event()
    board = VirtualBoard(chunks(), ["a", "b"], period=0.01, config={"mqtt": {"url": broker.url}})
    with pytest.raises(OSError, match="on fire"), board.serve():
        broker.retained(lambda topics: topics.get("isapca/virtual/state", {}).get("channels") == {"a": 1, "b": 1})
        broken.set()
        broker.retained(lambda topics: topics["isapca/virtual/state"]["channels"] == {})
        with Board(board.broker_port, PATIENCE) as remote:
            assert "on fire" in remote.info()["fault"]


def test_a_stream_tells_of_an_alarm_from_before_it_began_and_its_last_will_of_its_death(broker):
    broker.start()
    with VirtualBoard.of(faulty(), WATCHED, name="pump").serve(200) as cable:
        with Stream(cable) as first:
            next(block for block in first.blocks() if block.slots[0] > 1200)
        words = ["stream", cable, "--no-record", "--mqtt", f"{broker.url}/plant"]
        with subprocess.Popen([*COMMAND, *words], stderr=subprocess.DEVNULL) as running:
            try:
                topics = broker.retained(lambda topics: "plant/pump/online" in topics and in_alarm(topics))
            finally:
                running.kill()
    assert_known_to_home_assistant(topics)
    broker.retained(lambda topics: not topics["plant/pump/online"]["online"])


def test_the_state_follows_each_alarm_and_a_silent_board(broker, blocks):
    def after(*items):
        for item in items:
            publisher.put("pump", item)
        publisher.health("pump", Health())

    def event(kind, name, **details):
        return Event(kind, 0, 0, {"channels": [name], **details})

    def blamed(names):
        return lambda topics: topics.get("isapca/pump/state", {}).get("alarms") == names

    broker.start()
    calm, alarmed = (next(blocks(np.array([[1.5, np.nan]]), state=state)) for state in ("watching", "alarm"))
    with Publisher(f"{broker.url}?discovery=no") as publisher:
        after(alarmed, event("alarm", "ch1"), event("alarm", "ch0"), event("alarm", "ch0", why="over"))
        assert broker.retained(blamed(["ch1", "ch0"]))["isapca/pump/state"]["channels"] == {"ch0": 1.5, "ch1": None}
        after(event("alarm_end", "ch1"), event("alarm_end", "ch0", cause="within"), Gap(0, 0, 1, "lost"))
        broker.retained(blamed(["ch0"]))
        after(calm, Event("link", 0, 0, {"text": "", "silent": True}))
        topics = broker.retained(lambda topics: blamed([])(topics) and not topics["isapca/pump/online"]["online"])
    assert topics["isapca/pump/state"]["alarm"] is False and all(topic.startswith("isapca/") for topic in topics)


# From Home Assistant's pages on MQTT discovery, its MQTT sensor and its MQTT binary sensor.
DISCOVERY_TOPIC = re.compile(r"homeassistant/(sensor|binary_sensor)/[\w-]+/[\w-]+/config", re.ASCII)
ANY_ENTITY = {"name", "unique_id", "state_topic", "value_template", "availability_topic", "availability_template"}
OPTIONS = {
    "sensor": {"state_class", "unit_of_measurement"},
    "binary_sensor": {"device_class", "payload_on", "payload_off"},
}


def test_the_discovery_messages_fit_home_assistant_s_schema_and_any_name_stays_text(hostile_names):
    jinja2 = pytest.importorskip("jinja2.sandbox")
    names = [*hostile_names, '") }}{{ 7 * 7 }}{{ ("', "{% raw %}", "back\\slash\\", "items", "a\nb", "🌡", "dead"]
    values = [*range(len(names) - 1), float("nan")]
    presence, shown, ids = Presence("plant/a%2Fb", "a/b", True), {}, set()
    state = json.loads(presence.state(0, "alarm", [names[1]], zip(names, values, strict=True), False))

    def render(template, payload):
        return jinja2.ImmutableSandboxedEnvironment().from_string(template).render(value_json=payload)

    for topic, payload in presence.discovery("homeassistant", names, ["°C", ""] * len(names)):
        entity, kind = json.loads(payload), DISCOVERY_TOPIC.fullmatch(topic)[1]
        device, origin = entity.pop("device"), entity.pop("origin")
        assert ANY_ENTITY <= entity.keys() <= ANY_ENTITY | OPTIONS[kind] and all(map(str.__len__, entity.values()))
        assert device.keys() == {"identifiers", "name", "model"} and origin.keys() == {"name", "sw_version"}
        for online, word in (True, "online"), (False, "offline"):
            assert render(entity["availability_template"], json.loads(presence.online(online))) == word
        ids.add(entity["unique_id"])
        shown[entity["name"]] = render(entity["value_template"], state)
        assert kind == "sensor" or shown[entity["name"]] == entity["payload_on"]
    # "None" is Home Assistant's word for a value that is unknown.
    readings = {name: str(value).replace("nan", "None") for name, value in zip(names, values, strict=True)}
    assert shown == {"Alarm": "True", "Channel to blame": names[1], "Monitor": "alarm", **readings}
    assert len(ids) == len(shown)


@pytest.mark.parametrize(
    "config, board, words",
    [
        ({"wifi": WIFI}, "pico", "needs MicroPython on a Pico W"),
        ({"wifi": WIFI}, "circuitpython-esp32-s3", "needs MicroPython"),
        ({"wifi": {"password": "hunter2hunter2"}}, "pico2-w", "wifi.ssid must be"),
        ({"wifi": WIFI | {"password": "hunter2"}}, "pico2-w", "wifi.password must be"),
        ({"wifi": WIFI | {"pasword": "hunter2"}}, "pico2-w", "unknown setting 'wifi.pasword'"),
        ({"wifi": WIFI | {"ntp": "a:b"}}, "pico2-w", "wifi.ntp must be"),
        ({"mqtt": {"url": "mqtt://u:hunter2@127.0.0.1"}}, "pico2-w", r"needs \[wifi\]"),
        ({"wifi": WIFI, "mqtt": "mqtt://u:hunter2@127.0.0.1"}, "pico2-w", "must be a table"),
        ({"wifi": WIFI, "mqtt": {"url": "mqtt://u:hunter2/@127.0.0.1"}}, "pico2-w", "must look like"),
        ({"wifi": WIFI, "mqtt": {"url": "mqtts://u:hunter2@127.0.0.1"}}, "pico2-w", "ca=FILE"),
        ({"wifi": WIFI, "mqtt": {"url": "mqtts://127.0.0.1?ca=absent.pem"}}, "pico2-w", "cannot load absent.pem"),
        ({"wifi": WIFI, "mqtt": {"url": "mqtts://127.0.0.1?ca=absent.pem"}}, "esp32", "mqtts takes"),
        ({"wifi": WIFI, "mqtt": {"url": "mqtt://127.0.0.1?channels=yes"}}, "pico2-w", "not a board"),
        ({"wifi": WIFI, "mqtt": {"url": "mqtt://127.0.0.1?every=soon"}}, "pico2-w", "duration"),
        ({"wifi": WIFI, "sensor": [{"type": "adc", "pins": [12]}]}, "esp32-s3", "with Wi-Fi on"),
    ],
)
def test_a_wrong_network_is_refused_without_quoting_a_password(config, board, words):
    with pytest.raises(UserError, match=words) as refusal:
        check_config(config, board)
    assert "hunter2" not in str(refusal.value)


def test_a_checked_config_holds_no_password():
    checked = check_config({"wifi": WIFI, "mqtt": {"url": f"mqtt://u:{quote('hunter2:@')}@127.0.0.1/p"}}, "pico2-w")
    assert checked.config["mqtt"]["url"] == "mqtt://u@127.0.0.1/p" and "hunter2" not in repr(checked)


def test_the_sim_command_takes_its_board_to_the_broker(broker, tmp_path):
    broker.start()
    (tmp_path / "a.toml").write_text(f'name = "fan"\n[wifi]\nssid = "hall"\n[mqtt]\nurl = "{broker.url}"\n')
    with subprocess.Popen([*COMMAND, "sim", "--config", tmp_path / "a.toml"], stdout=subprocess.DEVNULL) as running:
        try:
            broker.retained(lambda topics: "isapca/fan/online" in topics)
            with Stream(broker.url) as stream:
                assert next(stream.blocks()).schema.board == "fan"
        finally:
            running.kill()
