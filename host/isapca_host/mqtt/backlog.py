"""Messages that wait for the broker, in bounded memory."""

from collections import deque

from isapca_host.mqtt.messages import Message

# What Python spends on one waiting message beside its payload.
_OVERHEAD_BYTES = 400


class Backlog:
    """Events go first, and are dropped only for other events. Scores never go out before the model that they need."""

    def __init__(self, limit_bytes: int) -> None:
        self.dropped = 0
        self._events = _Lane(limit_bytes // 8)
        self._data = _Lane(limit_bytes - limit_bytes // 8)
        self._added_models: dict[str, Message] = {}
        self._sent_models: dict[str, Message] = {}
        self._again: list[Message] = []

    def __len__(self) -> int:
        return len(self._again) + len(self._events.entries) + len(self._data.entries)

    def add_event(self, message: Message) -> None:
        self.dropped += self._events.add(message, None, 0)

    def add(self, message: Message, model: Message | None = None) -> None:
        extra = 0
        if model and self._added_models.get(model.topic) is not model:
            self._added_models[model.topic], extra = model, len(model.payload) + _OVERHEAD_BYTES
        self.dropped += self._data.add(message, model, extra)

    def repeat_models(self) -> None:
        """A broker that restarts may have forgotten what it retained."""
        self._again = list(self._sent_models.values())

    def pop(self) -> Message:
        if self._again:
            return self._again.pop()
        if self._events.entries:
            return self._events.pop()
        model = self._data.entries[0][1]
        if model and self._sent_models.get(model.topic) is not model:
            self._sent_models[model.topic] = model
            return model
        return self._data.pop()


class _Lane:
    def __init__(self, limit_bytes: int) -> None:
        self.entries: deque[tuple[Message, Message | None, int]] = deque()
        self._room = limit_bytes

    def add(self, message: Message, model: Message | None, extra_bytes: int) -> int:
        """Returns how many of the oldest messages made way."""
        size = len(message.payload) + extra_bytes + _OVERHEAD_BYTES
        before = len(self.entries)
        while self.entries and self._room < size:
            self.pop()
        self.entries.append((message, model, size))
        self._room -= size
        return before + 1 - len(self.entries)

    def pop(self) -> Message:
        message, _, size = self.entries.popleft()
        self._room += size
        return message
