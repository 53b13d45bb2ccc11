"""Rebuilds rows whose every sample is within a bound, with the board's own predictor."""

import numpy as np

from isapca.wire import bounded as wire
from isapca.wire import bounded_loops as loops
from isapca.wire.bounded_loops import ABSENT, CODED, EXACT, FIELDS, GRID, LAST, LEVEL, MODE_BEFORE, STILL, ZERO
from isapca_host.decoder.frames import Malformed
from isapca_host.decoder.published import Published
from isapca_host.decoder.tokens import Take, take_float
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
        self._state = [0] * (FIELDS * width)
        self._published = Published(components, width)

    def read(self, take: Take, rows: int, number: int) -> tuple[Model, np.ndarray, np.ndarray, float]:
        published = self._published
        if published.key:
            self._set_bounds(np.cumsum([take(wire.BOUND) for _ in range(self._width)]))
        if published.read(take, number):
            self._set_groups(published.loadings.ravel().tolist())
            self._usual_error = self._error(published.units)
        values = self._samples(take, rows)
        return published.model, published.scores(values), values, self._usual_error

    def _set_bounds(self, codes: np.ndarray) -> None:
        if codes.min() < 0 or codes.max() > 0xFFFF:
            raise Malformed("an impossible bound")
        levels, exponents = np.where(codes, 256 + codes % 256, 1), np.where(codes, codes // 256 - 135, 0)
        self._levels, self._exponents = levels.tolist(), exponents - 1  # a state counts its grid from 1
        self._bounds = np.ldexp(levels * (codes > 0), exponents)

    def _set_groups(self, loadings: list[int]) -> None:
        self._groups = wire.groups_of(loadings, self._k, self._width, self._width)

    def _error(self, units: np.ndarray) -> float:
        """Errors spread evenly up to each bound would give this. A channel that moves less than its bound errs less."""
        return float(np.sqrt(np.mean(np.minimum(self._bounds / units, 3**0.5) ** 2) / 3))

    def _samples(self, take: Take, rows: int) -> np.ndarray:
        shared = [loops.SCORE_ZERO] * (self._k * rows)
        exceptions: list[tuple[int, int, float]] = []
        columns = [self._column(take, j, rows, shared, exceptions) for j in range(self._width)]
        values = np.ldexp(np.array(columns, float).T - ZERO, self._exponents + self._state[GRID::FIELDS], order="C")
        for row, j, reading in exceptions:
            values[row, j] = reading
        self.bounds = _kept(self._bounds, values) if exceptions else self._bounds
        return values

    def _column(
        self, take: Take, j: int, rows: int, shared: list[int], exceptions: list[tuple[int, int, float]]
    ) -> list[int]:
        state, own = self._state, j * FIELDS
        mode = state[own + MODE_BEFORE]
        state[own + MODE_BEFORE] = mode = mode + take(loops.MODE + min(mode, CODED))
        if mode == STILL and state[own + GRID]:
            loops.settle(state, own, state[own + LAST], state[own + GRID] - 1)
            return [state[own + LAST]] * rows
        column = [LEVEL] * rows
        if mode == ABSENT:
            exceptions += [(row, j, np.nan) for row in range(rows)]
            return column
        grid, irregular = divmod(mode - CODED, 2)
        if grid < 0 or not self._levels[j] >> grid:
            raise Malformed("an impossible mode")
        near, kind = (self._levels[j] >> grid) - 1, LEVEL
        for row in range(rows if irregular else 0):
            column[row] = kind = max(0, LEVEL - take(loops.KIND + kind))
            if kind != LEVEL:
                exceptions.append((row, j, take_float(take) if kind == EXACT else np.nan))
        if LEVEL in column:
            if state[own + GRID] != grid + 1:
                loops.settle(state, own, ZERO + take(loops.START) * (2 * near + 1), grid)
            group, negative = divmod(self._groups[j], 2)
            loops.predict(0, 0, column, rows, state, own, near, shared, 2 * group * rows + negative, [0], take)
            if abs(state[own + LAST] - ZERO) > ZERO:
                raise Malformed("an impossible level")
        return column
