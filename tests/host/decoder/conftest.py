import numpy as np
import pytest
from wire_rig import Sender

from isapca.rows import Rows
from isapca_host.decoder import Decoder
from isapca_host.items import Block


class Trip(Sender):
    """Sends a matrix in blocks of `size` rows, and decodes it."""

    def __init__(self, values, k=2, max_error=None, size=32, **options):
        super().__init__(values.shape[1], k, max_error, **options)
        self.add(values, size)

    def add(self, values, size=32, slot=0, gaps=(), **options):
        values = np.ascontiguousarray(values, np.float32)
        for start in range(0, len(values), size):
            part = values[start : start + size]
            self.send(Rows(part.reshape(-1).data, len(part), slot, gaps), **options)

    @property
    def wire(self):
        return b"".join(self.frames)

    @property
    def blocks(self):
        return [item for item in Decoder().feed(self.wire) if isinstance(item, Block)]

    @property
    def values(self):
        return np.concatenate([block.values for block in self.blocks])


@pytest.fixture(scope="session")
def trip():
    return Trip
