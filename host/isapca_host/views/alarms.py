"""When a board was in alarm."""

from dataclasses import dataclass

import numpy as np

from isapca_host.items import Block

_SPANS_KEPT = 2000  # more than a plot has pixels


@dataclass(eq=False)
class _Alarm:
    """`channel` is None where only the blocks tell of it, as for a host that joins during an alarm."""

    channel: str | None
    start: float
    end: float
    on: bool = True


class Alarms:
    """Spans from each alarm's event to its end's. A block's state, which is less exact, stands in for either."""

    def __init__(self) -> None:
        self._unended: list[_Alarm] = []
        self._ended: list[tuple[float, float]] = []
        self._first_block_end = 0.0  # of the alarm without a channel

    @property
    def channels(self) -> list[str]:
        return [alarm.channel for alarm in self._unended if alarm.on and alarm.channel]

    def block(self, block: Block, start: float, end: float) -> None:
        if block.state == "alarm" and not any(alarm.on for alarm in self._unended):
            self._open(_Alarm(None, start, end))
            self._first_block_end = end
        for alarm in self._unended:
            alarm.on &= block.state == "alarm"
            if alarm.on:
                alarm.end = max(alarm.end, end)

    def begin(self, channel: str, time: float, latest: float) -> None:
        """An event follows the block that it is about, whose last row was at `latest`."""
        if time <= self._first_block_end:
            self._unended = [alarm for alarm in self._unended if alarm.channel is not None or not alarm.on]
        self._open(_Alarm(channel, time, max(time, latest)))

    def finish(self, channel: str, time: float) -> None:
        # Firmware 0.1.0 has one alarm for all channels, whose end may blame another.
        if matching := [alarm for alarm in self._unended if alarm.channel == channel] or self._unended:
            matching[-1].end = max(matching[-1].start, time)
            self._retire(matching[-1])

    def spans(self) -> list[tuple[float, float]]:
        """In order and apart, however many channels were in alarm at once."""
        return _united([*self._ended, *((alarm.start, alarm.end) for alarm in self._unended)])

    def _open(self, new: _Alarm) -> None:
        for alarm in [alarm for alarm in self._unended if alarm.channel == new.channel]:
            self._retire(alarm)
        self._unended.append(new)

    def _retire(self, alarm: _Alarm) -> None:
        self._unended.remove(alarm)
        self._ended.append((alarm.start, alarm.end))
        if len(self._ended) > _SPANS_KEPT:
            starts, ends = np.transpose(sorted(self._ended))
            self._ended = _united(self._ended, float(np.median(starts[1:] - ends[:-1]).clip(0)))


def _united(spans: list[tuple[float, float]], pause: float = 0) -> list[tuple[float, float]]:
    """Joins the spans that are no more than `pause` apart."""
    united: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if united and start - united[-1][1] <= pause:
            united[-1] = united[-1][0], max(united[-1][1], end)
        else:
            united.append((start, end))
    return united
