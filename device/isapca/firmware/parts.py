"""Makes the model and the monitor that the settings ask for."""

from isapca import models
from isapca.model import HALF_LIFE, PAPER_DEFAULTS, PAPER_KEYS, SPARSITY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.model import Model
    from isapca.monitor.watcher import Watcher

    Table = dict[str, Any]

_USUAL_SECONDS = 3 * 86400  # the default half-life holds a few daily cycles
_LEAST_READINGS = 32  # of its slowest sensor, that a monitor needs to see what is normal
_LONGEST = 1e9  # rows


def components(settings: "Table", width: int) -> int:
    k = settings.get("k") or models.usual_components(width)
    if k > width:
        raise ValueError("k is %d, but there are only %d channels" % (k, width))
    return k


def usual_half_life(period: float) -> float:
    return max(HALF_LIFE, min(_USUAL_SECONDS / period, _LONGEST))


def bounds(settings: "Table", names: "list[str]") -> "Any":
    """`max_error` as the encoder takes it. In a table by channel, "*" stands for the rest."""
    table = settings["max_error"]
    if not isinstance(table, dict):
        return table
    for name in table:
        if name != "*" and name not in names:
            raise ValueError("max_error names %r, which is not a channel" % name)
    for name in names:
        if name not in table and "*" not in table:
            raise ValueError('max_error has no bound for %r: add it, or "*" for all the rest' % name)
    return [table.get(name, table.get("*")) for name in names]


def new_model(settings: "Table", sampler: "Any", state: "Table | None" = None) -> "Model":
    """With `state`, the model has learned what that one had. Unless it is frozen, it goes on as `settings` say."""
    width = len(sampler.names)
    k, paper = components(settings, width), None
    half_life = settings.get("half_life", usual_half_life(sampler.period))
    sparsity = settings.get("sparsity", SPARSITY)
    if settings["rule"] == "paper":
        paper = tuple([settings.get("paper", {}).get(key, usual) for key, usual in zip(PAPER_KEYS, PAPER_DEFAULTS)])
    if state is None:
        return models.create(k, width, half_life, sparsity, True, sampler.weights, paper)
    state = models.current_state(state)
    if state["n_components"] != k or ("alpha" in state) != bool(paper):
        raise ValueError("it has another k or rule")
    if not settings["frozen"]:
        state = dict(state, half_life=half_life, sparsity=sparsity, weights=sampler.weights)
        state.update(zip(PAPER_KEYS, paper or ()))
    return models.restore(state) if state.get("age") else new_model(settings, sampler)


def new_monitor(
    settings: "Table", sampler: "Any", model: "Model", state: "Table | None", table: "Any"
) -> "Watcher | None":
    """It watches on `model` if that is a slow one that goes on learning, with the k it wants. Else it has its own."""
    tuning = dict(settings["monitor"])
    if not tuning.pop("enabled", True):
        return None
    from isapca.monitor.watcher import COMMISSION, Watcher

    tuning.pop("pin", None)
    tuning.setdefault("commission", max(COMMISSION, _LEAST_READINGS * sampler.slowest))
    k = components({"k": tuning.pop("k", model.n_components)}, model.width)
    shared = k == model.n_components and model.centre is None and not (model.paper_settings or settings["frozen"])
    model = model if shared else models.create(k, model.width, usual_half_life(sampler.period), 0)
    monitor = Watcher(model, shared, sampler.names, sampler.units, table=table, **tuning)
    if state:
        monitor.restore(state)
    return monitor
