"""A running board, real or virtual."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from isapca_host.decoder import Decoder
from isapca_host.decoder.places import Place
from isapca_host.errors import UserError
from isapca_host.items import Block, Event, Health, Item, Schema
from isapca_host.stream import ports
from isapca_host.stream.backlog import Backlog
from isapca_host.stream.connection import Connection, Refused
from isapca_host.stream.receiver import Receipt

if TYPE_CHECKING:
    from isapca import ISAPCA


class Board:
    """Iterate over it for items, or over `blocks()` for rows. It reconnects by itself and resumes where it stopped.

    `port` is a device or a pyserial URL, and is found by itself when one board is attached. A board gets `patience`
    seconds to answer. With `listen_only` nothing is written to it, so nothing lost on the way is sent again.
    """

    def __init__(self, port: str | None = None, patience: float = 15.0, listen_only: bool = False) -> None:
        self._connection = Connection(ports.find_port(port), patience, listen_only)
        self._decoder = Decoder()
        self._fault: str | None = None
        self._slot = 0
        self._listen_only = listen_only
        self.receipt = Receipt()  # for all that has been read
        self.receipts: list[Receipt] = []  # for all up to each item of the last read
        self._due: Receipt | None = None  # for what the caller has been given
        self._waiting: deque[tuple[Item, Receipt]] = deque()
        self._undecoded = b""
        self._keeps_places = False
        self._boot: int | None = None  # of the last block

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # After a failure (a full disk, say) the last bytes read may not have been stored, so the board keeps them.
        if kind and issubclass(kind, Exception):
            self._due = None
        self.close()

    def close(self) -> None:
        self.confirm(self._due)
        self._connection.close()

    @property
    def port(self) -> str:
        return self._connection.port

    @property
    def connected(self) -> bool:
        return self._connection.connected

    @property
    def health(self) -> Health:
        return self._decoder.health

    @property
    def schema(self) -> Schema | None:
        return self._decoder.schema

    def read(self, timeout: float = 0.1, confirm: bool = True) -> tuple[bytes, list[Item]]:
        """What arrives within `timeout` seconds: the bytes to record, and the items that they decode to.

        The board may forget them at the next `read` or at `close`. Without `confirm`, that waits for their `receipt`.
        """
        self.confirm(self._due)
        self._waiting.clear()
        raw, receipt = self._take(timeout)
        items = self._decode(raw, receipt)
        self._due = self.receipt if confirm else None
        self._slot = next((int(item.slots[-1]) for item in reversed(items) if isinstance(item, Block)), self._slot)
        fault = self._connection.receiver.fault
        if fault and fault != self._fault:
            if not (self.schema and self.health.rows):
                raise UserError(f"the firmware on {self.port} cannot run: {self._config_problem() or fault}")
            items.append(Event("error", self._slot, self._slot * self.schema.period, {"reason": fault}))
            self.receipts.append(self.receipt)
        self._fault = fault
        return raw, items

    def __iter__(self) -> Iterator[Item]:
        """Goes on for ever, unless a virtual board comes to the end of its data."""
        while True:
            if not self._waiting:
                self._waiting.extend(zip(self.read(1.0)[1], self.receipts, strict=True))
                continue
            item, self._due = self._waiting.popleft()
            yield item
            if isinstance(item, Event) and item.kind == "end":
                return

    def confirm(self, receipt: Receipt | None) -> None:
        """Lets the board forget what that receipt stands for. Any thread may call this."""
        if receipt:
            self._connection.receiver.confirmed = receipt

    def backlog(self) -> Backlog | None:
        """What the board knows of the rows that wait on it. 0.1.0's firmware knows nothing."""
        try:
            return Backlog(self._ask("backlog"))
        except Refused:
            return None

    def blocks(self) -> Iterator[Block]:
        return (item for item in self if isinstance(item, Block))

    def info(self) -> dict[str, Any]:
        """The firmware's version, config, channels and condition. docs/control.md lists the keys."""
        return self._ask("info")

    def clock(self) -> tuple[int, float]:
        """The board's `boot`, and its time now in the seconds that its blocks count."""
        return self._connection.clock()

    def restart(self) -> None:
        """Has the next block start with the schema and the whole model, so that what follows decodes alone."""
        self._connection.tell({"do": "restart"})

    def pull_model(self) -> "ISAPCA":
        """A copy of the board's model, with its channels in `feature_names_in_`. The board goes on meanwhile."""
        from isapca import ISAPCA

        reply = self._ask("pull")
        pca: Any = ISAPCA.from_state(reply["state"])
        pca.feature_names_in_ = reply["names"]
        return pca

    def push_model(
        self, pca: "ISAPCA", names: Sequence[str], frozen: bool = False, units: Sequence[str] = ()
    ) -> dict[str, Any]:
        """Replaces the board's model. `names` are the model's channels, in any order, and must be just the board's."""
        from isapca_host.configs.changing import checked_change
        from isapca_host.storage.matching import push_request

        info = self.info()
        if "revision" not in info:
            raise UserError("this board's firmware is older than this model's format: update it with `isapca flash`")
        request = push_request(pca, names, frozen, info, units)
        return self._connection.request(request | checked_change(request["changes"], info))

    def set(self, changes: dict[str, Any] | None = None, /, **more: Any) -> dict[str, Any]:
        """Changes settings, such as `max_error=0.1` or `{"monitor.sensitivity": 2}`. None restores a default.

        The reply says whether the stream `restarted`, and whether the change was `saved` against a power cut.
        """
        from isapca_host.configs.changing import checked_change

        return self._ask("set", **checked_change({**(changes or {}), **more}, self.info()))

    def accept(self, channel: str | None = None) -> None:
        """Tells the monitor that the process, or one channel, is normal as it now is."""
        if channel is not None and "revision" not in self.info():
            raise UserError("this board's firmware can only accept all channels: update it with `isapca flash`")
        self._ask("accept", channel=channel)

    def smallest_changes(self) -> dict[str, float | None]:
        """By channel, the least lasting change that the monitor would now catch, or None if it is not watched."""
        return dict(zip(self.info()["names"], self._ask("smallest")["changes"] or (), strict=False))

    def relearn(self) -> dict[str, Any]:
        """Starts again from nothing. The reply says whether that held for the `model`, and for the `monitor`."""
        return self._ask("relearn")

    def _take(self, timeout: float) -> tuple[bytes, Receipt]:
        """The first bytes from each power-up are led by a frame that says what earlier streams were given."""
        raw, receipt = self._connection.take(timeout)
        raw, self._undecoded = self._undecoded + raw, b""
        if not raw or receipt.run == self.receipt.run or self._listen_only:
            return raw, receipt
        try:
            backlog = self.backlog()
        except UserError:
            if not self.schema:
                raise
            self._undecoded = raw
            return b"", receipt
        self._keeps_places = backlog is not None
        return (backlog.frame() if backlog else b"") + raw, receipt

    def _decode(self, raw: bytes, receipt: Receipt) -> list[Item]:
        def at(receipt: Receipt, place: Place | None) -> Receipt:
            return receipt._replace(place=place if self._keeps_places else None)

        items: list[Item] = []
        self.receipts = []
        for item, place in zip(self._decoder.feed(raw), self._decoder.places, strict=True):
            items += [item, *self._open_alarms(item)]
            self.receipts += [at(self.receipt, place)] * (len(items) - len(self.receipts))
        if raw:
            self.receipt = at(receipt, self._decoder.place)
            self.receipts[-1:] = [self.receipt] * bool(items)
        return items

    def _open_alarms(self, item: Item) -> list[Event]:
        """An alarm that is on from the first block was told to an earlier stream, or before a restart."""
        if isinstance(item, Block) and item.schema.boot != self._boot:
            self._boot = item.schema.boot
            with suppress(UserError):
                if item.state == "alarm" and (names := self.info().get("alarms")):
                    return [Event("in_alarm", int(item.slots[0]), float(item.times[0]), {"channels": names})]
        return []

    def _config_problem(self) -> str | None:
        """A board does not check a config that was written by hand, and may fail on it in obscure words."""
        from isapca_host.configs.changing import config_problem

        try:
            return config_problem(self.info())
        except UserError:
            return None

    def _ask(self, command: str, **arguments: Any) -> dict[str, Any]:
        return self._connection.request({"do": command, **arguments})
