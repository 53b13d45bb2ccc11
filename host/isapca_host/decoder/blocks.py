"""Reads what the blocks of both modes share: their size, their slots and the monitor's verdict."""

from typing import Any

import numpy as np

from isapca.wire.encoder import CHANGES, GAPS, MAX_ROWS, MAX_SAMPLES, NEW_STATE, RESIZED, SCORE, STATES
from isapca.wire.writer import CONTEXTS, EVEN_ODDS, NUMBER
from isapca_host.decoder import version1
from isapca_host.decoder.bounded import BoundedReader
from isapca_host.decoder.frames import Malformed
from isapca_host.decoder.scores import ScoreReader
from isapca_host.decoder.tokens import Tokens
from isapca_host.items import Block, Schema

MAX_COMPONENTS = 512
_READERS: dict[int, Any] = {1: (version1.ScoreReader, version1.BoundedReader), 2: (ScoreReader, BoundedReader)}


class BlockReader:
    """Reads a key's payload and then those of the deltas that follow it. `slot` is that of the key's first row."""

    def __init__(self, schema: Schema, components: int, mode: int, slot: int, version: int) -> None:
        self._schema, self._slot, self._width = schema, slot, len(schema.names)
        if mode > 1 or not 0 < components <= min(self._width, MAX_COMPONENTS):
            raise Malformed("a key of an impossible shape")
        self._mode = _READERS[version][mode](components, self._width)
        self._odds = [EVEN_ODDS] * (8 * CONTEXTS)
        self._count = self._state = self._score = 0

    def read(self, payload: bytes, number: int) -> Block:
        try:
            return self._read(Tokens(payload, self._odds), number)
        except IndexError:
            raise Malformed("a block is cut short") from None

    def _read(self, tokens: Tokens, number: int) -> Block:
        take = tokens.take
        changes = take(CHANGES)
        if changes & RESIZED:
            self._count = take(NUMBER)
        count = self._count
        if not 0 < count <= min(MAX_ROWS, MAX_SAMPLES // self._width):
            raise Malformed("a block of an impossible size")
        slots = np.arange(self._slot, self._slot + count)
        if changes & GAPS:
            gaps = take(NUMBER)
            if gaps > count + 1:
                raise Malformed("more gaps than rows")
            for _ in range(gaps):
                row = take(NUMBER)
                slots[row:] += take(NUMBER) + (take(NUMBER) << 20)
        self._slot = int(slots[-1]) + 1
        if changes & NEW_STATE:
            self._state = take(NUMBER)
        score = None
        if self._state:
            self._score += take(SCORE)
            if self._state >= len(STATES) or not 0 <= self._score < 512:
                raise Malformed("an impossible verdict")
            score = 2 ** ((self._score - 32.5) / 8) if self._score else 0.0
        if self._slot >> 56:
            raise Malformed("an impossible slot")
        model, scores, values, error = self._mode.read(tokens, count, number)
        times = slots * self._schema.period
        return Block(
            self._schema, model, slots, times, scores, values, error, score, STATES[self._state], self._mode.bounds
        )
