"""Fits a saved model to a board, channel by channel."""

from array import array
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from isapca import ISAPCA
from isapca_host.errors import UserError
from isapca_host.items import Schema

_NAMES_SHOWN = 8  # enough to recognise a rig, and few enough for one line


def columns(title: str, names: Sequence[str], units: Sequence[str], board: Schema) -> list[int]:
    """Where the board has each channel of the model called `title`. A unit that is not given matches any."""
    counts = Counter(board.names)
    if absent := [name for name in names if not counts[name]]:
        raise UserError(
            f"{title} needs channels that board {board.board!r} lacks: {listed(absent)}. It has {listed(board.names)}"
        )
    if repeated := [name for name in names if counts[name] > 1]:
        raise UserError(f"board {board.board!r} has more than one channel named {listed(repeated)}")
    places = {name: j for j, name in enumerate(board.names)}
    for name, unit in zip(names, units, strict=True):
        theirs = board.units[places[name]]
        if unit and theirs and unit != theirs:
            raise UserError(f"{name!r} is in {unit!r} in {title}, but in {theirs!r} on board {board.board!r}")
    return [places[name] for name in names]


def push_request(
    pca: ISAPCA, names: Sequence[str], frozen: bool, info: dict[str, Any], units: Sequence[str] = ()
) -> dict[str, Any]:
    """The request that gives `pca` to the board that `info` describes, with its channels in the board's order."""
    if info["fault"]:
        raise UserError(f"the firmware is not running: {info['fault']}")
    if not pca.n_samples_seen_:
        raise UserError("this model has learned nothing yet")
    names = list(names)
    if len(names) != pca.n_features_in_ or len(set(names)) != len(names):
        raise UserError(f"the model needs {pca.n_features_in_} different channel names, and got {len(set(names))}")
    board = Schema(info["board"], info["boot"], info["names"], info["units"], info["period"])
    order = np.argsort(columns("the model", names, units or [""] * len(names), board))
    if further := [name for name in board.names if name not in names]:
        raise UserError(f"board {board.board!r} has channels that the model lacks: {listed(further)}")
    state = pca.state()
    if not state.get("age"):
        state = ISAPCA.from_state(state).flush().state()
    state = {key: value for key, value in state.items() if key not in ("pending", "steady")}
    for key, value in state.items():
        if isinstance(value, array) and key != "variances":  # every other array is vectors with a number a channel
            state[key] = array("f", np.reshape(state[key], (-1, len(order)))[:, order].astype(np.float32).tobytes())
    changes = {"k": state["n_components"], "rule": "paper" if pca.paper_settings else "default", "frozen": frozen}
    return {"do": "push", "boot": info["boot"], "changes": changes, "state": state}


def listed(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(map(repr, names[:_NAMES_SHOWN])) + f" and {more:,} more" * (more > 0) or "none"
