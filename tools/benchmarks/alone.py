"""How long a board's flash holds its rows, and how it wears: python -m tools.benchmarks.alone

The firmware runs in simulated time on littlefs itself, set up as MicroPython's rp2 port does, with each erase counted.
"""

from typing import Any
from unittest import mock

from littlefs import LittleFS
from littlefs.context import UserContext

from isapca.firmware import ring, storage
from isapca.firmware.commands import obey
from isapca_host.provision.diagnosis import alone_seconds
from isapca_sim import board
from isapca_sim.chips import SimulatedClock
from isapca_sim.plant import Plant

CYCLES = 100_000  # what the makers of a Pico's flash promise
BLOCKS = 300  # a Pico has 352, less the firmware's
GEOMETRY: dict[str, Any] = {"read_size": 32, "prog_size": 256, "cache_size": 1024, "block_cycles": 100}
BUFFER = 16_000
CASES: tuple[tuple[str, float, dict[str, Any]], ...] = (
    ("20 rows a second", 0.05, {}),
    ('20 rows a second, `max_error = "auto"`', 0.05, {"max_error": "auto"}),
    ("1 row a second", 1, {}),
    ("1 row a minute", 60, {}),
    ('1 row a minute, `max_wait = "never"`', 60, {"max_wait": "never"}),
)


class Flash(UserContext):
    """It has the board's clock too, and a stand-in for its `os` module."""

    def __init__(self) -> None:
        super().__init__(BLOCKS * ring.BLOCK)
        self.erased = 0
        self.clock = SimulatedClock()
        self.files = files = LittleFS(self, block_size=ring.BLOCK, block_count=BLOCKS, **GEOMETRY)
        files.mkdir("state")
        self.os = mock.Mock(listdir=files.listdir, remove=files.remove, stat=lambda path: [self._size(path)] * 7)

    def _size(self, path: str) -> int:
        return self.files.stat(path).size

    def erase(self, config: Any, block: int) -> int:
        self.erased += 1
        return super().erase(config, block)


class Nobody:
    def read(self) -> None:
        return None

    def write(self, data: memoryview, trusted: bool) -> int:
        return len(data)


def measure(period: float, config: dict[str, Any], turns: int = 3) -> str:
    flash = Flash()
    virtual = board.VirtualBoard(Plant(fault_at=None), Plant().names, period=period, config=config, storage="state")
    with (
        mock.patch.multiple(storage, os=flash.os, open=flash.files.open, create=True),
        mock.patch.multiple(ring, os=flash.os, open=flash.files.open, create=True),
        mock.patch.object(board.Flash, "free", lambda _: BLOCKS * ring.BLOCK),
        mock.patch("isapca.firmware.assembly.LARGEST", BUFFER),
    ):
        node = virtual.start(Nobody(), flash)
        box, held, seconds = node.link.outbox, 0.0, 0.0
        while box.head < turns * node.backlog.share * node.backlog.space:
            seconds += period
            flash.clock.sleep(round(1000 * period))
            while virtual.advance(seconds):
                pass
            held = held or (seconds if box.lost else 0)
        told = alone_seconds(obey(node, {"do": "info"})) or 0
    each_day = flash.erased / BLOCKS / seconds * 86400
    return f"{box.head * period / seconds:.1f} | {held / 3600:,.1f} | {told / 3600:,.1f} | {each_day:.2g}"


if __name__ == "__main__":
    print("| 12 channels | Bytes a row | Hours held | `doctor` says | Erases of a block a day |")
    print("|---" * 5 + "|")
    for title, period, config in CASES:
        print(f"| {title} | {measure(period, config)} |", flush=True)
