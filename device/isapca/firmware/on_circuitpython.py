"""CircuitPython's console, id, watchdog and drive. The names are those of `on_micropython`."""

from binascii import hexlify

import microcontroller
import storage
import supervisor
import usb_cdc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Console:
    def __init__(self) -> None:
        # The status bar's writes wait for ever on a host that has stopped reading.
        supervisor.status_bar.console = False
        self._port: Any = usb_cdc.console
        self._port.timeout = self._port.write_timeout = 0

    def read(self) -> "bytes | None":
        return self._port.read(64) if self._port.in_waiting else None

    def write(self, data: memoryview, trusted: bool) -> int:
        return (self._port.write(data) or 0) if self._port.connected else 0


def unlock(unlocked: bool) -> None:
    """The drive is the board's to write only while no computer has it mounted."""
    try:
        storage.remount("/", readonly=not unlocked)
    except RuntimeError:
        raise OSError("a computer has the CIRCUITPY drive mounted: eject it to let the board save")


def board_id() -> str:
    return hexlify(microcontroller.cpu.uid).decode()


def arm() -> "Any":
    from watchdog import WatchDogMode

    watchdog: Any = microcontroller.watchdog
    watchdog.timeout = 8
    watchdog.mode = WatchDogMode.RESET
    return watchdog


def disarm(watchdog: "Any") -> None:
    watchdog.mode = None
