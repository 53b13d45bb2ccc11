"""Keeps a board on its network, on time and at its broker. docs/wifi.md says what a user sees of it."""

import json
from array import array

from isapca.firmware.node import describe
from isapca.firmware.presence import FROM_BOARD, ONLINE, STATE, TO_BOARD, Presence
from isapca.firmware.relay import Relay
from isapca.platform.clock import after, since

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.firmware.node import Node
    from isapca.firmware.seams import Table
    from isapca.platform.seams import Radio
    from isapca.rows import Rows

RECORD, RECORD_VERSION = "network.json", 1
_FIRST_RETRY_MS, _LONGEST_RETRY_MS = 500, 30_000
_TIME_MS = 3_600_000  # a crystal drifts by about 0.1 s in this long
# A network with no time server may have no name server either, and then each try stops the sampling.
_FIRST_TIME_RETRY_MS, _LONGEST_TIME_RETRY_MS = 15_000, 6 * _TIME_MS


def read_record(storage: "Any") -> "Table":
    try:
        with open(storage.path(RECORD)) as file:
            record = json.load(file)
        if record["version"] == RECORD_VERSION:
            return record
    except (OSError, ValueError):
        pass
    raise ValueError("the network's settings are not on this board: run `isapca flash --config FILE`")


class Network:
    """`run` is a plain program that waits for the network, and each of its waits is a turn of the node's loop.

    `record` is what the laptop made of the config's tables, and `open_radio(record, wait)` gives the hardware.
    """

    def __init__(
        self, node: "Node", record: "Table", open_radio: "Callable[[Table, Callable[..., None]], Radio]"
    ) -> None:
        self._node, self._ms, self._broker = node, node.hardware.clock.ms, record.get("mqtt")
        self._radio = open_radio(record, self._wait)
        self._relay = Relay(node.link, self._ms, node.answer)
        self.status: Table = {"connected": False, "fault": None, "time_fault": None}
        self._row = array("f")  # the latest, which is `_fresh` until it is published
        self._time: int | None = None
        self._verdict: tuple[str | None, list[str]] | None = None  # the monitor's state and its alarms, at that row
        self._fresh = self._serving = False
        self._dated = self._time_due = self._retry_ms = 0
        self._time_retry_ms = _FIRST_TIME_RETRY_MS

    def run(self, turn: "Callable[..., None]") -> None:
        """Never returns, whatever fails. `turn(True)` is told of a call that will block."""
        self._turn = turn
        failure = None
        while True:
            try:
                self._radio.close()
                if failure:
                    self._tell("the broker is lost: " * self._serving + describe(failure))
                failure, self._serving = None, False
                self._pause()
                self._radio.join()
                self._keep_time()
                if self._broker:
                    self._serve(self._broker)
                self._tell(None)
            except Exception as error:
                failure = error
                turn()

    def see(self, rows: "Rows") -> None:
        node, monitor = self._node, self._node.pipeline.monitor
        self._row = array("f", bytes(rows.values[len(rows.values) // rows.count * (rows.count - 1) :]))
        _, _, period, _, slot, unix_ms = node.backlog.starts[-1]
        since_ms = round((rows.slot_of(rows.count - 1) - slot) * period * 1000)
        self._time = (unix_ms + since_ms) // 1000 if unix_ms else None
        self._verdict, self._fresh = (monitor and monitor.status, node.alarms()), True

    def permit(self) -> None:
        """Raises unless the request being obeyed may change the board."""
        if self._relay.port.speaking and not (self._broker and self._broker["commands"]):
            raise ValueError(
                "this board takes no changes through its broker: use its cable, "
                "or flash it with `commands = true` under [mqtt]"
            )

    def _wait(self, blocking: bool = False) -> None:
        self._turn(blocking)
        self._relay.tend()

    def _serve(self, broker: "Table") -> None:
        node, radio, port = self._node, self._radio, self._relay.port
        presence = Presence(
            broker["prefix"] + "/" + (broker["level"] or node.board), broker["name"] or node.board, True
        )
        root = presence.root
        radio.connect(root + node.board, root + ONLINE, presence.online(False), root + TO_BOARD, port.receive)
        self._serving = True
        radio.publish(root + ONLINE, presence.online(True), True)
        self._tell(None)
        self._retry_ms, introduced = _FIRST_RETRY_MS, not broker["discovery"]
        due, said = 0, object()
        while True:
            radio.check()
            self._wait()
            if port.outbound:
                data, port.outbound = port.outbound, b""
                radio.publish(root + FROM_BOARD, data, False)
            self._keep_time()
            if not node.pipeline:
                self._verdict = None  # so that no old readings are left standing
            elif not introduced:
                introduced, sampler = True, node.pipeline.sampler
                for topic, payload in presence.discovery(broker["discovery"], sampler.names, sampler.units):
                    radio.publish(topic, payload, True)
                    self._wait()
            if self._verdict != said or (self._fresh and not 0 < since(due, self._ms()) <= broker["every_ms"]):
                said, due, self._fresh = self._verdict, after(self._ms(), broker["every_ms"]), False
                radio.publish(root + STATE, self._state(presence), True)

    def _state(self, presence: Presence) -> bytes:
        if not (self._verdict and self._node.pipeline):
            return presence.state(None, None, [], (), False)
        monitor, alarms = self._verdict
        return presence.state(self._time, monitor, alarms, zip(self._node.pipeline.sampler.names, self._row), False)

    def _pause(self) -> None:
        end = after(self._ms(), self._retry_ms)
        self._retry_ms = min(2 * self._retry_ms or _FIRST_RETRY_MS, _LONGEST_RETRY_MS)
        while since(end, self._ms()) > 0:
            self._wait()

    def _keep_time(self) -> None:
        """Each start of the stream is dated at once, and then each hour."""
        node = self._node
        if self._dated == node.journal.boot + 1 and since(self._time_due, self._ms()) > 0:
            return
        self._dated, pause = node.journal.boot + 1, _TIME_MS
        try:
            unix_ms = self._radio.unix_ms()
            self.status["time_fault"], self._time_retry_ms = None, _FIRST_TIME_RETRY_MS
            if node.pipeline:
                node.date(unix_ms)
        except OSError as error:
            self.status["time_fault"], pause = str(error), self._time_retry_ms
            self._time_retry_ms = min(2 * pause, _LONGEST_TIME_RETRY_MS)
        self._time_due = after(self._ms(), pause)

    def _tell(self, fault: "str | None") -> None:
        if self._node.pipeline and bool(fault) != bool(self.status["fault"]):
            self._node.announce("network_lost" if fault else "network_back", reason=fault)
        self.status.update(connected=not fault, fault=fault)
