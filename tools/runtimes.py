"""Runs a script against the working tree's device package on a real MicroPython or CircuitPython.

    run("unix", "import isapca; print(isapca.__version__)", heap="128k")

A runtime is "unix" (viper, a heap limit, no ulab), "wasm" (ulab, no viper) or the path of a Pico firmware image.
"""

import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from mpremote.transport_serial import SerialTransport

from isapca_host.provision import payload
from tools import flash_image, install
from tools.emulator import Emulator

TIMEOUT = 900
UNIX_ARCH = {"x86_64": "x64"}.get(platform.machine())
# The unix port sees the laptop's disk. A board's paths start at its own flash.
UNIX_BOOT = (
    "import os, sys, vfs; vfs.umount('/'); vfs.mount(vfs.VfsPosix({!r}), '/'); "
    "os.chdir('/'); sys.path[:] = ['', '/lib']"
)

library = cache(payload.library)


class ScriptError(Exception):
    """The script raised. The message holds all that it printed, and its traceback."""


def library_for(pico: Emulator, compiled: bool = True) -> dict[str, bytes]:
    """The device package as `isapca flash` would install it on this image, or with `compiled` false as it is."""
    if compiled and pico.circuitpython:
        return payload.circuitpython_library(compiled=True)
    return library(compiled, "armv6m")


def run(runtime: str | Path, script: str, files: Mapping[str, bytes] | None = None, **options: Any) -> str:
    """Returns what the script printed. The options are those of `session`."""
    with session(runtime, files, **options) as execute:
        return execute(script)


@contextmanager
def session(
    runtime: str | Path,
    files: Mapping[str, bytes] | None = None,
    *,
    compiled: bool = True,
    heap: str = "2M",
    echo: bool = False,
    **wiring: Any,
) -> Iterator[Callable[[str], str]]:
    """Yields a function that runs one script after another, each in a fresh interpreter, over the same files.

    The package is as `isapca flash` installs it, unless `compiled` is false. `heap` is the unix port's,
    `echo` shows output as it comes, and `wiring` goes to the `Emulator`.
    """

    def fitted(script: str) -> str:
        return payload.leaned(script.encode()).decode() if compiled else script

    if runtime not in ("unix", "wasm"):
        pico = Emulator(runtime, **wiring)
        pico.load({**library_for(pico, compiled), **(files or {})})
        with pico, closing(SerialTransport(pico.port)) as repl:
            yield lambda script: _on_board(repl, fitted(script), echo)
        return
    with tempfile.TemporaryDirectory() as folder:
        root, script_file = Path(folder, "flash"), Path(folder, "script.py")
        flash_image.write_tree(root, {**library(compiled, UNIX_ARCH if runtime == "unix" else None), **(files or {})})

        def execute(script: str) -> str:
            script = fitted(script)
            if runtime == "wasm":
                script_file.write_text(script)
                return _in_process([install.node(), install.NODE_SCRIPTS / "wasm.mjs", root, script_file], echo)
            script_file.write_text(f"{UNIX_BOOT.format(str(root))}\n{script}")
            return _in_process([install.micropython(), "-X", f"heapsize={heap}", script_file], echo)

        yield execute


def _in_process(command: list[Any], echo: bool) -> str:
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=TIMEOUT
    )
    if done.returncode:
        raise ScriptError(f"{done.stdout}exit status {done.returncode}")
    if echo:
        print(done.stdout, end="")
    return done.stdout


def _on_board(repl: SerialTransport, script: str, echo: bool) -> str:
    printed = bytearray()

    def consume(data: bytes) -> None:
        data = data.strip(b"\x04\r")
        printed.extend(data)
        if echo:
            sys.stdout.buffer.write(data)
            sys.stdout.flush()

    for _ in range(3):
        # CircuitPython takes the first key after it starts as the request for a REPL.
        repl.serial.write(b"\r\x03\x02")
        if repl.read_until(1, b">>> ", timeout=20).endswith(b">>> "):
            break
    repl.enter_raw_repl(timeout_overall=TIMEOUT)
    _, traceback = repl.exec_raw(script, timeout=TIMEOUT, data_consumer=consume)
    if traceback:
        raise ScriptError((b"" if echo else printed).decode() + traceback.decode())
    return printed.decode()
