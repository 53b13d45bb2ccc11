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
    from collections.abc import Callable

    from isapca.firmware.seams import Table

_FIRST_RETRY_MS = 2000
_LONGEST_RETRY_MS = 300_000
# A watchdog that arms late, and that Ctrl-C disarms, cannot lock the user out.
_WATCHDOG_GRACE_MS = 30_000
# The modules with machine code that would otherwise be loaded later, or only after an `isapca set`.
_LATE_MACHINE_CODE = ("isapca.wire.scores", "isapca.wire.bounded", "isapca.kernels.monitor_integers")


class _Loop:
    """Turns the node, starts it again after a failure, and feeds the watchdog."""

    def __init__(self, config_file: str, folder: str) -> None:
        board = self.board = open_board()
        storage = Storage(folder, board.unlock)
        self.node = Node(self._open_sampler, obey, board, board.console(), storage, board.serial_number())
        self._config_file, self._ms, self._retry_ms = config_file, board.clock.ms, 0
        self._born = self._failed = self._ms()
        self._feed: Callable[[], None] | None = None

    def turn(self, blocking: bool = False) -> None:
        """With `blocking`, the caller is about to stop for longer than the watchdog would wait."""
        node, ms = self.node, self._ms
        try:
            if blocking or not node.settings.get("watchdog"):
                self.disarm()
            elif self._feed:
                self._feed()
            elif not 0 <= since(ms(), self._born) < _WATCHDOG_GRACE_MS:
                self._feed = self.board.arm()
            if not node.pipeline and not 0 <= since(ms(), self._failed) < self._retry_ms:
                _start(node, self._config_file)
            elif not node.step():
                node.idle()
        except Exception as error:
            node.fail(error)
            again = self._retry_ms and 0 <= since(ms(), self._failed) < 2 * _LONGEST_RETRY_MS
            self._failed = ms()
            self._retry_ms = min(2 * self._retry_ms, _LONGEST_RETRY_MS) if again else _FIRST_RETRY_MS

    def disarm(self) -> None:
        if self._feed:
            self.board.disarm()
            self._feed = None

    def _open_sampler(self, settings: "Table") -> Sampler:
        _load_machine_code(settings)
        if "wifi" in settings and not self.node.network:
            from isapca.firmware.network import Network, read_record
            from isapca.platform.wifi import Wifi

            self.node.network = Network(self.node, read_record(self.node.storage), Wifi)
        return Sampler(open_sources(settings, self.board), self.board.clock, settings["rate"], settings["batch_size"])


def main(config_file: str = "isapca.json", folder: str = "isapca-state") -> None:
    """Ends only by Ctrl-C. Any other failure is reported to the host, and then the node starts again."""
    loop = _Loop(config_file, folder)
    node = loop.node
    try:
        while not node.network:
            loop.turn()
        node.network.run(loop.turn)
    finally:
        loop.disarm()
        if node.link.outbox.stored:
            node.backlog.spill()
        loop.board.release()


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
    if "password" in config.get("wifi", ()) or config.get("mqtt", {}).get("url", "").rpartition("@")[0].count(":") > 1:
        raise ValueError("%s holds a password, which any host could read: run `isapca flash`" % config_file)
    settings = assembly.configure(node, config, crc32(text))
    del config, text
    assembly.start(node, settings)
    chain_modules()


def _load_machine_code(settings: "Table") -> None:
    """All of it is loaded here, before the first large buffer.

    An ESP32 runs it only from certain memory, and that is the memory which its heap takes when it grows.
    """
    if "kernels" in settings:
        kernels.use(settings["kernels"], "set in the config")
    if kernels.current().NAME == "integers" and sys.platform == "esp32":
        for module in _LATE_MACHINE_CODE:
            __import__(module)
