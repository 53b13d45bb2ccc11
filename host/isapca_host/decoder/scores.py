"""Rebuilds rows from scores."""

from functools import lru_cache

import numpy as np

from isapca.wire import scores as wire
from isapca.wire.score_loops import DETAIL, DETAIL_GAP, LEVEL, LOADING, LOADING_GAP, OFFSET, OFFSET_GAP
from isapca_host.decoder.frames import Malformed
from isapca_host.decoder.tokens import Take, places, take_float
from isapca_host.items import Model

# The wire's scores start from each block's own level. For people they run on from block to block, and fade this slowly.
_FADE = 0.9
_LARGEST = float(np.finfo(np.float32).max)


@lru_cache(maxsize=8)
def _waves(rows: int) -> np.ndarray:
    """The Haar basis, one wave in each column, coarsest first."""
    turns, basis = wire.haar(rows), np.eye(rows)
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

    def read(self, take: Take, rows: int, number: int) -> tuple[Model, np.ndarray, np.ndarray, float]:
        k, width = self._k, self._width
        parts = take(wire.PARTS)
        if parts & wire.RESCALED:
            self._rescale(take)
        if parts & wire.ABSENT:
            self._absent = list(places(take, wire.CHANNEL_GAP, width))
        patches = []
        if parts & wire.PATCHED:
            for at in places(take, wire.SAMPLE_GAP, rows * width):
                run = take(wire.RUN)
                patches.append((*divmod(at, rows), run or 1, np.nan if run else take_float(take)))
        if parts & wire.REVISED:
            self._revise(take)
        if parts & wire.NEW_STEP:
            self._step += take(wire.STEP)
        if self._key or not 0 <= self._step < 160:
            raise Malformed("an impossible step")
        step = wire.level_step(self._step, rows) / 4096
        rise = np.array([take(LEVEL) * step for _ in range(k)])
        moved = rise.dot(self._loadings)
        for j in places(take, OFFSET_GAP, width, True):
            moved[j] += take(OFFSET) * step
        self._base += moved * self._units
        details, value, step = np.zeros((rows - 1) * k), 0, wire.step_of(self._step) / 4096
        for at in places(take, DETAIL_GAP, len(details), True):
            value = take(DETAIL + (abs(value) > 1))
            details[at] = value * step
        self._error += take(wire.ERROR)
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
        for j in places(take, wire.CHANNEL_GAP, self._width):
            self._codes[j] = code = (code if self._key else self._codes[j]) + take(wire.UNIT)
            if abs(code) > 520:
                raise Malformed("an impossible scale")
            self._units[j] = 2 ** (code / 4)
            if take(wire.ADRIFT):
                self._base[j] = take(wire.ANCHOR) * 2.0 ** ((code >> 2) - 1)
        self._key = False
        self._vast = self._units.max() > 1e6

    def _revise(self, take: Take) -> None:
        self._shift += take(wire.SHIFT)
        if not 0 <= self._shift <= 14:
            raise Malformed("loadings that cannot be read")
        self._loadings = self._loadings.copy()  # earlier models keep theirs
        flat, step = self._loadings.reshape(-1), 2.0 ** (self._shift - 10)
        for at in places(take, LOADING_GAP, len(flat), True):
            flat[at] = loading = ((flat.item(at) / step + 0.5) // 1 + take(LOADING)) * step
            if abs(loading) > 16:
                raise Malformed("an impossible loading")
