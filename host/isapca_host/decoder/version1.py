"""Reads the blocks of wire version 1, which recordings of release 0.1.0 hold. docs/wire.md says how they differ."""

from functools import lru_cache
from math import sqrt

import numpy as np

from isapca_host.decoder import bounded
from isapca_host.decoder.frames import Malformed
from isapca_host.decoder.tokens import Take, Tokens, places, take_float
from isapca_host.items import Model

# Contexts.
PARTS, LOADING_GAP, OFFSET_GAP, DETAIL_GAP, CHANNEL_GAP, SAMPLE_GAP, RUN, ADRIFT = 3, 4, 6, 8, 10, 11, 12, 13
STEP, ERROR, UNIT, LOADING, LEVEL, OFFSET, DETAIL, ANCHOR, SHIFT = 17, 18, 19, 20, 21, 22, 23, 25, 26
BOUNDED_LOADING_GAP, BOUND = 7, 17
# The bits of the PARTS token.
REVISED, NEW_STEP, RESCALED, PATCHED, ABSENT = 1, 2, 4, 8, 16

# The wire's scores start from each block's own level. For people they run on from block to block, and fade this slowly.
_FADE = 0.9
_LARGEST = float(np.finfo(np.float32).max)


def _step(code: int) -> int:
    return (4 + (code & 3)) << (code >> 2)


def _level_step(code: int, rows: int) -> int:
    return _step(max(8, min(code - 2 * (rows - 1).bit_length(), 44)))


def _haar(rows: int) -> list[tuple[int, int, float, float]]:
    """The rotations `(a, b, cos, sin)` of an orthonormal Haar transform of any length, finest first."""
    turns, span = [], 1
    while span < rows:
        for a in range(0, rows - span, 2 * span):
            share = span / min(2 * span, rows - a)
            turns.append((a, a + span, sqrt(share), sqrt(1 - share)))
        span *= 2
    return turns


@lru_cache(maxsize=8)
def _waves(rows: int) -> np.ndarray:
    """The Haar basis, one wave in each column, coarsest first."""
    turns, basis = _haar(rows), np.eye(rows)
    for a, b, cos, sin in turns:
        basis[[a, b]] = cos * basis[a] + sin * basis[b], sin * basis[a] - cos * basis[b]
    return np.ascontiguousarray(basis[[b for _, b, _, _ in reversed(turns)]].T)


class ScoreReader:
    bounds = None

    def __init__(self, components: int, width: int) -> None:
        self._k, self._width = components, width
        self._codes = [0] * width
        self._units, self._base = np.ones(width), np.zeros(width)
        self._loadings = np.zeros((components, width))
        self._level = np.zeros(components)
        self._absent: list[int] = []
        self._step = self._error = self._shift = 0
        self._key = True

    def read(self, tokens: Tokens, rows: int, number: int) -> tuple[Model, np.ndarray, np.ndarray, float]:
        take = tokens.take
        k, width = self._k, self._width
        parts = take(PARTS)
        if parts & RESCALED:
            self._rescale(take)
        if parts & ABSENT:
            self._absent = list(places(take, CHANNEL_GAP, width))
        patches = []
        if parts & PATCHED:
            for at in places(take, SAMPLE_GAP, rows * width):
                run = take(RUN)
                patches.append((*divmod(at, rows), run or 1, np.nan if run else take_float(take)))
        if parts & REVISED:
            self._revise(take)
        if parts & NEW_STEP:
            self._step += take(STEP)
        if self._key or not 0 <= self._step < 160:
            raise Malformed("an impossible step")
        step = _level_step(self._step, rows) / 4096
        rise = np.array([take(LEVEL) * step for _ in range(k)])
        moved = rise.dot(self._loadings)
        for j in places(take, OFFSET_GAP, width, True):
            moved[j] += take(OFFSET) * step
        self._base += moved * self._units
        details, value, step = np.zeros((rows - 1) * k), 0, _step(self._step) / 4096
        for at in places(take, DETAIL_GAP, len(details), True):
            value = take(DETAIL + (abs(value) > 1))
            details[at] = value * step
        self._error += take(ERROR)
        if abs(self._error) > 255:
            raise Malformed("an impossible error")

        self._level = _FADE * self._level + rise
        scores = _waves(rows).dot(details.reshape(rows - 1, k)) + self._level
        weights = self._loadings * self._units
        mean = self._base - self._level.dot(weights)
        values = scores.dot(weights)
        values += mean
        values = (values.clip(-_LARGEST, _LARGEST) if self._vast else values).astype(np.float32)
        if self._absent:
            values[:, self._absent] = np.nan
        for j, row, run, reading in patches:
            values[row : row + run, j] = reading
        return Model(number, self._loadings, mean, self._units), scores, values, 2 ** (self._error / 4)

    def _rescale(self, take: Take) -> None:
        self._units, code = self._units.copy(), 0
        for j in places(take, CHANNEL_GAP, self._width):
            self._codes[j] = code = (code if self._key else self._codes[j]) + take(UNIT)
            if abs(code) > 520:
                raise Malformed("an impossible scale")
            self._units[j] = 2 ** (code / 4)
            if take(ADRIFT):
                self._base[j] = take(ANCHOR) * 2.0 ** ((code >> 2) - 1)
        self._key = False
        self._vast = self._units.max() > 1e6

    def _revise(self, take: Take) -> None:
        self._shift += take(SHIFT)
        if not 0 <= self._shift <= 14:
            raise Malformed("loadings that cannot be read")
        self._loadings = self._loadings.copy()  # earlier models keep theirs
        flat, step = self._loadings.reshape(-1), 2.0 ** (self._shift - 10)
        for at in places(take, LOADING_GAP, len(flat), True):
            flat[at] = loading = ((flat.item(at) / step + 0.5) // 1 + take(LOADING)) * step
            if abs(loading) > 16:
                raise Malformed("an impossible loading")


class BoundedReader(bounded.BoundedReader):
    """The model came with the key alone, and without a mean: that of the key's rows stands in."""

    _model: Model | None = None

    def read(self, tokens: Tokens, rows: int, number: int) -> tuple[Model, np.ndarray, np.ndarray, float]:
        if self._model is None:
            self._read_key(tokens.take)
        values = self._samples(tokens, rows)
        if self._model is None:
            present = np.isfinite(values)
            mean = values.sum(0, where=present) / np.maximum(present.sum(0), 1)
            self._model = Model(number, self._loadings, mean, self._units)
        return self._model, self._model.scores(values), values, self._error(self._units)

    def _read_key(self, take: Take) -> None:
        k, width = self._k, self._width
        codes, units = np.cumsum([(take(BOUND), take(UNIT)) for _ in range(width)], axis=0).T
        if abs(units).max() > 260:
            raise Malformed("an impossible scale")
        self._set_bounds(codes)
        loadings = [0] * (k * width)
        for at in places(take, BOUNDED_LOADING_GAP, len(loadings)):
            loadings[at] = take(LOADING)
        self._set_groups(loadings)
        self._loadings, self._units = np.reshape(loadings, (k, width)) / (2 * width**0.5), 2 ** (units / 2)
