"""Rebuilds rows from scores."""

import struct
from functools import lru_cache

import numpy as np

from isapca.kernels import BLOCK_BITS
from isapca.wire import ranges
from isapca.wire import score_loops as loops
from isapca.wire import scores as wire
from isapca.wire.publisher import grid_of
from isapca.wire.writer import HALF, NUMBER
from isapca_host.decoder.frames import Malformed
from isapca_host.decoder.published import Published
from isapca_host.decoder.tokens import Take, Tokens, places
from isapca_host.items import Model

_LARGEST = float(np.finfo(np.float32).max)


@lru_cache(maxsize=32)
def _waves(rows: int, code: int) -> np.ndarray:
    """What one step of each difference adds to the rows: a wave in each column, the coarsest first."""
    waves, span, code = [], 1 << (rows - 1).bit_length(), wire.level_code(code, rows) + 2
    while span := span >> 1:
        code += 2
        for row in range(0, rows - span, 2 * span):
            waves.append(wave := np.zeros(rows))
            wave[row : row + span] = loops.step_of(code) / 2
            wave[row + span : row + 2 * span] = -wave[row]
    return np.array(waves).reshape(rows - 1, rows).T.copy()


class ScoreReader:
    bounds = None

    def __init__(self, components: int, width: int) -> None:
        self._k, self._width = components, width
        self._published = Published(components, width)
        self._trends, self._levels = np.zeros(components), np.zeros(width)
        self._ends = np.zeros(2 * width)
        self._corrections = [0] * width
        self._code = self._error = 0

    def read(self, tokens: Tokens, rows: int, number: int) -> tuple[Model, np.ndarray, np.ndarray, float]:
        take = tokens.take
        published, key = self._published, self._published.key
        if published.read(take, number):
            self._code += take(wire.STEP)
            if not 0 <= self._code < 96:
                raise Malformed("an impossible step")
            self._gain = published.units / (1 << BLOCK_BITS)
        self._read_ranges(take, key)
        step = loops.step_of(wire.level_code(self._code, rows))
        self._trends += [take(loops.TREND) * step for _ in range(self._k)]
        details, value = np.zeros((rows - 1) * self._k), 0
        for at in places(take, loops.DETAIL_GAP, len(details), True):
            details[at] = value = take(loops.DETAIL + (abs(value) > 1))
        for j in places(take, loops.LEVEL_GAP, self._width, True):
            self._levels[j] += take(loops.LEVEL) * step

        model, scores = published.model, _waves(rows, self._code).dot(details.reshape(rows - 1, self._k))
        scores += self._trends
        estimates = scores.dot(model.components)
        estimates += self._levels
        for at in places(take, NUMBER, estimates.size):
            estimates[at % rows, at // rows] += take(wire.MEND) * wire.MEND_STEP
        estimates *= self._gain
        estimates += model.mean
        values = np.minimum(np.maximum(estimates, self._low, out=estimates), self._high, out=estimates).astype("f4")
        for j in places(take, wire.CORRECTED_GAP, self._width):
            self._correct(take, values[:, j], j)
        self._error += take(wire.ERROR)
        if abs(self._error) > 255:
            raise Malformed("an impossible error")
        return model, published.scores(values), values, 2 ** (self._error / 4)

    def _read_ranges(self, take: Take, key: bool) -> None:
        published, changed = self._published, key
        for end in places(take, ranges.RANGE_GAP, len(self._ends)):
            grid, mean, changed = grid_of(published.codes[end >> 1]), published.means[end >> 1], True
            before = 0 if key else ranges.steps_to(self._ends[end], grid, mean)
            self._ends[end] = (mean + before + take(ranges.RANGE) * (1 if end & 1 else -1)) * grid
        if changed:
            # Rounded inwards, the ends of a range that is narrower than its grid have changed places.
            self._low, self._high = np.sort(self._ends.reshape(-1, 2)).T.clip(-_LARGEST, _LARGEST).copy()

    def _correct(self, take: Take, column: np.ndarray, channel: int) -> None:
        end = 0
        while gap := take(loops.RUN_GAP):
            start = end + gap - 1
            end = start + (take(loops.RUN) or len(column))
            if start >= len(column):
                raise Malformed("a correction past the end")
            kind, word = take(loops.KIND), self._corrections[channel]
            if kind == loops.NEW:
                word = self._corrections[channel] = ((word >> 16) + take(loops.UPPER) << 16 | take(HALF)) & 0xFFFFFFFF
            column[start:end] = np.nan if kind == loops.ABSENT else struct.unpack("<f", word.to_bytes(4, "little"))[0]
