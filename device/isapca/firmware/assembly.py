"""Builds a node's pipeline from its settings and from what it has learned."""

from binascii import crc32

import isapca
from isapca import kernels
from isapca.firmware import parts
from isapca.firmware.node import fresh_number
from isapca.firmware.outbox import LARGEST
from isapca.firmware.pipeline import Pipeline
from isapca.platform import ON_LAPTOP, collect, collect_after, free_heap
from isapca.wire.encoder import Encoder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.firmware.node import Node
    from isapca.firmware.seams import RowSource, Table

_BOOTS = 1 << 30  # as the wire limits them
# What is made among much garbage lies strewn over the heap, and leaves no large piece free. So garbage is collected
# after this many bytes while parts are made, and later before it reaches the room that they need to work.
_PACKING_BYTES = 16384
_ROOM, _ROOM_A_CHANNEL = 8192, 400  # for what the first block takes, and then for a copy of the model


def configure(node: "Node", config: "Table", flashed: int) -> "Table":
    """Gives the node its config, as `isapca set` last changed it, and returns the settings to start with.

    What the laptop has stored belongs to one config file, whose checksum is `flashed`.
    """
    node.config, node.flashed, node.table = config, flashed, node.table if flashed == node.flashed else None
    for record in (node.storage.load("settings"), node.storage.read("resolved")) if node.storage else ():
        if record and record.get("flashed") == flashed:
            node.config = record.get("config", config)
            return settings_of(node.config, record.get("resolved"))
    return settings_of(config, None)


def settings_of(config: "Table", resolved: "Table | None") -> "Table":
    """`resolved` is what the laptop made of the config's defaults and durations, if it has seen them."""
    if resolved and resolved["by"] == isapca.__version__:
        return dict(config, **resolved)
    from isapca.firmware.settings import resolve

    return resolve(config)


def start(node: "Node", settings: "Table", states: "Table | None" = None) -> None:
    """Starts a new stream, with the given states of the model and the monitor, or else those on the flash."""
    node.pipeline = None
    _share_poll(bool)  # lets go of the sampler
    collect()
    collect_after(_PACKING_BYTES)
    sampler, journal = node.open_sampler(settings), node.journal
    journal.boot = (journal.boot + fresh_number()) % _BOOTS
    journal.channels = crc32("\n".join(list(sampler.names) + list(sampler.units)).encode())
    pipeline = _unequipped(settings, sampler, node.link.outbox.put, node.board, journal.boot)
    pipeline.encoder.about.update(node.about)
    _equip(node, pipeline, settings, states)
    _adopt(node, pipeline, settings)
    _claim_outbox(node, settings["buffer"], len(sampler.names))
    _limit_garbage(len(sampler.names))
    node.pipeline, node.link.newcomer = pipeline, True
    if node.fault:
        node.announce("restarted", cause=node.fault)
    node.fault = None
    try:
        if node.storage:
            node.storage.prepare()
    except OSError as error:
        node.storage_failed(error)
    node.backlog.begin(journal.boot, sampler.period)
    _share_poll(sampler.poll)


def alter(node: "Node", settings: "Table", states: "Table | None") -> None:
    """Goes on with the same stream. The parts whose `states` are given are made anew from them."""
    pipeline = node.pipeline
    if "model" in (states or ()) or settings["max_error"] != node.settings["max_error"]:
        # This also has the encoder let go of the model.
        pipeline.encoder.set_max_error(parts.bounds(settings, pipeline.sampler.names))
        node.settings = dict(node.settings, max_error=settings["max_error"])  # in case the rest fails, and is undone
    if states:
        collect_after(_PACKING_BYTES)
        _equip(node, pipeline, settings, states)
        _limit_garbage(len(pipeline.sampler.names))
    _adopt(node, pipeline, settings)


def build(settings: "Table", sampler: "RowSource", send: "Callable[[bytes], None]", board: str, boot: int) -> Pipeline:
    """A pipeline that has learned nothing, for use without a node."""
    pipeline = _unequipped(settings, sampler, send, board, boot)
    pipeline.pca, pipeline.monitor = _part("model", pipeline, settings, None), None
    pipeline.monitor = _part("monitor", pipeline, settings, None)
    return pipeline


def _unequipped(
    settings: "Table", sampler: "RowSource", send: "Callable[[bytes], None]", board: str, boot: int
) -> Pipeline:
    name, bounds = settings.get("name", board), parts.bounds(settings, sampler.names)
    return Pipeline(
        sampler, None, None, Encoder(send, name, boot, sampler.names, sampler.units, sampler.period, bounds)
    )


def _equip(node: "Node", pipeline: Pipeline, settings: "Table", states: "Table | None") -> None:
    pipeline.monitor = None
    if not states or "model" in states:
        pipeline.pca = None
        collect()
        pipeline.pca = _restored("model", node, pipeline, settings, states)
    collect()
    if settings["monitor"].get("enabled", True):
        pipeline.monitor = _restored("monitor", node, pipeline, settings, states)
    node.table = pipeline.monitor and pipeline.monitor.ranges.table


def _part(name: str, pipeline: Pipeline, settings: "Table", state: "Table | None", table: "Any" = None) -> "Any":
    if name == "model":
        return parts.new_model(settings, pipeline.sampler, state)
    return parts.new_monitor(settings, pipeline.sampler, pipeline.pca, state, table)


def _restored(name: str, node: "Node", pipeline: Pipeline, settings: "Table", states: "Table | None") -> "Any":
    """A part whose state does not fit the settings starts from nothing, unless that state was pushed."""
    try:
        return _part(name, pipeline, settings, states[name] if states else _checkpoint(node, name), node.table)
    except (ValueError, KeyError, TypeError) as error:
        if states and name == "model" and "pushed" in states:
            raise
        reason = str(error)
    part = _part(name, pipeline, settings, None, node.table)  # raises if the settings were to blame
    if node.storage and not states:
        pipeline.sampler.events.append({"kind": "set_aside", "slot": 0, "part": name, "reason": reason})
        try:
            node.storage.set_aside(name)
        except OSError:
            pass  # the next checkpoint reports a flash that refuses
    return part


def _checkpoint(node: "Node", name: str) -> "Table | None":
    record = node.storage.load(name) if node.storage else None
    if record and record["channels"] != node.journal.channels:
        raise ValueError("it is from other channels")
    return record and record["state"]


def _adopt(node: "Node", pipeline: Pipeline, settings: "Table") -> None:
    """Takes up the settings that need nothing rebuilt."""
    sampler, number = pipeline.sampler, settings["monitor"].get("pin")
    if number != node.settings.get("monitor", {}).get("pin"):
        pin = None if number is None else node.hardware.pin(number)
        if node.alarm_pin:
            node.alarm_pin(False)
        node.alarm_pin = pin
    node.settings, node.backlog.share = settings, settings["flash_buffer"]
    node.checkpoint_rows = int(settings["checkpoint"] / sampler.period)
    node.checkpoint_slot = sampler.slot + node.checkpoint_rows
    sampler.limit_wait(settings["max_wait"])
    pipeline.learning = not (settings["frozen"] and pipeline.pca.n_samples_seen_)


def _spare_bytes(width: int) -> int:
    collect()
    return free_heap() - _ROOM - _ROOM_A_CHANNEL * width


def _limit_garbage(width: int) -> None:
    collect_after(max(_PACKING_BYTES, _spare_bytes(width)))


def _claim_outbox(node: "Node", share: float, width: int) -> None:
    size = LARGEST if ON_LAPTOP else min(LARGEST, int(share * (_spare_bytes(width) - _PACKING_BYTES)))
    while size > node.link.outbox.size:
        try:
            node.link.outbox.allocate(size)
        except MemoryError:
            size -= size >> 2  # the free heap is in pieces


def _share_poll(poll: "Callable[[], object]") -> None:
    """A laptop may run several boards on the one set of kernels, and none of them misses a row."""
    if not ON_LAPTOP:
        kernels.set_poll(poll)
