"""A connection to a broker that comes back by itself."""

import math
import socket
import ssl
import threading
from collections.abc import Callable
from typing import Any

from isapca_host.errors import UserError, optional
from isapca_sim.config import broker

_CONNECT_SECONDS = 15


def parse(url: str) -> broker.Address:
    try:
        return broker.parse(url)
    except ValueError as error:
        raise UserError(str(error)) from None


def _send_at_once(client: Any, userdata: Any, link: Any) -> None:
    """A request to a board is many small round trips."""
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)


class Session:
    """`changed` guards `connected`, and is notified when that changes.

    `greet` is called, with that lock held, each time that the connection is made. `say` is given the news of one
    that was lost.
    """

    def __init__(
        self, address: broker.Address, greet: Callable[[], str | None], say: Callable[[str], object] = len
    ) -> None:
        optional("paho.mqtt.client", "mqtt")
        from isapca_sim import radio

        self.address, self._greet, self._say, self._keepalive = address, greet, say, radio.KEEPALIVE_SECONDS
        try:
            self.client = radio.new_client(address, address.options["protocol"] == "5")
        except ValueError as error:
            raise UserError(str(error)) from None
        self.client.reconnect_delay_set(1, 8)
        self.client.on_connect, self.client.on_disconnect = self._on_connect, self._on_disconnect
        self.client.on_socket_open = _send_at_once
        self.changed = threading.Condition()
        self.connected = self.closing = self._started = False
        self.largest_packet = math.inf
        self._failure: str | None = None

    def open(self) -> None:
        """Waits for the first connection, and raises if that fails."""
        try:
            self.client.connect(self.address.host, self.address.port, self._keepalive)
        except ssl.SSLCertVerificationError as error:
            self._failure = (
                f"its certificate is not trusted ({error.verify_message}). For a private authority add ?ca=FILE"
            )
        except (OSError, UnicodeError) as error:
            self._failure = str(error)
        else:
            self.client.loop_start()
            with self.changed:
                if not self.changed.wait_for(lambda: self._started or self._failure, _CONNECT_SECONDS):
                    self._failure = "it does not answer"
        if self._failure:
            self.close()
            raise UserError(f"cannot connect to the MQTT broker {self.address}: {self._failure}")

    def start(self) -> None:
        """Like `open`, but goes on trying in the background."""
        self.client.connect_async(self.address.host, self.address.port, self._keepalive)
        self.client.loop_start()

    def close(self) -> None:
        with self.changed:
            self.closing = True
            self.changed.notify_all()
        self.client.disconnect()
        self.client.loop_stop()

    def _on_connect(self, client: Any, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        with self.changed:
            returning, self.connected = self._started, not reason.is_failure
            if self.connected:
                self._started = True
                self.largest_packet = getattr(properties, "MaximumPacketSize", math.inf)
                news = "connected again" + (self._greet() or "")
            else:
                login = f"check the user and {broker.PASSWORD_VARIABLE}"
                news = f"it refuses the connection ({reason}): " + (
                    "add ?protocol=3.1.1" if "protocol" in str(reason) else login
                )
            # A broker that keeps refusing is reported once.
            fresh, self._failure = news != self._failure, None if self.connected else news
            self.changed.notify_all()
        if returning and fresh:
            self._say(news)

    def _on_disconnect(self, client: Any, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        with self.changed:
            lost, self.connected = self.connected and not self.closing, False
            if not self._started and not self._failure:
                self._failure = "it hangs up. Check the port, and whether it needs mqtts:// or a client certificate"
            self.changed.notify_all()
        if lost:
            self._say("connection lost; keeping messages until it is back")
