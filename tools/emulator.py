"""A Raspberry Pi Pico, emulated, running a real MicroPython or CircuitPython image.

Times on it follow emulated cycles. They leave out flash-cache misses and the time that flash writes take.
"""

import hashlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from array import array
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, Self

from rp2040py.device.bootrom import BOOTROM_B1

from isapca_host.provision import payload
from isapca_sim.chips import OneWireBus
from isapca_sim.chips.machine import acknowledges
from tools import flash_image, install

# The tests that need the emulator run on each of these.
IMAGES = [image for image in os.environ.get("ISAPCA_IMAGES", "").split(os.pathsep) if image]
# The emulated computer never ejects CircuitPython's drive, and never writes to it either. This file stands for that.
EJECTED = {"boot.py": b"import storage\nstorage.disable_usb_drive()\n"}


class Chip(Protocol):
    """A device on I2C0 (SDA on GP4, SCL on GP5). It is read a byte at a time; `present = False` unplugs it."""

    def write(self, data: bytes) -> None: ...
    def read(self, count: int) -> bytes: ...


class Emulator:
    """Serves the board's USB serial port at `port`, a pyserial URL that stays the same over restarts.

    `i2c` maps addresses to chips. `uarts` maps 0 or 1 to a function that is called every 2 ms with the bytes that the
    board sent, and returns bytes for it. `wires` maps pins to 1-Wire buses. `on_time` is told the emulated seconds
    since power-on before any of them is asked.
    """

    def __init__(
        self,
        image: str | Path,
        files: Mapping[str, bytes] | None = None,
        *,
        i2c: Mapping[int, Chip] | None = None,
        uarts: Mapping[int, Callable[[bytes], bytes]] | None = None,
        wires: Mapping[int, OneWireBus] | None = None,
        on_time: Callable[[float], object] = lambda seconds: None,
    ) -> None:
        self.i2c, self.uarts, self.wires, self.on_time = i2c or {}, uarts or {}, wires or {}, on_time
        self.seconds = 0.0
        self._process: subprocess.Popen[str] | None = None
        self._folder = tempfile.TemporaryDirectory(prefix="pico-")
        self._chip = Path(self._folder.name, "flash.bin")
        self._bootrom = Path(self._folder.name, "bootrom.bin")
        self._bootrom.write_bytes(array("I", BOOTROM_B1))
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._tcp_port = free.getsockname()[1]
        self.port = f"socket://127.0.0.1:{self._tcp_port}"
        flash = flash_image.from_firmware(Path(image))
        self.circuitpython = b"Adafruit CircuitPython" in flash
        self._format(flash)
        settings = {"settings.toml": payload.with_deep_stack()} if self.circuitpython else {}
        self.load({**settings, **(files or {})})

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()
        self._folder.cleanup()

    def start(self) -> None:
        """Powers the board, and returns once its USB port is up."""
        settings = {"flash": str(self._chip), "bootrom": str(self._bootrom), "port": self._tcp_port}
        settings |= {"i2c": list(self.i2c), "uarts": list(self.uarts), "wires": list(self.wires)}
        command = [str(install.node()), str(install.NODE_SCRIPTS / "pico.mjs"), json.dumps(settings)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._up = threading.Event()
        self._wiring = threading.Thread(target=self._serve, args=[self._process], daemon=True)
        self._wiring.start()
        self._up.wait()
        if self._process.poll() is not None:
            raise RuntimeError("the emulator stopped while the firmware was starting")

    def stop(self) -> None:
        """Cuts the power. The flash keeps what was written."""
        if self._process:
            self._process.kill()
            self._wiring.join()
            self._process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def load(self, files: Mapping[str, bytes]) -> None:
        """Writes files, by their paths on the board, straight into its flash. A running board is restarted."""
        running = self._process is not None
        self.stop()
        if files:
            (flash_image.write_fat if self.circuitpython else flash_image.write_littlefs)(self._chip, files)
        if running:
            self.start()

    def _format(self, flash: bytearray) -> None:
        """Lets the firmware make its own file system, once for each image."""
        formatted = install.RUNTIMES / f"flash-{hashlib.sha256(flash).hexdigest()[:16]}.bin"
        if not formatted.exists():
            self._chip.write_bytes(flash)
            self.start()
            self.stop()
            formatted.parent.mkdir(exist_ok=True)
            Path(shutil.copy(self._chip, formatted.with_suffix(f".{self._tcp_port}"))).replace(formatted)
        shutil.copy(formatted, self._chip)

    def _serve(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        try:
            with process:
                for line in process.stdout:
                    question, micros, *details = json.loads(line)
                    self.seconds = micros / 1e6
                    self.on_time(self.seconds)
                    print(json.dumps(self._answer(question, *details)), file=process.stdin, flush=True)
        except BrokenPipeError:
            process.wait()
        finally:
            self._up.set()

    def _answer(self, question: str, target: int, data: Any = ()) -> object:
        match question:
            case "tick" if target:
                self._up.set()
            case "i2c_present":
                return acknowledges(self.i2c[target])
            case "i2c_write":
                with suppress(OSError):  # it is delivered whole, which is too late to refuse a byte
                    self.i2c[target].write(bytes(data))
            case "i2c_read":
                return self.i2c[target].read(1)[0]
            case "uart":
                return list(self.uarts[target](bytes(data)))
            case "wire_reset":
                return self.wires[target].reset()
            case "wire_slot":
                return self.wires[target].slot(data)
        return None
