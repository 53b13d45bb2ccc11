"""How Sensirion's chips answer: in 16-bit words, each with a checksum. Aosong uses the same checksum."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator

    from isapca.sensors.i2c import Device

BAD_CHECKSUM = "a reading had a bad checksum: check the wiring"


def crc(data: "bytes | bytearray") -> int:
    """Zero for data that ends in its own checksum."""
    total = 0xFF
    for byte in data:
        total ^= byte
        for _ in range(8):
            total = total << 1 ^ (0x131 if total & 0x80 else 0)
    return total


def ask(device: "Device", command: bytes, ms: int, count: int) -> "Generator[int, None, list[int] | None]":
    """Yields the time that the command takes, and returns its words, or None if any is damaged."""
    device.write(command[0], command[1:])
    yield ms
    data = device.read(None, bytearray(3 * count))
    words = [data[at] << 8 | data[at + 1] for at in range(0, 3 * count, 3) if not crc(data[at : at + 3])]
    return words if len(words) == count else None


def celsius(word: int) -> float:
    return 175 * word / 65535 - 45
