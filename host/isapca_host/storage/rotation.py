"""A recording in numbered parts, each of which decodes alone."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from isapca.wire import frames
from isapca_host.decoder import Decoder
from isapca_host.decoder.frames import MAX_FRAME, unstuff
from isapca_host.items import Block, Gap
from isapca_host.storage import files
from isapca_host.storage.recording import Recorder
from isapca_host.storage.timeline import Clock, Timeline


@dataclass(frozen=True)
class Rotation:
    """A part ends soon after it reaches either limit."""

    bytes: float = math.inf
    seconds: float = math.inf


def part_name(path: Path, number: int) -> Path:
    return files.tagged(path, f"{number:05}")


class RotatingRecorder:
    """A part starts with the clocks, the schema and a key block, so every row is in exactly one part.

    `ask_for_key` is called when a part is due to end, so that it need not wait for the board's next regular key.
    """

    def __init__(self, path: Path, rotation: Rotation, ask_for_key: Callable[[], object], force: bool = False) -> None:
        self._base, self._rotation, self._ask_for_key, self._force = path, rotation, ask_for_key, force
        self._decoder = Decoder()  # Only decoding tells a new key from one that was sent again.
        self._schema = self._unfinished = b""
        self._timeline = Timeline()
        self._number = 0
        self._asked = self._has_rows = False
        self._open()

    @property
    def path(self) -> Path:
        return self._part.path

    def clock(self, clock: Clock) -> None:
        self._timeline.add(clock)
        self._part.clock(clock)

    def write(self, wire: bytes) -> None:
        *pieces, self._unfinished = (self._unfinished + wire).split(b"\0")
        for piece in pieces:
            self._frame(piece)
        if len(self._unfinished) > MAX_FRAME:
            self._part.write(self._unfinished)
            self._unfinished = b""
        if self._due() and not self._asked:
            self._asked = True
            self._ask_for_key()

    def close(self) -> None:
        self._part.close()

    def _frame(self, piece: bytes) -> None:
        frame, packed = unstuff(piece), piece + b"\0"
        kind = frame[0] if frames.intact(frame) else None
        decoded = {type(item) for item in self._decoder.feed(packed)}
        if kind == frames.SCHEMA:
            self._schema = packed
        elif kind == frames.KEY and Block in decoded and self._due():
            self._asked = False
            # It takes the blocks on both sides of a gap to count it, so they stay in one part.
            if Gap not in decoded:
                self._part.close()
                self._open()
        self._has_rows |= Block in decoded
        self._part.write(packed)

    def _due(self) -> bool:
        age = time.time() - self._opened
        return self._has_rows and (self._part.size >= self._rotation.bytes or age >= self._rotation.seconds)

    def _open(self) -> None:
        self._number += 1
        # A file in the way is refused at the start, but must not end a recording that has run for days.
        while self._number > 1 and not self._force and part_name(self._base, self._number).exists():
            self._number += 1
        self._part = Recorder(part_name(self._base, self._number), self._force)
        self._opened, self._asked, self._has_rows = time.time(), False, False
        for clock in self._timeline.clocks.values():
            self._part.clock(clock)
        self._part.write(self._schema)
