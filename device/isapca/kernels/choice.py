"""Picks a board's kernels: a set must give known answers, and of two that do, the faster wins."""

import gc
import time
from array import array

from isapca.kernels import forget
from isapca.rows import Rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def self_test(kernels: "Any") -> bool:
    """Some ulab builds have a broken `dot`, and a port's viper may be wrong where no test has run."""
    rows = Rows(memoryview(array("f", [13, -4, 7, float("nan"), 1e30, -8])), 3)
    block, clipped, missing = kernels.scale(rows, array("f", [10, -4]), array("f", [3, 2]))
    basis, norms = kernels.orthonormalise(kernels.pack([3, -4, 5, 0], 2))
    scores = kernels.mix(basis, block)
    found = list(kernels.unpack(scores)) + list(kernels.unpack(kernels.cross(scores, block))) + list(norms)
    known = (0.6, -0.6, 11.2, 0.8, -0.8, 11.6, 180.4, -22.4, 187.2, -23.2, 5, 4)
    return (clipped, missing) == ([0], [1]) and all(abs(a - b) < 0.01 * abs(b) for a, b in zip(found, known))


def _microseconds(kernels: "Any") -> int:
    """Times a block's share of the work at a middling shape."""
    channels = 24
    rows = Rows(memoryview(array("f", (i % 7 for i in range(32 * channels)))), 32)
    ones, sums = array("f", [1] * channels), kernels.pack([0] * (4 * channels), 4)
    gc.collect()
    start = time.ticks_us()  # type: ignore[attr-defined]
    for _ in range(3):
        basis = kernels.orthonormalise(sums)[0]
        block = kernels.scale(rows, ones, ones)[0]
        sums = kernels.cross(kernels.mix(basis, block), block)
    return time.ticks_diff(time.ticks_us(), start) // 3  # type: ignore[attr-defined]


def choose(use: "Callable[[str], None]", current: "Callable[[], Any]") -> "tuple[str, str]":
    """Returns the name of the set to use, and why."""
    working, faults = {}, []
    for name in ("integers", "arrays"):
        try:
            use(name)
            if self_test(current()):
                working[name] = current()
            else:
                faults.append(name + " failed the self-test")
        except Exception as error:
            faults.append("%s cannot run (%s)" % (name, error))
    if not working:
        raise ImportError("ISAPCA needs ulab or viper: " + "; ".join(faults))
    if faults:
        return next(iter(working)), faults[0]
    (fast, best), (slow, other) = sorted((_microseconds(kernels), name) for name, kernels in working.items())
    forget(other)
    if other == "integers":
        forget("viper")
    return best, "a trial block took %d us, and %d us with %s" % (fast, slow, other)
