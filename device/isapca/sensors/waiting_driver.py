"""An existing driver that starts a reading with one call, and has it some time later."""

from isapca.sensors.converter import Converter
from isapca.sensors.driver import Plugin

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring
    from isapca.sensors.converter import Steps


class WaitingDriver(Converter):
    usual_rate = None

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        self.takes_ms = round(1000 * table["wait"])
        super().__init__(table, config, table["channels"], table.get("units"))
        self._arguments = table, config, hardware

    def prepare(self) -> "tuple[()]":
        self._plugin = Plugin(*self._arguments)
        return ()

    def measure(self) -> "Steps":
        self._plugin.begin()
        yield self.takes_ms
        self._plugin.collect(self)
