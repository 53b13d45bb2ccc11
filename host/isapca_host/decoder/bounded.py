"""Rebuilds rows whose every sample is within a bound, with the board's own predictor."""

from typing import Any

import numpy as np

from isapca.wire import bounded as wire
from isapca.wire.bounded_loops import FIELDS, GRID, LEVEL, SCORE_ZERO, ZERO
from isapca_host.decoder import jit
from isapca_host.decoder.bounded_loops import read_block
from isapca_host.decoder.frames import Malformed
from isapca_host.decoder.published import Published
from isapca_host.decoder.tokens import Tokens
from isapca_host.items import Model

_WHOLE = 2**24  # float32 holds every whole number up to this


def _kept(bounds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The bounds that hold against the readings as they were before a board rounded them to float32.

    A bound of 0 promises the float32 itself, but not once a counter has outgrown it.
    """
    largest = np.fmax.reduce(abs(values), initial=0)
    rounding = np.ldexp(1.0, np.frexp(largest)[1] - 25)
    return np.where((largest > _WHOLE) | (bounds * largest > 0), np.maximum(bounds, rounding), bounds)


class BoundedReader:
    """No scores travel in this mode. They are the decoded rows' on the published model."""

    def __init__(self, components: int, width: int) -> None:
        self._k, self._width = components, width
        self._state = np.zeros(FIELDS * width, int)
        self._published = Published(components, width)

    def read(self, tokens: Tokens, rows: int, number: int) -> tuple[Model, np.ndarray, np.ndarray, float]:
        take, published = tokens.take, self._published
        if published.key:
            self._set_bounds(np.cumsum([take(wire.BOUND) for _ in range(self._width)]))
        if published.read(take, number):
            self._set_groups(published.loadings.ravel().tolist())
            self._usual_error = self._error(published.units)
        values = self._samples(tokens, rows)
        return published.model, published.scores(values), values, self._usual_error

    def _set_bounds(self, codes: np.ndarray) -> None:
        if codes.min() < 0 or codes.max() > 0xFFFF:
            raise Malformed("an impossible bound")
        levels, exponents = np.where(codes, 256 + codes % 256, 1), np.where(codes, codes // 256 - 135, 0)
        self._levels, self._exponents = levels, exponents - 1  # a state counts its grid from 1
        self._bounds = np.ldexp(levels * (codes > 0), exponents)

    def _set_groups(self, loadings: list[int]) -> None:
        self._groups = np.array(wire.groups_of(loadings, self._k, self._width, self._width), int)

    def _error(self, units: np.ndarray) -> float:
        """Errors spread evenly up to each bound would give this. A channel that moves less than its bound errs less."""
        return float(np.sqrt(np.mean(np.minimum(self._bounds / units, 3**0.5) ** 2) / 3))

    def _samples(self, tokens: Tokens, rows: int) -> np.ndarray:
        read = jit.reader() or _read_plainly
        levels, words = read(tokens, self._state, self._levels, self._groups, self._k, rows)
        values = np.ldexp(levels.T - float(ZERO), self._exponents + self._state[GRID::FIELDS], order="C")
        self.bounds = self._bounds
        if (irregular := levels.T < LEVEL).any():
            with np.errstate(invalid="ignore"):
                values[irregular] = np.array(words, np.uint32).T[irregular].view(np.float32)
            self.bounds = _kept(self._bounds, values)
        return values


def _read_plainly(
    tokens: Tokens, state: np.ndarray, levels: np.ndarray, groups: np.ndarray, k: int, rows: int
) -> tuple[np.ndarray, Any]:
    """Python is much quicker with lists than with arrays."""
    columns, words = ([[LEVEL] * rows for _ in levels] for _ in range(2))
    listed = state.tolist()
    read_block(tokens, listed, levels.tolist(), groups.tolist(), [SCORE_ZERO] * (k * rows), [0], columns, words)
    if max(map(abs, listed)) >> 62:
        raise Malformed("an impossible level")
    state[:] = listed
    return np.array(columns, float), words
