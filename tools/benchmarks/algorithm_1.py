"""The baseline on a board: one update of the paper's Algorithm 1, line by line in ulab. `board.py` runs this there."""

import gc
import time

from ulab import numpy as np

ALPHA, LAMBDA, ETA, ROWS = 0.98, 0.05, 0.005, 32


def microseconds_per_row(channels: int, k: int) -> int:
    batch = np.sin(np.arange(ROWS * channels, dtype=np.float) ** 1.5).reshape((ROWS, channels))
    basis, mean = batch[:k].T.copy(), np.full(channels, 0.01)
    triangle = np.array([[1.0] * (i + 1) + [0.0] * (k - 1 - i) for i in range(k)])
    gc.collect()
    began = time.ticks_us()  # type: ignore[attr-defined]
    mean = mean * ALPHA + np.mean(batch, axis=0) * (1 - ALPHA)
    centred = batch - mean
    scores = np.dot(centred, basis)
    gradient = np.dot(centred.T, scores) - np.dot(basis, triangle * np.dot(scores.T, scores))
    basis = basis + gradient * (ETA / ROWS)
    basis = np.linalg.qr(basis - np.clip(basis, -LAMBDA * ETA, LAMBDA * ETA))[0]
    return time.ticks_diff(time.ticks_us(), began) // ROWS  # type: ignore[attr-defined]
