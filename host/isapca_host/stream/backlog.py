"""What a board says of the rows that wait on it: how far the last stream came, and when each start was."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from isapca_host.decoder.frames import Malformed, read_varints
from isapca_host.decoder.places import Place, resume_frame
from isapca_host.storage.timeline import Clock


class Start(NamedTuple):
    """Starts of one `run` follow each other with no power cut between. `unix_ms` is the time of `slot`, or 0."""

    boot: int
    run: int
    period: float
    slots: int
    slot: int
    unix_ms: int


class Backlog:
    """From the board's answer to `backlog`. `place` is None if the last host did not say how far it had come."""

    def __init__(self, answer: dict[str, Any]) -> None:
        self.starts = [Start(*fields) for fields in answer["starts"]]
        self.place = Place() if answer["bookmark"] == [0] else None
        with suppress(Malformed):
            self.place = Place(*read_varints(bytes(answer["bookmark"]), len(Place._fields))[0])

    def frame(self) -> bytes:
        boots = [start.boot for start in self.starts]
        finished = boots[: boots.index(self.place.boot)] if self.place and self.place.boot in boots else []
        dated = {start.run for start in self.starts if start.unix_ms or start is self.starts[-1]}
        return resume_frame(self.place, finished, [start.boot for start in self.starts if start.run not in dated])

    def clocks(self, known: Mapping[int, Clock], now: float) -> list[Clock]:
        """For each start that is not `known`. One that nothing dates is taken to end where the next begins."""
        began = {start.boot: float(known[start.boot].unix(0)) for start in self.starts if start.boot in known}
        before = None
        for start in self.starts:
            if start.unix_ms:
                began.setdefault(start.boot, start.unix_ms / 1000 - start.slot * start.period)
            elif before and before.run == start.run != self.starts[-1].run and before.boot in began:
                began.setdefault(start.boot, began[before.boot] + before.slots * before.period)
            before = start
        for start in reversed(self.starts):
            now = began.setdefault(start.boot, now - start.slots * start.period)
        return [Clock(boot, 0, 0, offset, offset) for boot, offset in began.items() if boot not in known]
