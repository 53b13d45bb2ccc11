"""Carries requests and replies of any size in small parts. Each is a packed state, and repeating a part is harmless."""

import io
import struct

from isapca.firmware import control
from isapca.firmware import state as codec
from isapca.firmware.commands import obey
from isapca.firmware.node import Node, describe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_REPLY_PART = 384


class Requests:
    def __init__(self, node: Node) -> None:
        self.asked = 0
        self._node = node
        self._number = -1
        self._request: Any = None
        self._received = 0
        self._reply: list[Any] = []
        self._wanted: int | None = None

    def answer(self, payload: bytes) -> "bytes | None":
        """Whatever a request raises goes to the host as {"error": message}."""
        node = self._node
        try:
            request = self._receive(payload)
            if request is not None:
                node.poll()
                if request.get("do") == "set" and node.pipeline:
                    node.flush()  # here, not deeper: CircuitPython's stack holds about twenty calls
                self._keep(obey(node, request))
        except Exception as error:
            self._keep({"error": describe(error)})
            if not node.pipeline and not node.fault:
                node.stop(error)
        node.poll()
        self.asked = node.hardware.clock.ms()
        return self._response()

    def _receive(self, payload: bytes) -> "dict[str, Any] | None":
        self._wanted = None
        if len(payload) < control.PART_SIZE:
            return None
        kind, number, offset, total = struct.unpack_from(control.PART_LAYOUT, payload)
        if kind == control.PUT and number != self._number and offset == 0:
            self._number, self._request, self._received, self._reply = number, io.BytesIO(), 0, []
        if number != self._number or kind not in (control.PUT, control.GET):
            return None
        self._wanted = offset if kind == control.GET else 0
        if kind == control.GET or self._request is None or offset != self._received:
            return None
        if total > control.MAX_REQUEST:
            raise ValueError("a request of %d bytes is too large" % total)
        self._received += self._request.write(payload[control.PART_SIZE :])
        if self._received < total:
            return None
        stream, self._request = self._request, None
        stream.seek(0)
        return codec.unpack(stream, total)

    def _keep(self, reply: "dict[str, Any]") -> None:
        self._node.poll()
        self._request = None
        self._reply = codec.pack(reply)

    def _response(self) -> "bytes | None":
        offset, total = self._wanted, sum([_size(piece) for piece in self._reply])
        if offset is None:
            return None
        if self._request is not None:
            offset = self._received
        elif offset >= total:
            self._reply = []  # the host has it all
            return None
        part, skip = b"", offset
        for piece in self._reply:
            if skip < _size(piece) and len(part) < _REPLY_PART:
                part += bytes(piece)[skip : skip + _REPLY_PART - len(part)]
            skip = max(0, skip - _size(piece))
        return struct.pack(control.PART_LAYOUT, control.REPLY, self._number, offset, total) + part


def _size(piece: "Any") -> int:
    return len(piece) if isinstance(piece, bytes) else 4 * len(piece)
