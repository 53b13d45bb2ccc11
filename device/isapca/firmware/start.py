"""Runs the node on this board's own hardware."""

import gc
import sys
from binascii import hexlify

from isapca import kernels
from isapca.firmware.console import CircuitPythonConsole, MicroPythonConsole
from isapca.firmware.node import Node
from isapca.firmware.storage import Storage
from isapca.sensors import Sampler, open_hardware, open_sources
from isapca.sensors.clock import since

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_FIRST_RETRY_MS = 2000
_LONGEST_RETRY_MS = 300_000


def main(config_file: str = "isapca.json", folder: str = "isapca-state") -> None:
    """Returns only by Ctrl-C. Any other failure is reported to the host, and then the node starts again."""
    hardware = open_hardware()

    def open_sampler(settings: "dict[str, Any]") -> Sampler:
        if "kernels" in settings:
            kernels.use(settings["kernels"], "set in the config")
        sampler = Sampler(open_sources(settings, hardware), hardware.clock, settings["rate"], settings["batch_size"])
        kernels.set_poll(sampler.poll)
        return sampler

    if sys.implementation.name == "circuitpython":
        from microcontroller import cpu

        parts: Any = CircuitPythonConsole(), Storage(folder, _unlocked), cpu.uid
    else:
        import machine

        parts = MicroPythonConsole(), Storage(folder), getattr(machine, "unique_id", bytes)()
    node = Node(open_sampler, hardware, parts[0], parts[1], hexlify(parts[2]).decode() or "board")
    run(node, config_file)


def run(node: Node, config_file: str) -> None:
    clock, watchdog, retry_ms = node.hardware.clock, None, _FIRST_RETRY_MS
    failed = clock.ms()
    try:
        while True:
            try:
                if node.pipeline:
                    if not node.step():
                        node.idle()
                elif node.fault and since(clock.ms(), failed) < retry_ms:
                    node.serve()
                    clock.sleep(5)
                else:
                    kernels.set_poll(bool)  # lets go of the last sampler
                    node.start(_load(node, config_file))
            except Exception as error:
                node.fail(error)
                again = 0 <= since(clock.ms(), failed) < 2 * _LONGEST_RETRY_MS
                failed, retry_ms = clock.ms(), min(2 * retry_ms, _LONGEST_RETRY_MS) if again else _FIRST_RETRY_MS
            if node.settings.get("watchdog"):
                if not watchdog:
                    from isapca.firmware.watchdog import Watchdog

                    watchdog = Watchdog(clock)
                watchdog.feed()
            elif watchdog:
                watchdog.disarm()
    finally:
        if watchdog:
            watchdog.disarm()


def _load(node: Node, config_file: str) -> "dict[str, Any]":
    from isapca.firmware.config import load_config

    try:
        return load_config(node, config_file)
    finally:
        # The checks are mostly messages, and the pipeline needs their room.
        for name in "firmware.config", "firmware.checks", "sensors.checks", "rules":
            package, _, module = ("isapca." + name).rpartition(".")
            if sys.modules.pop("isapca." + name, None) and hasattr(sys.modules[package], module):
                delattr(sys.modules[package], module)
        load_config = None  # type: ignore[assignment]
        gc.collect()


def _unlocked(action: "Callable[[], None]") -> None:
    """CircuitPython's drive is the board's to write only while no computer has it mounted."""
    import storage

    try:
        storage.remount("/", readonly=False)
    except RuntimeError:
        raise OSError("a computer has the CIRCUITPY drive mounted: eject it to let the board save")
    try:
        action()
    finally:
        storage.remount("/", readonly=True)
