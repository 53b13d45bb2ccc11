"""Builds a node's pipeline from its settings and its checkpoints. A board loads this only while it does so."""

import gc
import sys
from array import array
from binascii import crc32

from isapca import kernels
from isapca.firmware.heap import OCCASIONAL, chain_names
from isapca.firmware.journal import Journal
from isapca.firmware.node import fresh_number
from isapca.firmware.parts import bounds, new_model, new_monitor
from isapca.firmware.pipeline import Pipeline
from isapca.firmware.settings import resolve
from isapca.rows import Rows
from isapca.wire.encoder import Encoder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.firmware.node import Node

    Table = dict[str, Any]


def start(node: "Node", config: "Table", records: "Table | None" = None) -> None:
    """Starts a new stream from a checked config, with the given checkpoint records or else those on the flash."""
    node.stop()
    gc.collect()
    node.config, settings = config, resolve(config)
    sampler = node.open_sampler(settings)
    if hasattr(gc, "mem_free") and not node.settings:
        _reserve_block(len(sampler.names), settings["batch_size"])
    node.boot = (node.boot + fresh_number()) & 0x3FFFFFFF
    node.channels = crc32("\n".join(list(sampler.names) + list(sampler.units)).encode())
    pipeline = build(settings, sampler, node.link.outbox.put, node.board, node.boot)
    events = [_restore(node, pipeline, settings, name, records) for name in ("model", "monitor")]
    _prepare(node, pipeline, settings)
    adopt(node, pipeline, settings)
    if node.fault:
        events.append({"kind": "restarted", "slot": 0, "cause": node.fault})
    node.link.expect_newcomer()
    node.share_poll(sampler.poll)
    node.pipeline, node.fault = pipeline, None
    sampler.events += [event for event in events if event]


def _reserve_block(width: int, count: int) -> None:
    """The kernels keep one scaled block. Later on, the heap may have no piece that large."""
    ones = array("f", [1] * width)
    kernels.current().scale(Rows(memoryview(array("f", range(width * count))), count), ones, ones)


def _prepare(node: "Node", pipeline: Pipeline, settings: "Table") -> None:
    """Does the slow things that would cost samples later, and decides how to use the heap."""
    width = len(pipeline.sampler.names)
    try:
        if storage := node.storage():
            storage.prepare()
    except OSError as error:
        node.storage_fault = str(error)
        pipeline.sampler.events.append({"kind": "storage_failed", "slot": 0, "reason": str(error)})
    node.journal = node.journal or Journal(node)
    if not hasattr(gc, "mem_free"):
        return node.link.outbox.allocate(node.link.outbox.LARGEST)
    chain_names(pipeline.sampler.names)
    if pipeline.monitor and (settings["batch_size"] != 32 or settings["max_wait"] * settings["rate"] < 32):
        __import__("isapca.monitor.rowwise")
    gc.collect()
    node.tight = gc.mem_free() < 60_000 + 400 * width
    for name in () if node.tight and sys.implementation.name == "micropython" else OCCASIONAL.split():
        if pipeline.monitor or "monitor" not in name:
            __import__("isapca." + name)
    node.unclaimed = 0 if node.settings else settings["buffer"]


def build(settings: "Table", sampler: "Any", send: "Callable[[bytes], None]", board: str, boot: int) -> Pipeline:
    names = sampler.names
    pca, monitor = new_model(settings, sampler), new_monitor(settings, sampler)
    encoder = Encoder(
        send, settings.get("name", board), boot, names, sampler.units, sampler.period, bounds(settings, names)
    )
    return Pipeline(sampler, pca, monitor, encoder)


def adopt(node: "Node", pipeline: Pipeline, settings: "Table") -> None:
    """Takes up the settings that need nothing rebuilt."""
    sampler, monitor, tuning = pipeline.sampler, pipeline.monitor, settings["monitor"]
    number = tuning.get("pin")
    if number != node.settings.get("monitor", {}).get("pin"):
        pin = None if number is None else node.hardware.pin(number)
        if node.alarm_pin:
            node.alarm_pin(False)
        node.alarm_pin = pin
    node.settings = settings
    node.checkpoint_rows = int(settings["checkpoint"] / sampler.period)
    node.checkpoint_slot = sampler.slot + node.checkpoint_rows
    sampler.max_wait = settings["max_wait"]
    pipeline.learning = not (settings["frozen"] and pipeline.pca.n_samples_seen_)
    if monitor:
        monitor.sensitivity, monitor.learning = tuning.get("sensitivity", 1.0), tuning.get("learning", "normal")


def _restore(node: "Node", pipeline: Pipeline, settings: "Table", name: str, records: "Table | None") -> "Table | None":
    """Returns an event if the checkpoint does not fit, and has been set aside."""
    if name == "monitor" and not pipeline.monitor:
        return None
    storage = node.storage()
    try:
        saved = records[name] if records else storage and storage.load(name)
        if not saved:
            return None
        if saved["channels"] != node.channels:
            raise ValueError("it is from other channels")
        if name == "model":
            pipeline.pca = new_model(settings, pipeline.sampler, saved["state"])
        else:
            pipeline.monitor.restore(saved["state"])
        return None
    except (ValueError, KeyError, TypeError) as error:
        reason = str(error)
    if name == "monitor":
        pipeline.monitor = new_monitor(settings, pipeline.sampler)
    try:
        if storage and not records:
            storage.set_aside(name)
    except OSError as error:
        node.storage_fault = str(error)
    return {"kind": "set_aside", "slot": 0, "part": name, "reason": reason}
