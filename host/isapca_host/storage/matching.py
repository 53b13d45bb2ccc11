"""Fits a saved model to a board, channel by channel."""

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np

from isapca import ISAPCA
from isapca_host.errors import UserError

_NAMES_SHOWN = 8  # enough to recognise a rig, and few enough for one line


def push_request(pca: ISAPCA, names: Sequence[str], frozen: bool, info: dict[str, Any]) -> dict[str, Any]:
    """The request that gives `pca` to the board that `info` describes, with its channels in the board's order."""
    if info["fault"]:
        raise UserError(f"the firmware is not running: {info['fault']}")
    if not pca.n_samples_seen_:
        raise UserError("this model has learned nothing yet")
    names = list(names)
    if len(names) != pca.n_features_in_ or len(set(names)) != len(names):
        raise UserError(f"the model needs {pca.n_features_in_} different channel names, and got {len(set(names))}")
    if set(names) != set(info["names"]):
        only_model, only_board = (
            [n for n in a if n not in b] for a, b in [(names, info["names"]), (info["names"], names)]
        )
        raise UserError(
            f"the model's channels are not the board's. Only in the model: {listed(only_model)}. "
            f"Only on the board: {listed(only_board)}."
        )
    order = [names.index(name) for name in info["names"]]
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
