"""Mosquitto on loopback."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

import paho.mqtt.client as paho

PASSWORD = "s3cret/p@ss#word"


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _payload(message):
    return message.payload if "/wire/" in message.topic else json.loads(message.payload, parse_constant=int)


class Broker:
    """Mosquitto, with one port for the publisher under test and an open one for the test's own subscribers."""

    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self.port, self.side_port = free_port(), free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.process = None

    def start(self, settings="allow_anonymous true", general=""):
        # As root, Mosquitto would change to a user who cannot read the test's folder.
        (self.folder / "broker.conf").write_text(
            f"user root\nper_listener_settings true\nmax_queued_messages 0\nset_tcp_nodelay true\n{general}\n"
            f"listener {self.port} 127.0.0.1\n{settings}\nlistener {self.side_port} 127.0.0.1\nallow_anonymous true\n"
        )
        command = [self.program("mosquitto"), "-c", "broker.conf"]
        self.process = subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL)
        until(self._listens)

    def _listens(self):
        assert self.process.poll() is None, "Mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.side_port)) == 0

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def run(self, name, *words):
        subprocess.run([self.program(name), *words], cwd=self.folder, check=True, capture_output=True)

    def start_with_password(self, settings=""):
        self.run("mosquitto_passwd", "-b", "-c", "passwords", "pump", PASSWORD)
        self.start(f"password_file passwords\n{settings}")

    def certificate(self, name, address="127.0.0.1"):
        words = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -out {name}.crt"
        self.run("openssl", *words.split(), "-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{address}")
        return self.folder / f"{name}.crt"

    @contextmanager
    def listen(self, topics="#"):
        """Yields a growing list of (topic, payload). The session is kept, so it misses nothing while it reconnects."""
        heard, subscribed = [], []
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, f"test{time.monotonic_ns()}", clean_session=False)
        client.on_message = lambda _, __, got: heard.append((got.topic, _payload(got)))
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.reconnect_delay_set(0.1, 0.1)
        client.connect("127.0.0.1", self.side_port)
        client.subscribe(topics, qos=1)
        client.loop_start()
        until(lambda: subscribed)
        try:
            yield heard
        finally:
            client.disconnect()
            client.loop_stop()

    def retained(self, ready):
        """What a subscriber that comes now is given, by topic, once `ready` holds for that."""

        def look():
            with self.listen() as heard:
                time.sleep(0.05)
                return dict(heard) if ready(dict(heard)) else None

        return until(look)
