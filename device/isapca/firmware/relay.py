"""The broker as a second port. Both ports answer requests, and the stream goes to whichever has a host."""

from isapca.firmware.control import BUSY
from isapca.firmware.link import Link
from isapca.wire import frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_MESSAGE = 1024  # bytes that are gathered into one, at least if more are waiting


class BrokerPort:
    """A console whose bytes someone else carries. `speaking` says that the lines being obeyed came from it."""

    def __init__(self) -> None:
        self.inbound = self.outbound = b""
        self.speaking = False

    def receive(self, topic: bytes, payload: bytes) -> None:
        self.inbound += payload + b"\n"  # so that no line of it is left for the cable to finish

    def read(self) -> bytes:
        data, self.inbound = self.inbound, b""
        self.speaking = bool(data)
        return data

    def write(self, data: memoryview, trusted: bool) -> int:
        if len(self.outbound) >= _MESSAGE:
            return 0
        self.outbound += data
        return len(data)


class Relay(Link):
    """Serves the port that the node's own link is not on, which is `port` unless a stream comes through that."""

    def __init__(self, link: Link, ms: "Callable[[], int]", answer: "Callable[[bytes], bytes | None]") -> None:
        self.port, self._link = BrokerPort(), link
        super().__init__(self.port, ms, 0, answer, 1)

    def tend(self) -> None:
        """Call after each turn of the node's loop."""
        self.port.speaking = False
        if self._link.console is self.port and not self._link.attached:
            self._swap()
        self.listen()
        self.port.speaking = False
        while self.pump():
            pass

    def acknowledged(self, frame: bytes) -> None:
        if not self._link.attached:
            self._swap()
            self._link.acknowledged(frame)
        else:
            self._reply = frames.control(bytes((BUSY,)))

    def _swap(self) -> None:
        """A frame that was half written fails its CRC, and is asked for again."""
        self.console, self._link.console = self._link.console, self.console
