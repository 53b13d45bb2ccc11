"""What a host may ask of a node."""

import gc
import sys

import isapca
from isapca import kernels
from isapca.firmware.heap import PASSING, unload

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.firmware.node import Node

    Table = dict[str, Any]


def obey(node: "Node", request: "Table") -> "Table":
    name, pipeline = request.get("do"), node.pipeline
    if name == "info":
        return _info(node)
    if name != "set" and not pipeline:
        raise ValueError("the firmware is not running: %s" % node.fault)
    if name == "restart":
        node.link.expect_newcomer()
        return {}
    if name == "pull":
        if not pipeline.pca.n_samples_seen_:
            raise ValueError("the board has not learned a model yet: try again after its first block")
        return {"state": pipeline.pca.state(), "names": list(pipeline.sampler.names)}
    if name in ("set", "push", "accept", "relearn"):
        del pipeline  # a restart needs its memory
        try:
            from isapca.firmware import changes

            return getattr(changes, "do_" + name)(node, request)
        finally:
            unload(PASSING)
    raise ValueError("this firmware has no command %r: update it with `isapca flash`" % (name,))


def _info(node: "Node") -> "Table":
    box, runtime = node.link.outbox, sys.implementation
    info = {
        "version": isapca.__version__,
        "runtime": "%s %d.%d.%d" % (runtime.name, runtime.version[0], runtime.version[1], runtime.version[2]),
        "machine": getattr(runtime, "_machine", sys.platform),
        "board": node.config.get("name", node.board),
        "boot": node.boot,
        "fault": node.fault,
        "storage_fault": node.storage_fault,
        "config": node.config,
        "buffer_size": box.size,
        "buffered": box.head - box.tail,
        "notes_waiting": len(node.journal.entries) if node.journal else 0,
    }
    node.poll()
    info["heap_free"] = gc.mem_free() if hasattr(gc, "mem_free") else None
    pipeline = node.pipeline
    if pipeline:
        sampler = pipeline.sampler
        info.update(
            kernels=kernels.current().NAME,
            kernels_reason=kernels.reason,
            names=list(sampler.names),
            units=list(sampler.units),
            period=sampler.period,
            slot=sampler.slot,
            missed=sampler.missed,
            late=getattr(sampler, "late", 0),
            lost_sensors=[source.name for source in getattr(sampler, "sources", ()) if source.lost],
            learning=pipeline.learning,
            monitor=pipeline.monitor.status if pipeline.monitor else None,
        )
    return info
