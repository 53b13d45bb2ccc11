"""Lines of text on a UART in which each value has a label: `flow:1.5 level:20`."""

from isapca.sensors.lines import Lines, number, split
from isapca.sensors.source import NAN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring

_AROUND = b"\"'{<>/*$"  # a label, as JSON and serial plotters have it


def labelled(line: bytes, separator: bytes = b"") -> "list[tuple[bytes, float]]":
    """Each label of a line with its value, which is NaN if it is no number."""
    text = b" ".join(b" ".join(split(line, separator)[0]).split())
    pairs: list[tuple[bytes, float]] = []
    before = b""
    for word in text.replace(b"=", b":").replace(b" :", b":").replace(b": ", b":").split():
        parts = word.split(b":")
        paired = len(parts) == 2 or (len(parts) > 2 and not parts[-2].isdigit())  # else a time of day
        if paired:
            value = number(parts[-1])
            pairs.append((_bare(parts[-2]), NAN if value is None else value))
        elif before and word[:1].isdigit() and before + b"," + word in line:
            pairs.pop()  # a decimal comma was taken for a separator
        before = parts[-1] if paired else b""
    return pairs


def _bare(label: bytes) -> bytes:
    return label.lstrip(b"([").strip(_AROUND)


class NamedLines(Lines):
    complete = False

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        super().__init__(table, config, hardware)
        self._channels = {_bare(name.encode()): channel for channel, name in enumerate(table["channels"])}

    def parse(self, line: bytes, now: int) -> bool:
        for label, value in labelled(line, self.separator):
            channel = self._channels.get(label)
            if channel is not None:
                self.values[channel] = value
                if value == value:
                    self.heard[channel] = now
                else:
                    self.quoted, self.doubted = line, now
        return False
