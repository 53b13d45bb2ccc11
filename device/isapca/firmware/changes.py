"""The commands that change a node. Each either takes full effect or leaves the node as it was."""

from isapca.firmware import assembly, parts
from isapca.firmware.settings import check, merge, resolve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.firmware.node import Node

    Table = dict[str, Any]

_FLASHED = "version", "board", "sensor", "i2c", "buffer", "kernels"
_RESTARTING = "rate", "batch_size", "name"


def do_set(node: "Node", request: "Table") -> "Table":
    changes = request["changes"]
    for key in changes:
        # On a tight heap a new pipeline may not fit where the old one was, and then neither may the old one.
        if key.split(".")[0] in _FLASHED or (key in _RESTARTING and node.tight and node.pipeline):
            raise ValueError("%s cannot change while this board runs: edit the config and run `isapca flash`" % key)
    config = _changed(node, changes)
    restarted = not node.pipeline or any([key in _RESTARTING for key in changes])
    if restarted:
        _restart(node, config)
        rebuilt = True
    else:
        rebuilt = _apply(node, config)
    _announce(node, "settings", changes=changes)
    return {"restarted": restarted, "saved": _remember(node, rebuilt)}


def do_push(node: "Node", request: "Table") -> "Table":
    """The host has already put the model's channels in the board's order."""
    pipeline, state = node.pipeline, request["state"]
    if request["boot"] != node.boot:
        raise ValueError("the board restarted during the push: try again")
    if state["channels"] != len(pipeline.sampler.names) or not state["seen"]:
        raise ValueError("this is not a model of the board's channels")
    config = _changed(node, request["changes"])
    pca = parts.new_model(resolve(config), pipeline.sampler, state)
    state.clear()  # the checkpoint needs its room
    _apply(node, config, pca)
    _announce(node, "pushed", frozen=not pipeline.learning)
    return {"saved": _remember(node, True)}


def do_accept(node: "Node", request: "Table") -> "Table":
    if not node.pipeline.monitor:
        raise ValueError("the monitor is off: turn it on with `isapca set monitor.enabled=true`")
    node.pipeline.monitor.accept()
    node.checkpoint_slot = 0
    return {}


def do_relearn(node: "Node", request: "Table") -> "Table":
    """A frozen model stays: it was put there on purpose."""
    pipeline = node.pipeline
    if pipeline.learning:
        pipeline.pca = parts.new_model(node.settings, pipeline.sampler)
    if pipeline.monitor:
        pipeline.monitor.relearn()
    node.checkpoint_slot = 0
    return {"model": pipeline.learning, "monitor": bool(pipeline.monitor)}


def _changed(node: "Node", changes: "Table") -> "Table":
    config = merge(node.config, changes)
    check(config)
    monitor = node.pipeline and node.pipeline.monitor
    if monitor and "k" not in config.get("monitor", {}) and "monitor.k" not in changes:
        # A new k for compression must not make the monitor forget what normal is.
        same = monitor.n_components == parts.components(config, monitor.n_channels)
        return config if same else merge(config, {"monitor.k": monitor.n_components})
    return config


def _apply(node: "Node", config: "Table", pca: "Any" = None) -> bool:
    """Swaps in what the config changes, and `pca` if given. Says whether the model or the monitor is a new one."""
    pipeline, old, new = node.pipeline, node.settings, resolve(config)
    before = pipeline.pca, pipeline.monitor
    monitor = pipeline.monitor
    if not pca and _differ(old, new, "k rule"):
        pca = parts.new_model(new, pipeline.sampler)
        if (pca.n_components, not pca.paper_settings) == (pipeline.pca.n_components, not pipeline.pca.paper_settings):
            pca = None
    if not pca and _differ(old, new, "half_life sparsity paper frozen"):
        pca = parts.new_model(new, pipeline.sampler, pipeline.pca.state())
    if _differ(old["monitor"], new["monitor"], "enabled k half_life commission run_channel run_above settle"):
        monitor = parts.new_monitor(new, pipeline.sampler)
        if monitor and pipeline.monitor and monitor.n_components == pipeline.monitor.n_components:
            monitor.restore(pipeline.monitor.state())
    try:
        pipeline.pca, pipeline.monitor = pca or pipeline.pca, monitor
        assembly.adopt(node, pipeline, new)
        if _differ(old, new, "max_error"):
            pipeline.encoder.set_max_error(parts.bounds(new, pipeline.sampler.names))
    except Exception:
        pipeline.pca, pipeline.monitor = before
        assembly.adopt(node, pipeline, old)
        raise
    node.config = config
    return bool(pca) or monitor is not before[1]


def _differ(old: "Table", new: "Table", keys: str) -> bool:
    return any([old.get(key, "") != new.get(key, "") for key in keys.split()])


def _restart(node: "Node", config: "Table") -> None:
    """Rebuilds the pipeline around what it has learned."""
    old = node.config
    records = node.pipeline and {
        name: part and {"channels": node.channels, "state": part.state()}
        for name, part in (("model", node.pipeline.pca), ("monitor", node.pipeline.monitor))
    }
    try:
        assembly.start(node, config, records)
    except Exception:
        node.config = old
        if records:
            assembly.start(node, old, records)
        raise


def _remember(node: "Node", with_checkpoint: bool) -> bool:
    storage = node.storage()
    if not storage:
        return False
    if with_checkpoint:
        node.checkpoint()
    try:
        storage.save("settings", {"flashed": node.flashed, "config": node.config})
    except OSError as error:
        node.storage_fault = str(error)
        return False
    return not (with_checkpoint and node.storage_fault)


def _announce(node: "Node", kind: str, **details: "Any") -> None:
    node.pipeline.send_note(dict(details, kind=kind, slot=node.pipeline.sampler.slot))
