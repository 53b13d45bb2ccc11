"""A broker as a port: mqtt://HOST/PREFIX/BOARD reaches one board, and mqtt://HOST/PREFIX names all that are there."""

import json
import threading
from collections import deque
from contextlib import closing, suppress
from typing import Any, Self
from urllib.parse import quote, unquote

from isapca.firmware.presence import FROM_BOARD, ONLINE, TO_BOARD
from isapca_host.errors import UserError
from isapca_host.mqtt.session import Session, parse
from isapca_sim.config.broker import Address, topic_level, without_password

ANNOUNCING_SECONDS = 10
_HELD_MESSAGES = 4096  # behind a reader that has stalled. The board sends the rest again


class BrokerPort(str):
    """As text it is the URL without its password, so it can be shown anywhere.

    `root` is the board's topic if it names one board, and `prefix` their prefix if it names all. Only the broker can
    tell which, and either is None where it cannot be that.
    """

    address: Address
    root: str | None
    prefix: str | None
    _url: str

    def __new__(cls, url: str) -> Self:
        head, mark, query = url.partition("?")
        above, _, last = head.rstrip("/").rpartition("/")
        # A board's name may hold what a prefix may not. The @ or # of a password is left for `parse` to refuse.
        named = above.count("/") > 2 and not set(last) & set("@#")
        address = parse(above + mark + query if named else url)
        port = super().__new__(cls, without_password(head.rstrip("/") + mark + query))
        port._url, port.address, port.root, port.prefix = url, address, None, address.prefix
        if named:
            port.root, port.prefix = f"{address.prefix}/{topic_level(unquote(last))}", None
            with suppress(UserError):
                port.prefix = parse(url).prefix
        return port

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)

    def board(self, level: str) -> "BrokerPort":
        """The port of the board whose topic has that level under this prefix."""
        head, mark, query = self._url.partition("?")
        site = "/".join(head.split("/")[:3])
        return BrokerPort(f"{site}/{quote(self.prefix or '')}/{level}{mark}{query}")


class Directory:
    """The boards that have announced themselves at a port, now or later. `boards` says whether each is online."""

    def __init__(self, port: BrokerPort) -> None:
        self.port = port
        self.boards: dict[BrokerPort, bool] = {}
        self._found = threading.Event()
        self._session = Session(port.address, self._greet)
        self._session.client.on_message = self._on_message
        self._session.open()
        if not self._found.wait(ANNOUNCING_SECONDS):
            self.close()
            raise UserError(
                f"no board has announced itself at {port}: check the prefix and the board's name, "
                "or run `isapca doctor` on its cable"
            )
        # By the time that it has answered one more request, the broker has sent all that it retains.
        answered = threading.Event()
        self._session.client.on_unsubscribe = lambda *_: answered.set()
        self._session.client.unsubscribe(port.address.prefix)
        answered.wait(ANNOUNCING_SECONDS)

    def close(self) -> None:
        self._session.close()

    def _greet(self) -> None:
        filters = self.port.root, self.port.prefix and self.port.prefix + "/+"
        self._session.client.subscribe([(topic + ONLINE, 0) for topic in filters if topic])

    def _on_message(self, client: Any, userdata: Any, message: Any) -> None:
        with suppress(ValueError, RecursionError):
            match json.loads(message.payload), message.topic.removesuffix(ONLINE):
                case {"port": True, "online": bool(online)}, root:
                    with suppress(UserError):
                        port = self.port if root == self.port.root else self.port.board(root.rpartition("/")[2])
                        if port.root == root:
                            self.boards = self.boards | {port: online}  # a new one, since another thread reads it
                            self._found.set()


class BrokerLink:
    """What a `Connection` needs of a serial port. Whatever is written while the broker is away is dropped."""

    def __init__(self, port: BrokerPort) -> None:
        with closing(Directory(port)) as directory:
            boards = directory.boards
        if port not in boards and len(boards) > 1:
            raise UserError(f"several boards are at {port}, so name one, such as {min(boards)}")
        port = port if port in boards else min(boards)
        self.was_online = boards[port]
        self._root = port.root or ""
        self._messages: deque[bytes] = deque(maxlen=_HELD_MESSAGES)
        self._session = Session(port.address, self._greet)
        self._session.client.on_message = lambda _, __, message: self._messages.append(bytes(message.payload))
        self._session.open()

    def read(self, size: int) -> bytes:
        return self._messages.popleft() if self._messages else b""

    def write(self, data: bytes) -> None:
        self._session.client.publish(self._root + TO_BOARD, data)

    def close(self) -> None:
        self._session.close()

    def _greet(self) -> None:
        self._session.client.subscribe(self._root + FROM_BOARD)
