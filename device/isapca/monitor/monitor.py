"""The monitor for users' programs: it checks its settings, takes any rows, and has a model of its own."""

from array import array

from isapca import kernels, models
from isapca.kernels.monitor import GROUP
from isapca.matrices import flatten
from isapca.monitor.watcher import COMMISSION, Watcher
from isapca.pca import MAX_COMPONENTS
from isapca.pca import _require as require
from isapca.rows import Rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from isapca.monitor.watcher import Event

BLOCK = 32  # rows that are watched at once, as on a board
_MODEL_HALF_LIFE = 1 << 22  # rows. The rate is unknown: this holds a night's stop at 100 rows a second


class Monitor(Watcher):
    """Watches rows of readings for changes. After each call, `score` is the highest of its rows: over 1 is an alarm.

    The first `commission` rows show what is normal. `learning` says what is learned later: "normal" rows, "always" all,
    or nothing ("frozen"). A drift is followed ever more slowly, down to a `half_life` in rows if one is given. With a
    `run_channel`, the monitor pauses unless that channel has been over `run_above` for `settle` rows. `high` and `low`
    are plain limits by name. `sensitivity` (0.25 to 4) and `learning` may be changed at any time.
    """

    def __init__(
        self,
        n_channels: int,
        n_components: int = 0,
        names: "Sequence[str] | None" = None,
        sensitivity: float = 1.0,
        learning: str = "normal",
        half_life: "int | None" = None,
        commission: int = COMMISSION,
        run_channel: "str | None" = None,
        run_above: float = 0.0,
        settle: int = 64,
        units: "Sequence[str] | None" = None,
        high: "dict[str, float] | None" = None,
        low: "dict[str, float] | None" = None,
    ) -> None:
        width = require("n_channels", n_channels, 1, 4096, True)
        k = require("n_components", n_components, 0, min(width, MAX_COMPONENTS), True) or models.usual_components(width)
        names = ["ch%d" % i for i in range(width)] if names is None else list(names)
        for what, given in ("names", names), ("units", names if units is None else units):
            if len(given) != width:
                raise ValueError("got %d %s for %d channels" % (len(given), what, width))
        if learning not in ("normal", "always", "frozen"):
            raise ValueError("learning must be 'normal', 'always' or 'frozen', not %r" % (learning,))
        super().__init__(
            models.create(k, width, _MODEL_HALF_LIFE, 0),
            False,
            names,
            None if units is None else list(units),
            require("sensitivity", sensitivity, 0.25, 4),
            learning,
            None if half_life is None else int(require("half_life", half_life, 1, 1e9)),
            require("commission", commission, 1, 1e9, True),
            run_channel,
            require("run_above", run_above, -1e30, 1e30),
            require("settle", settle, 0, 1e9, True),
            _limits("high", high),
            _limits("low", low),
        )
        self.rows = 0  # the slot of the next row
        self.scores: list[float] = []
        self._held = 0.0

    def update(self, X: "Any") -> "list[Event]":
        """Watches one row (d) or many (n x d). An event's "slot" counts rows. `scores` then has each row's score."""
        width = self.n_channels
        values, count, _ = flatten(X, width, "channels")
        events, self.events, self.scores = self.events, [], []
        for start in range(0, count, BLOCK):
            rows = Rows(values[start * width :], min(BLOCK, count - start), self.rows)
            waiting = self.grouper.waiting if self.grouper else 0
            events += self.watch(rows)
            self.scores += self._row_scores(rows.count, waiting)
            self.rows += rows.count
        self.score = max(self.scores or [0.0])
        return events

    def _row_scores(self, count: int, waiting: int) -> "list[float]":
        """A group's score is that of its last row, and of the next three."""
        if not self.latest:
            self._held, scores = 0.0, [0.0] * count
        else:
            scores = [self._held] * (GROUP - 1 - waiting)
            for score in kernels.current().unpack(self.ranges.worst) if count + waiting >= GROUP else ():
                self._held = min(score, self.latest)
                scores += [self._held] * GROUP
        for row in self.limits.beyond if self.limits and not self.paused else ():
            scores[row] = max(scores[row], self.score)
        return scores[:count]

    def blamed(self) -> "list[str]":
        """Up to three channels that are the oddest now, the worst first."""
        ranks: dict[int, tuple] = {}
        for alarm in self.raised():
            value, _, roughness = self.alarms.scores(alarm.channel)
            # A channel that is wrong by itself is a surer culprit than one that only disagrees with the others.
            plain = alarm.why == "limit" or max(value, roughness) > 1
            ranks[alarm.channel] = max((alarm.score > 1, plain, alarm.score), ranks.get(alarm.channel, ()))
        if not ranks and not self.left:
            ranks = {channel: (False, False, max(self.alarms.scores(channel))) for channel in range(self.n_channels)}
        return [self.names[channel] for channel in sorted(ranks, key=lambda i: ranks[i], reverse=True)[:3]]

    def state(self) -> "dict[str, Any]":
        """What has been learned and any open alarms, as values that `json` takes. It holds no settings."""
        return _plain(super().state())

    def save(self, path: "Any") -> None:
        """Writes the state to a file, which is replaced only once the new one is whole."""
        from isapca.saving import save

        save(path, "monitor", super().state())

    def load(self, path: "Any") -> None:
        """Restores what `save` wrote."""
        from isapca.saving import load

        self.restore(load(path, "monitor"))


def _limits(name: str, table: "Any") -> "dict[str, float]":
    if table is not None and not isinstance(table, dict):
        raise ValueError("%s must be a dict of limits by channel name, not %r" % (name, table))
    return {
        key: require("the %s limit of %r" % (name, key), limit, -1e30, 1e30) for key, limit in (table or {}).items()
    }


def _plain(value: "Any") -> "Any":
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    return [_plain(each) for each in value] if isinstance(value, (array, list, tuple)) else value
