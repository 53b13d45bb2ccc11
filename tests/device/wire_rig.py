"""An encoder behind a model, as the firmware drives it."""

from isapca import ISAPCA
from isapca.wire.encoder import Encoder


class Sender:
    def __init__(self, width, k=2, max_error=None, boot=7, pca=None, names=None):
        self.frames = []
        self.pca = pca or ISAPCA(k)
        names = names or ["ch%d" % j for j in range(width)]
        self.encoder = Encoder(lambda f: self.frames.append(bytes(f)), "rig", boot, names, [""] * width, 0.5, max_error)
        self.slot = 0

    def send(self, rows, score=None, state=None, learn=True):
        rows.slot += self.slot
        self.slot = rows.slot_of(rows.count - 1) + 1
        self.encoder.block(rows, self.pca, score, state, self.pca.learn(rows) if learn else None)
