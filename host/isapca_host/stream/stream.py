"""Live items from one board or many. Each has a thread of its own, so one that fails leaves the others alone."""

import itertools
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from isapca_host.errors import UserError
from isapca_host.items import Block, Event, Health, Item, Model, Schema
from isapca_host.storage import files
from isapca_host.storage.basis import FixedBasis, Rescorer
from isapca_host.storage.modelfile import NamedModel
from isapca_host.storage.recording import Recorder
from isapca_host.storage.rotation import RotatingRecorder, Rotation, part_name
from isapca_host.stream import sharing
from isapca_host.stream.board import Board
from isapca_host.stream.follower import Follower
from isapca_host.stream.ports import is_broker, named
from isapca_host.stream.receiver import Receipt

if TYPE_CHECKING:
    from isapca_host.stream.broker import Directory

MAX_BOARDS = 256
WAITING_READS = 256  # Behind a consumer that is slower than this, the boards buffer.
READ_SECONDS = 0.2
RETRY_SECONDS = 5
STOP_SECONDS = 5
FAREWELL_SECONDS = 1


@dataclass
class Link:
    """One port. `board` is the port's name until the board gives its own, and `error` says why it is not streaming."""

    port: str | None
    board: str
    health: Health = field(default_factory=Health)
    recording: Path | None = None
    error: Exception | None = None
    ended: bool = False


class _Parcel(NamedTuple):
    """`confirm` lets the board forget all up to this item. Bytes that decode to nothing come with no item."""

    board: str
    item: Item | None
    confirm: Callable[[], object] = int


class Stream:
    """A context manager that iterates over `(board id, item)`, with times as Unix time.

    With no port, the only attached board is taken. A broker's prefix stands for every board that is there or comes.
    `record` is a file, or a folder in which to name one after the
    board and the time. With `share`, commands such as `isapca loadings` reach the boards through this stream. With
    a `model`, saved or loaded, all scores are in its basis, and a board that lacks its channels fails.

    A board keeps each row until the reader has come back for more, or has left without an error.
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
        ports = tuple(map(named, ports))
        if len(ports) > MAX_BOARDS:
            raise UserError(f"one stream takes up to {MAX_BOARDS} boards, not {len(ports)}")
        if len({sharing.canonical(port) for port in ports}) < len(ports):
            raise UserError("a port is named twice: " + ", ".join(ports))
        self._basis = None if model is None else FixedBasis(model)
        self._directories = _directories(ports)
        prefixes = [directory.port for directory in self._directories]
        self.several = len(ports) > 1 or bool(prefixes)
        self.links = [Link(port, port) for port in ports if port not in prefixes] if ports else [Link(None, "")]
        self._record = Path(record) if record else None
        if self._record and str(record).endswith(("/", os.sep)):
            self._record.mkdir(parents=True, exist_ok=True)
        if self._record and not self._record.is_dir():
            (files.check_new_family if rotation or self.several else files.check_new)(self._record, force)
        self._rotation, self._force, self._listen_only, self._share = rotation, force, listen_only, share
        self._reads: queue.Queue[list[_Parcel]] = queue.Queue(WAITING_READS)
        self._waiting: deque[_Parcel] = deque()
        self._given: list[_Parcel] = []
        self._stop, self._left = threading.Event(), threading.Event()
        self._give_up = float("inf")
        self._ids: dict[str, Link] = {}
        self._threads = [threading.Thread(target=self._run, args=[link], daemon=True) for link in self.links]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, kind: type[BaseException] | None = None, *_: object) -> None:
        if not (kind and issubclass(kind, Exception)):
            self._confirm()
        self.stop()
        self._left.set()
        for directory in self._directories:
            directory.close()
        self._give_up = max(self._give_up, time.monotonic() + FAREWELL_SECONDS)
        while not self.finished:
            self._take(READ_SECONDS)
            self._waiting.clear()

    def __iter__(self) -> Iterator[tuple[str, Item]]:
        while not self.finished:
            self._confirm()
            if not self._waiting:
                self._wait(READ_SECONDS)
            yield from self._give(min(1, len(self._waiting)))

    def blocks(self) -> Iterator[Block]:
        return (item for _, item in self if isinstance(item, Block))

    def read(self, timeout: float = READ_SECONDS) -> list[tuple[str, Item]]:
        """What has arrived, or arrives within `timeout`. Once all boards have failed, this raises their errors."""
        self._confirm()
        if not self._waiting:
            self._wait(timeout)
        return self._give(len(self._waiting))

    def stop(self) -> None:
        """Lets go of the boards. Reading on until `finished` gives all that was recorded."""
        self._stop.set()
        self._give_up = min(self._give_up, time.monotonic() + STOP_SECONDS)

    @property
    def finished(self) -> bool:
        """It was stopped, or every board that works is a virtual one at the end of its data."""
        if self._waiting:
            return False
        if any(link.ended for link in self.links) and all(link.ended or link.error for link in self.links):
            self.stop()
        # A thread may be waiting for an answer from a board that has died.
        busy = any(thread.is_alive() for thread in self._threads) and time.monotonic() < self._give_up
        return self._stop.is_set() and not busy and self._reads.empty()

    def _wait(self, timeout: float) -> None:
        self._take_on_new_boards()
        errors = [link.error for link in self.links if link.error]
        if len(errors) == len(self.links) and self._reads.empty() and not self._directories:
            self.stop()
            raise errors[0] if len(errors) == 1 else UserError("no board is streaming: " + "; ".join(map(str, errors)))
        self._take(timeout)

    def _take_on_new_boards(self) -> None:
        for port in (port for directory in self._directories for port in directory.boards):
            if (
                len(self.links) < MAX_BOARDS
                and not self._stop.is_set()
                and all(link.port != port for link in self.links)
            ):
                self.links.append(Link(port, port))
                self._threads.append(threading.Thread(target=self._run, args=[self.links[-1]], daemon=True))
                self._threads[-1].start()

    def _take(self, timeout: float) -> None:
        with suppress(queue.Empty):
            self._waiting += self._reads.get(timeout=min(timeout, 0.01) if self._stop.is_set() else timeout)
            for _ in range(self._reads.qsize()):
                self._waiting += self._reads.get_nowait()

    def _give(self, count: int) -> list[tuple[str, Item]]:
        self._given = [self._waiting.popleft() for _ in range(count)]
        return [(parcel.board, parcel.item) for parcel in self._given if parcel.item]

    def _confirm(self) -> None:
        for parcel in self._given:
            parcel.confirm()
        self._given = []

    def _run(self, link: Link) -> None:
        while not link.ended and not self._stop.is_set():
            try:
                self._follow(link)
            except Exception as error:
                if self.several and str(error) != str(link.error):
                    self._report(link, f"Not streaming: {error}", silent=True)
                link.error = error
                # A board that is not there yet may be plugged in later. Any other failure would only repeat.
                if link.health.bytes or link.recording or not self.several:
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

            def pass_on(items: list[Item]) -> None:
                pairs = zip(items, follower.receipts, strict=True)
                rescored = ((new, receipt) for item, receipt in pairs for new in rescore([item]))
                self._pass_on(link, board, rescored, follower.receipt)

            connected = True
            while not link.ended and not self._stop.is_set():
                pass_on(follower.read(READ_SECONDS))
                if share and share.port != board.port:
                    share.announce(board.port)
                if board.schema and board.connected != connected and not self._listen_only:
                    connected = board.connected
                    news = "is back" if connected else "is silent: waiting"
                    self._report(link, f"{board.port} {news}", silent=not connected)
            pass_on(follower.release())
            # The board hears from the farewell how far the reader came.
            taken = threading.Event()
            self._reads.put([_Parcel(link.board, None, taken.set)])
            while not (taken.wait(0.01) or self._left.is_set()):
                pass

    def _offer(self, link: Link, board: Board, stack: ExitStack) -> sharing.Share | None:
        try:
            return stack.enter_context(closing(sharing.Share(board))) if self._share else None
        except OSError as error:
            self._report(link, f"Other commands cannot reach this board while it streams: {error}")
            return None

    def _pass_on(self, link: Link, board: Board, items: Iterable[tuple[Item, Receipt]], last: Receipt) -> None:
        parcels = []
        try:
            for item, receipt in items:
                if isinstance(item, Schema):
                    listed_as = link.board if link.error else None
                    link.board, link.error = self._id(link, item), None
                    if listed_as:
                        self._report(link, f"{link.port} is streaming now", replaces=listed_as)
                # A fixed basis goes ahead of its first block, and must not confirm that.
                parcels.append(
                    _Parcel(link.board, item, int if type(item) is Model else partial(board.confirm, receipt))
                )
            if not parcels and board.schema and board.health.bytes > link.health.bytes:
                parcels.append(_Parcel(link.board, None, partial(board.confirm, last)))
        finally:  # The rows from before a board's channels stopped fitting the model are good.
            if parcels:
                link.health = replace(board.health)
                self._reads.put(parcels)
        link.ended |= any(isinstance(parcel.item, Event) and parcel.item.kind == "end" for parcel in parcels)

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
        elif self.several:
            path = files.tagged(path, name)
        if self._rotation:
            parts = RotatingRecorder(path, self._rotation, board.restart, self._force)
            link.recording = parts.path
            return parts
        recorder = Recorder(path, self._force)
        link.recording = path
        return recorder

    def _report(self, link: Link, text: str, **details: object) -> None:
        self._reads.put([_Parcel(link.board, Event("link", 0, time.time(), {"text": text, **details}))])


def _directories(ports: Iterable[str]) -> "list[Directory]":
    """One for each port that turns out to be a broker's prefix."""
    found = []
    for port in filter(is_broker, ports):
        from isapca_host.stream.broker import Directory

        directory = Directory(port)  # type: ignore[arg-type]
        if port in directory.boards:
            directory.close()
        else:
            found.append(directory)
    return found


def _stamped(path: Path) -> Path:
    """Named after the first second from now that is free, so that names sort oldest first, as `decode` wants them."""
    stamps = (time.strftime("%Y%m%d-%H%M%S", time.localtime(second)) for second in itertools.count(int(time.time())))
    names = (files.tagged(path, stamp) for stamp in stamps)
    return next(name for name in names if not (name.exists() or part_name(name, 1).exists()))
