"""What the firmware takes of a board, as far as the unix port and mpy-cross can tell: python -m tools.budget"""

import json

from isapca_host.provision import benching, payload
from tools import runtimes

_RUN = """
import json, sys
rig = Rig({}, {!r}, "state")
for _ in range(40):
    rig.fill()
    rig.work()
garbage = _measure(rig, 16, Stopwatch())[1]
gc.collect()
print(json.dumps([[name for name in sys.modules if name.startswith("isapca")], gc.mem_alloc(), garbage]))
"""


def weigh(channels: int, k: int) -> tuple[set[str], int, int]:
    """The modules that a watching firmware has imported, its heap, and a block's garbage. Pointers take 8 bytes."""
    script = payload.script("bench") + _RUN.format(channels, benching.settings(k))
    modules, heap, garbage = json.loads(runtimes.run("unix", script))
    return {*modules, "isapca.platform.hardware", "isapca.platform.micropython"}, heap, garbage


def code_bytes(modules: set[str], arch: str) -> int:
    return sum(map(len, payload.library(True, arch, modules).values()))


def figures() -> dict[str, int]:
    modules, heap, garbage = weigh(8, 3)
    return {
        "modules": len(modules),
        "lines": sum(payload.modules()[name].count(b"\n") for name in modules),
        "bytes of code for an RP2040": code_bytes(modules, "armv6m"),
        "bytes of code for an ESP32": code_bytes(modules, "xtensawin"),
        "bytes of heap at d=8": heap,
        "bytes of heap at d=128": weigh(128, 5)[1],
        "bytes of garbage a block at d=8": garbage,
    }


if __name__ == "__main__":
    for name, figure in figures().items():
        print(f"{figure:>8,} {name}")
