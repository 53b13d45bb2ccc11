"""What each runtime supplies. Only the type checker reads this, so no board holds it."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeAlias

from isapca.platform.clock import Clock

Table: TypeAlias = dict[str, Any]
Output: TypeAlias = Callable[[int], object]
Uart: TypeAlias = tuple[Callable[[], bytes | None], Callable[[bytes], object]]


class Console(Protocol):
    """The port to the host. Neither call waits."""

    def read(self) -> bytes | None: ...
    def write(self, data: memoryview, trusted: bool) -> int:
        """Returns how many bytes went out. `trusted` says that a host is known to be reading."""


class I2c(Protocol):
    """A bus that frees itself after a fault. To a third party's driver it looks like the runtime's own class."""

    def read(self, address: int, register: int | None, into: bytearray | memoryview) -> None:
        """With no `register`, whatever the chip has to say."""

    def write(self, address: int, register: int, data: bytes) -> None: ...
    def addresses(self) -> list[int]: ...
    def reset(self) -> None:
        """Raises OSError if the bus stays held."""


class OneWire(Protocol):
    @property
    def reset(self) -> Callable[[], bool]:
        """Begins a transfer, and says whether any chip is there."""

    def write(self, data: bytes) -> None: ...
    def read(self, count: int) -> bytes: ...
    def search(self, found: list[bytes]) -> Iterator[int]:
        """Adds each chip's id to `found`. Yields 0 now and then, so that the caller can do other work."""


class Outputs(Protocol):
    """All the hardware that the loop itself uses."""

    @property
    def clock(self) -> Clock: ...
    def pin(self, number: int | str) -> Output: ...


class Wiring(Outputs, Protocol):
    """What sensors use."""

    adc_pins: tuple[int, ...]

    def adc(self, pin: int) -> Callable[[], float]:
        """A function that reads volts."""

    def temperature(self) -> Callable[[], float]:
        """A function that reads the chip's own degrees Celsius."""

    def i2c(self, table: Table | None = None) -> I2c: ...
    def one_wire(self, pin: int) -> OneWire: ...
    def uart(self, table: Table) -> Uart:
        """A function for the bytes that have arrived, if any, and one that sends."""


class Board(Wiring, Protocol):
    def console(self) -> Console: ...
    def serial_number(self) -> str: ...
    def unlock(self, unlocked: bool) -> None:
        """Each change to the flash lies between `unlock(True)`, which may raise OSError, and `unlock(False)`."""

    def arm(self) -> Callable[[], None]:
        """Starts the watchdog, and returns the function that feeds it."""

    def disarm(self) -> None: ...
    def release(self) -> None:
        """The firmware is ending."""


class Radio(Protocol):
    """A network and a broker. Each call turns the node's loop while it waits, and raises OSError with the cause."""

    def join(self) -> None: ...
    def unix_ms(self) -> int: ...
    def connect(
        self, name: str, will_topic: str, will: bytes, topic: str, receive: Callable[[bytes, bytes], None]
    ) -> None:
        """Subscribes to `topic`. `name` tells this board from the broker's other clients."""

    def publish(self, topic: str, payload: bytes, retain: bool) -> None: ...
    def check(self) -> None:
        """Passes on a message if one has come, and keeps the connection alive."""

    def close(self) -> None: ...
