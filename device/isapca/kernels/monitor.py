"""What the monitor and both sets of its kernels agree on."""

from isapca import kernels

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.kernels import Kernels

GROUP = 4  # rows that are pooled into one value: the fewest whose median ignores a wild reading
CAP = 4  # no input counts for a higher score, so a burst weighs little and an alarm ends soon after its fault

# A channel's mode. Each is scored less readily than the one before.
ALARMED, WATCHED, SETTLING, LOST = 0, 1, 2, 3

# All that is learned is one table, with an element for each channel in each vector. A signal's vector is the sum of its
# number and a field's. A range has a HIGH side, and a LOW side that is negated, so that wider is higher on both. PEAKS
# are the extremes since the last lesson and RECENT those of this epoch, with the same two sides.
VALUE, RESIDUAL, ROUGHNESS = 0, 1, 2
HIGH, LOW, PEAKS, RECENT, LEVEL, SCORE = 0, 3, 6, 12, 18, 24
TOLD, RESOLUTION, VECTORS = 21, 23, 27  # TOLD is two vectors: how high and how low a value may creep untold

BITS = 13  # of fraction in the table
FAR = 256  # scales: the most that a range may reach, for it to be stretched within 31 bits
SCORE_BITS = 27
WHOLE = 64  # a signal's stretch, lean and floor are in 64ths

_loaded: "dict[str, Kernels]" = {}


def current() -> "Kernels":
    """The monitor's half of the set in use."""
    name = kernels.current().NAME
    return _loaded.get(name) or _load(name)


def _load(name: str) -> "Kernels":
    _loaded[name] = __import__("isapca.kernels.monitor_" + name, None, None, ["track"])
    return _loaded[name]
