"""What happens to each block of rows."""

from isapca import ISAPCA
from isapca.firmware.evidence import Evidence, rows_of
from isapca.wire.encoder import Encoder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.rows import Rows

    Table = dict[str, Any]

_COMPONENTS = 4
_EVIDENCE_ROWS = 8


class Pipeline:
    """Learns, monitors and encodes what `sampler` takes. `send` gets each frame."""

    def __init__(
        self, settings: "Table", sampler: "Any", send: "Callable[[bytes], None]", board: str, boot: int
    ) -> None:
        self.sampler = sampler
        self.pca = new_model(settings, sampler)
        self.learning = True
        self.monitor = new_monitor(settings, sampler)
        self.encoder = Encoder(
            send, board, boot, sampler.names, sampler.units, sampler.period, bounds(settings, sampler.names)
        )
        self._evidence: Evidence | None = None

    @property
    def has_model(self) -> bool:
        return self.pca.n_samples_seen_ > 0

    def process(self, rows: "Rows", room: int = 1 << 20) -> "list[Table]":
        """Sends the block. Returns its notes for `send_note`: events, and evidence of at most `room` bytes."""
        sampler, monitor = self.sampler, self.monitor
        if self.learning:
            self.pca.learn(rows)
        sampler.poll()
        if not monitor:
            self.encoder.block(rows, self.pca)
            return []
        notes = monitor.watch(rows)
        sampler.poll()
        self.encoder.block(rows, self.pca, monitor.score, monitor.status)
        if notes or self._evidence:
            return self._with_evidence(notes, rows, room)
        return notes

    def send_note(self, note: "Table") -> None:
        if "slots" in note:
            self.encoder.evidence(rows_of(note), note.get("boot"))
        else:
            self.encoder.event(note)

    def load_model(self, settings: "Table", state: "Table") -> None:
        """Takes what a model has learned. How it goes on learning is up to `settings`."""
        if not settings["frozen"]:
            fresh = new_model(settings, self.sampler)
            state = dict(state, half_life=fresh.half_life, sparsity=fresh.sparsity, weights=fresh.weights)
            state.update(zip(("alpha", "lam", "eta"), fresh.paper_settings or ()))
        self.pca = ISAPCA.from_state(state)
        self.learning = not settings["frozen"]

    def last_notes(self) -> "list[Table]":
        """The evidence that is still waiting for later rows."""
        waiting, self._evidence = self._evidence, None
        return [waiting.note] if waiting else []

    def _with_evidence(self, events: "list[Table]", rows: "Rows", room: int) -> "list[Table]":
        notes = []
        if self._evidence:
            self._evidence.add(rows)
        for event in events:
            if event["kind"] == "alarm":
                notes += self.last_notes()
                width = len(self.sampler.names)
                each_side = max(1, min(_EVIDENCE_ROWS, room // (8 * width)))
                self._evidence = Evidence(event["slot"], width, self.sampler.before(), rows, each_side)
            notes.append(event)
        return notes + self.last_notes() if self._evidence and self._evidence.complete else notes


def components(settings: "Table", width: int) -> int:
    k = settings.get("k") or max(1, min(_COMPONENTS, width // 2))
    if k > width:
        raise ValueError("k is %d, but there are only %d channels" % (k, width))
    return k


def new_model(settings: "Table", sampler: "Any") -> "Any":
    k = components(settings, len(sampler.names))
    if settings["rule"] == "paper":
        return ISAPCA.paper(k, **settings.get("paper", {}))
    tuning = {key: settings[key] for key in ("half_life", "sparsity") if key in settings}
    return ISAPCA(k, batch_size=settings["batch_size"], weights=sampler.weights, **tuning)


def new_monitor(settings: "Table", sampler: "Any") -> "Any":
    tuning = dict(settings["monitor"])
    if not tuning.pop("enabled", True):
        return None
    from isapca.monitor import Monitor

    tuning.pop("pin", None)
    width = len(sampler.names)
    k = tuning.pop("k", None) or components(settings, width)
    return Monitor(width, k, names=sampler.names, batch_size=settings["batch_size"], **tuning)


def bounds(settings: "Table", names: "list[str]") -> "Any":
    """`max_error` as the encoder takes it. In a table by channel, "*" stands for the rest."""
    table = settings["max_error"]
    if not isinstance(table, dict):
        return table
    for name in table:
        if name != "*" and name not in names:
            raise ValueError("max_error names %r, which is not a channel" % name)
    for name in names:
        if name not in table and "*" not in table:
            raise ValueError('max_error has no bound for %r: add it, or "*" for all the rest' % name)
    return [table.get(name, table.get("*")) for name in names]
