"""A virtual board's console, as a pty or a loopback socket that host commands open like any serial port."""

import os
import socket
from contextlib import suppress


class PtyConsole:
    def __init__(self) -> None:
        import tty

        # Holding the host's end open too keeps the port alive between hosts.
        self._board, self._host = os.openpty()
        tty.setraw(self._host)
        os.set_blocking(self._board, False)
        self.port = os.ttyname(self._host)

    def read(self) -> bytes:
        with suppress(BlockingIOError):
            return os.read(self._board, 4096)
        return b""

    def write(self, data: memoryview, trusted: bool) -> int:
        with suppress(BlockingIOError):
            return os.write(self._board, data)
        return 0

    def close(self) -> None:
        os.close(self._board)
        os.close(self._host)


class SocketConsole:
    """Serves one host at a time, as a serial port does; others are turned away."""

    def __init__(self, number: int = 0) -> None:
        self._server = socket.create_server(("127.0.0.1", number))
        self._server.setblocking(False)
        self._host: socket.socket | None = None
        self.port = f"socket://127.0.0.1:{self._server.getsockname()[1]}"

    def read(self) -> bytes:
        try:
            if self._host:
                if data := self._host.recv(4096):
                    return data
                self.unplug()
        except BlockingIOError:
            pass
        except OSError:
            self.unplug()
        with suppress(BlockingIOError, ConnectionError):
            caller = self._server.accept()[0]
            if self._host:
                caller.close()
            else:
                caller.setblocking(False)
                caller.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                self._host = caller
        return b""

    def write(self, data: memoryview, trusted: bool) -> int:
        with suppress(OSError):  # `read` finds out whether the host has gone
            return self._host.send(data) if self._host else 0
        return 0

    def unplug(self) -> None:
        if self._host:
            self._host.close()
        self._host = None

    def close(self) -> None:
        self.unplug()
        self._server.close()
