"""A state as bytes, for the flash and for the link. A state is a dict of JSON values, float32 arrays and more dicts."""

import json
import struct
from array import array
from binascii import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VERSION = 1
FLOAT_SIZE = 4
_CRC_SIZE = 4
_MAGIC = b"ISPS"
_LEAD = "<4sBII"
_LEAD_SIZE = 13


class Damaged(ValueError):
    """The bytes were cut short or changed."""


def pack(state: "dict[str, Any]") -> "list[Any]":
    """Pieces to write one after another. The arrays are among them uncopied, since a board has little room."""
    arrays: list[Any] = []

    def outline(value: "Any") -> "Any":
        if isinstance(value, dict):
            return {key: outline(inner) for key, inner in value.items()}
        if isinstance(value, (array, memoryview)):
            arrays.append(value)
            return {"$": [len(arrays) - 1, len(value)]}
        return value

    header = json.dumps(outline(state)).encode()
    check = 0
    for values in arrays:
        check = crc32(values, check)
    lead = struct.pack(_LEAD, _MAGIC, VERSION, len(header), crc32(header, VERSION))
    arrays[:0] = [lead, header]
    arrays.append(struct.pack("<I", check))
    return arrays


def unpack(stream: "Any", size: int) -> "dict[str, Any]":
    """Reads a state of `size` bytes. Nothing larger than that is allocated, whatever the bytes declare."""
    lead = stream.read(_LEAD_SIZE)
    if len(lead) < _LEAD_SIZE or not lead.startswith(_MAGIC):
        raise Damaged("not an ISAPCA state")
    _, version, length, check = struct.unpack(_LEAD, lead)
    header = stream.read(min(length, size))
    if crc32(header, version) != check or not header.startswith(b"{"):
        raise Damaged("the state's header is damaged")
    if version > VERSION:
        raise ValueError("the state has version %d, and this ISAPCA reads version %d" % (version, VERSION))
    state = json.loads(header)
    places = sorted(_places(state), key=lambda place: place[0])
    if _LEAD_SIZE + length + FLOAT_SIZE * sum([abs(place[1]) for place in places]) + _CRC_SIZE != size:
        raise Damaged("the state is cut short")
    check = 0
    for _, count, table, key in places:
        table[key] = array("f", stream.read(FLOAT_SIZE * count))
        check = crc32(table[key], check)
    if stream.read(_CRC_SIZE) != struct.pack("<I", check):
        raise Damaged("the state's arrays are damaged")
    return state


def _places(table: "dict[str, Any]") -> "Any":
    # MicroPython's dicts keep no order, so each array carries its place in the stream.
    for key, value in table.items():
        if isinstance(value, dict):
            if "$" in value:
                yield value["$"][0], value["$"][1], table, key
            else:
                yield from _places(value)
