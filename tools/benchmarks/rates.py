"""The highest rate at which the whole firmware misses no row, on an emulated Pico with a host streaming from it."""

import argparse
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from isapca_host import Board
from isapca_host.items import Block, Event
from isapca_host.provision import payload
from isapca_sim.chips import SimulatedHardware
from tools import runtimes
from tools.emulator import Emulator

RATES = 400, 333, 250, 200, 182, 166, 142, 125, 100, 80, 62, 50, 40, 25, 20, 10
_PATIENCE = 600
_COMMISSION = 256
# No built-in sensor gives 52 channels this fast, so this one only copies rows that it made beforehand.
_CANNED = b"""
import random
from array import array
from isapca.sensors import Source

class Sensor(Source):
    def __init__(self, table, config, hardware):
        super().__init__(table, ["ch%d" % i for i in range(table["width"])])
        self.rows = [array("f", [(1 + i % 7) * (50 + (row * (1 + i % 4)) % 13 + random.random())
                                 for i in range(table["width"])]) for row in range(13)]

    def read(self, now):
        self.values[:] = memoryview(self.rows[self.slot % 13])
"""


@contextmanager
def _running(image: str, channels: int, config: dict[str, Any]) -> Iterator[Emulator]:
    sensor = {"type": "mpu6050"} if channels == 7 else {"type": "canned", "width": channels}
    hardware = SimulatedHardware({"sensor": [{"type": "mpu6050"}]})
    pico = Emulator(image, i2c=hardware.bus.devices, on_time=hardware.clock.set)
    files = {
        "isapca.json": json.dumps(config | {"sensor": [sensor]}).encode(),
        "lib/isapca/sensors/chips/canned.py": _CANNED,
    }
    pico.load(
        runtimes.library_for(pico) | files | {"code.py" if pico.circuitpython else "main.py": payload.MAIN.read_bytes()}
    )
    with pico:
        yield pico


def misses(image: str, channels: int, rate: float, rows: int, **config: Any) -> tuple[int, int, int]:
    """Rows missed up to the checkpoint that ends commissioning, and of the next `rows` those missed and read late."""
    config |= {"rate": rate, "monitor": {"commission": _COMMISSION}}
    with _running(image, channels, config) as pico, Board(pico.port, _PATIENCE) as board:
        settled, early, missed, taken = None, 0, 0, 0
        for item in board:
            if isinstance(item, Event) and item.kind == "error":
                raise RuntimeError(item.details["reason"])
            if not isinstance(item, Block):
                continue
            slots, taken = item.slots, taken + len(item.slots)
            if settled is None and item.state in ("watching", "alarm"):
                settled = slots[-1] + 3 * len(slots)
            absent = int(slots[-1] + 1 - taken)
            if settled is None or slots[-1] <= settled:
                early = absent
            elif (missed := absent - early) > 0 or slots[-1] > settled + rows:
                break
        return early, missed, board.info()["late"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.rates", description=__doc__)
    parser.add_argument("images", nargs="+", metavar="IMAGE", help="MicroPython or CircuitPython images for the Pico")
    parser.add_argument("--channels", type=int, nargs="+", default=[7, 52], help="7 are an MPU-6050's")
    parser.add_argument("--from", dest="start", type=float, default=RATES[0], help="the first rate to try")
    parser.add_argument("--rows", type=int, default=4000, help="that must all be taken")
    parser.add_argument("--kernels", choices=["arrays", "integers"])
    args = parser.parse_args()
    config = {"kernels": args.kernels} if args.kernels else {}
    for image in args.images:
        for channels in args.channels:
            for rate in (rate for rate in RATES if rate <= args.start):
                early, missed, late = misses(image, channels, rate, args.rows, **config)
                outcome = "misses rows" if missed else f"misses none of {args.rows}, and reads {late} late"
                print(f"{image}, {channels} channels, {rate} a second: {outcome} ({early} at the start)", flush=True)
                if not missed:
                    break


if __name__ == "__main__":
    main()
