"""A MicroPython board's radio: Wi-Fi, the time, and a broker through `umqtt.simple`."""

import os
import socket
import struct
import time
from binascii import a2b_base64, crc32

import machine
import network

from isapca.platform.clock import Clock, since
from isapca.platform.pipe import Pipe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.platform.seams import Table

_JOINING_MS = _BROKER_MS = 20_000
_TIME_SERVER_MS = 1000
_KEEPALIVE_SECONDS, _PING_MS = 30, 10_000
# A look-up blocks. So a name is looked up again only after a failure, and this long after it was found, or was not.
_ADDRESS_MS, _NAME_MS = 600_000, 60_000
_NTP_REQUEST, _NTP_SIZE = b"\x23", 48  # version 4, from a client
_NTP_LAYOUT = "!BB22s8s8sII"
_UNIX_EPOCH, _EPOCH_2000 = 2_208_988_800, 946_684_800  # in NTP's seconds, and in Unix time
_BAD_LOGIN = 4, 5  # MQTT's codes


class Wifi:
    """A `seams.Radio`. Only the look-up of a name blocks, and TLS while it computes."""

    def __init__(self, record: "Table", wait: "Callable[..., None]") -> None:
        self._wifi, self._broker, self._wait, self._ms = record["wifi"], record.get("mqtt", {}), wait, Clock().ms
        self._addresses: dict[tuple[str, int], tuple[Any, int]] = {}
        self._pipe: Any = None
        self._tls: Any = None
        # All that is slow to load is loaded before the first row.
        if self._broker:
            from umqtt import simple

            self._umqtt: Any = simple
            if "ca" in self._broker:
                self._tls = _context(self._broker)
        self._wlan = network.WLAN(network.STA_IF)
        self._wlan.active(True)

    def join(self) -> None:
        wlan, began = self._wlan, self._ms()
        if not wlan.isconnected():
            wlan.disconnect()  # an ESP32 refuses to connect while it is still trying
            wlan.connect(self._wifi["ssid"], self._wifi["password"])
        while not wlan.isconnected():
            if since(self._ms(), began) > _JOINING_MS:
                causes = {network.STAT_WRONG_PASSWORD: "wrong password", network.STAT_NO_AP_FOUND: "not in range"}
                cause = causes.get(wlan.status(), "status %d" % wlan.status())
                raise OSError("cannot join the Wi-Fi %s: %s" % (self._wifi["ssid"], cause))
            self._wait()

    def unix_ms(self) -> int:
        """Also sets the chip's calendar, against which TLS checks a certificate's dates.

        `ntptime` would block, and drop the fraction of the second.
        """
        server, token = tuple(self._wifi["ntp"]), os.urandom(8)
        try:
            pipe = self._open(server, socket.SOCK_DGRAM, _TIME_SERVER_MS)
            try:
                began = self._ms()
                pipe.write(_NTP_REQUEST + bytes(_NTP_SIZE - 1 - len(token)) + token)
                _, stratum, _, echo, _, seconds, fraction = struct.unpack(_NTP_LAYOUT, pipe.read(_NTP_SIZE) or b"")
            finally:
                pipe.stream.close()
            if echo != token or not 0 < stratum < 16:
                raise OSError("it has no time to give")
        except OSError as error:
            raise self._failed("the time server", server, error)
        seconds = (seconds - _UNIX_EPOCH) & 0xFFFFFFFF  # NTP's count wraps in 2036
        date = time.gmtime(seconds - _EPOCH_2000 * (time.gmtime(0)[0] == 2000))
        machine.RTC().datetime(date[:3] + (date[6],) + date[3:6] + (0,))
        return 1000 * seconds + (1000 * fraction >> 32) + since(self._ms(), began) // 2

    def connect(
        self, name: str, will_topic: str, will: bytes, topic: str, receive: "Callable[[bytes, bytes], None]"
    ) -> None:
        broker, simple = self._broker, self._umqtt
        server, sockets = (broker["host"], broker["port"]), simple.socket
        user = broker["user"] and broker["user"].encode()
        client = self._client = simple.MQTTClient(
            b"isapca%08x" % crc32(name.encode()), "", 0, user, broker["password"].encode(), _KEEPALIVE_SECONDS
        )
        client.set_last_will(will_topic.encode(), will, True)
        client.set_callback(receive)
        try:
            pipe = self._pipe = simple.socket = self._open(server, socket.SOCK_STREAM, _BROKER_MS)
            if self._tls:
                pipe.stream = self._tls.wrap_socket(
                    pipe.stream, server_hostname=server[0], do_handshake_on_connect=False
                )
            client.connect()
            client.subscribe(topic.encode())
        except simple.MQTTException as error:
            cause = "its user and password" if error.args[0] in _BAD_LOGIN else "it (code %d)" % error.args[0]
            raise self._failed("the broker", server, "it refuses " + cause)
        except (OSError, ValueError) as error:  # the second for a certificate
            raise self._failed("the broker", server, error)
        finally:
            simple.socket = sockets
        self._pinged = self._ms()

    def publish(self, topic: str, payload: bytes, retain: bool) -> None:
        self._client.publish(topic.encode(), payload, retain)
        self._pipe.flush()

    def check(self) -> None:
        now = self._ms()
        if since(now, self._pinged) > _PING_MS:
            if since(now, self._pipe.heard) > 1000 * _KEEPALIVE_SECONDS:
                raise OSError("it does not answer")
            self._pinged = now
            self._client.ping()
        self._client.check_msg()

    def close(self) -> None:
        """With no farewell, so that the broker publishes the last will."""
        if self._pipe:
            pipe, self._pipe = self._pipe, None
            pipe.stream.close()

    def _open(self, server: "tuple[str, int]", kind: int, patience_ms: int) -> Pipe:
        if server not in self._addresses:
            self._addresses[server] = None, self._ms()
            self._wait(True)
            try:
                self._addresses[server] = socket.getaddrinfo(server[0], server[1], socket.AF_INET)[0][-1], self._ms()
            except OSError:
                pass  # which has only a number to show
        if not self._addresses[server][0]:
            raise OSError("its name is not found")
        return Pipe(self._addresses[server][0], kind, self._wait, self._ms, patience_ms)

    def _failed(self, what: str, server: "tuple[str, int]", cause: object) -> OSError:
        address, found = self._addresses.get(server, (None, 0))
        if not 0 <= since(self._ms(), found) < (_ADDRESS_MS if address else _NAME_MS):
            self._addresses.pop(server, None)
        return OSError("cannot reach %s %s: %s" % (what, server[0], cause))


def _context(broker: "Table") -> "Any":
    import tls

    context = tls.SSLContext(tls.PROTOCOL_TLS_CLIENT)
    context.verify_mode = tls.CERT_REQUIRED
    for authority in broker.pop("ca"):
        context.load_verify_locations(a2b_base64(authority))
    if "cert" in broker:
        context.load_cert_chain(a2b_base64(broker.pop("cert")), a2b_base64(broker.pop("key")))
    return context
