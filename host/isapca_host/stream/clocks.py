"""Keeps a board's clock matched to the wall clock, as its crystal drifts and the laptop sleeps."""

from dataclasses import dataclass

from isapca_host.storage.timeline import Clock

TOLERANCE = 0.002  # Smaller corrections are not worth a note in the recording.
MOST_DRIFT = 0.02  # Well beyond any crystal, and enough for an RC oscillator.
MOST_JITTER = 0.5
MOST_SLEW = 0.05  # A correction stretches or shrinks the time between rows by no more than this.


@dataclass(frozen=True)
class Reading:
    """The board's clock read `seconds` at some Unix time from `earliest` to `latest`."""

    boot: int
    seconds: float
    earliest: float
    latest: float

    def nearest(self, offset: float) -> float:
        """Of the offsets that this reading allows, the one nearest to `offset`. So a late reply disturbs nothing."""
        return min(max(offset, self.earliest - self.seconds), self.latest - self.seconds)

    @property
    def offset(self) -> float:
        return (self.earliest + self.latest) / 2 - self.seconds


def first_clock(reading: Reading) -> Clock:
    return Clock(reading.boot, reading.seconds, reading.seconds, reading.offset, reading.offset)


def corrected(clock: Clock, previous: Reading, reading: Reading, placed: float) -> Clock:
    """`clock` after one more reading. Rows up to board time `placed` have their times, and those are continued from.

    Drift is spread over the rows that are still to come, among them any that the board buffered meanwhile.
    """
    offset = reading.nearest(clock.last)
    change = abs(offset - clock.last)
    allowed = MOST_JITTER + MOST_DRIFT * abs(reading.seconds - previous.seconds)
    if change <= TOLERANCE:
        return clock
    if change <= allowed:
        now = float(clock.unix(placed)) - placed
        return Clock(clock.boot, placed, max(reading.seconds, placed + abs(offset - now) / MOST_SLEW), now, offset)
    # Two readings that agree mean that a clock was set. A simulator that is not paced never gives two.
    if (
        abs(previous.nearest(reading.offset) - reading.offset)
        <= allowed
        < abs(previous.nearest(clock.last) - clock.last)
    ):
        return first_clock(reading)
    return clock
