"""Makes the model and the monitor that the settings ask for."""

from isapca import ISAPCA

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Table = dict[str, Any]

_COMPONENTS = 4


def components(settings: "Table", width: int) -> int:
    k = settings.get("k") or max(1, min(_COMPONENTS, width // 2))
    if k > width:
        raise ValueError("k is %d, but there are only %d channels" % (k, width))
    return k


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


def new_model(settings: "Table", sampler: "Any", state: "Table | None" = None) -> "Any":
    """With `state`, the model has learned what that one had. Unless it is frozen, it goes on as `settings` say."""
    k = components(settings, len(sampler.names))
    if settings["rule"] == "paper":
        pca = ISAPCA.paper(k, **settings.get("paper", {}))
    else:
        tuning = {key: settings[key] for key in ("half_life", "sparsity") if key in settings}
        pca = ISAPCA(k, batch_size=settings["batch_size"], weights=sampler.weights, **tuning)
    if state is None:
        return pca
    if state["n_components"] != k or ("alpha" in state) != bool(pca.paper_settings):
        raise ValueError("it has another k or rule")
    if not settings["frozen"]:
        state = dict(state, half_life=pca.half_life, sparsity=pca.sparsity, weights=pca.weights)
        state.update(zip(("alpha", "lam", "eta"), pca.paper_settings or ()))
    return ISAPCA.from_state(state)


def new_monitor(settings: "Table", sampler: "Any") -> "Any":
    tuning = dict(settings["monitor"])
    if not tuning.pop("enabled", True):
        return None
    from isapca.monitor import Monitor

    tuning.pop("pin", None)
    width = len(sampler.names)
    k = tuning.pop("k", None) or components(settings, width)
    return Monitor(width, k, names=sampler.names, **tuning)
