"""Registers to floats, where there is no viper."""

import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def unpack(data: "Any", out: "Any", scales: "Any", count: int, big_endian: int, bits: int) -> int:
    """Scales 16-bit words whose low `bits` are a two's complement number. Returns the largest number's magnitude."""
    numbers: Any = struct.unpack("%s%dh" % ("<>"[big_endian], count), data)
    sign = 1 << bits - 1
    most = max(max(numbers), -min(numbers))
    if most >= sign:
        numbers = [(number + sign) % (2 * sign) - sign for number in numbers]
        most = max(max(numbers), -min(numbers))
    for i in range(count):
        out[i] = scales[i] * numbers[i]
    return most
