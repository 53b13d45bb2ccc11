"""The sink: keeps a connection to the broker and feeds it from the backlog."""

import math
import secrets
import ssl
import threading
import time
from dataclasses import dataclass
from typing import Any, Self

from isapca_host.console import say
from isapca_host.errors import UserError, optional
from isapca_host.items import Block, Event, Gap, Health, Item
from isapca_host.mqtt.address import PASSWORD_VARIABLE, parse
from isapca_host.mqtt.backlog import Backlog
from isapca_host.mqtt.messages import Messages
from isapca_host.views.words import count

# Messages handed to paho and not yet acknowledged. Its own queue would drop the newest, alarms included.
_WINDOW = 16
_CONNECT_SECONDS = 15
_DRAIN_SECONDS = 5
_HEALTH_SECONDS = 5
# More than the bytes that MQTT puts around a topic and its payload.
_HEADER_BYTES = 16


@dataclass
class _Board:
    messages: Messages
    health_due: float = -math.inf


class Publisher:
    """Publishes at least once (QoS 1). While the broker is away, up to `backlog_bytes` of messages wait for it."""

    def __init__(self, url: str, backlog_bytes: int = 64 * 2**20) -> None:
        self._address = address = parse(url)
        paho = optional("paho.mqtt.client", "mqtt")
        protocol = paho.MQTTv5 if address.options["protocol"] == "5" else paho.MQTTv311
        self._client = paho.Client(paho.CallbackAPIVersion.VERSION2, f"isapca{secrets.token_hex(8)}", protocol=protocol)
        if address.user:
            self._client.username_pw_set(address.user, address.password)
        if context := address.tls():
            self._client.tls_set_context(context)
        self._client.reconnect_delay_set(1, 8)
        self._client.on_connect = self._on_connect
        self._client.on_disconnect = self._on_disconnect
        self._client.on_publish = self._on_publish
        self._boards: dict[str, _Board] = {}
        self._backlog = Backlog(backlog_bytes)
        self._changed = threading.Condition()
        self._sender = threading.Thread(target=self._send, name="mqtt", daemon=True)
        self._connected = self._started = self._closing = False
        self._failure: str | None = None
        self._unacknowledged = self._refused = self._dropped_told = 0
        self._largest_packet = math.inf

    def __str__(self) -> str:
        """Where the messages go, without the credentials."""
        return f"{self._address}/{self._address.prefix}"

    def __enter__(self) -> Self:
        try:
            self._client.connect(self._address.host, self._address.port, keepalive=30)
        except ssl.SSLCertVerificationError as error:
            self._failure = (
                f"its certificate is not trusted ({error.verify_message}). For a private authority add ?ca=FILE"
            )
        except (OSError, UnicodeError) as error:
            self._failure = str(error)
        else:
            self._client.loop_start()
            with self._changed:
                if not self._changed.wait_for(lambda: self._started or self._failure, _CONNECT_SECONDS):
                    self._failure = "it does not answer"
        if self._failure:
            self._close()
            raise UserError(f"cannot connect to the MQTT broker {self._address}: {self._failure}")
        self._sender.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            # Every acknowledgement wakes this, so a long backlog drains for as long as it moves.
            while (len(self._backlog) or self._unacknowledged) and self._changed.wait(_DRAIN_SECONDS):
                pass
        self._close()
        self._sender.join()
        if lost := len(self._backlog) + self._unacknowledged + self._backlog.dropped + self._refused:
            self._say(f"{count(lost, 'message')} did not get through")

    def _close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._client.disconnect()
        self._client.loop_stop()

    def put(self, board_id: str, item: Item) -> None:
        with self._changed:
            board = self._board(board_id)
            if isinstance(item, Event):
                self._backlog.add_event(board.messages.event(item))
            elif isinstance(item, Gap):
                # Gaps wait among the scores, where a flood of them cannot push an alarm out.
                self._backlog.add(board.messages.event(item))
            elif isinstance(item, Block) and len(item.slots):
                self._backlog.add(*board.messages.block(item))
                if self._address.options["channels"] == "yes":
                    for message in board.messages.channels(item):
                        self._backlog.add(message)
            self._changed.notify_all()

    def health(self, board_id: str, health: Health) -> None:
        with self._changed:
            board = self._board(board_id)
            if self._connected and time.monotonic() >= board.health_due:
                board.health_due = time.monotonic() + _HEALTH_SECONDS
                self._backlog.add(board.messages.health(health))
                self._changed.notify_all()

    def _board(self, board_id: str) -> _Board:
        if board_id not in self._boards:
            values = self._address.options["values"] == "yes"
            self._boards[board_id] = _Board(Messages(self._address.prefix, board_id, values))
        return self._boards[board_id]

    def _send(self) -> None:
        def ready() -> bool:
            return self._closing or (self._connected and len(self._backlog) > 0 and self._unacknowledged < _WINDOW)

        while True:
            with self._changed:
                self._changed.wait_for(ready)
                if self._closing:
                    return
                message = self._backlog.pop()
                # The broker would hang up on such a message, and paho would send it again for ever.
                fits = len(message.topic.encode()) + len(message.payload) + _HEADER_BYTES <= self._largest_packet
                self._unacknowledged += fits
            # Outside the lock: paho holds one of its own while it calls back.
            if fits:
                self._client.publish(message.topic, message.payload, qos=1, retain=message.retain)
            else:
                self._count_refusal(f"it takes at most {self._largest_packet:,} bytes")

    def _on_connect(self, client: Any, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        with self._changed:
            returning, self._connected = self._started, not reason.is_failure
            if self._connected:
                self._started = True
                self._largest_packet = getattr(properties, "MaximumPacketSize", math.inf)
                self._backlog.repeat_models()
                dropped, self._dropped_told = self._backlog.dropped - self._dropped_told, self._backlog.dropped
                news = "connected again" + (f", too late for the oldest {count(dropped, 'message')}" if dropped else "")
            else:
                remedy = (
                    "add ?protocol=3.1.1" if "protocol" in str(reason) else f"check the user and {PASSWORD_VARIABLE}"
                )
                news = f"it refuses the connection ({reason}): {remedy}"
            # A broker that keeps refusing is reported once.
            fresh, self._failure = news != self._failure, None if self._connected else news
            self._changed.notify_all()
        if returning and fresh:
            self._say(news)

    def _on_disconnect(self, client: Any, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        with self._changed:
            lost, self._connected = self._connected and not self._closing, False
            if not self._started and not self._failure:
                self._failure = "it hangs up. Check the port, and whether it needs mqtts:// or a client certificate"
                self._changed.notify_all()
        if lost:
            self._say("connection lost; keeping messages until it is back")

    def _on_publish(self, client: Any, userdata: Any, mid: int, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._count_refusal(str(reason))
        with self._changed:
            self._unacknowledged -= 1
            self._changed.notify_all()

    def _count_refusal(self, why: str) -> None:
        with self._changed:
            self._refused += 1
            first = self._refused == 1
            self._changed.notify_all()
        if first:
            self._say(f"refuses messages under {self._address.prefix}/: {why}")

    def _say(self, news: str) -> None:
        say(f"MQTT broker {self._address}: {news}")
