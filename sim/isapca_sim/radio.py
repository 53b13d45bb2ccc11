"""A virtual board's radio. The laptop is on its network already and knows the time, and paho reaches the broker."""

import secrets
import time
from collections.abc import Callable
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion

from isapca_sim.config.broker import Address

KEEPALIVE_SECONDS = 30


def new_client(address: Address, version_5: bool) -> paho.Client:
    protocol = paho.MQTTv5 if version_5 else paho.MQTTv311
    client = paho.Client(CallbackAPIVersion.VERSION2, f"isapca{secrets.token_hex(8)}", protocol=protocol)
    if address.user:
        client.username_pw_set(address.user, address.password)
    if context := address.tls():
        client.tls_set_context(context)
    return client


class LaptopRadio:
    """A `seams.Radio`. Like a board's, it speaks MQTT 3.1.1, and does its work in the firmware's own thread."""

    def __init__(self, address: Address, wait: Callable[[], None]) -> None:
        self._address, self._wait = address, wait
        self._client = new_client(address, False)

    def join(self) -> None:
        pass

    def unix_ms(self) -> int:
        return round(1000 * time.time())

    def connect(
        self, name: str, will_topic: str, will: bytes, topic: str, receive: Callable[[bytes, bytes], None]
    ) -> None:
        client, answers = self._client, list[Any]()
        client.will_set(will_topic, will, retain=True)
        client.on_connect = lambda _, __, ___, reason, ____: answers.append(reason)
        client.on_message = lambda _, __, message: receive(b"", bytes(message.payload))
        try:
            client.connect(self._address.host, self._address.port, KEEPALIVE_SECONDS)
            while not answers and not client.loop(0):
                self._wait()
            if not answers or answers[0].is_failure:
                raise OSError(f"it refuses the connection ({answers[0]})" if answers else "it hangs up")
        except (OSError, UnicodeError) as error:
            raise OSError(f"cannot reach the broker {self._address.host}: {error}") from error
        client.subscribe(topic)

    def publish(self, topic: str, payload: bytes, retain: bool) -> None:
        self._client.publish(topic, payload, retain=retain)

    def check(self) -> None:
        if self._client.loop(0):
            raise OSError("it hangs up")

    def close(self) -> None:
        if link := self._client.socket():
            link.close()
