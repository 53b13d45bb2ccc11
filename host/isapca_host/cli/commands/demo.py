"""`isapca demo`: a simulated pump station, through the real firmware, serial link and decoder."""

import argparse
import math
from pathlib import Path
from typing import Any, Self

import numpy as np

from isapca import ISAPCA
from isapca_host import console
from isapca_host.cli import watching
from isapca_host.items import Block, Event, Health, Item
from isapca_host.storage.modelfile import NamedModel
from isapca_host.stream.stream import Stream
from isapca_host.views import components
from isapca_sim.board import VirtualBoard
from isapca_sim.plant import Plant

ROWS = 3200
FAULT_ROW = 2000
SPEED = 50
PLOT_SPEED = 5


class Tally:
    """A sink that holds what arrives against what the plant really did."""

    def __init__(self, plant: Plant) -> None:
        self.link = Health()
        self.alarms: list[dict[str, Any]] = []
        self._chunks = iter(plant)
        self._truth = next(self._chunks)
        self._first = 0
        self._swing = self._truth.std(axis=0)
        self._squares = 0.0

    @property
    def error(self) -> float:
        """The root mean square, in standard deviations of each channel."""
        return math.sqrt(self._squares / max(self.link.rows, 1))

    def put(self, board: str, item: Item) -> None:
        if isinstance(item, Block):
            while item.slots[-1] >= self._first + len(self._truth):
                passed = min(item.slots[0] - self._first, len(self._truth))
                self._truth, self._first = np.vstack([self._truth[passed:], next(self._chunks)]), self._first + passed
            errors = (item.values - self._truth[item.slots - self._first]) / self._swing
            self._squares += (errors**2).mean(axis=1).sum()
        elif isinstance(item, Event) and item.kind == "alarm":
            self.alarms.append({"row": item.slot, "channel": item.details["channels"][0]})

    def health(self, board: str, health: Health) -> None:
        self.link = health

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="another seed gives another run of the plant")
    parser.add_argument("--record", type=Path, metavar="REC", help="keep a recording, for `decode` and `report`")
    console.add_json(parser)
    watching.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    rows = int(args.rows) if args.rows < math.inf else None if args.plot or args.duration < math.inf else ROWS
    plant, speed = Plant(args.seed, rows, FAULT_ROW), PLOT_SPEED if args.plot else SPEED
    board, tally = VirtualBoard.of(plant, name="demo"), Tally(plant)
    sinks = watching.sinks(args, to_stdout=False, several=False, record=args.record)
    with board.serve(speed) as port:
        stream = Stream(port, record=args.record, force=args.force, share=False, model=args.model)
        console.say(
            f"A simulated pump station with {len(plant.names)} sensors runs on a virtual board at {speed}x speed.\n"
            f"Its {plant.fault_channel} will go wrong at row {FAULT_ROW:,}, and the board has not been told."
            + " Ctrl-C ends the demo."
            * args.plot
        )
        watching.watch(stream, [*sinks, tally], args.duration, args.rows)
    if not tally.link.rows:
        return
    pca = ISAPCA.from_state(board.pipeline.pca.state())
    result: dict[str, Any] = {
        "rows": tally.link.rows,
        "bytes_per_row": tally.link.bytes / tally.link.rows,
        "raw_bytes_per_row": 4 * len(plant.names),
        "error": tally.error,
        "model": components.summarise(NamedModel(pca, plant.names, plant.units)),
        "fault": {"row": FAULT_ROW, "channel": plant.fault_channel},
        "alarms": tally.alarms,
    }
    if args.json:
        console.print_json(result)
    else:
        print("\n".join(_report(result)))


def _report(result: dict[str, Any]) -> list[str]:
    size, raw, fault = result["bytes_per_row"], result["raw_bytes_per_row"], result["fault"]
    heading, *lines = components.lines(result["model"])
    alarms = [f"  row {alarm['row']:,}: the board blames {alarm['channel']}" for alarm in result["alarms"]]
    return [
        "",
        "Compression",
        f"  {size:.2f} bytes a row instead of {raw} as float32: {raw / size:.1f} times smaller, with models and events",
        f"  the channels rebuilt from the scores are off by {result['error']:.2f} standard deviations",
        "",
        "Loadings: which sensors move together",
        f"  {heading}",
        *lines,
        "",
        f"Alarms: the fault starts at row {fault['row']:,} in {fault['channel']}",
        *(alarms or [f"  none in {result['rows']:,} rows"]),
        "",
        "Next: `isapca demo --plot` shows this live, `isapca replay FILE` tries your own data,",
        "and `isapca flash` installs it on a board.",
    ]
