"""What the loop asks of the parts that a board and the simulator hand it. Only the type checker reads this."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

from isapca.rows import Rows

Table: TypeAlias = dict[str, Any]


class RowSource(Protocol):
    """`sensors.Sampler` documents these."""

    names: list[str]
    period: float
    slot: int
    missed: int
    late: int
    slowest: int
    events: list[Table]

    @property
    def units(self) -> Sequence[str]: ...
    @property
    def weights(self) -> Sequence[float] | None: ...
    def limit_wait(self, seconds: float) -> None: ...
    def lost_sensors(self) -> list[str]: ...
    def poll(self) -> None: ...
    def idle(self) -> None: ...
    def due_in(self) -> int: ...
    def take(self, force: bool = False) -> Rows | None: ...
    def before(self) -> Rows: ...


class Overflow(Protocol):
    """What the outbox asks of `ring.Ring`."""

    def take(self) -> bytes: ...
    def start_before(self, position: int) -> int: ...
    def release(self) -> None: ...
