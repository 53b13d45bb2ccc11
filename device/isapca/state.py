"""An estimator as a flat dict of numbers and float32 arrays, for checkpoints and model files."""

from array import array

from isapca import kernels

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VERSION = 1
_SETTINGS = ("n_components", "batch_size", "half_life", "sparsity", "standardize", "weights")
_PAPER = ("alpha", "lam", "eta")
CHANNEL_KEYS = (
    "weights",
    "pending",
    "origin",
    "level",
    "spread",
    "scale",
    "offset",
    "basis",
    "sums",
    "rotated",
    "steady",
)


def _fields(rule: "Any") -> "list[tuple[Any, str, int]]":
    """Each learned attribute's owner, name and size: 0 for a number, -n for n floats, n for a stack of n vectors."""
    scaler, subspace = rule.scaler, rule.subspace
    k, width = len(subspace.variances), len(scaler.origin)
    fields = [(scaler, name, 0) for name in ("unit", "rows", "surveyed", "interval", "wait")]
    fields += [(scaler, name, -width) for name in ("origin", "level", "spread", "scale")]
    fields += [(scaler, "offset", 1), (subspace, "basis", k), (subspace, "sums", k), (subspace, "variances", -k)]
    fields += [(subspace, "new", 0), (rule, "total", 0)]
    if hasattr(rule, "rotated"):
        fields += [(rule, "rotated", k), (rule, "steady", k), (rule, "averaged", 0), (rule, "changes", 0)]
    return fields


def save(pca: "Any") -> "dict[str, Any]":
    state = {name: getattr(pca, name) for name in _SETTINGS}
    state.update(
        version=VERSION, channels=pca.n_features_in_, seen=pca.n_samples_seen_, pending=array("f", pca.pending)
    )
    if pca.paper_settings:
        state.update(zip(_PAPER, pca.paper_settings))
    if pca.rule and pca.rule.scaler.rows:
        for owner, name, size in _fields(pca.rule):
            value = getattr(owner, name)
            state[name] = kernels.current().unpack(value) if size > 0 else array("f", value) if size else value
    return state


def restore(cls: "Any", state: "dict[str, Any]") -> "Any":
    if state.get("version") != VERSION:
        raise ValueError("this model has version %r, and this ISAPCA reads %d" % (state.get("version"), VERSION))
    try:
        pca = cls(*[state[name] for name in _SETTINGS])
        if "alpha" in state:
            pca.paper_settings = cls.paper(pca.n_components, *[state[name] for name in _PAPER]).paper_settings
        width = state["channels"]
        if width:
            pca.rule, pca.n_features_in_ = pca.make_rule(width), width
            pca.n_samples_seen_, pca.pending = state["seen"], array("f", state["pending"])
            if len(pca.pending) % width or len(pca.pending) >= width * pca.batch_size:
                raise ValueError("the model's pending rows are damaged")
            if pca.n_samples_seen_ > len(pca.pending) // width:
                _fill(pca.rule, state, width)
    except (KeyError, TypeError) as error:
        raise ValueError("the model is damaged: %r" % error)
    return pca


def _fill(rule: "Any", state: "dict[str, Any]", width: int) -> None:
    for owner, name, size in _fields(rule):
        value: Any = array("f", state[name]) if size else state[name]
        values = value if size else [value]
        if len(values) != (size * width if size > 0 else -size or 1) or not all([x - x == 0 for x in values]):
            raise ValueError("the model's %s is damaged" % name)
        setattr(owner, name, kernels.current().pack(value, size) if size > 0 else value)
    if min(rule.scaler.scale) <= 0 or rule.scaler.wait < 1:
        raise ValueError("the model's scale is damaged")
    rule.scaler.version = 1
