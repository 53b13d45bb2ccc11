"""Times and weighs the firmware's own loop on this board, with made-up rows and no serial port."""

import gc
import io
import math
import struct
import time

import isapca.firmware.start  # noqa: F401 (its code counts)
from isapca import kernels
from isapca.firmware import assembly
from isapca.firmware.commands import obey
from isapca.firmware.control import ACK, ACK_LAYOUT
from isapca.firmware.node import Node
from isapca.firmware.storage import Storage
from isapca.platform import ON_LAPTOP, chain_modules, collect_after, free_heap, open_board
from isapca.platform.clock import MASK, Clock
from isapca.sensors import Sampler, Source
from isapca.wire import frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WARM_ROWS = 4096  # by then the model is refreshed at its lasting pace
_NOISE = 0.2
_PERIOD_MS = 10
_TRIALS = 16
_ticks: "Any" = getattr(time, "ticks_us", None) or (lambda: time.monotonic_ns() // 1000)
_allocated: "Any" = getattr(gc, "mem_alloc", int)


class Process(Source):
    """Channels in unlike units that follow `k` wandering causes, with noise and a slow drift. Alike on any runtime."""

    def __init__(self, width: int, k: int) -> None:
        super().__init__({}, ["ch%d" % i for i in range(width)])
        self._seed = 1
        self._causes = [0.0] * k

    def read(self, now: int) -> None:
        causes, values, seed, k = self._causes, self.values, self._seed, len(self._causes)
        for j in range(k):
            seed = (seed * 1597 + 51749) % 244944
            causes[j] = 0.9 * causes[j] + (seed - 122472) * 6.17e-6  # keeps the variance at 1
        drift = 0.3 + 0.1 * math.sin(self.slot / 3000)
        mixed = [causes[j] + drift * causes[j - 1] + 50 for j in range(k)]
        noise = _NOISE * 1.414e-5
        for i in range(len(values)):
            seed = (seed * 1597 + 51749) % 244944
            values[i] = (mixed[i % k] + seed * noise) * (1 + i % 7)
        self._seed = seed


class Rig:
    """A node whose clock stands still while it works, and whose host takes and acknowledges everything."""

    def __init__(self, channels: int, settings: "dict[str, Any]", folder: "str | None" = None) -> None:
        # A stream's position serves as the time, because reading it costs as little as reading the real ticks.
        self._time = io.BytesIO()
        self.clock = Clock()
        self.clock.ms = self._time.tell
        self.source = Process(channels, settings["k"])
        self.inbound = b""
        hardware: Any = self
        self.node = Node(self._open, obey, hardware, self, Storage(folder) if folder else None)
        self.node.config = settings
        assembly.start(self.node, settings)
        chain_modules()

    def _open(self, settings: "dict[str, Any]") -> Sampler:
        sampler = Sampler([self.source], self.clock, settings["rate"], settings["batch_size"])
        sampler.collects = False  # `_measure` does, and times it
        return sampler

    def read(self) -> bytes:
        data, self.inbound = self.inbound, b""
        return data

    def write(self, data: memoryview, trusted: bool) -> int:
        return len(data)

    def send(self, payload: bytes) -> None:
        self.inbound += frames.command(payload)

    def fill(self) -> None:
        """Samples one block, for `work`."""
        sampler, link = self.node.pipeline.sampler, self.node.link
        self.send(struct.pack(ACK_LAYOUT, ACK, link.run, link.outbox.sent, 0))
        end = sampler.slot + sampler.block_rows
        while sampler.slot < end:
            self._time.seek(_PERIOD_MS * sampler.slot & MASK)
            sampler.poll()

    def work(self) -> None:
        """One step takes the block, and the next frees its rows and writes its frame."""
        self.node.step()
        self.node.step()
        if self.node.pipeline.sampler.missed:
            raise RuntimeError("the bench missed rows, so its times would be wrong")


class Stopwatch:
    """Adds up the microseconds `spent` in each stage, less those of stages within it and of timing them."""

    def __init__(self) -> None:
        self.spent = {"": 0}
        self._inner = self._cost = 0
        idle = self.timed(int, "")
        began = _ticks()
        for _ in range(_TRIALS):
            idle()
        self._cost = (((_ticks() - began) & MASK) - self.spent[""]) // _TRIALS

    def timed(self, function: "Any", stage: str) -> "Any":
        def timed(*arguments: "Any") -> "Any":
            outer, self._inner, began = self._inner, 0, _ticks()
            result = function(*arguments)
            took = (_ticks() - began) & MASK
            self.spent[stage] += took - self._inner
            self._inner = (outer + took + self._cost) & MASK
            return result

        return timed


def run(channels: int, settings: "dict[str, Any]", kernel_set: "str | None", blocks: int) -> "dict[str, Any]":
    """Microseconds per row, over `blocks` blocks once the model has settled, and the heap in bytes.

    "learn" is scaling, scores and the model's update. "all" adds the monitor, encoding, framing, the loop and garbage
    collection, and "bounded" is the same with each sample kept within its noise. "stages" and "bounded_stages" have
    the parts, and also "link": handing frames to a console and reading acknowledgements, which no total includes.
    "heap" is what stays in use between blocks, code included, with the smallest outbox. The bounded figures are None if
    that mode does not fit the heap. "garbage" is the bytes that a block leaves.
    """
    if kernel_set:
        kernels.use(kernel_set)
    real = ON_LAPTOP or open_board()  # noqa: F841 (its memory counts)
    rig = Rig(channels, settings)
    node, watch = rig.node, Stopwatch()
    pipeline = node.pipeline
    for owner, method, stage in (
        (pipeline.pca, "see", "learn"),
        (pipeline.pca, "learn", "learn"),
        (pipeline.monitor, "watch", "monitor"),
        (pipeline.encoder, "block", "encode"),
        (node, "serve", "link"),
        (node, "step", "loop"),
    ):
        if owner:
            setattr(owner, method, watch.timed(getattr(owner, method), stage))

    result: dict[str, Any] = {"channels": channels, "k": settings["k"], "kernels": kernels.current().NAME}
    _phase(rig, _WARM_ROWS // settings["batch_size"], blocks, watch, result, "")
    result.update(learn=result["stages"]["learn"], monitor=pipeline.monitor and pipeline.monitor.status)
    try:
        pipeline.encoder.set_max_error([_NOISE * (1 + i % 7) for i in range(channels)])
        _phase(rig, 4, blocks, watch, result, "bounded_")
    except MemoryError:
        node.pipeline = None
        result.update(bounded=None, bounded_stages=None, bounded_bytes_per_row=None, bounded_heap=None)
    return result


def _phase(rig: Rig, warm: int, blocks: int, watch: Stopwatch, result: "dict[str, Any]", prefix: str) -> None:
    box = rig.node.link.outbox
    _measure(rig, warm, watch)
    head = box.head
    parts, garbage = _measure(rig, blocks, watch)
    result[prefix + "stages"] = parts
    result[prefix[:-1] or "all"] = sum(parts.values()) - parts["link"]
    result[prefix + "bytes_per_row"] = (box.head - head) / (blocks * rig.node.pipeline.sampler.block_rows)
    gc.collect()
    result[prefix + "heap"] = _allocated() or None
    result[prefix + "garbage"] = garbage


def _measure(rig: Rig, blocks: int, watch: Stopwatch) -> "tuple[dict[str, float], int]":
    """Making up rows leaves garbage too, so the heap is collected between blocks and the loop is charged its share."""
    spent = watch.spent = dict(learn=0, monitor=0, encode=0, link=0, loop=0, collect=0)
    collect, share, garbage = watch.timed(gc.collect, "collect"), 0.0, 0
    limit = getattr(gc, "threshold", int)()
    for _ in range(blocks):
        collect_after(-1)
        rig.fill()
        collect_after(limit)
        if ON_LAPTOP:
            rig.work()
            continue
        collect()
        before, free = _allocated(), free_heap()
        rig.work()
        made = max(0, _allocated() - before)
        garbage, share = garbage + made, share + made / (min(free, limit or free) * blocks)
    spent["collect"] = int(spent["collect"] * share)
    rows = blocks * rig.node.pipeline.sampler.block_rows
    return {stage: time / rows for stage, time in spent.items()}, garbage // blocks
