"""Finds sensors whose reading has stopped changing."""

from array import array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.rows import Rows


class Stuck:
    """A channel is stuck after `patience` equal readings: four times its longest normal run, and at least 128."""

    def __init__(self, width: int) -> None:
        self.patience = array("f", [128] * width)
        self.runs: dict[int, list[Any]] = {}  # the value that a channel stays at, and for how many rows
        self.channels: list[int] = []

    def check(self, rows: "Rows", search: bool, learning: bool) -> "list[int]":
        """Returns the channels that joined or left `channels`.

        To save time, new runs are looked for only if `search`, and only every fourth row is compared.
        """
        values, width, runs, changed = rows.values, len(self.patience), self.runs, []
        last = (rows.count - 1) * width
        for channel in range(width if search else 0):
            if values[last + channel] == values[channel] and channel not in runs and abs(values[channel]) < 1e38:
                runs[channel] = [values[channel], 0]
        for channel, run in list(runs.items()):
            at = last + channel
            while at >= 0 and values[at] == run[0]:
                at -= 4 * width
            run[1] += rows.count
            if at >= 0:
                del runs[channel]
            if channel in self.channels:
                if at >= 0 or learning:
                    self.channels.remove(channel)
                    changed += [channel] * (at >= 0)
            elif learning or at >= 0:
                self.patience[channel] = max(self.patience[channel], 4 * run[1])
            elif run[1] > self.patience[channel]:
                self.channels.append(channel)
                changed.append(channel)
        return changed
