"""Turns blocks and events into frames."""

import json
import struct
from array import array

from isapca.wire import frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from isapca.rows import Rows

STATES = (None, "commissioning", "watching", "alarm", "paused")
KEY_BLOCKS = 64  # a host that cannot ask recovers from a lost frame within this many blocks
SCHEMA_BLOCKS = 1024  # and can join within this many
EVIDENCE_BYTES = 1024


class Encoder:
    """Calls `send` with the bytes of each frame.

    `boot` must differ from one start to the next and be below 2**30. `period` is the seconds from slot to slot.
    `max_error` is None for scores alone, "auto", one bound, or one for each channel, in the sensors' units.
    """

    def __init__(
        self,
        send: "Callable[[bytes], object]",
        board: str,
        boot: int,
        names: "Sequence[str]",
        units: "Sequence[str]",
        period: float,
        max_error: "float | Sequence[float] | str | None" = None,
    ) -> None:
        self._send = send
        self._boot = boot
        self._names = names
        self._units = units
        self._about = {"board": board, "boot": boot, "period": period, "channels": len(names)}
        self.blocks = 0  # sent so far, and so the next one's number
        self.notes = 0  # likewise for events and evidence
        self._rows = 0
        self._slot = 0
        self._schema_due = self._key_due = 0
        self.set_max_error(max_error)

    def set_max_error(self, max_error: "float | Sequence[float] | str | None") -> None:
        self._about["max_error"] = max_error
        self.restart()

    def restart(self) -> None:
        """Makes the next block decodable by a newcomer: the schema, then a key."""
        self._schema_due = self._key_due = self.blocks

    def key(self) -> None:
        """Makes the next block decodable by a host that has the schema and has lost frames."""
        self._key_due = self.blocks

    def schema(self) -> bytes:
        """The frame that a host needs before any block or event. It may be written at any time, any number of times."""
        body = bytearray((frames.SCHEMA, frames.VERSION))
        body += json.dumps(self._about, separators=(",", ":")).encode()
        last = b""
        for texts in (self._names, self._units if any(self._units) else ()):
            for text in texts:
                word, shared = text.encode(), 0
                while shared < min(len(word), len(last), 254) and word[shared] == last[shared]:
                    shared += 1
                body += bytes((255, shared)) + word[shared:]
                last = word
        return frames.pack(bytes(body))

    def block(self, rows: "Rows", pca: "Any", score: "float | None" = None, state: "str | None" = None) -> None:
        """Sends the rows that `pca` has just seen, with the monitor's peak score and state."""
        self._introduce()
        slots = [rows.slot_of(row) for row in range(rows.count)]
        floats = array("f", list(pca.mean_) + list(pca.scale_) + [x for row in pca.components_ for x in row])
        payload = frames.varints(rows.count, len(pca.components_), STATES.index(state), *slots)
        payload += struct.pack("<f", score or 0) + bytes(floats) + bytes(rows.values[: rows.count * len(self._names)])
        if self.blocks >= self._key_due:
            self._key_due = self.blocks + KEY_BLOCKS
            head = frames.varints(frames.KEY, self._boot, self.blocks, self._rows, self._slot)
            self._send(frames.pack(head + payload))
        else:
            head = bytes((frames.DELTA | self.blocks & 127,))
            self._send(frames.pack(head + payload, frames.seed_of(self._boot, self.blocks)))
        self.blocks += 1
        self._rows += rows.count
        self._slot = rows.slot_of(rows.count - 1) + 1

    def event(self, event: dict) -> None:
        """`event` has "kind" and "slot", and "boot" if it is from an earlier start."""
        self._note(frames.EVENT, json.dumps(event, separators=(",", ":")).encode())

    def evidence(self, rows: "Rows", boot: "int | None" = None) -> None:
        """Sends exact readings, a few rows to a frame."""
        width = len(self._names)
        most = max(1, EVIDENCE_BYTES // (4 * width))
        for first in range(0, rows.count, most):
            end = min(first + most, rows.count)
            slot = rows.slot_of(first)
            head = frames.varints(self._boot if boot is None else boot, end - first, slot)
            later = frames.varints(*[rows.slot_of(row) - slot for row in range(first + 1, end)])
            self._note(frames.EVIDENCE, head + later + bytes(rows.values[first * width : end * width]))

    def _introduce(self) -> None:
        if self.blocks >= self._schema_due:
            self._schema_due = self.blocks + SCHEMA_BLOCKS
            self._send(self.schema())

    def _note(self, kind: int, payload: bytes) -> None:
        self._introduce()
        self._send(frames.pack(frames.varints(kind, self._boot, self.notes) + payload))
        self.notes += 1
