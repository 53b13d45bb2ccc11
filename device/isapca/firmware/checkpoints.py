"""Saves what a node has learned. `assembly` reads it back."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.firmware.node import Node
    from isapca.firmware.pipeline import Pipeline

# Each is a record of its own, so that only one is in memory at a time.
PARTS = "model", "monitor"


def record(pipeline: "Pipeline", name: str, channels: int) -> "dict[str, Any] | None":
    part = pipeline.pca if name == "model" else pipeline.monitor
    return part and {"channels": channels, "state": part.state()}


def save(node: "Node") -> None:
    """A flash that is full or read-only is reported once, and tried again at the next checkpoint."""
    pipeline = node.pipeline
    node.checkpoint_slot = pipeline.sampler.slot + node.checkpoint_rows
    try:
        for name in PARTS:
            if node.storage and (saved := record(pipeline, name, node.channels)):
                node.poll()
                node.storage.save(name, saved)
                saved = None
        node.storage_fault = None
    except (OSError, MemoryError) as error:
        if not node.storage_fault:
            pipeline.send_note({"kind": "storage_failed", "slot": pipeline.sampler.slot, "reason": str(error)})
        node.storage_fault = str(error)
