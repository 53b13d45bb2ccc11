"""Three smoothed signals for each channel, and the range that each has stayed in."""

from array import array
from math import sqrt

from isapca import kernels
from isapca.kernels import monitor
from isapca.kernels.monitor import ALARMED, BITS, FAR, GROUP, SCORE_BITS, SETTLING, WATCHED, WHOLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from isapca.kernels import Stack
    from isapca.scaler import Scaler

# Each signal's smoothing (over 2**n groups), its margin on either side (in widths of its range), the least margin (in
# 64ths of its channel's standard deviation), the share of an unused range that it forgets in an epoch, and its leaning.
# A residual's range depends on the model, and forgets as that improves. A value's limits lean away from its mean: the
# side with the long tail is where the next record will be.
VALUE = 2, 0.41, 4, 0.125, 0.95
RESIDUAL = 3, 0.68, 2, 0.85, 0.0
ROUGHNESS = 4, 0.2, 5, 0.125, 0.0

YOUTH = 570  # a range of n rows is short of the true one, so its margin is wider by YOUTH / (n + 512)
SEASONED = 2048  # rows. Values are then smoothed twice as long, to tell a lasting shift from the usual spikes
WIDENING = 28  # a range follows its signal within 1/28 of its age: no time scale has to be chosen
YOUNGEST = 1024  # rows. No range widens faster than at this age
MATURE = 6500  # nor faster than at this one in a plain alarm: the fault would be learned before it showed
IN_ALARM = 0.15  # the pace of a channel in alarm, beside the others'
LEAST_LESSON = 32  # rows
_LESSONS = 64  # in a span as long as the age. Each then has a share that rounding cannot swallow
_EPOCH = 1024  # rows at least, and else half the age
_PER_HALF_LIFE = 40  # the age at which a range follows with a half-life of one row
_OLDEST = 1 << 27  # rows: 11 weeks at 20 a second


class Signal:
    """`edges` is each channel's range, `peaks` its extremes since the last lesson and `recent` those of this epoch.

    Each has a high side, and a low side that is negated, so that wider is higher on both. All are in scales from the
    model's origin, and start from zero: the origin, no residual and no roughness are always usual.
    """

    def __init__(
        self, width: int, smoothing: int, margin: float, floor: int, forgetting: float, leaning: float
    ) -> None:
        zeros = kernels.current().zeros
        self.smoothing, self.margin, self.forgetting, self.leaning = smoothing, margin, forgetting, leaning
        self.floor = floor
        self.level, self.scores = zeros(1, width, BITS), zeros(1, width, SCORE_BITS)
        self.edges, self.peaks, self.recent = (zeros(2, width, BITS) for _ in range(3))
        self.lean, self.stretch, self.scored = WHOLE, WHOLE, ALARMED


class Ranges:
    """The signals of all channels. `origin` and `scale` are the coordinates that each channel's are in."""

    def __init__(self, width: int, half_life: "int | None") -> None:
        zeros = kernels.current().zeros
        self.signals = [Signal(width, *kind) for kind in (VALUE, RESIDUAL, ROUGHNESS)]
        self.value, self.residual, self.roughness = self.signals
        self.origin, self.scale, self.home = (array("f", [0] * width) for _ in range(3))
        self.told = zeros(2, width, BITS)  # how far a value's range may go before its creep from `home` is told
        self.resolution, self.worst = zeros(1, width, BITS), zeros(1, 1, SCORE_BITS)
        self.modes, self.highest_mode = bytearray([WATCHED] * width), WATCHED
        self.oldest = min(_PER_HALF_LIFE * (half_life or _OLDEST), _OLDEST)
        self.youngest = YOUNGEST
        self.age = self.since = self.epoch_left = self.groups = 0

    def begin(self, rows: int) -> None:
        """Makes ready to track so many rows."""
        if self.groups == rows // GROUP:
            kernels.current().clear(self.worst, SCORE_BITS)
        else:
            self.groups = rows // GROUP
            self.worst = kernels.current().zeros(1, self.groups, SCORE_BITS)

    def tune(self, sensitivity: float) -> None:
        self.value.smoothing = VALUE[0] + (self.age >= SEASONED)
        for signal in self.signals:
            margins = 2 * signal.margin / sqrt(sensitivity)
            signal.stretch = round(WHOLE * (1 + margins * (1 + YOUTH / (self.age + 512))))
            signal.lean = round(WHOLE * (1 + margins * signal.leaning))

    def usual(self, signal: Signal, channel: int) -> "tuple[float, float]":
        get = kernels.current().get
        return -get(signal.edges, 1, channel), get(signal.edges, 0, channel)

    def limits(self, signal: Signal, channel: int) -> "tuple[float, float]":
        """Where the score is 1."""
        low, high = self.usual(signal, channel)
        half = (high - low) / 2
        reach = max(
            (half * signal.stretch + signal.floor) / WHOLE, half + kernels.current().get(self.resolution, 0, channel)
        )
        middle = (low + half) * signal.lean / WHOLE
        return middle - reach, middle + reach

    def in_units(self, signal: Signal, channel: int, scaled: float) -> float:
        return scaled * self.scale[channel] + (self.origin[channel] if signal is self.value else 0)

    def level(self, signal: Signal, channel: int) -> float:
        """In the channel's own units."""
        return self.in_units(signal, channel, kernels.current().get(signal.level, 0, channel))

    def due(self, rows: int) -> bool:
        """Counts rows, and says whether it is time for a lesson."""
        self.age = min(self.age + rows, self.oldest)
        self.since += rows
        return self.since >= max(self.age // _LESSONS, LEAST_LESSON)

    def pace(self, channel: int, share: float) -> None:
        """Keeps only this share of what the channel's next lesson would add, and has it forget nothing."""
        get, put = kernels.current().get, kernels.current().put
        for signal in self.signals:
            for side in 0, 1:
                edge = get(signal.edges, side, channel)
                put(signal.peaks, side, channel, edge + share * max(0, get(signal.peaks, side, channel) - edge))
        kernels.current().poll()

    def take_in(self, channel: int) -> None:
        """Widens a channel's ranges to all that it has done since the last lesson."""
        self.pace(channel, 1)
        get, put = kernels.current().get, kernels.current().put
        for signal in self.signals:
            for side in 0, 1:
                put(signal.edges, side, channel, get(signal.peaks, side, channel))

    def widening(self, rows: int) -> float:
        """The share of the way to its peaks that a range goes in so many rows."""
        return WIDENING * rows / min(max(self.age, self.youngest), self.oldest)

    def learn(self, pace: float) -> bool:
        """Widens each range towards its peaks, or all the way if it is not scored. Says whether an epoch has ended."""
        clear, approach = kernels.current().clear, monitor.current().approach
        share = min(1, pace * self.widening(self.since))
        self.epoch_left -= self.since
        self.since, ended = 0, self.epoch_left <= 0
        for signal in self.signals:
            approach(signal.edges, signal.peaks, share if signal.scored == SETTLING else 1, 0)
            approach(signal.recent, signal.peaks, 1, 0)
            clear(signal.peaks, BITS)
            kernels.current().poll()
            if ended:
                approach(signal.edges, signal.recent, 0, pace * signal.forgetting)
                clear(signal.recent, BITS)
        if ended:
            self.epoch_left = max(self.age // 2, _EPOCH)
        return ended

    def mark(self, channel: int, home: bool) -> None:
        """Sets how far the channel may creep untold: to its limits, or twice as far as it has come from `home`."""
        (low, high), limits = self.usual(self.value, channel), self.limits(self.value, channel)
        if home:
            self.home[channel] = self.in_units(self.value, channel, (low + high) / 2)
        start = (self.home[channel] - self.origin[channel]) / self.scale[channel]
        kernel = kernels.current()
        kernel.put(self.told, 0, channel, min(max(limits[1], 2 * high - start), FAR))
        kernel.put(self.told, 1, channel, min(max(-limits[0], start - 2 * low), FAR))
        kernel.poll()

    def stacks(self) -> "dict[str, Stack]":
        """What has been learned, by its names in a state."""
        stacks = {"value.told": self.told}
        for name, signal in zip(("value.", "residual.", "roughness."), self.signals):
            for field in "level", "edges", "peaks", "recent":
                stacks[name + field] = getattr(signal, field)
        return stacks

    def _change(self, channel: int, scaler: "Scaler") -> "tuple[float, float]":
        scale = scaler.scale[channel]
        return self.scale[channel] / scale, (self.origin[channel] - scaler.origin[channel]) / scale

    def fits(self, channel: int, scaler: "Scaler") -> bool:
        """Whether the channel has ranges, and the scaler's coordinates can hold them."""
        (gain, shift), (low, high) = self._change(channel, scaler), self.usual(self.value, channel)
        return self.scale[channel] > 0 and max(high * gain + shift, -low * gain - shift) < FAR

    def convert(self, channel: int, scaler: "Scaler", fits: bool) -> None:
        """Takes a channel into the scaler's coordinates. Ranges that do not fit start from nothing."""
        kernel, (gain, shift), scale = kernels.current(), self._change(channel, scaler), scaler.scale[channel]
        self.origin[channel], self.scale[channel] = scaler.origin[channel], scale
        for name, stack in self.stacks().items():
            moved = shift if name.startswith("value") else 0
            for side in (0,) if name.endswith("level") else (0, 1):
                value = kernel.get(stack, side, channel) * gain + (-moved if side else moved) if fits else 0
                kernel.put(stack, side, channel, max(-FAR, min(value, FAR)))
            kernel.poll()

    def set_modes(self, *groups: "tuple[int, Iterable[int]]") -> None:
        """Takes pairs of a mode and its channels. A later pair overrides an earlier one."""
        modes = self.modes
        modes[:] = bytes([WATCHED]) * len(modes)
        for mode, channels in groups:
            for channel in channels:
                modes[channel] = mode
        self.highest_mode = max(modes)
