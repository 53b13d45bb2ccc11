"""What the firmware takes of an RP2040. The numbers are fitted to what `tools.benchmarks.costs` measures."""

from dataclasses import dataclass
from typing import Any

_SENSOR_CODE = 5_000


@dataclass(frozen=True)
class Cost:
    """`heap` is the bytes needed to run, the sampler's rows aside, and `saving` what a checkpoint needs on top.

    `seconds` and `link_bytes` are for one row, and leave out reading the sensors.
    """

    heap: float
    saving: float
    seconds: float
    link_bytes: float


def estimate(settings: dict[str, Any], d: int, k: int, runtime: str) -> Cost:
    batch, bounded = settings["batch_size"], settings["max_error"] is not None
    rows = max(1, min(batch, settings["rate"] * (settings["max_wait"] or float("inf"))))
    heap = d * (150 + 4 * batch + 38 * k) + 80 * k * k
    heap += _SENSOR_CODE * len({sensor["type"] for sensor in settings.get("sensor", ())})
    if runtime == "circuitpython":
        # Code, and then room for the compiler and for ulab's temporary arrays.
        heap += 108_000 + 6_000 * bounded + 28_000 + 400 * d
        block_ms = 70 + 2.2 * d + 0.5 * d * k + bounded * 0.6 * d * rows
    else:
        heap += 136_000 + 10_000 * bounded + 8_000
        block_ms = 11.5 + 0.26 * d + 0.04 * d * k + 0.1 * k * k + 0.0034 * d * rows
        block_ms += bounded * (1.5 + d * (0.05 + 0.011 * rows))
    link_bytes = (20 + 0.1 * d * k) / rows + 0.45 * k + bounded * 0.5 * d
    return Cost(heap, 7_000 + 250 * d, block_ms / 1000 / rows, link_bytes)
