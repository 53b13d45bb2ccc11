"""The microcontroller's own converter and thermometer."""

from isapca.sensors.source import Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring


class Adc(Source):
    """Volts on some pins, times `scale` plus `offset`."""

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        self._pins = table["pins"]
        names = table.get("channels") or ["adc%d" % pin for pin in self._pins]
        super().__init__(table, names, table.get("units") or ["V"] * len(names))
        self._hardware = hardware
        self._scale = table.get("scale", 1)
        self._offset = table.get("offset", 0)

    def start(self) -> int:
        self._readers = [self._hardware.adc(pin) for pin in self._pins]
        return 0

    def read(self, now: int) -> None:
        for channel, volts in enumerate(self._readers):
            self.values[channel] = volts() * self._scale + self._offset
        self.found()


class Temperature(Source):
    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        super().__init__(table, ["cpu_temperature"], ["°C"])
        self._hardware = hardware

    def start(self) -> int:
        self._celsius = self._hardware.temperature()
        return 0

    def read(self, now: int) -> None:
        self.values[0] = self._celsius()
        self.found()
