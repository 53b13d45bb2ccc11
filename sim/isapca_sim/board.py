"""The unchanged firmware on a laptop."""

import json
import sys
import threading
import time
from binascii import crc32
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import numpy as np

from isapca.firmware import assembly
from isapca.firmware.commands import obey
from isapca.firmware.network import Network
from isapca.firmware.node import Node
from isapca.firmware.parts import bounds
from isapca.firmware.pipeline import Pipeline
from isapca.firmware.settings import resolve
from isapca.firmware.storage import Storage
from isapca.platform.clock import Clock
from isapca.sensors import Sampler, open_sources
from isapca_sim.config import broker, network
from isapca_sim.config.keys import check_keys
from isapca_sim.feeder import Feeder, check_bounds
from isapca_sim.ports import PtyConsole, SocketConsole

Table = dict[str, Any]
FLASH_BYTES = 1_200_000  # about what a Pico has free once the firmware is on it


class _Stopped(BaseException):
    """Ends the firmware from inside any of its waits, as Ctrl-C does on a board."""


class _Pins:
    """All the hardware that the loop itself uses: the real time for its link, and output pins."""

    def __init__(self) -> None:
        self.clock = Clock()
        self.levels: dict[int | str, bool] = {}

    def pin(self, number: int | str) -> Callable[[int], None]:
        return lambda level: self.levels.__setitem__(number, bool(level))


class Flash(Storage):
    def free(self) -> int:
        return FLASH_BYTES - sum(file.stat().st_size for file in Path(self.path("")).glob("*"))


class VirtualBoard:
    """A board whose sensors give `chunks`: arrays of rows x channels, of any length, a row every `period` seconds.

    `config` is as for a real board, less its sensors and rate. `storage` is a folder that stands for its flash. Use a
    board once, through either `frames` or `serve`.
    """

    def __init__(
        self,
        chunks: Iterable[np.ndarray],
        names: Sequence[str],
        units: Sequence[str] | None = None,
        period: float = 1.0,
        config: Table | None = None,
        storage: Path | str | None = None,
        name: str = "virtual",
    ) -> None:
        self.config = {**(config or {}), "rate": 1 / period}
        check_keys(self.config)
        self._broker = broker.parse(self.config["mqtt"]["url"]) if "mqtt" in self.config else None
        self.config = network.public(self.config)
        self.name = name
        self.about: Table = {}  # further fields of its schema
        self.storage = str(storage) if storage else None
        self.error: Exception | None = None
        self.node: Any = None
        self._pipeline: Any = None
        self._pins = _Pins()
        self._feeder = Feeder(chunks, names, units or [""] * len(names), period)

    @classmethod
    def of(cls, source: Any, config: Table | None = None, **options: Any) -> Self:
        """A board that reads a `Plant` or a `Dataset`. Without times in the data, the config's rate holds, or 1 Hz."""

        def chunks() -> Iterator[np.ndarray]:
            for chunk in source:
                if not isinstance(chunk, np.ndarray):
                    check_bounds(chunk := chunk.values, source.names, bounds(board.settings, source.names))
                yield chunk

        period = source.period or 1 / (config or {}).get("rate", 1)
        board = cls(chunks(), source.names, source.units, period, config, **options)
        return board

    @staticmethod
    def wired(config: Table, hardware: Any = None, **options: Any) -> "VirtualBoard":
        """A board that reads the config's sensors, as simulated chips."""
        return _WiredBoard(config, hardware, **options)

    @property
    def settings(self) -> Table:
        return resolve(self.config)

    @property
    def pipeline(self) -> Pipeline:
        return self.node.pipeline if self.node else self._pipeline

    @property
    def broker_port(self) -> str | None:
        """Its address at the config's broker, with no password."""
        if not self._broker:
            return None
        head, mark, query = self.config["mqtt"]["url"].partition("?")
        path = f"{quote(self._broker.prefix)}/{broker.topic_level(self.config.get('name', self.name))}"
        return "/".join([*head.split("/")[:3], path]) + mark + query

    @property
    def pins(self) -> dict[int | str, bool]:
        return self._pins.levels

    @property
    def ended(self) -> bool:
        return self._feeder.ended

    def frames(self) -> Iterator[bytes]:
        """The wire's bytes, block by block and at full speed, as a host that loses nothing would record them."""
        sent: list[bytes] = []
        resolved = self.settings
        sampler = self._open_sampler(resolved)
        pipeline = self._pipeline = assembly.build(resolved, sampler, sent.append, self.name, 1)
        while not self.ended:
            sampler.poll()
            if rows := sampler.take():
                for note in pipeline.process(rows):
                    pipeline.send_note(note)
                yield b"".join(sent)
                sent.clear()
            else:
                sampler.idle()
            while sampler.events and not self.ended:
                pipeline.send_note(sampler.events.pop(0))
        for note in pipeline.last_notes():
            pipeline.send_note(note)
            yield b"".join(sent)

    def start(self, console: Any, hardware: Any = None) -> Node:
        """Powers the board up on a console of the caller's, who then calls `advance`."""
        storage = Flash(self.storage) if self.storage else None
        self.node = node = Node(self._open_sampler, obey, hardware or self._pins, console, storage, self.name)
        node.about.update(self.about)
        flashed = crc32(json.dumps(self.config, sort_keys=True).encode())
        assembly.start(node, assembly.configure(node, self.config, flashed))
        return node

    @contextmanager
    def serve(self, speed: float | None = 1.0, socket: bool | int = False) -> Iterator[str]:
        """Runs the board in a thread and gives its port: a pty, or with `socket` (or on Windows) a loopback URL.

        Rows come `speed` times as fast as in life. With None they come as fast as the host takes them, and none is
        lost. `socket` may be a port number. If the firmware or its data fails, leaving the block raises the error.
        With [mqtt] in its config, the board is also at that broker.
        """
        if speed is not None and not speed > 0:
            raise ValueError(f"speed must be above 0, not {speed!r}")
        self.about["speed"] = speed or 0
        use_socket = socket is not False or sys.platform == "win32"
        with closing(SocketConsole(0 if socket is True else socket) if use_socket else PtyConsole()) as console:
            self.console = console
            self.start(console)
            self._connect()
            stop = threading.Event()
            thread = threading.Thread(target=self._run, args=(speed, stop), daemon=True)
            thread.start()
            try:
                yield console.port
            finally:
                stop.set()
                thread.join()
                if self.error:
                    raise self.error

    def _connect(self) -> None:
        if address := self._broker:
            from isapca_sim.radio import LaptopRadio

            topics = network.topics({"name": self.name} | self.config)
            self.node.network = Network(self.node, {"mqtt": topics}, lambda _, wait: LaptopRadio(address, wait))

    def _run(self, speed: float | None, stop: threading.Event) -> None:
        node, began, hosted = self.node, time.monotonic(), False

        def turn(blocking: bool = False) -> None:
            nonlocal hosted
            if stop.is_set():
                raise _Stopped
            try:
                box, hosted = node.link.outbox, hosted or node.link.attached
                waiting = speed is None and (node.link.busy() or (hosted and box.head - box.tail > box.size >> 3))
                if node.pipeline and not waiting:
                    busy = self.advance((time.monotonic() - began) * speed if speed else float("inf"), speed or 1)
                else:
                    busy = node.serve()
                if self.ended and node.link.attached and box.tail == box.head:
                    # An earlier host took the `end` event, and this one would wait for ever.
                    node.link.complain("this virtual board has sent all its data: start it again")
                if not busy:
                    time.sleep(0.005)
            except Exception as error:
                self.error = error
                node.fail(error)

        with suppress(_Stopped):
            while not node.network:
                turn()
            node.network.run(turn)

    def advance(self, seconds: float, speed: float = 1.0) -> bool:
        """One step of a board that has run for `seconds` of its own time. Says whether it had anything to do."""
        feeder = self._feeder
        feeder.due, feeder.patience = seconds / feeder.period, feeder.max_wait * speed / feeder.period
        if feeder.exhausted:
            self.node.flush()
        return self.node.step()

    def _open_sampler(self, resolved: Table) -> Any:
        if resolved["rate"] != self.config["rate"]:
            raise ValueError("this virtual board's rate is that of its data")
        self._feeder.restart()
        self._feeder.block_rows = resolved["batch_size"]
        return self._feeder


class _WiredBoard(VirtualBoard):
    def __init__(self, config: Table, hardware: Any = None, **options: Any) -> None:
        from isapca_sim.chips import SimulatedHardware
        from isapca_sim.config.sensors import check as check_sensors

        super().__init__((), (), config=config, **options)
        self.config = network.public(config)
        check_sensors(self.settings)
        self.hardware = hardware or SimulatedHardware(self.settings)

    def advance(self, seconds: float, speed: float = 1.0) -> bool:
        if self.hardware.clock.seconds > seconds:
            return self.node.serve()
        if not self.node.step():
            self.node.pipeline.sampler.idle()
        return True

    def _open_sampler(self, resolved: Table) -> Any:
        sources = open_sources(resolved, self.hardware)
        return Sampler(sources, self.hardware.clock, resolved["rate"], resolved["batch_size"], resolved["max_wait"])
