"""What happens to each block of rows."""

from isapca.firmware.evidence import Evidence, rows_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.rows import Rows
    from isapca.wire.encoder import Encoder

    Table = dict[str, Any]

_EVIDENCE_ROWS = 8


class Pipeline:
    """Learns, monitors and encodes what `sampler` takes. There may be no `monitor`."""

    def __init__(self, sampler: "Any", pca: "Any", monitor: "Any", encoder: "Encoder") -> None:
        self.sampler = sampler
        self.pca = pca
        self.monitor = monitor
        self.encoder = encoder
        self.learning = True
        self._evidence: Any = None

    def process(self, rows: "Rows", room: int = 1 << 20) -> "list[Table]":
        """Sends the block. Returns its notes for `send_note`: events, and evidence of at most `room` bytes."""
        model, monitor, poll = self.pca, self.monitor, self.sampler.poll
        model.see(rows)
        events = monitor.watch(rows) if monitor else []
        poll()
        if self.learning:
            model.learn(rows, monitor.restraint() if monitor and monitor.shared else None)
        self.encoder.block(rows, model, monitor and monitor.score, monitor and monitor.status)
        poll()
        return self._with_evidence(events, rows, room) if events or self._evidence else events

    def send_note(self, note: "Table") -> None:
        if "slots" in note:
            try:
                self.encoder.evidence(rows_of(note), note.get("boot"))
            except MemoryError:
                self.encoder.event({"kind": "evidence_lost", "slot": note["slots"][0]})
        else:
            self.encoder.event(note)
        self.sampler.poll()

    def last_notes(self) -> "list[Table]":
        """The evidence that is still waiting for later rows."""
        waiting, self._evidence = self._evidence, None
        return [waiting.note] if waiting else []

    def _with_evidence(self, events: "list[Table]", rows: "Rows", room: int) -> "list[Table]":
        notes = []
        if self._evidence:
            self._evidence.add(rows)
        for event in events:
            if event["kind"] == "alarm" and not self._evidence:  # alarms that begin together share their rows
                width = len(self.sampler.names)
                each_side = max(1, min(_EVIDENCE_ROWS, room // (8 * width)))
                self._evidence = Evidence(event["slot"], width, self.sampler.before(), rows, each_side)
            notes.append(event)
        return notes + self.last_notes() if self._evidence and self._evidence.complete else notes
