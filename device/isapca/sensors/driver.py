"""Any existing driver as a source."""

from array import array

from isapca.sensors.source import NAN, Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.platform.seams import Table, Wiring


def _flatten(reading: "Any", into: "list[float]") -> None:
    if reading is None:  # how many drivers say that they have no reading yet
        into.append(NAN)
    elif isinstance(reading, (int, float, str)):
        into.append(float(reading))
    else:
        for part in reading:
            _flatten(part, into)


class Driver(Source):
    """Builds `driver`, a dotted name, and reads the attributes or methods in `read`, which default to the channels."""

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        super().__init__(table, table["channels"], table.get("units"))
        self._table, self._config, self._hardware = table, config, hardware
        self._attributes = table.get("read") or table["channels"]

    def start(self) -> int:
        table = self._table
        module, name = table["driver"].rsplit(".", 1)
        build = getattr(__import__(module, None, None, (name,)), name)
        arguments = dict(table.get("arguments", {}))
        wanted = table.get("bus", True)
        bus = self._hardware.i2c(table.get("i2c") or self._config.get("i2c")) if wanted else None
        if bus is not None:
            bus.reset()
        if isinstance(wanted, str):
            arguments[wanted] = bus
        self._driver = build(bus, **arguments) if wanted is True else build(**arguments)
        return 0

    def read(self, now: int) -> None:
        values: list[float] = []
        for name in self._attributes:
            reading = getattr(self._driver, name)
            _flatten(reading() if callable(reading) else reading, values)
        if len(values) != len(self.names):
            raise ValueError("the driver gave %d values for %d channels" % (len(values), len(self.names)))
        self.values[:] = memoryview(array("f", values))
        self.found()
