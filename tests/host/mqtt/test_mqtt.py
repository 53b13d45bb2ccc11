import logging
import sys
import traceback
from dataclasses import replace
from urllib.parse import quote, unquote

import numpy as np
import pytest
from brokers import PASSWORD, until

from isapca_host.cli import main
from isapca_host.errors import UserError
from isapca_host.items import Event, Gap, Health
from isapca_host.mqtt import Publisher
from isapca_sim.board import VirtualBoard
from isapca_sim.plant import Plant

ALARM = Event("alarm", 5, 1.8e9, {"score": 2.5, "channels": ["ch1"]})


@pytest.fixture
def said(capsys):
    text = []
    return lambda: text.append(capsys.readouterr().err) or "".join(text)


def under(heard, leaf):
    return [payload for topic, payload in heard if topic.endswith(f"/{leaf}")]


def slots(heard):
    return {slot for message in under(heard, "scores") for slot in message["slots"]}


def refusal(url):
    with pytest.raises(UserError) as caught, Publisher(url):
        pass
    return caught.value


def test_the_stream_command_publishes_a_virtual_board(broker, tmp_path, said):
    broker.start_with_password()
    url = f"mqtt://pump:{quote(PASSWORD, safe='')}@127.0.0.1:{broker.port}"
    plant = Plant(rows=1600, fault_at=1200)
    with broker.listen() as heard, VirtualBoard.of(plant).serve(speed=100) as port:
        assert main(["stream", port, "--mqtt", url, "--record", str(tmp_path / "run.rec")]) == 0
        until(lambda: len(slots(heard)) == 1600)
    rebuilt = []
    for topic, payload in heard:
        if topic.endswith("/model"):
            model = payload
        elif topic.endswith("/scores"):
            rebuilt.append(np.array(payload["scores"]) @ model["components"] * model["scale"] + model["mean"])
    truth = plant.read()
    assert np.sqrt(np.mean(((np.vstack(rebuilt) - truth) / truth.std(axis=0)) ** 2)) < 0.4
    assert any(event["text"].startswith("Alarm on bearing_temp") for event in under(heard, "events"))
    assert "s3cret" not in said() and b"s3cret" not in (tmp_path / "run.rec").read_bytes()


def test_a_subscriber_rebuilds_the_channels_from_scores_and_changing_models(broker, blocks):
    broker.start()
    random, sent = np.random.default_rng(0), []
    for number, block in enumerate(blocks(np.zeros((3200, 3)))):
        model = replace(block.model, number=number, components=random.normal(size=(3, 2)).T, mean=np.full(3, 101325.25))
        scores = random.normal(size=(32, 2))
        sent.append(replace(block, model=model, scores=scores, values=scores @ model.components + model.mean))
    with broker.listen() as heard:
        with Publisher(f"{broker.url}/plant/hall%201?state=no") as publisher:
            for block in sent:
                publisher.put("pump", block)
        until(lambda: len(slots(heard)) == 3200)
    assert {topic for topic, _ in heard} == {"plant/hall 1/pump/model", "plant/hall 1/pump/scores"}
    for block, (_, model), (_, message) in zip(sent, heard[::2], heard[1::2], strict=True):
        assert message["model"] == model["model"] and message["version"] == model["version"] == 1
        rebuilt = np.array(message["scores"]) @ model["components"] * model["scale"] + model["mean"]
        np.testing.assert_allclose(rebuilt, block.values, rtol=0, atol=1e-5)
        np.testing.assert_allclose(message["times"], block.times, rtol=0, atol=1e-5)
    with broker.listen() as late:
        assert until(lambda: under(late, "model"))[0]["basis"] == 99


def test_the_decoded_rows_go_with_the_scores(broker, blocks):
    broker.start()
    values = np.random.default_rng(0).normal(size=(96, 3))
    with broker.listen() as heard, Publisher(broker.url) as publisher:
        for block in blocks(values):
            publisher.put("pump", block)
        until(lambda: len(slots(heard)) == 96)
    np.testing.assert_array_equal(np.vstack([message["values"] for message in under(heard, "scores")]), values)


def test_missing_channels_are_named_and_bounded_values_come_whole(broker, blocks):
    broker.start()
    values = np.array([[0.1, 101325.123456, 3], [0.2, 101325.5, np.nan]])
    with broker.listen() as heard, Publisher(f"{broker.url}?values=no") as publisher:
        publisher.put("pump", next(blocks(values)))
        publisher.put("pump", next(blocks(values, bounds=np.full(3, 1e-6))))
        until(lambda: len(under(heard, "scores")) == 2)
    estimated, bounded = under(heard, "scores")
    assert estimated["missing"] == [2] and "values" not in estimated
    assert bounded["values"] == [[0.1, 101325.123456, 3], [0.2, 101325.5, None]] and bounded["bounds"] == [1e-6] * 3


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_events_gaps_and_health_are_strict_json(broker, protocol):
    broker.start()
    with broker.listen() as heard, Publisher(f"{broker.url}?protocol={protocol}") as publisher:
        publisher.put("pump", replace(ALARM, details={**ALARM.details, "peak": float("nan")}))
        publisher.put("pump", Gap(7, 1.8e9, 32, "lost"))
        publisher.health("pump", Health(rows=64, lost_rows=32))
        health = until(lambda: under(heard, "health"))[0]
    alarm, gap = under(heard, "events")
    assert alarm["details"] == {"score": 2.5, "channels": ["ch1"], "peak": None}
    assert (alarm["kind"], alarm["level"], alarm["text"]) == ("alarm", "alarm", "Alarm on ch1 (score 2.50)")
    assert (gap["kind"], gap["details"]["rows"], health["lost_rows"]) == ("gap", 32, 32)


def test_any_name_is_one_topic_level(broker, blocks, hostile_names):
    broker.start()
    names = [*hostile_names, "$SYS", "a\0b\n", "50%2F", "Δp~", "\uffff"]
    values = np.arange(len(names), dtype=float)[None]
    values[0, 0] = np.nan
    with broker.listen() as heard, Publisher(f"{broker.url}?channels=yes&state=no") as publisher:
        publisher.put("/dev/#+", next(blocks(values, names)))
        until(lambda: len(heard) == len(names) + 2)
    levels = [[unquote(level) for level in topic.split("/")] for topic, _ in heard[2:]]
    assert levels == [["isapca", "/dev/#+", "channels", name] for name in names]
    assert [payload["value"] for _, payload in heard[2:]] == [None, *range(1, len(names))]


def test_a_restart_of_the_broker_loses_nothing(broker, blocks, said):
    keep_sessions = "persistence true\npersistence_location ./"
    broker.start(general=keep_sessions)
    stream = list(blocks(np.zeros((9600, 2))))
    with broker.listen() as heard, Publisher(broker.url) as publisher:
        for at, block in enumerate(stream):
            publisher.put("pump", block)
            if at == 100:
                broker.stop()
            elif at == 200:
                publisher.put("pump", ALARM)
                broker.start(general=keep_sessions)
        until(lambda: len(slots(heard)) == 9600 and under(heard, "events"))
    assert "connection lost" in said() and "connected again" in said() and "did not get through" not in said()


def test_a_broker_that_forgot_gets_the_retained_model_again(broker, blocks):
    broker.start()
    with Publisher(broker.url) as publisher:
        with broker.listen() as heard:
            publisher.put("pump", next(blocks(np.zeros((32, 2)))))
            until(lambda: slots(heard))
        broker.stop()
        broker.start()
        with broker.listen() as heard:
            assert until(lambda: under(heard, "model"))[0]["names"] == ["ch0", "ch1"]


def test_a_long_outage_drops_the_oldest_scores_counts_them_and_keeps_the_alarm(broker, blocks, said):
    keep_sessions = "persistence true\npersistence_location ./"
    broker.start(general=keep_sessions)
    with broker.listen() as heard, Publisher(broker.url, backlog_bytes=50_000) as publisher:
        broker.stop()
        until(lambda: "connection lost" in said())
        publisher.put("pump", ALARM)
        for block in blocks(np.zeros((32_000, 2))):
            publisher.put("pump", block)
        broker.start(general=keep_sessions)
        until(lambda: 31_999 in slots(heard))
    kept = len(under(heard, "scores"))
    assert 10 < kept < 50 and slots(heard) == set(range(32_000 - 32 * kept, 32_000))
    assert [topic for topic, _ in heard[:2]] == ["isapca/pump/events", "isapca/pump/model"]
    assert f"{1000 - kept} messages did not get through" in said()


def test_messages_that_the_broker_refuses_are_reported_and_block_nothing(broker, blocks, said):
    (broker.folder / "rules").write_text("topic write isapca/pump/#\n")
    broker.start("allow_anonymous true\nacl_file rules", "max_packet_size 4000")
    with broker.listen() as heard, Publisher(f"{broker.url}?values=no") as publisher:
        publisher.put("fan", ALARM)
        until(lambda: "Not authorized" in said())
        publisher.put("pump", next(blocks(np.zeros((32, 500)))))
        until(lambda: slots(heard))
    assert "2 messages did not get through" in said()


def test_a_password_works_from_the_url_or_the_environment_and_shows_nowhere(broker, monkeypatch, said, caplog):
    caplog.set_level(logging.DEBUG)
    broker.start_with_password()
    address = f"127.0.0.1:{broker.port}"
    with broker.listen() as heard:
        with Publisher(f"mqtt://pump:{quote(PASSWORD, safe='')}@{address}") as publisher:
            publisher.put("pump", ALARM)
        monkeypatch.setenv("ISAPCA_MQTT_PASSWORD", PASSWORD)
        with Publisher(f"mqtt://pump@{address}") as publisher:
            publisher.put("pump", ALARM)
        until(lambda: len(heard) == 2)
    wrong = refusal(f"mqtt://pump:s3cret-but-wrong@{address}")
    assert "Not authorized" in str(wrong) and str(publisher) == f"{broker.url}/isapca"
    assert "s3cret" not in f"{heard} {wrong} {vars(publisher)} {said()} {caplog.text}"


@pytest.mark.parametrize(
    "url",
    [
        "mqtt://pump:s3cret/x@127.0.0.1",
        "mqtt://pump:12/s3cret@127.0.0.1",
        "mqtt://pump:12?s3cret@127.0.0.1",
        "mqtt://pump:12#s3cret@127.0.0.1",
        "mqtt://pump:[s3cret]@127.0.0.1:x",
        "mqtt://pump:s3cret",
        "mqtt://:s3cret@127.0.0.1",
        "pump:s3cret@127.0.0.1",
        "http://pump:s3cret@127.0.0.1",
        "mqtt://127.0.0.1?password=s3cret",
        "mqtt://pump:s3cret@127.0.0.1/a/+",
        "mqtt://pump:s3cret@127.0.0.1?ca=ca.crt",
        "mqtt://pump:s3cret@127.0.0.1?protocol=4",
        "mqtts://pump:s3cret@127.0.0.1?ca=no-such-file",
    ],
)
def test_a_bad_address_is_refused_without_quoting_the_password(url):
    with pytest.raises(UserError, match="MQTT") as caught:
        Publisher(url)
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))


def test_tls_checks_the_broker_and_shows_it_a_client_certificate(broker):
    authority, client = broker.certificate("broker"), broker.certificate("client")
    broker.start(
        "allow_anonymous true\ncertfile broker.crt\nkeyfile broker.key\ncafile client.crt\nrequire_certificate true"
    )
    url = f"mqtts://127.0.0.1:{broker.port}"
    assert "certificate is not trusted" in str(refusal(url))
    assert "cannot connect" in str(refusal(f"{url}?ca={authority}"))
    assert "cannot connect" in str(refusal(broker.url))
    mutual = f"{url}?ca={authority}&cert={client}&key={client.with_suffix('.key')}"
    with broker.listen() as heard, Publisher(mutual) as publisher:
        publisher.put("pump", ALARM)
        assert until(lambda: under(heard, "events"))[0]["kind"] == "alarm"


def test_a_trusted_certificate_for_another_host_is_refused(broker):
    authority = broker.certificate("broker", address="127.0.0.2")
    broker.start("allow_anonymous true\ncertfile broker.crt\nkeyfile broker.key")
    assert "mismatch" in str(refusal(f"mqtts://127.0.0.1:{broker.port}?ca={authority}"))


def test_a_broker_that_is_down_at_the_start_is_an_error(broker):
    broker.start()
    broker.stop()
    assert f"cannot connect to the MQTT broker {broker.url}" in str(refusal(broker.url))


def test_without_paho_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "paho.mqtt.client", None)
    with pytest.raises(UserError, match=r"pip install.*\[mqtt\]"):
        Publisher("mqtt://127.0.0.1")
