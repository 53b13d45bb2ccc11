"""Three smoothed signals for each channel, and the range that each has stayed in."""

from array import array
from math import sqrt

from isapca import kernels
from isapca.kernels import monitor
from isapca.kernels.monitor import (
    BITS,
    FAR,
    GROUP,
    HIGH,
    LOW,
    PEAKS,
    RECENT,
    RESIDUAL,
    RESOLUTION,
    SCORE_BITS,
    SETTLING,
    TOLD,
    VALUE,
    VECTORS,
    WATCHED,
    WHOLE,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from isapca.kernels import Stack
    from isapca.scaler import Scaler

# For the value, the residual and the roughness: the smoothing (over 2**n groups), the margin on either side (in widths
# of the range), the least margin (in 64ths of the channel's standard deviation), and the share of an unused range that
# is forgotten in an epoch. A residual's range depends on the model, and forgets as that improves.
SMOOTHING, MARGIN, FLOOR, FORGETTING = (2, 3, 4), (0.41, 0.57, 0.22), (4, 2, 4), (0.125, 0.85, 0.125)
HASTE = 1, 2, 1  # how fast each widens: a model lags behind a drift, which then shows in the residual as well
LEANING = 0.95  # a value's limits lean away from its mean: the side with the long tail is where the next record will be

YOUTH = 510  # a range of n rows is short of the true one, so its margin is wider by YOUTH / (n + 512)
SEASONED = 2048  # rows. Values are then smoothed twice as long, to tell a lasting shift from the usual spikes
WIDENING = 28  # a range follows its signal within 1/28 of its age: no time scale has to be chosen
YOUNGEST = 1024  # rows. No range widens faster than at this age
PARTS = "edges", "peaks", "epoch", "levels"  # of the table, six vectors each
NO_HOME = 2.0**126  # beyond any reading, and exact in a float32
_LEAST_LESSON = 32  # rows
_LESSONS = 64  # in a span as long as the age. Each then has a share that rounding cannot swallow
_EPOCH = 1024  # rows at least, and else half the age
_PER_HALF_LIFE = 40  # the age at which a range follows with a half-life of one row
_OLDEST = 1 << 27  # rows: 11 weeks at 20 a second
# Whether each vector of the table is a low value (0), a high one or a level (2), or has no origin (1).
_SIDES = b"\2\1\1\0\1\1" * 3 + b"\2\1\1\2\0"


class Ranges:
    """`table` is laid out in `kernels.monitor`, in scales from the model's origin.

    It starts from zero: the origin, no residual and no roughness are always usual. `home` is where creep is measured
    from, in each channel's own units.
    """

    def __init__(self, scaler: "Scaler", half_life: "int | None", table: "Stack") -> None:
        zeros, width = kernels.current().zeros, len(scaler.scale)
        self._scaler = scaler
        # An old table is used again, since a board that has run for a while may have no hole for a new one.
        self.table = zeros(VECTORS, width, BITS) if table is None else table
        kernels.current().clear(self.table, BITS)
        self.worst = zeros(1, 1, SCORE_BITS)
        self.home = array("f", [NO_HOME] * width)
        self.tunings = [array("i", (0, 0, WHOLE, WHOLE, 0)) for _ in MARGIN]
        self.modes, self.highest_mode = bytearray([WATCHED] * width), WATCHED
        self.oldest = min(_PER_HALF_LIFE * (half_life or _OLDEST), _OLDEST)
        self.youngest = YOUNGEST
        self.age = self.since = self.epoch_left = self.groups = 0

    def get(self, vector: int, channel: int) -> float:
        return kernels.current().get(self.table, vector, channel)

    def put(self, vector: int, channel: int, value: float) -> None:
        kernels.current().put(self.table, vector, channel, min(value, FAR))

    def parts(self) -> "dict[str, Stack]":
        """What a state holds of the table, in parts: a board may have no piece of heap as large as the whole."""
        return {name: kernels.current().vector(self.table, PEAKS * i, PEAKS) for i, name in enumerate(PARTS)}

    def begin(self, rows: int) -> None:
        """Makes ready to track so many rows."""
        if self.groups == rows // GROUP:
            kernels.current().clear(self.worst, SCORE_BITS)
        else:
            self.groups = rows // GROUP
            self.worst = kernels.current().zeros(1, self.groups, SCORE_BITS)

    def tune(self, sensitivity: float, scored: "Sequence[int]") -> None:
        """Each signal is scored in the channels whose mode is under its `scored`."""
        for signal, tuning in enumerate(self.tunings):
            margins, value = 2 * MARGIN[signal] / sqrt(sensitivity), signal == VALUE
            tuning[0], tuning[1] = SMOOTHING[signal] + (value and self.age >= SEASONED), scored[signal]
            tuning[2] = round(WHOLE * (1 + margins * (1 + YOUTH / (self.age + 512))))
            tuning[3], tuning[4] = round(WHOLE * (1 + margins * LEANING * value)), FLOOR[signal]

    def usual(self, signal: int, channel: int) -> "tuple[float, float]":
        return -self.get(LOW + signal, channel), self.get(HIGH + signal, channel)

    def limits(self, signal: int, channel: int) -> "tuple[float, float]":
        """Where the score is 1."""
        (low, high), (_, _, stretch, lean, floor) = self.usual(signal, channel), self.tunings[signal]
        half = (high - low) / 2
        reach = max((half * stretch + floor) / WHOLE, half + self.get(RESOLUTION, channel))
        middle = (low + half) * lean / WHOLE
        return middle - reach, middle + reach

    def in_units(self, signal: int, channel: int, *scaled: float) -> "list[float]":
        origin = self._scaler.origin[channel] if signal == VALUE else 0
        return [each * self._scaler.scale[channel] + origin for each in scaled]

    def due(self, rows: int) -> bool:
        """Counts rows, and says whether it is time for a lesson."""
        self.age = min(self.age + rows, self.oldest)
        self.since += rows
        return self.since >= max(self.age // _LESSONS, _LEAST_LESSON)

    def pace(self, channel: int, share: float, at_once: bool = False) -> None:
        """Keeps only this share of what the channel's next lesson would add, and has it forget nothing."""
        for side in range(PEAKS):
            edge = self.get(side, channel)
            edge += share * max(0, self.get(PEAKS + side, channel) - edge)
            self.put(PEAKS + side, channel, edge)
            if at_once:
                self.put(side, channel, edge)
        kernels.current().poll()

    def widening(self, rows: int) -> float:
        """The share of the way to its peaks that a range goes in so many rows."""
        return WIDENING * rows / min(max(self.age, self.youngest), self.oldest)

    def learn(self, pace: float) -> bool:
        """Widens each range towards its peaks, or all the way if it is not scored. Says whether an epoch has ended."""
        share = pace * self.widening(self.since)
        self.epoch_left -= self.since
        self.since, ended = 0, self.epoch_left <= 0
        for signal, tuning in enumerate(self.tunings):
            forgetting = pace * FORGETTING[signal] if ended else -1
            monitor.current().learn(
                self.table, signal, min(1, share * HASTE[signal]) if tuning[1] == SETTLING else 1, forgetting
            )
        if ended:
            self.epoch_left = max(self.age // 2, _EPOCH)
        return ended

    def mark(self, channel: int) -> None:
        """Sets how far the channel may creep untold: to its limits, or twice as far as it has come from home."""
        (low, high), limits = self.usual(VALUE, channel), self.limits(VALUE, channel)
        if self.home[channel] == NO_HOME:
            self.home[channel] = self.in_units(VALUE, channel, (low + high) / 2)[0]
        start = (self.home[channel] - self._scaler.origin[channel]) / self._scaler.scale[channel]
        self.put(TOLD, channel, max(limits[1], 2 * high - start))
        self.put(TOLD + 1, channel, max(-limits[0], start - 2 * low))
        kernels.current().poll()

    def renew_residuals(self) -> None:
        """Lets this epoch forget the residuals so far. It goes on long enough to meet the usual states again."""
        self.clear_residuals(RECENT)
        self.epoch_left = max(self.epoch_left, self.age // 4)

    def clear_residuals(self, field: int) -> None:
        kernel = kernels.current()
        for side in HIGH, LOW:
            kernel.clear(kernel.vector(self.table, field + side + RESIDUAL), BITS)

    def extent(self, channel: int, gain: float, shift: float) -> float:
        """How far a channel's values would reach from the origin, in other coordinates."""
        return max(self.get(HIGH, channel) * gain + shift, self.get(LOW, channel) * gain - shift)

    def convert(self, channel: int, gain: float, shift: float) -> None:
        kernels.current().amplify(self.table, channel, gain, shift, _SIDES, FAR)
