"""What a board's byte stream decodes to. Everything on the laptop consumes these, live or from a recording.

Times are seconds: since the board started as they leave the decoder, and Unix time once a timeline has placed them.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from isapca.projection import least_squares

LONGEST = 2.5e11  # seconds: as Unix time, any more would be past the year 9999
_LARGEST = float(np.finfo(np.float32).max)


@dataclass
class Schema:
    """Who is speaking and what its channels are. `boot` changes with each start, and slots then count from 0 again.

    `max_error` is the board's setting. The bounds in force are on each block. `id` is the chip's, if the board gives
    it. A virtual board runs `speed` times as fast as life, which is infinite if only the host holds it back.
    """

    board: str
    boot: int
    names: list[str]
    units: list[str]
    period: float
    max_error: float | list[float] | str | None = None
    id: str = ""
    speed: float = 1.0

    @cached_property
    def limits(self) -> np.ndarray:
        """`max_error` as numbers, infinite for "auto", with room for a board that printed them to six digits."""
        given = self.max_error if isinstance(self.max_error, list) else [self.max_error]
        return np.array([bound if isinstance(bound, int | float) else np.inf for bound in given]) * (1 + 1e-5)


@dataclass
class Model:
    """A basis for scores: channels are near `scores @ components * scale + mean`. Its arrays never change."""

    number: int
    components: np.ndarray
    mean: np.ndarray
    scale: np.ndarray

    def scores(self, values: np.ndarray) -> np.ndarray:
        """The least-squares scores of rows x channels: rows x k, as float64 within the range of float32.

        A missing reading counts as the mean.
        """
        offsets = np.subtract(values, self.mean, dtype=float)
        offsets[~np.isfinite(offsets)] = 0
        return offsets.dot(self._weights).clip(-_LARGEST, _LARGEST)

    @cached_property
    def _weights(self) -> np.ndarray:
        scale = np.asarray(self.scale, float)
        return (least_squares(np.asarray(self.components, float)) / np.where(scale > 0, scale, np.inf)).T


@dataclass
class Block:
    """Rows as decoded: `values` is rows x channels in sensor units, NaN where missing; `scores` is rows x k.

    `error` is the root mean square distance of `values` from the readings, in units of the model's scale. `score` is
    the monitor's highest score in the block (over 1 is an alarm) and `state` its state, or None without a monitor.
    With `bounds`, every value is within its channel's bound of the reading, and is float64: write all its digits.
    Without, the values are float32 estimates.
    """

    schema: Schema
    model: Model
    slots: np.ndarray
    times: np.ndarray
    scores: np.ndarray
    values: np.ndarray
    error: float
    score: float | None = None
    state: str | None = None
    bounds: np.ndarray | None = None

    def widened(self) -> dict[str, float]:
        """By channel, the bounds that are wider than `max_error` because a reading is too large for float32."""
        if self.bounds is None or self.schema.max_error is None:
            return {}
        wider = np.flatnonzero(self.bounds > self.schema.limits)
        return {self.schema.names[j]: float(self.bounds[j]) for j in wider}


@dataclass
class Gap:
    """Rows that will never arrive, from `slot` on. `rows` is None where nobody can count them, as over a restart."""

    slot: int
    time: float
    rows: int | None
    cause: str


@dataclass
class Event:
    """Something that happened. `uncertain` marks a time from before the board's last restart: from start `boot`."""

    kind: str
    slot: int
    time: float
    details: dict[str, Any] = field(default_factory=dict)
    uncertain: bool = False
    boot: int | None = None


@dataclass
class Evidence:
    """Exact readings from around an alarm, rows x channels."""

    slots: np.ndarray
    times: np.ndarray
    values: np.ndarray
    uncertain: bool = False
    boot: int | None = None


@dataclass
class Health:
    """Running totals of one link."""

    rows: int = 0
    bytes: int = 0
    lost_frames: int = 0
    lost_rows: int = 0


Item = Schema | Model | Block | Gap | Event | Evidence
