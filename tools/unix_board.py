"""MicroPython's unix port behind a pty, behaving as a board does, so that mpremote and `isapca flash` work on it."""

import os
import select
import signal
import subprocess
import threading
import tty
from contextlib import suppress
from pathlib import Path
from typing import Self

from tools import install
from tools.runtimes import UNIX_BOOT

_STARTED = b"MPY: soft reboot\r\n"
_RUN_MAIN = "if 'main.py' in os.listdir(): execfile('main.py')"


class UnixBoard:
    """`folder` is the board's flash, and `port` its serial port.

    The port's process ends at a soft reset and takes Ctrl-C only as a signal, so a relay stands between it and the pty.
    """

    def __init__(self, folder: Path, heap: str = "2M") -> None:
        self.folder, self.heap = folder, heap
        self._program = install.micropython()
        self._relay_end, self._user_end = os.openpty()
        tty.setraw(self._user_end)
        os.set_blocking(self._relay_end, False)
        self.port = os.ttyname(self._user_end)
        self._stopping = False
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> Self:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopping = True
        self._thread.join()
        os.close(self._relay_end)
        os.close(self._user_end)

    def _serve(self) -> None:
        raw = False
        while not self._stopping:
            # As on a board, a soft reset from the raw REPL stays in it and skips main.py.
            boot = f"{UNIX_BOOT.format(str(self.folder))}\nprint(end={_STARTED.decode()!r})\n{'' if raw else _RUN_MAIN}"
            command = [str(self._program), "-X", f"heapsize={self.heap}", "-i", "-c", boot]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            with subprocess.Popen(command, bufsize=0, env={}, **pipes) as process:  # type: ignore[call-overload]
                raw = self._relay(process, b"\x01" if raw else b"").endswith(b"OK\r\n")
                process.kill()

    def _relay(self, process: subprocess.Popen[bytes], inbound: bytes) -> bytes:
        """Carries bytes both ways until the process ends, and returns the last that it printed."""
        assert process.stdin and process.stdout
        self._send(process.stdout.readline())
        tail, in_main = b"", not inbound
        while not self._stopping:
            if in_main and b"\x03" in inbound:
                process.send_signal(signal.SIGINT)
                in_main, inbound = False, inbound.partition(b"\x03")[2]
            with suppress(BrokenPipeError):  # a board that is resetting drops its input too
                process.stdin.write(inbound)
            ready = select.select([self._relay_end, process.stdout.fileno()], [], [], 0.1)[0]
            inbound = os.read(self._relay_end, 4096) if self._relay_end in ready else b""
            if process.stdout.fileno() in ready:
                if not (outbound := process.stdout.read(4096)):
                    break
                self._send(outbound)
                in_main &= b"\n>>> " not in tail + outbound
                tail = (tail + outbound)[-16:]
        return tail

    def _send(self, data: bytes) -> None:
        """Like USB, this drops what nobody reads."""
        while data and select.select([], [self._relay_end], [], 0.5)[1]:
            data = data[os.write(self._relay_end, data) :]
