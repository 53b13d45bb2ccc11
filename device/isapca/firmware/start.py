"""Runs the node on this board's own hardware."""

import gc
import sys

from isapca import kernels
from isapca.firmware.heap import PASSING, collect, run, threshold, unload
from isapca.firmware.node import Node
from isapca.sensors import Sampler, open_hardware, open_sources
from isapca.sensors.clock import since

if sys.implementation.name == "circuitpython":
    from isapca.firmware import on_circuitpython as runtime
else:
    from isapca.firmware import on_micropython as runtime  # type: ignore[no-redef]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FIRST_RETRY_MS = 2000
_LONGEST_RETRY_MS = 300_000
# A watchdog that arms late, and that Ctrl-C disarms, cannot lock the user out.
_WATCHDOG_GRACE_MS = 30_000


def main(config_file: str = "isapca.json", folder: str = "isapca-state") -> None:
    """Ends only by Ctrl-C. Any other failure is reported to the host, and then the node starts again."""
    run(lambda: _loop(_new_node(folder), config_file))


def _loop(node: Node, config_file: str) -> None:
    clock, watchdog, retry_ms = node.hardware.clock, None, 0
    born = failed = clock.ms()
    try:
        while True:
            try:
                if not node.settings.get("watchdog"):
                    if watchdog:
                        runtime.disarm(watchdog)
                    watchdog = None
                elif watchdog:
                    watchdog.feed()
                elif not 0 <= since(clock.ms(), born) < _WATCHDOG_GRACE_MS:
                    watchdog = runtime.arm()
                if node.pipeline:
                    if not node.step():
                        node.idle()
                elif 0 <= since(clock.ms(), failed) < retry_ms:
                    node.serve()
                    clock.sleep(5)
                else:
                    start(node, config_file)
            except Exception as error:
                node.stop(error)
                again = retry_ms and 0 <= since(clock.ms(), failed) < 2 * _LONGEST_RETRY_MS
                failed, retry_ms = clock.ms(), min(2 * retry_ms, _LONGEST_RETRY_MS) if again else _FIRST_RETRY_MS
    finally:
        if watchdog:
            runtime.disarm(watchdog)


def _new_node(folder: str) -> Node:
    def open_sampler(settings: "dict[str, Any]") -> Sampler:
        if "kernels" in settings:
            kernels.use(settings["kernels"], "set in the config")
        return Sampler(open_sources(settings, hardware), hardware.clock, settings["rate"], settings["batch_size"])

    hardware = open_hardware()
    return Node(open_sampler, hardware, runtime.Console(), folder, runtime.board_id(), runtime.unlock)


def start(node: Node, config: "str | dict[str, Any]") -> None:
    """`config` is the name of a config file, or a checked config."""
    # Collecting often packs the code together, and leaves the free heap in one piece.
    threshold(12288)
    try:
        if isinstance(config, str):
            from isapca.firmware.config import load_config

            config = load_config(node, config)
            del load_config
            unload(PASSING)
        from isapca.firmware import assembly

        node.share_poll = kernels.set_poll
        try:
            assembly.start(node, config)
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError):
            from isapca.firmware.config import explain

            explain(config)
            raise
    finally:
        unload(PASSING)
        node.shed()
        collect()
        # The model and the monitor take their memory in the first block. `Node` lifts the limit after it.
        if node.tight and node.pipeline:
            spare = gc.mem_free() - 500 * len(node.pipeline.sampler.names)  # type: ignore[attr-defined]
            threshold(max(4096, spare // 2))
        else:
            threshold(-1)
