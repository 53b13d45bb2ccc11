"""A stopped board's buses, for code that runs on the laptop. So `doctor` needs no chip's code on the board."""

from collections.abc import Iterator
from typing import Any

from isapca.platform.seams import Table, Uart
from isapca_host.errors import UserError
from isapca_host.provision.repl import Repl

_PRELUDE = """
from isapca.platform import open_board
board = open_board()
def fetched(bus, address, register, size):
    data = bytearray(size)
    bus.read(address, register, data)
    return data
def searched(wire):
    found = []
    for _ in wire.search(found):
        pass
    return [list(rom) for rom in found]
"""


class RemoteBoard:
    """It is its own clock, which runs only in `sleep`. The board does that sleeping before its next transfer."""

    def __init__(self, repl: Repl) -> None:
        self._repl, self.clock = repl, self
        self._now = self._slept = 0
        repl.run(_PRELUDE)

    def ms(self) -> int:
        return self._now

    def sleep(self, ms: int) -> None:
        self._now += ms

    def evaluate(self, expression: str) -> Any:
        owed, self._slept = self._now - self._slept, self._now
        try:
            return self._repl.ask(f"board.clock.sleep({owed})\nresult = {expression}")
        except UserError as error:
            raise OSError(str(error).rpartition("Error: ")[2]) from error

    def i2c(self, table: Table | None = None) -> "_Bus":
        return _Bus(self, f"board.i2c({table!r})")

    def one_wire(self, pin: int) -> "_Wire":
        return _Wire(self, f"board.one_wire({pin})")

    def uart(self, table: Table) -> Uart:
        line = f"board.uart({table!r})"
        self.evaluate(f"bool({line})")
        return lambda: bytes(self.evaluate(f"list({line}[0]() or b'')")), lambda data: self.evaluate(
            f"{line}[1]({data!r})"
        )


class _Peripheral:
    def __init__(self, board: RemoteBoard, expression: str) -> None:
        self._evaluate, self._it = board.evaluate, expression


class _Bus(_Peripheral):
    def read(self, address: int, register: int | None, into: bytearray | memoryview) -> None:
        into[:] = bytes(self._evaluate(f"list(fetched({self._it}, {address}, {register}, {len(into)}))"))

    def write(self, address: int, register: int, data: bytes) -> None:
        self._evaluate(f"{self._it}.write({address}, {register}, {data!r})")

    def addresses(self) -> list[int]:
        return self._evaluate(f"{self._it}.addresses()")


class _Wire(_Peripheral):
    def reset(self) -> bool:
        return self._evaluate(f"{self._it}.reset()")

    def write(self, data: bytes) -> None:
        self._evaluate(f"{self._it}.write({data!r})")

    def read(self, count: int) -> bytes:
        return bytes(self._evaluate(f"list({self._it}.read({count}))"))

    def search(self, found: list[bytes]) -> Iterator[int]:
        found += map(bytes, self._evaluate(f"searched({self._it})"))
        yield 0
