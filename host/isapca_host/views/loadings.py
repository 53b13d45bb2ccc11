"""The loadings as a heat map, and what has changed in them since a saved model."""

from dataclasses import asdict
from typing import Any

import numpy as np

from isapca_host.views.board import rounded
from isapca_host.views.changes import Loadings, channel_changes, in_common
from isapca_host.views.page import assemble, scripts
from isapca_host.words import printable


def loadings_page(now: Loadings, saved: Loadings | None = None) -> str:
    """Self-contained HTML."""
    data = {
        "title": now.title,
        "names": list(now.names),
        "components": rounded(np.asarray(now.components)),
        "change": saved and compare(now, saved),
    }
    return assemble(f"Loadings of {printable(now.title)} · ISAPCA", "loadings.html", scripts("loadings.js"), data)


def compare(now: Loadings, saved: Loadings) -> dict[str, Any]:
    """Matches channels by name and components by direction: a new order or a flipped sign is no change."""
    names, ours, theirs = in_common(now, saved)
    new, old = np.asarray(now.components, float)[:, ours], np.asarray(saved.components, float)[:, theirs]
    cosines = _unit(new) @ _unit(old).T
    before = np.zeros_like(new)
    pairs: list[dict[str, Any] | None] = [None] * len(new)
    for i, j in _pair(np.abs(cosines)):
        before[i] = np.copysign(1, cosines[i, j]) * old[j]
        pairs[i] = {"saved": j, "degrees": float(np.degrees(np.arccos(min(abs(cosines[i, j]), 1))))}
    return {
        "title": saved.title,
        "names": names,
        "pairs": pairs,
        "before": rounded(before),
        "difference": rounded(new - before),
        "dropped": sorted(set(range(len(old))) - {pair["saved"] for pair in pairs if pair}),
        "added": [name for name in now.names if name not in saved.names],
        "removed": [name for name in saved.names if name not in now.names],
        "channels": [asdict(change) for change in channel_changes(now, saved)],
    }


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)


def _pair(likeness: np.ndarray) -> list[tuple[int, int]]:
    """The most alike first, each row and column once."""
    left, pairs = likeness.copy(), []
    for _ in range(min(left.shape)):
        i, j = divmod(int(left.argmax()), left.shape[1])
        left[i, :] = left[:, j] = -1
        pairs.append((i, j))
    return pairs
