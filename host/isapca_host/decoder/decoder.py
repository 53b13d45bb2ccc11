"""Turns a board's bytes into items, and accounts for whatever did not arrive."""

import json
import math
from collections import deque
from typing import Any

import numpy as np

from isapca.wire import frames
from isapca.wire.encoder import MAX_CHANNELS
from isapca_host.decoder.blocks import BlockReader
from isapca_host.decoder.frames import Malformed, Splitter, read_varints, unstuff
from isapca_host.decoder.places import RESUME, Place, Places
from isapca_host.errors import UserError
from isapca_host.items import Block, Event, Evidence, Gap, Health, Item, Model, Schema

HELD_NOTES = 1024  # events and evidence that may wait for their schema


class Decoder:
    """Feed it bytes in pieces of any size. Text, damaged frames and repeated frames yield nothing.

    While `needs_restart` is true no block can be decoded: ask the board to restart its stream, or to send again from
    block number `blocks`, or wait for its next key. A Schema is yielded when it is new, and a Model before the first
    block that uses it. `place` is how far the items have come, for a board to hand to the next stream, and `places`
    has that for each item of the last `feed`.
    """

    def __init__(self) -> None:
        self.health = Health()
        self.schema: Schema | None = None
        self.needs_restart = True
        self.lost_notes = 0  # frames of events and evidence that did not come, or cannot be read
        self.rows_before = 0  # that the board had sent before the first key here
        self._splitter = Splitter()
        self._held: deque[bytes] = deque(maxlen=HELD_NOTES)
        self._model: Model | None = None
        self._version = frames.VERSION
        self.places: list[Place | None] = []
        self._places = Places()
        self._told: deque[tuple[Any, ...]] = deque(maxlen=HELD_NOTES)
        self._forget()

    @property
    def place(self) -> Place | None:
        return self._places.latest

    def _forget(self) -> None:
        self.blocks = 0  # the number expected next
        self._notes: int | None = None  # likewise for events and evidence
        self._owed: int | None = None  # the first slot that no stream has been given, where that is known
        self._rows = self._slot = 0  # rows that the board sent before that block, and the slot after the last of them
        self._nearby = 0  # the latest block seen, decodable or not: a delta carries only the low bits of its number
        self._reader: BlockReader | None = None
        self._joined = False
        self._blocks_spliced = self._notes_spliced = False

    def splice(self) -> None:
        """The next bytes are from another recording. What is missing before them is "absent", not lost on the link."""
        self._blocks_spliced = self._notes_spliced = True

    def feed(self, data: bytes) -> list[Item]:
        self.health.bytes += len(data)
        items: list[Item] = []
        self.places = []
        for piece in self._splitter.feed(data):
            before = self.place
            try:
                self._piece(piece, items)
            except Malformed:
                self.needs_restart = True
            if more := len(items) - len(self.places):
                self.places += [before] * (more - 1) + [self.place]
        return items

    def close(self) -> list[Item]:
        """At the end of a stream: a gap, if blocks were lost that no later key has counted."""
        return [self._gap(self._slot, None, "lost")] if self._joined and self.needs_restart else []

    def _piece(self, piece: bytes, items: list[Item]) -> None:
        frame = unstuff(piece)
        if frame and frame[0] < frames.DELTA and frames.intact(frame):
            self._frame(frame[:-4], items)
        elif not self._delta(frame, items):
            # No delimiter opens a delta, so text may be stuck to its front.
            start = 0
            for _ in range(8):
                start = piece.find(frames.DELTA | self.blocks & 127, start + 1)
                if start < 0:
                    break
                if self._delta(unstuff(piece[start - 1 :]), items):
                    return
            if len(frame) > 4 and frame[0] >= frames.DELTA:
                self.needs_restart = True

    def _frame(self, body: bytes, items: list[Item]) -> None:
        kind, payload = body[0], body[1:]
        if kind == frames.SCHEMA:
            schema, self._version = _schema(payload), payload[0]
            self._introduce(schema, items)
        elif kind == RESUME:
            self._places.resume(_json(payload))
        elif kind in (frames.KEY, frames.EVENT, frames.EVIDENCE):
            (boot, number), payload = read_varints(payload, 2)
            if self.schema is None or boot != self.schema.boot:
                self.needs_restart = True
                if kind != frames.KEY:
                    self._held.append(body)
            elif kind == frames.KEY:
                self._key(self.schema, number, payload, items)
            elif self._is_new_note(number):
                try:
                    self._note(self.schema, kind, payload, items)
                except Malformed:
                    self.lost_notes += 1

    def _introduce(self, schema: Schema, items: list[Item]) -> None:
        old = self.schema
        if schema == old:
            return
        if old is None or (old.board, old.boot, old.names) != (schema.board, schema.boot, schema.names):
            self._begin(old, schema, items)
        else:
            self.schema = schema
            items.append(schema)
        held, self._held = self._held, deque(maxlen=HELD_NOTES)
        for body in held:
            self._frame(body, items)

    def _begin(self, old: Schema | None, schema: Schema, items: list[Item]) -> None:
        """Another start of the board, which this or an earlier stream may have had a part of."""
        known = None if old and old.boot == schema.boot else self._places.of(schema.boot)
        whole = self._places.resumed or (self._joined and old and old.board == schema.board)
        if self._joined and not known:
            items.append(self._gap(self._slot, None, "restart"))
        unmarked = not (self._joined or known or self.health.rows) and self._places.restarted
        self._forget()
        self.needs_restart, self.schema = True, schema
        items.append(schema)
        if known or whole:
            _, self._owed, self._notes = known or Place()
        if unmarked:
            items.append(self._gap(0, None, "restart"))

    def _note(self, schema: Schema, kind: int, payload: bytes, items: list[Item]) -> None:
        """The board sends a note again, with its start named, if it cannot be sure that the first one arrived."""
        note = (_event if kind == frames.EVENT else _evidence)(schema, payload)
        what = (
            (note.kind, note.slot, note.details.get("channels")) if isinstance(note, Event) else (int(note.slots[0]),)
        )
        again = kind == frames.EVIDENCE or "boot" in _json(payload)
        if not (again and (note.boot, *what) in self._told):
            items.append(note)
        if kind == frames.EVIDENCE or what[0] != "missed":  # those would crowd the others out, and never come twice
            self._told.append((note.boot, *what))
        if self._owed is not None:
            self._places.reach(Place(schema.boot, self._owed, self._notes or 0))

    def _is_new_note(self, number: int) -> bool:
        expected = number if self._notes is None else self._notes
        if number >= expected:
            lost = 0 if self._notes_spliced else number - expected
            self.health.lost_frames += lost
            self.lost_notes += lost
            self._notes, self._notes_spliced = number + 1, False
        return number >= expected

    def _key(self, schema: Schema, number: int, payload: bytes, items: list[Item]) -> None:
        (rows, slot, first, components, mode), payload = read_varints(payload, 5)
        self._nearby = number
        if number < self.blocks:
            return
        # What the board sent before a listener joined is not a loss.
        if self._owed is not None and slot > self._owed:
            chained = self._joined and self._slot == self._owed
            lost = rows - self._rows if chained else slot - self._owed
            absent = self._joined and self._blocks_spliced and not self._places.resumes_at(schema.boot, self._owed)
            if not absent:
                self.health.lost_frames += number - self.blocks if chained else 0
                self.health.lost_rows += lost
            items.append(self._gap(self._owed, lost, "absent" if absent else "lost"))
        self.rows_before = self.rows_before if self._joined else rows
        self.blocks, self._rows, self._slot, self._joined = number, rows, slot, True
        self._reader = None
        self._block(BlockReader(schema, components, mode, first, self._version), payload, items)

    def _delta(self, frame: bytes, items: list[Item]) -> bool:
        """Says whether `frame` is a delta of this stream, and decodes it if it is the next one."""
        if not frame or frame[0] < frames.DELTA or self.schema is None:
            return False
        for near in (self.blocks, self._nearby):
            number = near + (frame[0] - near + 64) % 128 - 64
            if frames.intact(frame, frames.seed_of(self.schema.boot, number)):
                self._nearby = number
                if number == self.blocks and self._reader:
                    self._block(self._reader, frame[1:-4], items)
                elif number >= self.blocks:
                    self.needs_restart = True
                return True
        return False

    def _block(self, reader: BlockReader, payload: bytes, items: list[Item]) -> None:
        self._reader = None  # a reader that fails part of the way through is never used again
        block = reader.read(payload, self.blocks)
        self._reader, self.needs_restart, self._blocks_spliced = reader, False, False
        count, end = len(block.slots), int(block.slots[-1]) + 1
        if end > (self._owed or 0):  # else it was needed only to decode those after it
            self._give(block, items)
            self._owed = end
            self._places.reach(Place(block.schema.boot, end, self._notes or 0))
        self.blocks += 1
        self._rows += count
        self._slot = end

    def _give(self, block: Block, items: list[Item]) -> None:
        if block.schema.boot in self._places.undated:
            self._places.undated.remove(block.schema.boot)
            items.append(Event("undated", int(block.slots[0]), float(block.times[0]), boot=block.schema.boot))
        if int(block.slots[-1]) + 1 - self._slot > len(block.slots):
            before = np.concatenate(([self._slot], block.slots[:-1] + 1))
            for row in np.flatnonzero(block.slots > before):
                items.append(self._gap(int(before[row]), int(block.slots[row] - before[row]), "missed"))
        if block.model is not self._model:
            self._model = block.model
            items.append(block.model)
        items.append(block)
        self.health.rows += len(block.slots)

    def _gap(self, slot: int, rows: int | None, cause: str) -> Gap:
        assert self.schema
        return Gap(slot, slot * self.schema.period, rows, cause)


def _whole(digits: str) -> int:
    if abs(number := int(digits)) >> 127:
        raise ValueError("no board has a number this large")
    return number


def _json(payload: bytes) -> dict[str, Any]:
    try:
        found = json.loads(payload, parse_int=_whole)
    except (ValueError, RecursionError) as error:
        raise Malformed("not JSON") from error
    if not isinstance(found, dict):
        raise Malformed("not a JSON object")
    return found


def _schema(payload: bytes) -> Schema:
    if payload and payload[0] > frames.VERSION:
        raise UserError(
            f"this stream is in wire version {payload[0]}, and this reads up to {frames.VERSION}: update isapca"
        )
    head, *entries = payload[1:].split(b"\xff", 2 * MAX_CHANNELS + 1)
    match _json(head):
        case {"board": str(board), "boot": int(boot), "period": int() | float() as period, "channels": int(d)} as about:
            if (
                payload[0]
                and 0 < d <= MAX_CHANNELS
                and len(entries) in (d, 2 * d)
                and all(entries)
                and 1e-300 < period < 1e12
            ):
                texts, word = [], b""
                for entry in entries:
                    word = word[: entry[0]] + entry[1:]
                    texts.append(word.decode(errors="replace"))
                speed = about.get("speed")
                speed = (speed or math.inf) if isinstance(speed, int | float) and 0 <= speed < 1e300 else 1.0
                more = _max_error(about.get("max_error"), d), str(about.get("id", "")), speed
                return Schema(board, boot, texts[:d], texts[d:] or [""] * d, period, *more)
    raise Malformed("not a schema")


def _max_error(setting: Any, width: int) -> Any:
    bounds = setting if isinstance(setting, list) and len(setting) == width else [setting]
    if not all(bound in (None, "auto") or (isinstance(bound, int | float) and 0 <= bound < 1e31) for bound in bounds):
        raise Malformed("an impossible max_error")
    return setting


def _event(schema: Schema, payload: bytes) -> Event:
    match _json(payload):
        case {"kind": str(kind), "slot": int(slot), **details} if abs(slot) < 2**56:
            boot = details.pop("boot", schema.boot)
            if isinstance(boot, int):
                return Event(kind, slot, slot * schema.period, details, boot != schema.boot, boot)
    raise Malformed("not an event")


def _evidence(schema: Schema, payload: bytes) -> Evidence:
    (boot, count, first), payload = read_varints(payload, 3)
    later, payload = read_varints(payload, count - 1)
    shape = count, len(schema.names)
    if not count or len(payload) != 4 * math.prod(shape):
        raise Malformed("evidence of the wrong size")
    slots = first + np.array([0, *later])
    return Evidence(
        slots, slots * schema.period, np.frombuffer(payload, "<f4").reshape(shape), boot != schema.boot, boot
    )
