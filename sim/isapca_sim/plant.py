"""A seeded synthetic pump station, for the demo and for tests."""

from collections.abc import Iterator

import numpy as np

# Four hidden causes (load, heat, imbalance, supply) each move a group of channels.
# name, unit, usual value, usual swing, the share that each cause has in the swing
_CHANNELS = (
    ("flow", "m3/h", 42.0, 3.0, (1.0, 0, 0, 0)),
    ("outlet_pressure", "kPa", 410.0, 12.0, (-1.0, 0, 0, 0)),
    ("motor_current", "A", 11.5, 0.7, (0.95, 0, 0, -0.3)),
    ("motor_power", "kW", 6.8, 0.45, (1.0, 0, 0, 0)),
    ("bearing_temp", "degC", 58.0, 1.5, (0, 1.0, 0, 0)),
    ("winding_temp", "degC", 74.0, 2.2, (0.3, 0.95, 0, 0)),
    ("casing_temp", "degC", 39.0, 1.0, (0, 1.0, 0, 0)),
    ("vibration_x", "mm/s", 2.4, 0.25, (0, 0, 1.0, 0)),
    ("vibration_y", "mm/s", 2.1, 0.2, (0, 0, 1.0, 0)),
    ("vibration_z", "mm/s", 1.3, 0.12, (0, 0, 1.0, 0)),
    ("line_voltage", "V", 400.0, 2.5, (0, 0, 0, 1.0)),
    ("control_voltage", "V", 24.0, 0.15, (0, 0, 0, 1.0)),
)
_MEMORY_ROWS = (12, 20, 6, 9)
_DRIFT_ROWS = 40_000
_NOISE = 0.15
_CHUNK = 1024


class Plant:
    """Iterates over chunks of rows, without end unless `rows` is given. The same seed gives the same rows.

    The causes wander, and the channels' levels and gains drift slowly. From row `fault_at` (None: never), and for
    `fault_rows` rows (None: for good), `fault_channel` reads too high by `fault_size` times its usual swing.
    """

    period = 0.05

    def __init__(
        self,
        seed: int = 0,
        rows: int | None = None,
        fault_at: int | None = 2000,
        fault_rows: int | None = 200,
        fault_channel: str = "bearing_temp",
        fault_size: float = 3.0,
    ) -> None:
        self.names = [channel[0] for channel in _CHANNELS]
        self.units = [channel[1] for channel in _CHANNELS]
        if fault_channel not in self.names:
            raise ValueError(f"the plant has no channel {fault_channel!r}: it has {', '.join(self.names)}")
        self.seed = seed
        self.rows = rows
        self.fault_at = fault_at
        self.fault_rows = fault_rows
        self.fault_channel = fault_channel
        self.fault_size = fault_size

    def __iter__(self) -> Iterator[np.ndarray]:
        random = np.random.default_rng(self.seed)
        level, swing, shares = (np.array([channel[column] for channel in _CHANNELS]) for column in (2, 3, 4))
        phase = random.uniform(0, 2 * np.pi, len(level))
        fading = np.exp(-np.arange(128) / np.array(_MEMORY_ROWS)[:, None])
        fading /= np.linalg.norm(fading, axis=1, keepdims=True)
        shocks = random.normal(size=fading.shape)
        start = 0
        while self.rows is None or start < self.rows:
            row = np.arange(start, start + _CHUNK)
            shocks = np.hstack([shocks[:, -127:], random.normal(size=(len(fading), _CHUNK))])
            causes = np.array([np.convolve(*pair, "valid") for pair in zip(shocks, fading, strict=True)]).T
            drift = np.sin(2 * np.pi * row[:, None] / _DRIFT_ROWS + phase)
            swings = causes @ shares.T * (1 + 0.1 * drift) + 0.3 * drift + _NOISE * random.normal(size=drift.shape)
            if self.fault_at is not None:
                faulty = (row >= self.fault_at) & (row < self.fault_at + (self.fault_rows or np.inf))
                swings[faulty, self.names.index(self.fault_channel)] += self.fault_size
            yield (level + swings * swing)[: None if self.rows is None else self.rows - start]
            start += _CHUNK

    def read(self) -> np.ndarray:
        """All the rows of a plant that ends, rows x channels."""
        if self.rows is None:
            raise ValueError("this plant never ends: give it a number of rows")
        return np.vstack(list(self))
