"""The commands that change a node. Each either takes full effect or leaves the node as it was."""

from isapca.firmware import checkpoints
from isapca.firmware.pipeline import bounds, components
from isapca.firmware.settings import check, merge, resolve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.firmware.node import Node

    Table = dict[str, Any]

_FLASHED = "version", "board", "sensor", "i2c", "buffer", "kernels"
_LIVE = (
    "max_error",
    "max_wait",
    "checkpoint",
    "watchdog",
    "frozen",
    "monitor.sensitivity",
    "monitor.learning",
    "monitor.pin",
)


def do_set(node: "Node", request: "Table") -> "Table":
    changes = request["changes"]
    for key in changes:
        if key.split(".")[0] in _FLASHED:
            raise ValueError("%s cannot change while the board runs: edit the config and run `isapca flash`" % key)
    config = _changed(node, changes)
    restarted = not node.pipeline or any(key not in _LIVE for key in changes)
    if restarted:
        _restart(node, config)
    else:
        _apply(node, config, changes)
    _announce(node, "settings", changes=changes)
    return {"restarted": restarted, "saved": _remember(node)}


def do_push(node: "Node", request: "Table") -> "Table":
    """The host has already put the model's channels in the board's order."""
    pipeline = node.pipeline
    if request["boot"] != node.boot:
        raise ValueError("the board restarted during the push: try again")
    config = _changed(node, request["changes"])
    settings = resolve(config)
    if request["state"]["channels"] != len(pipeline.sampler.names) or not request["state"]["seen"]:
        raise ValueError("this is not a model of the board's channels")
    pipeline.load_model(settings, request["state"])
    node.config, node.settings = config, settings
    _announce(node, "pushed", frozen=settings["frozen"])
    checkpoints.save(node)
    return {"saved": _remember(node) and not node.storage_fault}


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
        pipeline.pca.reset()
    if pipeline.monitor:
        pipeline.monitor.relearn()
    node.checkpoint_slot = 0
    return {"model": pipeline.learning, "monitor": bool(pipeline.monitor)}


def _changed(node: "Node", changes: "Table") -> "Table":
    config = merge(node.config, changes)
    check(config)
    if node.pipeline and node.pipeline.monitor and "k" not in config.get("monitor", {}) and "monitor.k" not in changes:
        width = len(node.pipeline.sampler.names)
        k = components(node.settings, width)
        if k != components(config, width):
            # A new k for compression must not make the monitor forget what normal is.
            config = merge(config, {"monitor.k": k})
    return config


def _apply(node: "Node", config: "Table", changes: "Table") -> None:
    pipeline, old, settings = node.pipeline, node.settings, resolve(config)
    try:
        node.adopt(settings, pipeline.sampler)
        if "max_error" in changes:
            pipeline.encoder.set_max_error(bounds(settings, pipeline.sampler.names))
    except Exception:
        node.adopt(old, pipeline.sampler)
        raise
    node.config = config
    pipeline.learning = not (settings["frozen"] and pipeline.has_model)
    if pipeline.monitor:
        pipeline.monitor.sensitivity = settings["monitor"].get("sensitivity", 1.0)
        pipeline.monitor.learning = settings["monitor"].get("learning", "normal")


def _restart(node: "Node", config: "Table") -> None:
    """Rebuilds the pipeline around what it has learned."""
    old, records = node.config, None
    if node.pipeline:
        node.flush()
        records = {name: checkpoints.record(node, name) for name in checkpoints.PARTS}
    try:
        node.start(config, records)
    except Exception as error:
        failure = error
    else:
        return
    node.config = old
    if records:
        node.start(old, records)
    raise failure


def _remember(node: "Node") -> bool:
    try:
        if node.storage:
            node.storage.save("settings", {"flashed": node.flashed, "config": node.config})
    except OSError as error:
        node.storage_fault = str(error)
        return False
    return bool(node.storage)


def _announce(node: "Node", kind: str, **details: "Any") -> None:
    node.pipeline.send_note(dict(details, kind=kind, slot=node.pipeline.sampler.slot))
