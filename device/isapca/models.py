"""Makes models: new ones from their settings, and saved ones from their states."""

import sys
from array import array

from isapca import kernels
from isapca.model import HALF_LIFE, NUMBERS, PAPER_KEYS, QUICK, SPARSITY, VERSION, Model
from isapca.scaler import Claim, Scaler

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

COMPONENTS = 4  # unless more or fewer are asked for
_SLOW = {"centre": "offset", "quick_squares": "squares"}  # what a model starts from when it becomes one


def usual_components(width: int) -> int:
    """Half the channels at most, so that there is something to compress and a residual to watch."""
    return max(1, min(COMPONENTS, width // 2))


def create(
    n_components: int,
    width: int,
    half_life: "float | None" = HALF_LIFE,
    sparsity: float = SPARSITY,
    standardize: bool = True,
    weights: "Sequence[float] | None" = None,
    paper: "tuple[float, float, float] | None" = None,
) -> "Model":
    """The kind of model that these settings call for. Only that kind's code is loaded."""
    if paper:
        from isapca.paper import Paper

        return Paper(n_components, width, paper)
    if standardize:
        scaler = Scaler(width, weights)
    else:
        from isapca.unscaled import SharedScaler

        scaler = SharedScaler(width)
    if half_life and half_life < QUICK:
        from isapca.tracker import Tracker

        return Tracker(n_components, width, half_life, sparsity, scaler)
    return Model(n_components, width, half_life, sparsity, scaler)


def current_state(state: "dict[str, Any]") -> "dict[str, Any]":
    """The state in today's version."""
    if state.get("version") == 1:
        from isapca.migration import migrate

        sys.modules.pop("isapca.migration", None)  # a board needs it once
        sys.modules["isapca"].__dict__.pop("migration", None)
        return migrate(state)
    if state.get("version") != VERSION:
        raise ValueError("this model has version %r, and this ISAPCA reads %d" % (state.get("version"), VERSION))
    return state


def restore(state: "dict[str, Any]") -> Model:
    """Raises ValueError if a state of today's version is damaged."""
    kernel = kernels.current()

    def read(name: str, size: int) -> array:
        values = state[name]
        if len(values) != size or not all(x - x == 0 for x in values):
            raise ValueError("the model's %s is damaged" % name)
        return values

    try:
        k, width = int(state["n_components"]), int(state["channels"])
        origin, scale = array("f", read("origin", width)), array("f", read("scale", width))
        if min(scale) <= 0 or not 0 < k <= width or not all(0 <= state[name] < 1 << 30 for name in NUMBERS):
            raise ValueError("the model's sizes are damaged")
        read("moments", k * width)  # before anything of that size is made
        paper: Any = "alpha" in state and tuple(state[name] for name in PAPER_KEYS)
        model = create(k, width, state["half_life"], state["sparsity"], state["standardize"], state["weights"], paper)
        model.n_samples_seen_, model.age, model.gathered = int(state["seen"]), int(state["age"]), int(state["gathered"])
        model.total, scaler = state["total"], model.scaler
        scaler.origin, scaler.scale = origin, scale
        scaler.unread = bytearray([x != 0 for x in read("unread", width)])
        credits = enumerate(read("credit", width))
        scaler.claims = {channel: Claim(credit, origin[channel]) for channel, credit in credits if credit}
        model.begin()
        for name, stack in model.stacks().items():
            size = k * width if name in ("moments", "products", "loadings") else width
            kernel.pack(read(name if name in state else _SLOW.get(name, name), size), stack)
        model.basis = kernel.orthonormalise(model.moments, model.basis)[0]
        model.steady = array("f", read("steady", k * width)) if "steady" in state else None
        model.variances = list(read("variances", k))
    except (KeyError, TypeError, OverflowError) as error:
        raise ValueError("the model is damaged: %r" % error)
    model.align(model.loadings)
    return model
