"""Runs the node on this board's own hardware."""

import json
import sys
from binascii import crc32

from isapca import kernels
from isapca.firmware.commands import obey
from isapca.firmware.node import Node
from isapca.firmware.storage import Storage
from isapca.platform import chain_modules, open_board
from isapca.platform.clock import since
from isapca.sensors import Sampler, open_sources

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.firmware.seams import Table
    from isapca.platform.seams import Board

_FIRST_RETRY_MS = 2000
_LONGEST_RETRY_MS = 300_000
# A watchdog that arms late, and that Ctrl-C disarms, cannot lock the user out.
_WATCHDOG_GRACE_MS = 30_000
# The modules with machine code that would otherwise be loaded later, or only after an `isapca set`.
_LATE_MACHINE_CODE = ("isapca.wire.scores", "isapca.wire.bounded", "isapca.kernels.monitor_integers")


def main(config_file: str = "isapca.json", folder: str = "isapca-state") -> None:
    """Ends only by Ctrl-C. Any other failure is reported to the host, and then the node starts again."""
    board = open_board()
    storage = Storage(folder, board.unlock)
    node = Node(
        lambda settings: _sampler(settings, board), obey, board, board.console(), storage, board.serial_number()
    )
    ms, feed, retry_ms = board.clock.ms, None, 0
    born = failed = ms()
    try:
        while True:
            try:
                if not node.settings.get("watchdog"):
                    if feed:
                        board.disarm()
                    feed = None
                elif feed:
                    feed()
                elif not 0 <= since(ms(), born) < _WATCHDOG_GRACE_MS:
                    feed = board.arm()
                if not node.pipeline and not 0 <= since(ms(), failed) < retry_ms:
                    _start(node, config_file)
                elif not node.step():
                    node.idle()
            except Exception as error:
                node.fail(error)
                again = retry_ms and 0 <= since(ms(), failed) < 2 * _LONGEST_RETRY_MS
                failed, retry_ms = ms(), min(2 * retry_ms, _LONGEST_RETRY_MS) if again else _FIRST_RETRY_MS
    finally:
        if feed:
            board.disarm()
        board.release()


def _start(node: Node, config_file: str) -> None:
    """No config file means the defaults."""
    from isapca.firmware import assembly  # here, so that the host hears of it if this fails

    try:
        with open(config_file, "rb") as file:
            text = file.read()
    except OSError:
        text = b"{}"
    try:
        config = dict(json.loads(text).items())
    except (ValueError, AttributeError):
        raise ValueError("%s is not valid JSON for a config: write it with `isapca flash --config FILE`" % config_file)
    settings = assembly.configure(node, config, crc32(text))
    del config, text
    assembly.start(node, settings)
    chain_modules()


def _sampler(settings: "Table", board: "Board") -> Sampler:
    """All machine code is loaded here, before the first large buffer.

    An ESP32 runs it only from certain memory, and that is the memory which its heap takes when it grows.
    """
    if "kernels" in settings:
        kernels.use(settings["kernels"], "set in the config")
    if kernels.current().NAME == "integers" and sys.platform == "esp32":
        for module in _LATE_MACHINE_CODE:
            __import__(module)
    return Sampler(open_sources(settings, board), board.clock, settings["rate"], settings["batch_size"])
