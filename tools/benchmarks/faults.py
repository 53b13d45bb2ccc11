"""Faults to put into healthy streams, how a monitor is scored on them, and two textbook monitors to compare with."""

from collections.abc import Callable

import numpy as np

from isapca.models import usual_components

Blame = Callable[[np.ndarray], np.ndarray]  # for each row, the channel in alarm or -1

KINDS = ("step", "ramp", "noise", "apart")
COMMISSION = 1024
_APART = 1400  # rows from one fault to the next
_SHORT, _RAMP, _JUDGED = 200, 600, 100  # rows


def planted(rows: np.ndarray, kind: str, seed: int) -> tuple[np.ndarray, list[tuple[int, slice]]]:
    """The rows with faults in their second half, each in another channel, and each fault's channel and last rows."""
    rng, faulty, ends = np.random.default_rng(seed), rows.copy(), []
    low, high = np.percentile(rows, [1, 99], axis=0)
    usable = [i for i in range(rows.shape[1]) if len(np.unique(rows[:, i])) > 50]
    if kind == "apart":
        unexplained = 1 / np.linalg.inv(np.corrcoef(rows.T) + 1e-6 * np.eye(rows.shape[1])).diagonal()
        usable = [i for i in usable if unexplained[i] < 0.15]
    starts = range(len(rows) // 2 + rng.integers(_APART // 2), len(rows) - _RAMP - _SHORT, _APART)
    for start, channel in zip(starts, rng.permutation(usable), strict=False):
        values, size = rows[:, channel], 1.5 * (high - low)[channel]
        if kind == "noise":
            added = rng.normal(0, 1.5 * values.std(), _SHORT)
        elif kind == "apart":
            inwards = np.sign(values.mean() - values[start : start + _SHORT].mean())
            added = np.interp(np.arange(_SHORT), [0, 64], [0, 2 * inwards * values.std()])
        elif kind == "ramp":
            added = np.interp(np.arange(_RAMP + _JUDGED), [0, _RAMP], [0, size])
        else:
            added = np.full(_SHORT, size)
        faulty[start : start + len(added), channel] += added
        ends.append((channel, slice(start + len(added) - _JUDGED, start + len(added))))
    return faulty, ends


def nuisance(usual: np.ndarray) -> tuple[float, float]:
    """Of the blame on a healthy stream: the second half's share in alarm, and its alarms in 10,000 rows."""
    alarm = (usual >= 0)[len(usual) // 2 - 1 :]
    return alarm[1:].mean(), 1e4 * (alarm[1:] > alarm[:-1]).mean()


def caught(blame: Blame, rows: np.ndarray, usual: np.ndarray, kind: str, seeds: int = 3) -> float:
    """The share of planted faults whose channel is named, where the healthy stream's blame, `usual`, does not."""
    found = []
    for faulty, ends in (planted(rows, kind, seed) for seed in range(seeds)):
        named = blame(faulty) if ends else usual
        found += [((named[end] == i) & (usual[end] != i)).mean() >= 0.5 for i, end in ends]
    return float(np.mean(found)) if found else np.nan


def measure(blame: Blame, rows: np.ndarray) -> np.ndarray:
    usual = blame(rows)
    return np.array([*nuisance(usual), *(caught(blame, rows, usual, kind) for kind in KINDS)])


def _confirmed(excess: np.ndarray, culprit: np.ndarray) -> np.ndarray:
    """An alarm takes three rows in a row over the limit."""
    over = np.convolve(excess > 1, np.ones(3))[: len(excess)] == 3
    return np.where(over, culprit, -1)


def _stages(normal: np.ndarray | None, rows: np.ndarray, one: Callable[..., np.ndarray]) -> np.ndarray:
    """Without normal rows, a method is fitted again every 128 rows to all the rows before them."""
    if normal is not None:
        return one(normal, rows)
    later = [one(rows[:at], rows[at - 2 : at + 128])[2:] for at in range(COMMISSION, len(rows), 128)]
    return np.concatenate([np.full(COMMISSION, -1), *later])


def _scaled(normal: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return (rows - normal.mean(0, float)) / np.maximum(normal.std(0, float), 1e-6 * abs(normal).max(0) + 1e-12)


def plain_limits(normal: np.ndarray | None, k: int = 0) -> Blame:
    """Four standard deviations either side of each channel's mean."""

    def one(past: np.ndarray, rows: np.ndarray) -> np.ndarray:
        away = abs(_scaled(past, rows))
        return _confirmed(away.max(1) / 4, away.argmax(1))

    return lambda rows: _stages(normal, rows, one)


def classic(normal: np.ndarray | None, k: int = 0) -> Blame:
    """T2 and SPE, each with the 99th percentile of its normal values for a limit. The largest term takes the blame."""

    def one(past: np.ndarray, rows: np.ndarray) -> np.ndarray:
        usual, now = _scaled(past, past), _scaled(past, rows)
        kept = k or usual_components(rows.shape[1])
        variances, axes = (part[..., -kept:] for part in np.linalg.eigh(np.cov(usual.T)))
        t2, spe = [], []
        for each in usual, now:
            errors = each - each @ axes @ axes.T
            t2.append(((each @ axes) ** 2 / variances).sum(1))
            spe.append((errors**2).sum(1))
        t2_excess, spe_excess = (values[1] / np.percentile(values[0], 99) for values in (t2, spe))
        culprit = np.where(spe_excess > 1, abs(errors).argmax(1), abs(now).argmax(1))
        return _confirmed(np.maximum(t2_excess, spe_excess), culprit)

    return lambda rows: _stages(normal, rows, one)
