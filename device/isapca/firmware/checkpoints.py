"""Saves what a node has learned, and gives it back after a restart."""

from isapca.firmware.pipeline import components, new_model, new_monitor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.firmware.node import Node
    from isapca.firmware.pipeline import Pipeline

    Table = dict[str, Any]

# Each is a record of its own, so that only one is in memory at a time.
PARTS = "model", "monitor"


def record(node: "Node", name: str) -> "Table | None":
    pipeline = node.pipeline
    part = pipeline.pca if name == "model" else pipeline.monitor
    if not part or (name == "model" and not pipeline.has_model):
        return None
    return {"channels": node.channels, "shape": _shape(node.settings, pipeline, name), "state": part.state()}


def save(node: "Node") -> None:
    """A flash that is full or read-only is reported once, and tried again at the next checkpoint."""
    node.checkpoint_slot = node.pipeline.sampler.slot + node.checkpoint_rows
    try:
        for name in PARTS if node.storage else ():
            _save(node, node.storage, name)
        node.storage_fault = None
    except (OSError, MemoryError) as error:
        if not node.storage_fault:
            slot = node.pipeline.sampler.slot
            node.pipeline.send_note({"kind": "storage_failed", "slot": slot, "reason": str(error)})
        node.storage_fault = str(error)


def _save(node: "Node", storage: "Any", name: str) -> None:
    saved = record(node, name)
    node.pipeline.sampler.poll()
    if saved:
        storage.save(name, saved)


def restore(node: "Node", pipeline: "Pipeline", settings: "Table", records: "Table | None") -> "list[Table]":
    """Fills `pipeline` from `records`, or else from the flash. Returns an event for each part that was set aside."""
    events = []
    for name in PARTS if pipeline.monitor else PARTS[:1]:
        try:
            saved = records.get(name) if records is not None else node.storage and node.storage.load(name)
            if not saved:
                continue
            if saved["channels"] != node.channels:
                raise ValueError("it is from other channels")
            if saved["shape"] != _shape(settings, pipeline, name):
                raise ValueError("it has another k or rule")
            if name == "model":
                pipeline.load_model(settings, saved["state"])
            else:
                pipeline.monitor.restore(saved["state"])
        except (ValueError, KeyError, TypeError) as error:
            if name == "model":
                pipeline.pca = new_model(settings, pipeline.sampler)
            else:
                pipeline.monitor = new_monitor(settings, pipeline.sampler)
            events.append({"kind": "set_aside", "slot": 0, "part": name, "reason": str(error)})
            try:
                if node.storage:
                    node.storage.set_aside(name)
            except OSError as failure:
                node.storage_fault = str(failure)
    return events


def _shape(settings: "Table", pipeline: "Pipeline", name: str) -> "list[Any]":
    k = components(settings, len(pipeline.sampler.names))
    return [k, settings["rule"]] if name == "model" else [settings["monitor"].get("k") or k]
