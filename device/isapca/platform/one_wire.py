"""A 1-Wire bus, over the runtime's own time slots."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

_SEARCH = b"\xf0"
_ID_BITS = 64


def crc(data: bytes) -> int:
    """Zero for data that ends in its own checksum."""
    total = 0
    for byte in data:
        total ^= byte
        for _ in range(8):
            total = total >> 1 ^ (0x8C if total & 1 else 0)
    return total


class Wire:
    """A `seams.OneWire`."""

    def __init__(
        self, reset: "Callable[[], bool]", read_bit: "Callable[[], int]", write_bit: "Callable[[bool], object]"
    ) -> None:
        self.reset, self._read_bit, self._write_bit = reset, read_bit, write_bit

    def write(self, data: bytes) -> None:
        for byte in data:
            for place in range(8):
                self._write_bit(byte >> place & 1 == 1)

    def read(self, count: int) -> bytes:
        data = bytearray(count)
        for place in range(8 * count):
            data[place >> 3] |= self._read_bit() << (place & 7)
        return bytes(data)

    def search(self, found: "list[bytes]") -> "Iterator[int]":
        # All chips send a bit of their id and then its opposite. Where they differ, one branch is kept for later.
        branches = [(0, bytes(8))]
        while branches and self.reset():
            known, start = branches.pop()
            rom = bytearray(start)
            self.write(_SEARCH)
            for place in range(_ID_BITS):
                at, mask = place >> 3, 1 << (place & 7)
                all_ones, all_zeros = self._read_bit(), self._read_bit()
                if place >= known and not all_zeros:
                    rom[at] |= mask
                    if not all_ones:
                        branches.append((place + 1, bytes(rom)))
                        rom[at] ^= mask
                self._write_bit(rom[at] & mask != 0)
                if place & 3 == 3:
                    yield 0
            if crc(bytes(rom)) or not any(rom):
                raise OSError("the 1-Wire bus is held low or noisy: check the wiring, and the 4.7k pull-up")
            found.append(bytes(rom))
