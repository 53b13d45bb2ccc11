"""Carries requests and replies of any size in small parts. Each is a packed state, and repeating a part is harmless."""

import struct

from isapca import packing as codec
from isapca.firmware.control import GET, MAX_REQUEST, PART_LAYOUT, PART_SIZE, PUT, REPLY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.firmware.seams import Table

_REPLY_PART = 384


class Requests:
    """`obey` is given a function that reads the request, and returns the packed reply."""

    def __init__(self, obey: "Callable[[Callable[[], Table]], list[Any]]") -> None:
        self.forget()
        self._obey = obey

    def forget(self) -> None:
        self.number = -1
        self._request: list[bytes] = []  # in its parts, since a board may have no piece of heap as large as the whole
        self._received: int | None = None  # None once it is whole
        self._reply: list[Any] = []

    def answer(self, payload: bytes) -> "bytes | None":
        kind, number, offset, total = struct.unpack_from(PART_LAYOUT, payload)
        if kind == PUT and number != self.number and offset == 0:
            self.forget()
            self.number, self._received = number, 0
        if number != self.number or kind not in (PUT, GET):
            return None
        if kind == PUT and offset == self._received:
            self._request.append(payload[PART_SIZE:])
            self._received = offset + len(payload) - PART_SIZE
            if self._received >= total or total > MAX_REQUEST:
                self._received = None
                self._reply = self._obey(lambda: self._unpacked(total))
        if self._received is not None:
            return struct.pack(PART_LAYOUT, REPLY, number, self._received, 0)
        return self._part(offset if kind == GET else 0)

    def read(self, size: int) -> bytes:
        """Uses up the request's next bytes."""
        data = b""
        while self._request and len(data) < size:
            data += self._request.pop(0)
        self._request.insert(0, data[size:])
        return data[:size]

    def _unpacked(self, size: int) -> "Table":
        if size > MAX_REQUEST:
            raise ValueError("a request of %d bytes is too large" % size)
        return codec.unpack(self, size)

    def _part(self, offset: int) -> "bytes | None":
        part, total = b"", 0
        for piece in self._reply:
            item = 1 if isinstance(piece, bytes) else codec.FLOAT_SIZE
            skip = offset + len(part) - total
            if 0 <= skip < item * len(piece) and len(part) < _REPLY_PART:
                # Only as much of an array is copied as may be needed.
                items = memoryview(piece)[skip // item : (skip + _REPLY_PART) // item + 1]
                part = (part + bytes(items)[skip % item :])[:_REPLY_PART]
            total += item * len(piece)
        if offset >= total:
            self._reply = []  # the host has it all
            return None
        return struct.pack(PART_LAYOUT, REPLY, self.number, offset, total) + part
