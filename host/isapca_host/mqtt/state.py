"""The retained state of a board on a cable, as a board with Wi-Fi publishes its own."""

import math
import time
from typing import Any

from isapca.firmware.presence import ONLINE, STATE, Presence
from isapca_host.items import Block, Event, Item, Schema
from isapca_host.mqtt.session import Session
from isapca_sim.config.broker import Address, topic_level

_FAREWELL_SECONDS = 5
_PLAIN_LIMITS = "over", "under", "within"


class BoardState:
    """It has a connection of its own, since a connection has only one last will."""

    def __init__(self, address: Address, board: str) -> None:
        self._address = address
        self._presence = Presence(f"{address.prefix}/{topic_level(board)}", board, port=False)
        self._schema: Schema | None = None
        self._block: Block | None = None
        self._alarms: dict[tuple[str, bool], None] = {}  # a channel may break a plain limit and a learned one
        self._online = True
        self._sent: dict[str, object] = {}  # by topic, what its message stood for
        self._sent_at = -math.inf
        self._session = Session(address, self._greet)
        self._session.client.will_set(self._presence.root + ONLINE, self._presence.online(False), 1, retain=True)
        self._session.start()

    def put(self, item: Item) -> None:
        with self._session.changed:
            if isinstance(item, Block):
                self._schema, self._block = item.schema, item
                if item.state not in ("alarm", "paused"):
                    self._alarms.clear()
            elif isinstance(item, Event) and not item.uncertain:
                self._note(item.kind, item.details)

    def publish(self, at_once: bool = False) -> None:
        """Sends whatever is news, or due. This is apart from `put`, so that a backlog's old alarms do not each ring."""
        with self._session.changed:
            if self._session.connected and self._schema:
                self._publish(self._schema, at_once)

    def close(self) -> None:
        with self._session.changed:
            self._session.changed.wait_for(lambda: self._session.connected, _FAREWELL_SECONDS * (not self._sent))
            self._online = False
            self.publish(at_once=True)
        self._session.close()

    def _note(self, kind: str, details: dict[str, Any]) -> None:
        plain = details.get("why", details.get("cause")) in _PLAIN_LIMITS
        for name in map(str, details.get("channels") or ()):
            if kind in ("alarm", "in_alarm"):
                self._alarms[name, plain] = None
            elif kind == "alarm_end":
                self._alarms.pop((name, plain and (name, True) in self._alarms), None)
        if kind == "link" and "silent" in details:
            self._online = not details["silent"]
        elif kind == "error":
            self._block = None

    def _greet(self) -> None:
        """A broker that restarts may have forgotten what it retained."""
        self._sent.clear()
        self.publish()

    def _publish(self, schema: Schema, at_once: bool) -> None:
        presence, block, waited = self._presence, self._block, time.monotonic() - self._sent_at
        if self._is_news("discovery", (schema.names, schema.units)) and self._address.discovery:
            for topic, payload in presence.discovery(self._address.discovery, schema.names, schema.units):
                self._send(topic, payload)
        monitor = block.state if block else None
        alarms = list(dict.fromkeys(name for name, _ in self._alarms)) if monitor == "alarm" else []
        due = (at_once or waited >= self._address.every) and self._sent.get("block") is not block
        if self._is_news(STATE, (monitor, alarms, bool(block))) or due:
            self._sent["block"], self._sent_at = block, time.monotonic()
            self._send(presence.root + STATE, self._state(block, alarms))
        if self._is_news(ONLINE, self._online):
            self._send(presence.root + ONLINE, presence.online(self._online))

    def _state(self, block: Block | None, alarms: list[str]) -> bytes:
        if not block:
            return self._presence.state(None, None, [], (), False)
        readings = zip(block.schema.names, (float(str(value)) for value in block.values[-1]), strict=True)
        return self._presence.state(int(block.times[-1]), block.state, alarms, readings, block.bounds is None)

    def _is_news(self, subject: str, now: object) -> bool:
        before, self._sent[subject] = self._sent.get(subject), now
        return now != before

    def _send(self, topic: str, payload: bytes) -> None:
        # With QoS 0 paho takes no lock of its own, and all is sent again after a lost connection.
        self._session.client.publish(topic, payload, retain=True)
