"""Rebuilds rows from the payloads of blocks."""

import numpy as np

from isapca.wire.encoder import STATES
from isapca_host.decoder_frames import read_varints
from isapca_host.items import Block, Model, Schema


class BlockReader:
    """Reads a key's payload and then those of the deltas that follow it."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def read(self, payload: bytes, number: int, slot: int) -> Block:
        d = len(self.schema.names)
        (count, k, state), payload = read_varints(payload, 3)
        listed, payload = read_varints(payload, count)
        score, mean, scale, loadings, values = np.split(np.frombuffer(payload, "<f4"), np.cumsum([1, d, d, k * d]))
        model, values, slots = (
            Model(number, loadings.reshape(k, d), mean, scale),
            values.reshape(-1, d),
            np.array(listed),
        )
        scores = np.nan_to_num((values - mean) / scale) @ np.linalg.pinv(model.components)
        times = slots * self.schema.period
        return Block(
            self.schema, model, slots, times, scores, values, 0.0, float(score[0]) if state else None, STATES[state]
        )
