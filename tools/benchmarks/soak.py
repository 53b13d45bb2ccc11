"""Ten million rows through the firmware: python -m tools.benchmarks.soak [--rows N]

On numpy, in float32 and through the decoder, it prints the error and the memory for each tenth of the run. On
MicroPython's unix port, with the integer kernels and a heap limit, it prints the heap.
"""

import argparse
import json
import resource

import numpy as np

from isapca_host.decoder import Decoder
from isapca_host.items import Block
from isapca_host.provision import benching, payload
from isapca_sim import Plant, VirtualBoard
from tools import runtimes

# Alarms, evidence, checkpoints, requests and hosts that come and go all take their turn.
LONG_RUN = """
import gc, json, struct
from isapca import packing as state
from isapca.firmware import control

rig = Rig(CHANNELS, SETTINGS, "state")
node, read, heaps, alarms = rig.node, rig.source.read, [0] * 10, 0
requests = [{"do": "pull"}, {"do": "info"}, {"do": "set", "changes": {"max_wait": 100}}, {"do": "restart"}]

def faulty(now):
    read(now)
    rig.source.values[1] += 30 * (block % 100 == 60)

rig.source.read = faulty
for block in range(BLOCKS):
    rig.fill()
    if 55 <= block % 200 < 95:
        rig.inbound = b""
    elif block % 200 < 40 and block % 10 == 5:
        data = b"".join(state.pack(requests[block // 10 % 4]))
        rig.send(struct.pack(control.PART_LAYOUT, control.PUT, block, 0, len(data)) + data)
    while node.step():
        pass
    alarms += block % 100 == 61 and node.pipeline.monitor.alarm
    if block % 200 == 150:
        gc.collect()
        heaps[block * 10 // BLOCKS] = gc.mem_alloc()
print(json.dumps({"heaps": heaps, "alarms": alarms, "rows": node.pipeline.pca.n_samples_seen_, "fault": node.fault}))
"""


def on_micropython(blocks: int, channels: int = 16, heap: str = "400k") -> dict:
    given = blocks, channels, benching.settings(4, checkpoint=60, monitor={"learning": "frozen"})
    script = f"{payload.script('bench')}\nBLOCKS, CHANNELS, SETTINGS = {given!r}\n{LONG_RUN}"
    return json.loads(runtimes.run("unix", script, heap=heap))


def on_numpy(rows: int) -> None:
    # A pressure far from 0 is where a float32 mean stalls.
    offset = np.array([0, 101_325] + [0] * 10)
    plant = Plant(rows=rows, fault_at=None)
    source = (chunk + offset for chunk in plant)
    truth = (block for chunk in plant for block in np.split(chunk + offset, range(32, len(chunk), 32)))
    swing = Plant(rows=40_000, fault_at=None).read().std(0)
    decoder, squares, count = Decoder(), 0.0, 0
    for data in VirtualBoard(source, plant.names, period=plant.period).frames():
        for block in decoder.feed(data):
            if isinstance(block, Block):
                squares += (((block.values - next(truth)) / swing) ** 2).mean(1).sum()
                count += len(block.slots)
                if count >= rows // 10 or decoder.health.rows == rows:
                    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
                    print(
                        f"{decoder.health.rows:>10} rows  error {(squares / count) ** 0.5:.4f}  peak {memory:.1f} MiB"
                    )
                    squares, count = 0.0, 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows = parser.parse_args().rows
    on_numpy(rows)
    print(on_micropython(rows // 32))


if __name__ == "__main__":
    main()
