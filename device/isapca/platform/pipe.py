"""A socket that looks as if it blocks, and meanwhile keeps the firmware's loop turning."""

import socket
from errno import EINPROGRESS

from isapca.platform.clock import since

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_LONGEST_READ = 512  # no command is longer, so the rest of a message is read and dropped


class Pipe:
    """Calls `wait` for as long as it would block, and raises OSError after `patience_ms` of that.

    umqtt makes its own blocking socket. So a pipe also stands in for the `socket` module, and offers itself.
    """

    def __init__(
        self, address: "Any", kind: int, wait: "Callable[[], None]", ms: "Callable[[], int]", patience_ms: int
    ) -> None:
        self._wait, self._ms, self._patience_ms = wait, ms, patience_ms
        self._blocking, self._unsent, self.heard = True, b"", ms()
        self.stream: Any = socket.socket(socket.AF_INET, kind)
        self.stream.setblocking(False)
        try:
            self.stream.connect(address)
        except OSError as error:
            if error.errno != EINPROGRESS:
                self.stream.close()
                raise

    def write(self, data: "bytes | bytearray", count: "int | None" = None) -> None:
        """Gathers the pieces of a packet, for `flush` or the next `read`."""
        self._unsent += data if count is None else data[:count]

    def flush(self) -> None:
        began = self._ms()
        while self._unsent:
            if count := self.stream.write(self._unsent):
                self._unsent = self._unsent[count:]
            else:
                self._linger(began)

    def read(self, count: int) -> "bytes | None":
        self.flush()
        data, began = b"", self._ms()
        while count:
            more = self.stream.read(min(count, _LONGEST_READ))
            if more:
                self.heard, count = self._ms(), count - len(more)
                data = (data + more)[:_LONGEST_READ]
            elif more is not None:
                raise OSError("it hangs up")
            elif self._blocking:
                self._linger(began)
            else:
                return None
        return data

    def setblocking(self, blocking: bool) -> None:
        self._blocking = blocking

    def _linger(self, began: int) -> None:
        if since(self._ms(), began) > self._patience_ms:
            raise OSError("it does not answer")
        self._wait()

    def socket(self, *arguments: object) -> "Pipe":
        return self

    connect = settimeout = socket

    def getaddrinfo(self, *arguments: object) -> "list[list[None]]":
        return [[None]]
