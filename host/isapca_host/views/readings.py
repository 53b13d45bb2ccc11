"""The exact readings from around a board's latest alarms."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from isapca_host.items import Evidence

_MOST_ROWS = 64  # in one set, so that alarms which follow one another closely cannot grow it for ever


@dataclass
class Readings:
    """Consecutive rows, up to `last_slot`. `columns` says where each channel is in the board's history."""

    times: np.ndarray
    values: np.ndarray
    columns: np.ndarray
    last_slot: int


def add_evidence(sets: deque[Readings], evidence: Evidence, times: np.ndarray, columns: np.ndarray) -> None:
    """A wide board sends one alarm's rows in several frames, which are put together again."""
    values, before = evidence.values.astype(np.float32), sets[-1] if sets else None
    follows = before and before.columns is columns and evidence.slots[0] == before.last_slot + 1
    if before and follows and len(before.times) < _MOST_ROWS:
        sets.pop()
        times, values = np.concatenate([before.times, times]), np.vstack([before.values, values])
    sets.append(Readings(times, values, columns, int(evidence.slots[-1])))
