"""What goes to the broker: topics and JSON payloads."""

import time
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import orjson

from isapca.firmware.presence import VERSION
from isapca_host.items import Block, Event, Gap, Health, Model, Schema
from isapca_host.storage.basis import RescoredBlock
from isapca_host.words import describe, level
from isapca_sim.config.broker import topic_level


class Message(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False


def _levels(block: Block) -> np.ndarray:
    """How far each channel stands from what the scores give: the median, so that a glitch moves no other row."""
    model = block.model
    rest = np.sort(block.values - (block.scores @ model.components * model.scale + model.mean), axis=0)
    present = np.isfinite(rest).sum(axis=0)  # Missing values sort last.
    return np.where(present, rest[present // 2, np.arange(len(present))], 0)


class Messages:
    """The messages of one board. Without `values`, scores go without their rows wherever they can stand for them."""

    def __init__(self, prefix: str, board_id: str, values: bool = True) -> None:
        self._board_id, self._values = board_id, values
        self._root = f"{prefix}/{topic_level(board_id)}"
        self._sent: tuple[Schema, Model, Message] | None = None

    def block(self, block: Block) -> tuple[Message, Message]:
        """The scores, and the model that they need: the same message for as long as that stays the same."""
        schema, model = block.schema, block.model
        fields: dict[str, Any] = {}
        if block.bounds is not None:
            fields["bounds"] = block.bounds
        if isinstance(block, RescoredBlock):
            fields["error_scale"] = block.board_model.scale
        if not fields:
            # A subscriber may rebuild the channels, which takes a model of this block's own, with its levels.
            number, values = int(block.slots[0]), {"values": block.values} if self._values else {}
            return self._scores(block, number, **values), self._model(block, number, model.mean + _levels(block))
        if not (self._sent and self._sent[0] is schema and self._sent[1] is model):
            self._sent = schema, model, self._model(block, model.number, model.mean)
        return self._scores(block, model.number, values=block.values, **fields), self._sent[2]

    def _model(self, block: Block, number: int, mean: np.ndarray) -> Message:
        schema, model = block.schema, block.model
        return self._message(
            "model",
            boot=schema.boot,
            model=number,
            basis=model.number,
            names=schema.names,
            units=schema.units,
            period=schema.period,
            components=model.components,
            center=model.mean,
            mean=mean,
            scale=model.scale,
        )._replace(retain=True)

    def _scores(self, block: Block, number: int, **fields: Any) -> Message:
        return self._message(
            "scores",
            boot=block.schema.boot,
            model=number,
            basis=block.model.number,
            slots=block.slots,
            times=block.times.round(6),
            scores=block.scores.astype(np.float32),
            missing=np.flatnonzero(np.isnan(block.values).any(axis=0)),
            estimate=block.bounds is None,
            error=block.error,
            monitor=block.state and {"state": block.state, "score": block.score},
            **fields,
        )

    def channels(self, block: Block) -> list[Message]:
        """The block's last row, a topic for each channel."""
        schema, estimate = block.schema, block.bounds is None
        bounds = [None] * len(schema.names) if block.bounds is None else block.bounds
        shared = {"time": round(float(block.times[-1]), 6), "estimate": estimate}
        return [
            self._message(f"channels/{topic_level(name)}", name=name, unit=unit, value=value, bound=bound, **shared)
            for name, unit, value, bound in zip(schema.names, schema.units, block.values[-1], bounds, strict=True)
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
