"""How far streams have come in each start of a board, so that the next one gives every row once or counts it."""

import json
from typing import Any, NamedTuple

from isapca.wire import frames
from isapca_host.decoder.frames import Malformed

RESUME = 6  # the kind of a frame that a host puts into the stream
KEPT_BOOTS = 64
EVERYTHING = 2**56


class Place(NamedTuple):
    """The first slot and the first note of start `boot` that are still to be given. No start has the number 0."""

    boot: int = 0
    slot: int = 0
    notes: int = 0


def resume_frame(place: Place | None, finished: list[int], undated: list[int]) -> bytes:
    """Earlier streams came as far as `place`, if they said so, and are done with the starts in `finished`."""
    fields = {"place": place, "finished": finished, "undated": undated}
    return frames.pack(bytes([RESUME]) + json.dumps(fields, separators=(",", ":")).encode())


class Places:
    """With `resumed`, all rows that no stream has had are owed to this one. `restarted` says that one had some."""

    def __init__(self) -> None:
        self.latest: Place | None = None
        self.resumed = self.restarted = False
        self.undated: set[int] = set()
        self._own: dict[int, Place] = {}
        self._others: dict[int, Place] = {}

    def of(self, boot: int) -> Place | None:
        return self._own.get(boot) or self._others.get(boot)

    def resumes_at(self, boot: int, slot: int) -> bool:
        """Whether the stream before the latest got no further than this."""
        return boot in self._others and self._others[boot].slot <= slot

    def reach(self, place: Place) -> None:
        self.latest = self._own[place.boot] = place
        if len(self._own) > KEPT_BOOTS:
            del self._own[next(iter(self._own))]

    def resume(self, fields: dict[str, Any]) -> None:
        match fields:
            case {"place": None | [_, _, _] as numbers, "finished": [*finished], "undated": [*undated]} if all(
                type(number) is int and 0 <= number < EVERYTHING for number in [*(numbers or ()), *finished, *undated]
            ):
                place = Place(*numbers) if numbers else None
            case _:
                raise Malformed("not a place")
        self._others = {boot: Place(boot, EVERYTHING, EVERYTHING) for boot in finished}
        self.resumed, self.restarted = place is not None, bool(place and place.boot)
        if place:
            self._others[place.boot] = place
        self.latest = self.latest or place
        self.undated = set(undated) - set(self._own)
