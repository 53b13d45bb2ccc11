"""What a broker retains of a board, and how Home Assistant finds it. `isapca stream --mqtt` publishes the same."""

import json
from binascii import crc32

import isapca

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

VERSION = 1
ONLINE, STATE, FROM_BOARD, TO_BOARD = "/online", "/state", "/wire/out", "/wire/in"  # after a board's own topic


class Presence:
    """The messages of the board called `board`, whose topics start with `root`. With `port`, it takes streams there."""

    def __init__(self, root: str, board: str, port: bool) -> None:
        self.root, self._board, self._port = root, board, port

    def online(self, online: bool) -> bytes:
        return self._payload({"online": online, "port": self._port})

    def state(
        self, time: "int | None", monitor: "str | None", alarms: "list[str]", readings: "Iterable", estimate: bool
    ) -> bytes:
        """`readings` are pairs of a channel's name and its value. Without a `monitor`, nobody knows of an alarm."""
        return self._payload(
            {
                "time": time,
                "monitor": monitor,
                "alarm": monitor and monitor == "alarm",
                "alarms": alarms,
                "blame": alarms[0] if alarms else None,
                "estimate": estimate,
                "channels": {name: value if value - value == 0 else None for name, value in readings},
            }
        )

    def discovery(self, prefix: str, names: "Sequence[str]", units: "Sequence[str]") -> "Iterator[tuple[str, bytes]]":
        """A topic and a payload for each entity, one at a time, since a board has no room for all."""
        problem = {"device_class": "problem", "payload_on": "True", "payload_off": "False"}
        yield self._entity(prefix + "/binary_sensor", "alarm", "Alarm", ".alarm", problem)
        yield self._entity(prefix + "/sensor", "blame", "Channel to blame", ".blame", {})
        yield self._entity(prefix + "/sensor", "monitor", "Monitor", ".monitor", {})
        for name, unit in zip(names, units):
            fields = {"state_class": "measurement"}
            if unit:
                fields["unit_of_measurement"] = unit
            # Inside quotes, a name is only text to the template.
            value = '.channels.get("%s")' % name.replace("\\", "\\\\").replace('"', '\\"')
            yield self._entity(prefix + "/sensor", _code(name), name, value, fields)

    def _entity(self, kind: str, key: str, name: str, value: str, fields: dict) -> "tuple[str, bytes]":
        device = "isapca_" + _code(self.root)
        fields.update(
            name=name,
            unique_id=device + "_" + key,
            state_topic=self.root + STATE,
            value_template="{{ value_json%s }}" % value,
            availability_topic=self.root + ONLINE,
            availability_template="{{ 'online' if value_json.online else 'offline' }}",
            device={"identifiers": [device], "name": self._board, "model": "ISAPCA"},
            origin={"name": "ISAPCA", "sw_version": isapca.__version__},
        )
        return "%s/%s/%s/config" % (kind, device, key), json.dumps(fields).encode()

    def _payload(self, fields: dict) -> bytes:
        fields.update(version=VERSION, board=self._board)
        return json.dumps(fields).encode()


def _code(text: str) -> str:
    """Home Assistant takes only letters, digits, `_` and `-` in its topics."""
    return "%08x" % crc32(text.encode())
