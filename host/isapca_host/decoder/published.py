"""The host's copy of the board's model."""

import numpy as np

from isapca.kernels import LIMIT, SMALLEST, UNIT_BITS
from isapca.wire import publisher as wire
from isapca.wire.publisher_loops import LOADING, LOADING_GAP
from isapca_host.decoder.frames import Malformed
from isapca_host.decoder.tokens import Take, places
from isapca_host.items import Model

_LARGEST_CODE = 130 * wire.UNITS_PER_OCTAVE


class Published:
    """`loadings` and `means` are integers as the wire has them, and `units` the scales that the wire counts in."""

    model: Model

    def __init__(self, components: int, width: int) -> None:
        self.loadings = np.zeros((components, width), int)
        self.codes, self.means = [0] * width, [0] * width
        self.key = True
        self._shift = 0

    def read(self, take: Take, number: int) -> bool:
        """Takes what block `number` has of the model, and says whether it had any."""
        if not take(wire.PUBLISHED):
            if self.key:
                raise Malformed("a key without a model")
            return False
        if self._channels(take) | self._revise(take) or self.key:
            self.units = 2 ** (np.array(self.codes) / wire.UNITS_PER_OCTAVE)
            mean = np.multiply(self.means, [wire.grid_of(code) for code in self.codes])
            scale = np.where(self.units > 2 * SMALLEST, self.units, 1)
            self.model = Model(number, self.loadings / (1 << UNIT_BITS), mean, scale)
            self._reach = mean - LIMIT * scale, mean + LIMIT * scale
        self.key = False
        return True

    def scores(self, values: np.ndarray) -> np.ndarray:
        """A stray counts for no more than the board's model can hold, so that a glitch leaves a trend readable."""
        return self.model.scores(np.minimum(np.maximum(values, self._reach[0]), self._reach[1]))

    def _channels(self, take: Take) -> bool:
        codes, changed = self.codes, False
        for j in places(take, wire.CHANNEL_GAP, len(codes)):
            before = codes[j - 1 if self.key and j else j]
            codes[j], changed = before + take(wire.UNIT), True
            self.means[j] = wire.carried(self.means[j], before, codes[j]) + take(wire.MEAN)
            if abs(codes[j]) > _LARGEST_CODE or abs(self.means[j]) >> 31:
                raise Malformed("an impossible scale or mean")
        return changed

    def _revise(self, take: Take) -> bool:
        self._shift += take(wire.SHIFT)
        if not 0 < self._shift <= UNIT_BITS:
            raise Malformed("loadings that cannot be read")
        flat, shift, changed = self.loadings.reshape(-1), self._shift, False
        for at in places(take, LOADING_GAP, len(flat), True):
            flat[at] = loading = (flat.item(at) + (1 << shift - 1) >> shift) + take(LOADING) << shift
            changed = True
            if abs(loading) > 2 << UNIT_BITS:
                raise Malformed("an impossible loading")
        return changed
