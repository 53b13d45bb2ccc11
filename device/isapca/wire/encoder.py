"""Turns blocks and events into frames."""

import json
from math import ceil, log

from isapca import kernels
from isapca.wire import frames
from isapca.wire.writer import NUMBER, Writer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from isapca.model import Model
    from isapca.rows import Rows

STATES = (None, "commissioning", "watching", "alarm", "paused")
KEY_BLOCKS = 80  # a host that cannot ask recovers from a lost frame within this many blocks
SCHEMA_BLOCKS = 1024  # and can join within this many
EVIDENCE_BYTES = 1024
MAX_CHANNELS, MAX_ROWS, MAX_SAMPLES = 4096, 1024, 1 << 19  # of one block

CHANGES, SCORE = 2, 16  # contexts
RESIZED, GAPS, NEW_STATE = 1, 2, 4  # the bits of the CHANGES token


class Encoder:
    """Calls `send` with the bytes of each frame.

    `boot` must differ from one start to the next and be below 2**30. `period` is the seconds from slot to slot.
    `max_error` is None for scores alone, "auto", one bound, or one for each channel, in the sensors' units.
    """

    def __init__(
        self,
        send: "Callable[[Any], object]",
        board: str,
        boot: int,
        names: "Sequence[str]",
        units: "Sequence[str]",
        period: float,
        max_error: "float | Sequence[float] | str | None" = None,
    ) -> None:
        if len(names) > MAX_CHANNELS:
            raise ValueError("the wire carries %d channels at most, not %d" % (MAX_CHANNELS, len(names)))
        self._send = send
        self._writer = Writer()
        self._boot = boot
        self._names = names
        self._units = units
        self.about = {"board": board, "boot": boot, "period": period, "channels": len(names)}
        self.blocks = 0  # sent so far, and so the next one's number
        self._notes = 0  # likewise for events and evidence
        self._rows = 0
        self._slot = 0
        self._schema_due = self._key_due = 0
        self._model: Any = None
        self._coder: Any = None
        self.set_max_error(max_error)

    def set_max_error(self, max_error: "float | Sequence[float] | str | None") -> None:
        # Importing takes long enough to miss samples, so it must not wait for the first block.
        if max_error is None:
            from isapca.wire.scores import ScoreCoder

            self._new_coder: Any = ScoreCoder
        else:
            from isapca.wire.bounded import prepare

            self._new_coder = prepare(max_error, len(self._names))
        self.about["max_error"] = max_error
        self.let_go()

    def let_go(self) -> None:
        """Frees all that it keeps for the model. The next block makes it anew."""
        if self._model:
            self._model.scaler.listeners.pop("wire", None)
        self._model = self._coder = None
        self.restart()

    def restart(self) -> None:
        """Makes the next block decodable by a newcomer: the schema, then a key."""
        self._schema_due = self._key_due = self.blocks

    def schema(self) -> bytes:
        """The frame that a host needs before any block or event. It may be written at any time, any number of times."""
        body = bytearray((frames.SCHEMA, frames.VERSION))
        body += json.dumps(self.about, separators=(",", ":")).encode()
        last, poll = b"", kernels.current().poll
        for texts in (self._names, self._units if any(self._units) else ()):
            for text in texts:
                word, shared = text.encode(), 0
                while shared < min(len(word), len(last), 254) and word[shared] == last[shared]:
                    shared += 1
                body += bytes((255, shared)) + word[shared:]
                last = word
                poll()
        return frames.pack(bytes(body))

    def block(self, rows: "Rows", model: "Model", score: "float | None" = None, state: "str | None" = None) -> None:
        """Sends the rows that the model saw last, with the monitor's peak score and state."""
        if model is not self._model:
            self._model, self._coder = model, None  # frees the old one first
            self._coder = self._new_coder(self._writer, model)
            self._key_due = self.blocks
        self._begin(rows)
        if rows.gaps or rows.slot != self._slot or rows.count != self._count or state != self._state:
            self._changes(rows, state)
        else:
            self._writer.put(CHANGES, 0)
        if state:
            self._verdict(score)
        self._coder.encode(rows)
        self._send(frames.seal(self._writer.finish(), self._seed))
        self.blocks += 1
        self._rows += rows.count
        self._slot += rows.count

    def _begin(self, rows: "Rows") -> None:
        if rows.count > MAX_ROWS or rows.count * len(self._names) > MAX_SAMPLES:
            raise ValueError("the wire cannot carry a block of %d rows of %d" % (rows.count, len(self._names)))
        if self.blocks >= self._key_due or not 0 <= rows.slot - self._slot < 1 << 27 or self._coder.wants_key:
            self._begin_key(rows.slot)
        else:
            self._writer.begin(frames.DELTA | self.blocks & 127)
            self._seed = frames.seed_of(self._boot, self.blocks)

    def _begin_key(self, slot: int) -> None:
        self._introduce()
        coder = self._coder
        self._writer.restart()
        place = frames.varints(self._boot, self.blocks, self._rows, self._slot, slot)
        self._writer.begin(frames.KEY, place + frames.varints(self._model.n_components, coder.MODE))
        coder.restart()
        self._writer.poll()
        self._key_due, self._slot = self.blocks + KEY_BLOCKS, slot
        self._count = self._score = self._seed = 0
        self._state: str | None = None

    def _changes(self, rows: "Rows", state: "str | None") -> None:
        put, count, gaps = self._writer.put, rows.count, rows.gaps
        if rows.slot != self._slot:
            gaps = ((0, rows.slot - self._slot),) + tuple(gaps)
        put(CHANGES, (count != self._count) * RESIZED | (GAPS if gaps else 0) | (state != self._state) * NEW_STATE)
        if count != self._count:
            self._count = count
            put(NUMBER, count)
        if gaps:
            put(NUMBER, len(gaps))
            for row, missed in gaps:
                put(NUMBER, row)
                put(NUMBER, missed & 0xFFFFF)
                put(NUMBER, missed >> 20)
                self._slot += missed
        if state != self._state:
            self._state = state
            put(NUMBER, STATES.index(state))

    def _verdict(self, score: "float | None") -> None:
        # Rounding up keeps a score on its side of 1.
        code = ceil(8 * log(min(score, 1e9), 2)) + 32 if score and score > 0.0625 else 0
        self._writer.put(SCORE, code - self._score)
        self._score = code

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
        self._send(frames.pack(frames.varints(kind, self._boot, self._notes) + payload))
        self._notes += 1
        kernels.current().poll()
