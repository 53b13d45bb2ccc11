"""Sensirion's hygrometers."""

from isapca.sensors.chips import named
from isapca.sensors.chips.sensirion import BAD_CHECKSUM, ask, celsius
from isapca.sensors.converter import Converter
from isapca.sensors.i2c import Device

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring
    from isapca.sensors.converter import Steps


class Hygrometer(Converter):
    addresses: "tuple[int, ...]"
    reset: bytes  # ends whatever an earlier program began
    command: bytes  # measures once, at the best repeatability
    driest: float  # the humidity at no count, and how much more it is at the highest
    span: float

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        super().__init__(named(table), config, ["temperature", "humidity"], ("°C", "%"))
        self.device = Device(table, config, hardware, self.addresses)

    def prepare(self) -> "Steps":
        self.device.open()
        self.device.write(self.reset[0], self.reset[1:])
        yield 2

    def measure(self) -> "Steps":
        words = yield from ask(self.device, self.command, self.takes_ms, 2)
        if words:
            self.report(celsius(words[0]), min(max(self.driest + self.span * words[1] / 65535, 0), 100))
        else:
            self.lose(BAD_CHECKSUM)
