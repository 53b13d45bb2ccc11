"""What a host may ask of a node."""

import sys

import isapca
from isapca import kernels
from isapca.firmware.control import REVISION
from isapca.platform import free_heap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.firmware.node import Node
    from isapca.firmware.seams import Table


def obey(node: "Node", request: "Table") -> "Table":
    name = request.get("do")
    if name == "info":
        return _info(node)
    if name == "backlog":
        return node.backlog.state()
    if name != "set" and not node.pipeline:
        raise ValueError("the firmware is not running: %s" % node.fault)
    if name == "restart":
        node.link.newcomer = True
        return {}
    if name == "pull":
        if not node.pipeline.pca.n_samples_seen_:
            raise ValueError("the board has not learned a model yet: try again after its first block")
        return {"state": node.pipeline.pca.state(), "names": node.pipeline.sampler.names}
    if name == "smallest":
        return {"changes": node.pipeline.monitor and node.pipeline.monitor.smallest_changes()}
    if name in ("set", "push", "accept", "relearn"):
        if node.network:
            node.network.permit()
        from isapca.firmware import changes  # most boards never need it

        return getattr(changes, "do_" + name)(node, request)
    raise ValueError("this firmware has no command %r: update it with `isapca flash`" % (name,))


def _info(node: "Node") -> "Table":
    box, backlog, runtime, pipeline = node.link.outbox, node.backlog, sys.implementation, node.pipeline
    info = {
        "version": isapca.__version__,
        "revision": REVISION,
        "runtime": "%s %d.%d.%d" % (runtime.name, runtime.version[0], runtime.version[1], runtime.version[2]),
        "machine": getattr(runtime, "_machine", sys.platform),
        "board": node.config.get("name", node.board),
        "boot": node.journal.boot,
        "fault": node.fault,
        "storage_fault": node.storage_fault,
        "network": node.network and node.network.status,
        "config": node.config,
        "buffer_size": box.size,
        "buffered": box.head - max(box.tail, box.stored),
        "flash_size": int(backlog.share * backlog.space),
        "flash_used": backlog.ring.used() if box.stored else 0,
        "made": box.head - backlog.began,
        "notes_waiting": len(node.journal.entries),
    }
    node.poll()
    info["heap_free"] = free_heap() or None
    if pipeline:
        sampler = pipeline.sampler
        for name in "names", "units", "period", "slot", "missed", "late":
            info[name] = getattr(sampler, name)
        info["kernels"], info["kernels_reason"] = kernels.current().NAME, kernels.reason
        info["lost_sensors"], info["learning"] = sampler.lost_sensors(), pipeline.learning
        info["monitor"] = pipeline.monitor and pipeline.monitor.status
        info["alarms"] = node.alarms()
    return info
