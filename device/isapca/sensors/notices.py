"""Events that may repeat without end, merged so that they flood neither the link nor the flash."""

from .clock import since

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LONGEST_HOLD_MS = 60000


class Notices:
    """The first event leaves at once. While more keep coming they leave ever more rarely, with their counts added."""

    def __init__(self) -> None:
        self.waiting: list[dict[str, Any]] = []
        self._sent = 0
        self._hold_ms = 0

    def add(self, event: "dict[str, Any]") -> None:
        for earlier in self.waiting:
            if earlier["kind"] == event["kind"]:
                event["count"] += earlier["count"]
                self.waiting.remove(earlier)
                break
        self.waiting.append(event)

    def release(self, now: int, events: "list[dict[str, Any]]", force: bool) -> None:
        quiet = since(now, self._sent)
        if force or not 0 <= quiet < self._hold_ms:
            calm = not 0 <= quiet < 2 * _LONGEST_HOLD_MS
            self._hold_ms = 250 if calm else min(2 * self._hold_ms + 250, _LONGEST_HOLD_MS)
            self._sent = now
            events.extend(self.waiting)
            self.waiting.clear()
