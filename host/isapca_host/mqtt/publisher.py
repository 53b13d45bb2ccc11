"""The sink: keeps a connection to the broker and feeds it from the backlog."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from isapca_host.console import say
from isapca_host.items import Block, Event, Gap, Health, Item
from isapca_host.mqtt.backlog import Backlog
from isapca_host.mqtt.messages import Messages
from isapca_host.mqtt.session import Session, parse
from isapca_host.mqtt.state import BoardState
from isapca_host.words import count

# Messages handed to paho and not yet acknowledged. Its own queue would drop the newest, alarms included.
_WINDOW = 16
_DRAIN_SECONDS = 5
_HEALTH_SECONDS = 5
# More than the bytes that MQTT puts around a topic and its payload.
_HEADER_BYTES = 16


@dataclass
class _Board:
    messages: Messages
    state: BoardState | None = None
    health_due: float = -math.inf


class Publisher:
    """Publishes at least once (QoS 1). While the broker is away, up to `backlog_bytes` of messages wait for it.

    A board's retained state goes out at calls of `health`, unless it `tells_own_state`.
    """

    def __init__(self, url: str, backlog_bytes: int = 64 * 2**20) -> None:
        self._address = address = parse(url)
        self._session = Session(address, self._greet, self._say)
        self._client, self._changed = self._session.client, self._session.changed
        self.tells_own_state: Callable[[str], bool] = lambda board_id: False
        self._client.on_publish = self._on_publish
        self._boards: dict[str, _Board] = {}
        self._backlog = Backlog(backlog_bytes)
        self._sender = threading.Thread(target=self._send, name="mqtt", daemon=True)
        self._unacknowledged = self._refused = self._dropped_told = 0

    def __str__(self) -> str:
        """Where the messages go, without the credentials."""
        return f"{self._address}/{self._address.prefix}"

    def __enter__(self) -> Self:
        self._session.open()
        self._sender.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            # Every acknowledgement wakes this, so a long backlog drains for as long as it moves.
            while (len(self._backlog) or self._unacknowledged) and self._changed.wait(_DRAIN_SECONDS):
                pass
        for board in self._boards.values():
            if board.state:
                board.state.close()
        self._session.close()
        self._sender.join()
        if lost := len(self._backlog) + self._unacknowledged + self._backlog.dropped + self._refused:
            self._say(f"{count(lost, 'message')} did not get through")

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
        if isinstance(item, Block) and not board.state and self._address.options["state"] == "yes":
            board.state = None if self.tells_own_state(board_id) else BoardState(self._address, board_id)
        if board.state:
            board.state.put(item)

    def health(self, board_id: str, health: Health) -> None:
        with self._changed:
            board = self._board(board_id)
            if self._session.connected and time.monotonic() >= board.health_due:
                board.health_due = time.monotonic() + _HEALTH_SECONDS
                self._backlog.add(board.messages.health(health))
                self._changed.notify_all()
        if board.state:
            board.state.publish()

    def _board(self, board_id: str) -> _Board:
        if board_id not in self._boards:
            values = self._address.options["values"] == "yes"
            self._boards[board_id] = _Board(Messages(self._address.prefix, board_id, values))
        return self._boards[board_id]

    def _send(self) -> None:
        def ready() -> bool:
            return self._session.closing or (
                self._session.connected and len(self._backlog) > 0 and self._unacknowledged < _WINDOW
            )

        while True:
            with self._changed:
                self._changed.wait_for(ready)
                if self._session.closing:
                    return
                message = self._backlog.pop()
                # The broker would hang up on such a message, and paho would send it again for ever.
                fits = (
                    len(message.topic.encode()) + len(message.payload) + _HEADER_BYTES <= self._session.largest_packet
                )
                self._unacknowledged += fits
            # Outside the lock: paho holds one of its own while it calls back.
            if fits:
                self._client.publish(message.topic, message.payload, qos=1, retain=message.retain)
            else:
                self._count_refusal(f"it takes at most {self._session.largest_packet:,} bytes")

    def _greet(self) -> str:
        self._backlog.repeat_models()
        dropped, self._dropped_told = self._backlog.dropped - self._dropped_told, self._backlog.dropped
        return f", too late for the oldest {count(dropped, 'message')}" if dropped else ""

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
