"""What the firmware takes of an RP2040. The numbers are fitted to what `tools.benchmarks.costs` measures."""

from dataclasses import dataclass
from typing import Any

from isapca.model import QUICK
from isapca_host.configs.profiles import Profile

_SENSOR_CODE = 4_000  # for each type, and once more for their buses
_MONITOR_CODE = 25_000
_LATE_CODE = 9_000  # loaded by `set`, `push`, `accept`, a start from a checkpoint, and the ring on the flash
_MACHINE_CODE = 34_000  # with bounded mode's; within 5% on every architecture


@dataclass(frozen=True)
class Cost:
    """`heap` is the bytes that stay in use, the sampler's rows aside, and `room` what must be free besides.

    That is for a block's garbage, for a jump in every channel, and for the copy that a checkpoint, `loadings` or `set`
    makes. `seconds` and `link_bytes` are for one row, and leave out reading the sensors.
    """

    heap: float
    room: float
    seconds: float
    link_bytes: float


def estimate(settings: dict[str, Any], d: int, k: int, profile: Profile) -> Cost:
    batch, bounded = settings["batch_size"], settings["max_error"] is not None
    watched = settings["monitor"].get("enabled", True)
    rows = max(1, min(batch, settings["rate"] * (settings["max_wait"] or float("inf"))))
    model = d * (50 + 4 * rows + 16 * k) + 16 * k * k
    heap = model + d * (170 + 6 * k) + watched * (_MONITOR_CODE + d * (130 + 8 * k) + model * _has_own_model(settings))
    heap += _SENSOR_CODE * (1 + len({sensor["type"] for sensor in settings.get("sensor", ())}))
    room = _LATE_CODE + 4_000 + d * max(300, 32 + 12 * k)
    if profile.runtime == "circuitpython":
        heap += 77_000 + 6_000 * bounded
        room += 17_000 + 16 * d * rows  # ulab's temporary arrays, in a heap that nothing keeps in one piece
        block_ms = 93 + 2.2 * d + 0.5 * d * k + bounded * 0.65 * d * rows
    else:
        # An ESP32 loads bounded mode's code whether or not it is on, and holds some machine code outside its heap.
        heap += 101_000 + 10_000 * (bounded or profile.loads_code_early) - min(profile.instruction_ram, _MACHINE_CODE)
        block_ms = 15 + 0.1 * d + 0.02 * d * k + 0.1 * k * k + 0.0025 * d * rows
        block_ms += bounded * d * (0.03 + 0.0056 * rows)
    link_bytes = (20 + 0.1 * d * k) / rows + 0.45 * k + bounded * 0.5 * d
    return Cost(heap, room, block_ms / 1000 / rows, link_bytes)


def _has_own_model(settings: dict[str, Any]) -> bool:
    """Whether the monitor cannot share the one that the wire uses."""
    quick = (settings.get("half_life") or QUICK) < QUICK
    return quick or settings["frozen"] or settings["rule"] == "paper" or "k" in settings["monitor"]
