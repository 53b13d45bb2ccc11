"""The board's monitor on files and arrays, with a verdict for each row, and those verdicts scored against labels."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from isapca.monitor import Monitor, offline
from isapca.monitor.monitor import BLOCK
from isapca_host.analysis.batches import rebatch
from isapca_sim.datasets import Chunk

NORMAL_LABELS = ("", "normal", "ok", "good", "healthy", "false", "off", "no", "none")


class Verdicts:
    """One entry for each row. Where a row is not `watched`, its score is 0, and without an alarm its channel is blank.

    `statistics` has two columns, Hotelling's T2 and SPE.
    """

    def __init__(self, rows: int) -> None:
        self.score = np.zeros(rows, np.float32)
        self.channel = np.full(rows, "", object)
        self.watched = np.zeros(rows, bool)
        self.statistics = np.full((rows, 2), np.nan, np.float32)
        self.events: list[dict[str, Any]] = []

    @property
    def alarm(self) -> np.ndarray:
        return self.score > 1


def train(monitor: Monitor, normal: np.ndarray | Callable[[], Iterable[np.ndarray]]) -> Monitor:
    """Commissions on an array of normal rows, or on the arrays that a function yields each time it is called."""
    arrays = normal if callable(normal) else lambda: [np.asarray(normal)]
    offline.train(monitor, lambda: rebatch(arrays(), BLOCK))
    return monitor


def judge(monitor: Monitor, values: np.ndarray, slot: int = 0, skip: int = 0, statistics: bool = False) -> Verdicts:
    """Watches rows x channels, but for the first `skip`, in the blocks that a board would take.

    The events count rows from `slot`.
    """
    verdicts = Verdicts(len(values))
    for start in range(skip, len(values), BLOCK):
        span, ready = slice(start, start + BLOCK), not monitor.left
        if statistics and ready and monitor.model.age:
            verdicts.statistics[span].T[:] = offline.statistics(monitor, values[span])
        monitor.rows = slot + start
        verdicts.events += monitor.update(values[span])
        verdicts.score[span] = monitor.scores
        verdicts.watched[span] = ready and not monitor.paused
        if monitor.score > 1:
            verdicts.channel[span][verdicts.score[span] > 1] = monitor.blamed()[0]
    return verdicts


def whole_blocks(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Cuts at multiples of a block, so that no verdict depends on how the reader happened to cut the file."""
    rest: list[Any] = []
    for chunk in chunks:
        parts: list[Any] = [chunk.values, chunk.times, chunk.labels]
        if rest and len(rest[0]):
            parts = [
                None if a is None or b is None else np.concatenate([a, b]) for a, b in zip(rest, parts, strict=True)
            ]
        whole = len(parts[0]) - len(parts[0]) % BLOCK
        rest = [part if part is None else part[whole:] for part in parts]
        if whole:
            yield Chunk(parts[0][:whole], *[part if part is None else part[:whole] for part in parts[1:]])
    if rest and len(rest[0]):
        yield Chunk(*rest)


def too_fine(values: np.ndarray) -> np.ndarray:
    """The channels that move, but by so little for their size that float32 leaves them only a few levels."""
    finite = np.where(np.isfinite(values), values, np.nan)
    low, high = np.fmin.reduce(finite), np.fmax.reduce(finite)
    return np.flatnonzero((low < high) & (high - low < 4 * np.spacing(abs(high).astype(np.float32))))


def faulty(labels: np.ndarray) -> np.ndarray:
    """Any number but 0 marks a fault, and so does any text but the usual words for normal."""
    if labels.dtype.kind in "OU":
        return np.array(
            [str(label).strip().lower() not in (*NORMAL_LABELS, "0", "0.0", "nan") for label in labels], bool
        )
    return np.nan_to_num(labels) != 0


class Scorecard:
    """Counts alarms against labels, row by row and fault by fault. A fault is an unbroken run of faulty rows."""

    def __init__(self) -> None:
        self.hits = self.misses = self.false_alarms = self.healthy = 0
        self.faults = self.caught = self.delay = 0
        self._waited: int | None = None  # rows of the current fault without an alarm
        self._in_fault = False

    def add(self, alarm: np.ndarray, fault: np.ndarray) -> None:
        self.hits += int((alarm & fault).sum())
        self.misses += int((~alarm & fault).sum())
        self.false_alarms += int((alarm & ~fault).sum())
        self.healthy += int((~fault).sum())
        edges = np.flatnonzero(np.diff(fault)) + 1
        for alarms, faults in zip(np.split(alarm, edges), np.split(fault, edges), strict=True):
            if not len(faults):
                continue
            if faults[0] and not self._in_fault:
                self.faults, self._waited = self.faults + 1, 0
            self._in_fault = bool(faults[0])
            if self._in_fault and self._waited is not None:
                if alarms.any():
                    self.caught, self.delay = self.caught + 1, self.delay + self._waited + int(alarms.argmax())
                self._waited = None if alarms.any() else self._waited + len(alarms)

    def figures(self) -> dict[str, Any]:
        """A share is None where there is nothing to take it of."""

        def share(part: int, whole: int) -> float | None:
            return part / whole if whole else None

        return {
            "faults": self.faults,
            "faults_caught": self.caught,
            "mean_delay_rows": share(self.delay, self.caught),
            "detection_rate": share(self.hits, self.hits + self.misses),
            "false_alarm_rate": share(self.false_alarms, self.healthy),
            "f1": share(2 * self.hits, 2 * self.hits + self.misses + self.false_alarms),
        }
