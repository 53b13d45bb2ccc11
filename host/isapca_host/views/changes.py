"""How much each channel has changed between two models: in level, in scale, or in the channels that it moves with."""

from dataclasses import dataclass

import numpy as np

from isapca_host.errors import UserError
from isapca_host.words import printable, rounded

# One measure for all three kinds. 1 is a mean that moved by one scale, a scale that doubled or halved, or half of
# what a channel gets for leaving its group.
NOTABLE = 0.5
_LEAVING = 2.0
_WEAK_TIES = 0.5  # a channel whose squared correlations add up to less has hardly a group to leave
_NOISE = 0.3  # a smaller change of a correlation is none
_WHOLE_GROUP = 0.3  # the weight of a group that comes or goes whole, which may only have lost its place among the k
_PARTNERS_NAMED = 3
_LINES = 12


@dataclass
class Loadings:
    """A model to show. `components` is k x d, and `explained` each one's share of the variance, if that is known.

    The others have one entry for each channel.
    """

    title: str
    names: list[str]
    units: list[str]
    components: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    explained: np.ndarray | None = None

    def ties(self, channels: list[int]) -> np.ndarray:
        """The correlations between these channels, as far as the components hold them, with a diagonal of zero."""
        components = np.asarray(self.components, float)
        shares = np.full(len(components), 1 / len(components)) if self.explained is None else self.explained
        ties = (components.T * np.asarray(shares, float) * len(self.names))[channels] @ components[:, channels]
        np.fill_diagonal(ties, 0)
        return ties.clip(-1, 1)


@dataclass
class Change:
    """`size` is the largest of `level`, `scale` and `group`. The first two are None where the unit has changed."""

    name: str
    size: float
    level: float | None
    scale: float | None
    group: float
    text: str


def in_common(now: Loadings, saved: Loadings) -> tuple[list[str], list[int], list[int]]:
    """The names that both have, and where each model has them."""
    names = [name for name in now.names if name in saved.names]
    if not names:
        raise UserError(f"{printable(saved.title)} and {printable(now.title)} have no channel name in common")
    return names, [now.names.index(name) for name in names], [saved.names.index(name) for name in names]


def channel_changes(now: Loadings, saved: Loadings) -> list[Change]:
    """Of the channels that both have, the most changed first."""
    names, ours, theirs = in_common(now, saved)
    new, old = now.ties(ours), saved.ties(theirs)
    groups = _regrouped(new, old)
    changes = []
    for at, (i, j) in enumerate(zip(ours, theirs, strict=True)):
        level = scale = None
        if now.units[i] and saved.units[j] and now.units[i] != saved.units[j]:
            found = [(_LEAVING, f"its unit was {saved.units[j]} and is {now.units[i]}")]
        else:
            found = _level_and_scale(now, i, saved, j)
            (level, _), (scale, _) = found
        found.append((float(groups[at]), _regrouping(names, new[at], old[at])))
        found.sort(reverse=True)
        text = "; ".join(text for size, text in found if size >= NOTABLE)
        changes.append(Change(names[at], found[0][0], level, scale, float(groups[at]), printable(text)))
    return sorted(changes, key=lambda change: -change.size)


def lines(changes: list[Change], since: str) -> list[str]:
    notable = [f"  {change.size:5.1f}  {printable(change.name)}: {change.text}" for change in changes if change.text]
    if not notable:
        return [f"No channel has changed much since {printable(since)}"]
    more = [f"  and {len(notable) - _LINES:,} more, which --json and --plot give"] * (len(notable) > _LINES)
    return [f"Changed since {printable(since)}, the most first:", *notable[:_LINES], *more]


def _level_and_scale(now: Loadings, i: int, saved: Loadings, j: int) -> list[tuple[float, str]]:
    unit = f" {now.units[i] or saved.units[j]}".rstrip()
    means, scales = (float(saved.mean[j]), float(now.mean[i])), (float(saved.scale[j]), float(now.scale[i]))
    shift, ratio = means[1] - means[0], scales[1] / scales[0]
    level = f"its mean {'rose' if shift > 0 else 'fell'} from " + " to ".join(
        rounded(mean, abs(shift)) for mean in means
    )
    scale = f"its scale {'rose' if ratio > 1 else 'fell'} from " + " to ".join(rounded(size, size) for size in scales)
    return [(abs(shift) / scales[0], level + unit), (float(abs(np.log2(ratio))), scale + unit)]


def _regrouped(new: np.ndarray, old: np.ndarray) -> np.ndarray:
    """The share of each channel's ties that has changed. A tie counts fully if its other end has kept the rest."""
    squares, moved = np.maximum(new**2, old**2), np.where(abs(new - old) < _NOISE, 0, (new - old) ** 2)
    # At [i, j]: how much of its ties j has kept, leaving out the one to i.
    kept = ((new * old).sum(0) - new * old) / np.maximum(squares.sum(0) - squares, _WEAK_TIES)
    weighted = moved.clip(max=squares) * kept.clip(_WHOLE_GROUP, 1)
    return _LEAVING * weighted.sum(1) / np.maximum(squares.sum(1), _WEAK_TIES)


def _regrouping(names: list[str], new: np.ndarray, old: np.ndarray) -> str:
    turned = (new * old < 0) & (np.minimum(abs(new), abs(old)) >= _NOISE)
    kinds = {
        "moves less with": ~turned & (abs(new) < abs(old)),
        "moves more with": ~turned & (abs(new) >= abs(old)),
        "has changed direction against": turned,
    }
    moved = abs(new - old)
    order = np.argsort(-moved, kind="stable")[: np.count_nonzero(moved >= _NOISE)]
    parts = []
    for words, chosen in kinds.items():
        if partners := [names[at] for at in order[chosen[order]]]:
            more = len(partners) - _PARTNERS_NAMED
            parts.append(f"{words} {', '.join(partners[:_PARTNERS_NAMED])}" + f" and {more} more" * (more > 0))
    return "it " + ", and ".join(parts)
