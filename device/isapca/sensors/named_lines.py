"""Lines of text on a UART in which each value has a label: `flow:1.5 level:20`."""

from isapca.sensors.lines import Lines, number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring


class NamedLines(Lines):
    complete = False

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        super().__init__(table, config, hardware)
        self._channels = {name.encode(): channel for channel, name in enumerate(table["channels"])}

    def parse(self, line: bytes, now: int) -> bool:
        text = b" ".join(b" ".join(self.split(line)).split())
        pairs: list[tuple[int, float]] = []
        for word in text.replace(b"=", b":").replace(b" :", b":").replace(b": ", b":").split():
            parts = word.split(b":")
            if len(parts) > 1 and parts[-2] in self._channels:
                pairs.append((self._channels[parts[-2]], number(parts[-1])))
            elif pairs and word.isdigit() and b"," + word in line:
                return False  # a decimal comma was taken for a separator
        whole = bool(pairs)
        for channel, value in pairs:
            self.values[channel] = value
            if value == value:
                self.heard[channel] = now
            else:
                whole = False
        return whole
