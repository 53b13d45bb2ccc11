"""What goes to the broker: topics and JSON payloads."""

import re
import time
from dataclasses import asdict
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
import orjson

from isapca_host.items import Block, Event, Gap, Health
from isapca_host.views.words import describe, level

VERSION = 1


class Message(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False


def topic_level(name: str) -> str:
    """Percent-encodes all but letters, digits and `_.-`, so that a name is one level and never a wildcard."""
    return re.sub(r"[^\w.-]", lambda match: quote(match[0], safe="", errors="surrogatepass").replace("~", "%7E"), name)


class Messages:
    """The messages of one board."""

    def __init__(self, prefix: str, board_id: str) -> None:
        self._board_id = board_id
        self._root = f"{prefix}/{topic_level(board_id)}"

    def model(self, block: Block) -> Message:
        schema, model = block.schema, block.model
        return self._message(
            "model",
            boot=schema.boot,
            model=model.number,
            names=schema.names,
            units=schema.units,
            period=schema.period,
            components=model.components,
            mean=model.mean,
            scale=model.scale,
        )._replace(retain=True)

    def scores(self, block: Block) -> Message:
        # What keeps values within a bound is not in their scores.
        bounded = {} if block.bounds is None else {"values": block.values, "bounds": block.bounds}
        return self._message(
            "scores",
            boot=block.schema.boot,
            model=block.model.number,
            slots=block.slots,
            times=block.times.round(6),
            scores=block.scores.astype(np.float32),
            missing=np.flatnonzero(np.isnan(block.values).any(axis=0)),
            error=block.error,
            monitor=block.state and {"state": block.state, "score": block.score},
            **bounded,
        )

    def channels(self, block: Block) -> list[Message]:
        """The block's last row, a topic for each channel."""
        row = zip(block.schema.names, block.schema.units, block.values[-1], strict=True)
        when = round(float(block.times[-1]), 6)
        return [
            self._message(f"channels/{topic_level(name)}", name=name, unit=unit, time=when, value=value)
            for name, unit, value in row
        ]

    def event(self, event: Event | Gap) -> Message:
        if isinstance(event, Gap):
            fields = asdict(Event("gap", event.slot, event.time, {"rows": event.rows, "cause": event.cause}))
        else:
            fields = asdict(event)
        return self._message("events", **fields, level=level(event), text=describe(event))

    def health(self, health: Health) -> Message:
        return self._message("health", time=round(time.time(), 3), **asdict(health))

    def _message(self, leaf: str, /, **fields: Any) -> Message:
        # orjson writes NaN as null, and leaves arrays that are not contiguous to the second argument.
        content = {"version": VERSION, "board": self._board_id, **fields}
        payload = orjson.dumps(content, np.ndarray.tolist, orjson.OPT_SERIALIZE_NUMPY)
        # Its result sits in a buffer of 4 kB or more, which the backlog would keep and not count.
        return Message(f"{self._root}/{leaf}", bytes(memoryview(payload)))
