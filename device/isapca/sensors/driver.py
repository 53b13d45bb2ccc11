"""Any existing driver as a source."""

from array import array

from isapca.platform.clock import since
from isapca.sensors.source import NAN, Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.platform.seams import Table, Wiring

_GRACE_MS = 10  # for which the sampler still takes a row after its slot


def _flatten(reading: "Any", into: "list[float]") -> None:
    if reading is None:  # how many drivers say that they have no reading yet
        into.append(NAN)
    elif isinstance(reading, (int, float, str)):
        into.append(float(reading))
    else:
        for part in reading:
            _flatten(part, into)


class Plugin:
    """Builds `driver`, a dotted name, and reads the attributes or methods in `read`, which default to the channels."""

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        module, name = table["driver"].rsplit(".", 1)
        build = getattr(__import__(module, None, None, (name,)), name)
        arguments = dict(table.get("arguments", {}))
        wanted = table.get("bus", True)
        bus = hardware.i2c(table.get("i2c") or config.get("i2c")) if wanted else None
        if bus is not None:
            bus.reset()
        if isinstance(wanted, str):
            arguments[wanted] = bus
        self._driver = build(bus, **arguments) if wanted is True else build(**arguments)
        self._table, self._ms = table, hardware.clock.ms
        self._harmless_ms = 2000 / (config.get("rate") or 20) + _GRACE_MS
        self._begin_ms = 0

    def begin(self) -> None:
        began = self._ms()
        getattr(self._driver, self._table["start"])()
        self._begin_ms = since(self._ms(), began)

    def readings(self) -> "list[float]":
        values: list[float] = []
        for name in self._table.get("read") or self._table["channels"]:
            reading = getattr(self._driver, name)
            _flatten(reading() if callable(reading) else reading, values)
        return values

    def collect(self, source: Source) -> None:
        began = self._ms()
        values = self.readings()
        if len(values) != len(source.names):
            raise ValueError("the driver gave %d values for %d channels" % (len(values), len(source.names)))
        source.values[:] = memoryview(array("f", values))
        source.found()
        took = max(since(self._ms(), began), self._begin_ms)
        if took > self._harmless_ms:
            source.note("slow_driver", ms=took)


class Driver(Source):
    """One that has its readings at once."""

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        super().__init__(table, table["channels"], table.get("units"))
        self._arguments = table, config, hardware

    def start(self) -> int:
        self._plugin = Plugin(*self._arguments)
        return 0

    def read(self, now: int) -> None:
        self._plugin.collect(self)
