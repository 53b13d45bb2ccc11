"""A board stopped at its raw REPL, through mpremote."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from typing import Any

from mpremote.transport import TransportError
from mpremote.transport_serial import SerialTransport

from isapca_host.errors import UserError
from isapca_host.stream import ports, sharing

_ATTEMPTS = 4
_ANSWER_SECONDS = 4
_ARCHITECTURES = (
    *(None, "x86", "x64", "armv6", "armv6m", "armv7m", "armv7em", "armv7emsp", "armv7emdp"),
    *("xtensa", "xtensawin", "rv32imc", "rv64imc"),
)
_IDENTIFY = """
import gc, sys
it = sys.implementation
gc.collect()
result = {"runtime": it.name, "version": "%d.%d.%d" % it.version[:3], "machine": getattr(it, "_machine", sys.platform)}
result.update(mpy=getattr(it, "_mpy", 0), heap=gc.mem_free(), ulab=None, uid=None)
try:
    import ulab
    result["ulab"] = ulab.__version__
except ImportError:
    pass
if it.name == "circuitpython":
    import microcontroller
    result["uid"] = "".join("%02X" % byte for byte in microcontroller.cpu.uid)
"""


class NoRepl(UserError):
    """The port opened, but no Python prompt answered."""


@dataclass(frozen=True)
class Identity:
    """What a board says of itself. `mpy` packs the bytecode version that it loads and its architecture."""

    runtime: str
    version: str
    machine: str
    mpy: int
    heap: int
    ulab: str | None
    uid: str | None

    @property
    def circuitpython(self) -> bool:
        return self.runtime == "circuitpython"

    @property
    def arch(self) -> str | None:
        return dict(enumerate(_ARCHITECTURES)).get(self.mpy >> 10 & 0xF)

    def lacks(self, kernels: str | None) -> str | None:
        """Why this board cannot run that set of kernels, if it cannot."""
        if kernels == "arrays" and not self.ulab:
            return "the array kernels need ulab, which this board's MicroPython was built without"
        if kernels == "integers" and self.circuitpython:
            return "the integer kernels need viper, which CircuitPython lacks"
        return None

    def __str__(self) -> str:
        runtime = "CircuitPython" if self.circuitpython else "MicroPython"
        return f"{self.machine}, {runtime} {self.version}, {f'ulab {self.ulab}' if self.ulab else 'no ulab'}"


class Repl:
    def __init__(self, transport: SerialTransport) -> None:
        self.transport = transport
        self.port = transport.device_name
        self.stopped = False

    def stop(self) -> None:
        """Interrupts whatever runs, and leaves a fresh interpreter."""
        self.stopped = True  # from the first Ctrl-C on, even if the user interrupts this
        # A board that is still booting misses Ctrl-C, and CircuitPython spends the first key on opening its REPL.
        for _ in range(_ATTEMPTS):
            self.transport.serial.write(b"\r\x03\x02")
            if self._prompts():
                with suppress(TransportError), redirect_stdout(io.StringIO()):
                    self.transport.enter_raw_repl(timeout_overall=30)
                    return
        self.stopped = False
        raise NoRepl(
            f"no MicroPython or CircuitPython prompt answers on {self.port}: plug the board in again, "
            "and check that this is its port and that one of the two is installed on it (see docs/boards.md)"
        )

    def run(self, code: str, timeout: float = 60) -> str:
        printed, traceback = self.transport.exec_raw(code, timeout)
        if traceback:
            raise UserError(f"the board says: {traceback.decode(errors='replace').strip().splitlines()[-1]}")
        return printed.decode(errors="replace")

    def ask(self, code: str, timeout: float = 60) -> Any:
        """What `code` leaves in `result`."""
        printed = self.run(f"{code}\nimport json\nprint()\nprint(json.dumps(result))", timeout)
        return json.loads(printed.splitlines()[-1])

    def identify(self) -> Identity:
        return Identity(**self.ask(_IDENTIFY))

    def restart(self) -> None:
        """Starts the board's program. A soft reset from the raw REPL would skip it, so this leaves that first."""
        self.stopped = False
        self.transport.exit_raw_repl()
        self._prompts()
        self.transport.serial.write(b"\x04")

    def _prompts(self) -> bool:
        # mpremote's own wait never ends while a device keeps talking. pyserial's ends with the port's timeout.
        return self.transport.serial.read_until(b">>> ").endswith(b">>> ")


@contextmanager
def connect(port: str | None = None) -> Iterator[Repl]:
    """Stops the board's program, and starts it again at the end, whatever went wrong."""
    port = ports.find_port(port)
    if ports.is_broker(port):
        raise UserError(f"this needs the board's own port, and {port} is a broker: plug the board in")
    if sharing.held(port):
        raise UserError(f"`isapca stream` holds {port}: stop it first")
    try:
        transport = SerialTransport(port, timeout=_ANSWER_SECONDS)
    except TransportError as error:
        ports.open_port(port).close()  # mpremote hides the cause, and this raises it with its remedy.
        raise UserError(f"cannot open {port}") from error
    repl = Repl(transport)
    try:
        repl.stop()
        yield repl
    except TransportError as error:
        raise UserError(f"the board on {port} stopped answering ({error}): plug it in again and repeat") from error
    finally:
        with suppress(OSError):
            if repl.stopped:
                transport.serial.write(b"\x03")
                repl.restart()
        ports.close_port(transport.serial)
