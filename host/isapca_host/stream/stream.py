"""Live items from one board or many. Each has a thread of its own, so one that fails leaves the others alone."""

import itertools
import os
import queue
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from isapca_host.errors import UserError
from isapca_host.items import Block, Event, Health, Item, Schema
from isapca_host.storage import files
from isapca_host.storage.basis import FixedBasis, Rescorer
from isapca_host.storage.modelfile import NamedModel
from isapca_host.storage.recording import Recorder
from isapca_host.storage.rotation import RotatingRecorder, Rotation
from isapca_host.stream import sharing
from isapca_host.stream.board import Board
from isapca_host.stream.follower import Follower

MAX_BOARDS = 256
WAITING_READS = 256  # Behind a consumer that is slower than this, the boards buffer.
READ_SECONDS = 0.2
RETRY_SECONDS = 5
STOP_SECONDS = 5


@dataclass
class Link:
    """One port. `board` is the port's name until the board gives its own, and `error` says why it is not streaming."""

    port: str | None
    board: str
    health: Health = field(default_factory=Health)
    recording: Path | None = None
    error: Exception | None = None
    ended: bool = False


class Stream:
    """A context manager that iterates over `(board id, item)`, with times as Unix time.

    With no port, the only attached board is taken. `record` is a file, or a folder in which to name one after the
    board and the time. With `share`, commands such as `isapca loadings` reach the boards through this stream. With
    a `model`, saved or loaded, all scores are in its basis, and a board that lacks its channels fails.
    """

    def __init__(
        self,
        *ports: str,
        record: Path | str | None = None,
        rotation: Rotation | None = None,
        force: bool = False,
        listen_only: bool = False,
        share: bool = True,
        model: NamedModel | Path | str | None = None,
    ) -> None:
        if len(ports) > MAX_BOARDS:
            raise UserError(f"one stream takes up to {MAX_BOARDS} boards, not {len(ports)}")
        if len({sharing.canonical(port) for port in ports}) < len(ports):
            raise UserError("a port is named twice: " + ", ".join(ports))
        self._basis = None if model is None else FixedBasis(model)
        self.links = [Link(port, port) for port in ports] or [Link(None, "")]
        self._record = Path(record) if record else None
        if self._record and str(record).endswith(("/", os.sep)):
            self._record.mkdir(parents=True, exist_ok=True)
        if self._record and not self._record.is_dir():
            (files.check_new_family if rotation or len(ports) > 1 else files.check_new)(self._record, force)
        self._rotation, self._force, self._listen_only, self._share = rotation, force, listen_only, share
        self._reads: queue.Queue[list[tuple[str, Item]]] = queue.Queue(WAITING_READS)
        self._stop = threading.Event()
        self._give_up = float("inf")
        self._ids: dict[str, Link] = {}
        self._threads = [threading.Thread(target=self._run, args=[link], daemon=True) for link in self.links]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        while not self.finished:
            self._take(READ_SECONDS)

    def __iter__(self) -> Iterator[tuple[str, Item]]:
        while not self.finished:
            yield from self.read()

    def blocks(self) -> Iterator[Block]:
        return (item for _, item in self if isinstance(item, Block))

    def read(self, timeout: float = READ_SECONDS) -> list[tuple[str, Item]]:
        """What has arrived, or arrives within `timeout`. Once all boards have failed, this raises their errors."""
        errors = [link.error for link in self.links if link.error]
        if len(errors) == len(self.links) and self._reads.empty():
            self.stop()
            raise errors[0] if len(errors) == 1 else UserError("no board is streaming: " + "; ".join(map(str, errors)))
        return self._take(timeout)

    def stop(self) -> None:
        """Lets go of the boards. Reading on until `finished` gives all that was recorded."""
        self._stop.set()
        self._give_up = min(self._give_up, time.monotonic() + STOP_SECONDS)

    @property
    def finished(self) -> bool:
        """It was stopped, or every board that works is a virtual one at the end of its data."""
        if any(link.ended for link in self.links) and all(link.ended or link.error for link in self.links):
            self.stop()
        # A thread may be waiting for an answer from a board that has died.
        busy = any(thread.is_alive() for thread in self._threads) and time.monotonic() < self._give_up
        return self._stop.is_set() and not busy and self._reads.empty()

    def _take(self, timeout: float) -> list[tuple[str, Item]]:
        found = []
        with suppress(queue.Empty):
            found += self._reads.get(timeout=min(timeout, 0.01) if self._stop.is_set() else timeout)
            for _ in range(self._reads.qsize()):
                found += self._reads.get_nowait()
        return found

    def _run(self, link: Link) -> None:
        while not link.ended and not self._stop.is_set():
            try:
                self._follow(link)
            except Exception as error:
                if len(self.links) > 1 and str(error) != str(link.error):
                    self._report(link, f"Not streaming: {error}", silent=True)
                link.error = error
                # A board that is not there yet may be plugged in later. Any other failure would only repeat.
                if link.health.bytes or link.recording or len(self.links) == 1:
                    return
                self._stop.wait(RETRY_SECONDS)

    def _follow(self, link: Link) -> None:
        if link.port and sharing.held(link.port):
            raise UserError(f"another `isapca stream` holds {link.port}: stop it first")
        with ExitStack() as stack:
            board = stack.enter_context(Board(link.port, listen_only=self._listen_only))
            follower = Follower(board, lambda schema: self._recorder(link, board, schema), self._listen_only)
            stack.enter_context(closing(follower))
            share = self._offer(link, board, stack)
            rescore = Rescorer(self._basis).rescore if self._basis else iter
            connected = True
            while not link.ended and not self._stop.is_set():
                self._pass_on(link, rescore(follower.read(READ_SECONDS)), board.health)
                if share and share.port != board.port:
                    share.announce(board.port)
                if board.schema and board.connected != connected and not self._listen_only:
                    connected = board.connected
                    news = "is back" if connected else "is silent: waiting"
                    self._report(link, f"{board.port} {news}", silent=not connected)
            self._pass_on(link, rescore(follower.release()), board.health)

    def _offer(self, link: Link, board: Board, stack: ExitStack) -> sharing.Share | None:
        try:
            return stack.enter_context(closing(sharing.Share(board))) if self._share else None
        except OSError as error:
            self._report(link, f"Other commands cannot reach this board while it streams: {error}")
            return None

    def _pass_on(self, link: Link, items: Iterable[Item], health: Health) -> None:
        named = []
        try:
            for item in items:
                if isinstance(item, Schema):
                    listed_as = link.board if link.error else None
                    link.board, link.error = self._id(link, item), None
                    if listed_as:
                        self._report(link, f"{link.port} is streaming now", replaces=listed_as)
                named.append((link.board, item))
        finally:  # The rows from before a board's channels stopped fitting the model are good.
            if named:
                link.health = replace(health)
                self._reads.put(named)
        link.ended |= any(isinstance(item, Event) and item.kind == "end" for _, item in named)

    def _id(self, link: Link, schema: Schema) -> str:
        """Boards that give the same name are numbered."""
        names = (schema.board + f"-{number}" * (number > 1) for number in range(1, MAX_BOARDS + 1))
        return next(name for name in names if self._ids.setdefault(name, link) is link)

    def _recorder(self, link: Link, board: Board, schema: Schema) -> Recorder | RotatingRecorder | None:
        if self._basis:
            self._basis.columns(schema)  # A board that does not fit leaves no file, and keeps its rows.
        if self._record is None:
            return None
        path, name = self._record, self._id(link, schema)
        if path.is_dir():
            path = _stamped(files.tagged(path / "isapca.rec", name))
        elif len(self.links) > 1:
            path = files.tagged(path, name)
        if self._rotation:
            parts = RotatingRecorder(path, self._rotation, board.restart, self._force)
            link.recording = parts.path
            return parts
        recorder = Recorder(path, self._force)
        link.recording = path
        return recorder

    def _report(self, link: Link, text: str, **details: object) -> None:
        self._reads.put([(link.board, Event("link", 0, time.time(), {"text": text, **details}))])


def _stamped(path: Path) -> Path:
    """Named after the first second from now that is free, so that names sort oldest first, as `decode` wants them."""
    stamps = (time.strftime("%Y%m%d-%H%M%S", time.localtime(second)) for second in itertools.count(int(time.time())))
    return next(name for stamp in stamps if not (name := files.tagged(path, stamp)).exists())
