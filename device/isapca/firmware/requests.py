"""Carries requests and replies of any size in small parts. Each is a packed state, and repeating a part is harmless."""

import io
import struct

from isapca.firmware import control
from isapca.firmware import state as codec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_REPLY_PART = 512


class Requests:
    """`obey(request)` returns the reply. Whatever it raises goes to the host as {"error": message}."""

    def __init__(self, obey: "Callable[[dict[str, Any]], dict[str, Any]]") -> None:
        self._obey = obey
        self._number = -1
        self._request: Any = None
        self._received = 0
        self._reply: list[Any] = []

    def answer(self, payload: bytes) -> "bytes | None":
        if len(payload) < control.PART_SIZE:
            return None
        kind, number, offset, total = struct.unpack(control.PART_LAYOUT, payload[: control.PART_SIZE])
        if kind == control.PUT and number != self._number and offset == 0:
            self._number, self._request, self._received, self._reply = number, io.BytesIO(), 0, []
        if number != self._number or kind not in (control.PUT, control.GET):
            return None
        if kind == control.PUT and self._request is not None and offset == self._received:
            self._take(payload[control.PART_SIZE :], total)
        if self._request is not None:
            return struct.pack(control.PART_LAYOUT, control.REPLY, number, self._received, 0)
        return self._part(offset if kind == control.GET else 0)

    def _take(self, part: bytes, total: int) -> None:
        try:
            if total > control.MAX_REQUEST:
                raise ValueError("a request of %d bytes is over the limit of %d" % (total, control.MAX_REQUEST))
            self._received += self._request.write(part)
            if self._received < total:
                return
            self._request.seek(0)
            request = codec.unpack(self._request, total)
            self._request = None
            self._keep(self._obey(request))
        except Exception as error:
            self._request = None
            self._keep({"error": describe(error)})

    def _keep(self, reply: "dict[str, Any]") -> None:
        self._reply = codec.pack(reply)
        for index, piece in enumerate(self._reply):
            self._reply[index] = bytes(piece)

    def _part(self, offset: int) -> "bytes | None":
        total = sum(len(piece) for piece in self._reply)
        if offset >= total:
            self._reply = []  # the host has it all
            return None
        part, skip = b"", offset
        for piece in self._reply:
            part += piece[skip : skip + _REPLY_PART - len(part)]
            skip = max(0, skip - len(piece))
        return struct.pack(control.PART_LAYOUT, control.REPLY, self._number, offset, total) + part


def describe(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "the board is out of memory: use fewer channels or components, or a smaller batch_size or buffer"
    return str(error) if isinstance(error, ValueError) else "%s: %s" % (type(error).__name__, error)
