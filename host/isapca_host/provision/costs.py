"""What the firmware takes of an RP2040, sensors aside. `tools.benchmarks.costs` holds it against the emulator."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Cost:
    """`heap` is in bytes. `seconds` and `link_bytes` are for one row."""

    heap: float
    seconds: float
    link_bytes: float


def estimate(settings: dict[str, Any], channels: int, k: int, runtime: str) -> Cost:
    batch = settings["batch_size"]
    bounded = settings["max_error"] is not None
    return Cost(
        heap=50_000 + channels * (4 * batch + 40 * k),
        seconds=1e-6 * (150 + 1.5 * channels * k),
        link_bytes=k + bounded * channels * 0.6,
    )
