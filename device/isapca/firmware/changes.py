"""The commands that change a node. Each either takes full effect or leaves the node as it was.

The laptop has checked what they bring.
"""

from isapca.firmware import assembly, parts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from isapca.firmware.node import Node
    from isapca.firmware.pipeline import Pipeline
    from isapca.firmware.seams import Table

_FLASHED = "version board sensor i2c buffer kernels wifi mqtt"
_RESTARTING = "rate batch_size name"
# These leave the model and the monitor as they are.
_LIVE = "max_error max_wait checkpoint flash_buffer watchdog monitor.pin"
_PARTS = "model", "monitor"


def do_set(node: "Node", request: "Table") -> "Table":
    changes = request["changes"]
    restart, rebuilt = not node.pipeline, set()  # type: ignore[var-annotated]
    for key in changes:
        table = key.split(".")[0]
        if table in _FLASHED.split():
            raise ValueError("%s cannot change while this board runs: edit the config and run `isapca flash`" % key)
        restart = restart or key in _RESTARTING.split()
        if key not in _LIVE.split():
            rebuilt.update(("monitor",) if table == "monitor" else _PARTS)
    if restart and node.pipeline:
        node.flush()
        node.checkpoint()
    # A new stream needs large pieces of heap, so what has been learned waits on the flash meanwhile if it can.
    _change(node, request, restart, () if restart and node.storage and not node.storage_fault else rebuilt)
    node.announce("settings", changes=changes)
    return {"restarted": restart, "saved": _remember(node, request, bool(rebuilt))}


def do_push(node: "Node", request: "Table") -> "Table":
    """The host has already put the model's channels in the board's order."""
    if request["boot"] != node.journal.boot:
        raise ValueError("the board restarted during the push: try again")
    if request["state"]["channels"] != len(node.pipeline.sampler.names) or not request["state"]["seen"]:
        raise ValueError("this is not a model of the board's channels")
    _change(node, request, False, _PARTS)
    node.announce("pushed", frozen=not node.pipeline.learning)
    return {"saved": _remember(node, request, True)}


def do_accept(node: "Node", request: "Table") -> "Table":
    if not node.pipeline.monitor:
        raise ValueError("the monitor is off: turn it on with `isapca set monitor.enabled=true`")
    node.pipeline.monitor.accept(request.get("channel"))
    node.checkpoint_slot = 0
    return {}


def do_relearn(node: "Node", request: "Table") -> "Table":
    """A frozen model stays: it was put there on purpose."""
    pipeline = node.pipeline
    if pipeline.learning:
        pipeline.pca = parts.new_model(node.settings, pipeline.sampler)
    if pipeline.monitor:
        pipeline.monitor.relearn(pipeline.pca)
    node.checkpoint_slot = 0
    return {"model": pipeline.learning, "monitor": bool(pipeline.monitor)}


def merge(config: "Table", changes: "Table") -> "Table":
    """`config` with `changes`, whose keys may reach into a table, as "monitor.pin" does. None removes a key."""
    merged = dict(config)
    for key, value in changes.items():
        table = merged
        if "." in key:
            name, key = key.split(".", 1)
            inner = merged.get(name)
            table = merged[name] = dict(inner) if isinstance(inner, dict) else {}
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
    return merged


def _change(node: "Node", request: "Table", restart: bool, rebuilt: "Collection[str]") -> None:
    """The old parts make room for the new ones, so a failure builds them again from their states."""
    config = merge(node.config, request["changes"])
    settings = assembly.settings_of(config, request.get("resolved"))
    before, running = node.settings, bool(node.pipeline)
    states: Table = {}
    try:
        if running and "model" in rebuilt:
            node.pipeline.encoder.let_go()  # its room holds the monitor's state
        if running and "monitor" in rebuilt:
            states["monitor"] = _take_monitor(node.pipeline)
        if running and "model" in rebuilt:
            states["model"] = node.pipeline.pca.state()
        wanted = dict(states, model=request.pop("state"), pushed=True) if request["do"] == "push" else states
        (assembly.start if restart else assembly.alter)(node, settings, wanted)
    except Exception as error:
        try:
            if running:
                (assembly.alter if node.pipeline else assembly.start)(node, before, states)
        except Exception:
            node.fail(error)
        raise error
    node.config = config


def _take_monitor(pipeline: "Pipeline") -> "Table | None":
    """In a frame of its own, which leaves no stale pointer to keep the monitor's memory."""
    if not pipeline.monitor:
        return None
    state = pipeline.monitor.state()
    pipeline.monitor.detach()
    pipeline.monitor = None
    return state


def _remember(node: "Node", request: "Table", with_checkpoint: bool) -> bool:
    if not node.storage:
        return False
    if with_checkpoint:
        node.checkpoint()
    try:
        node.storage.save(
            "settings", {"flashed": node.flashed, "config": node.config, "resolved": request.get("resolved")}
        )
    except OSError as error:
        node.storage_failed(error)
        return False
    return not (with_checkpoint and node.storage_fault)
