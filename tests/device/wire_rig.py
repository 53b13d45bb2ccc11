"""An encoder behind a model, as the firmware drives it."""

from isapca import models
from isapca.wire.encoder import Encoder


class Sender:
    def __init__(self, width, k=2, max_error=None, boot=7, pca=None, names=None):
        self.frames = []
        self.pca = pca or models.create(k, width)
        names = names or ["ch%d" % j for j in range(width)]
        self.encoder = Encoder(lambda f: self.frames.append(bytes(f)), "rig", boot, names, [""] * width, 0.5, max_error)
        self.slot = 0

    def send(self, rows, score=None, state=None, learn=True):
        rows.slot += self.slot
        self.slot = rows.slot_of(rows.count - 1) + 1
        self.pca.see(rows)
        if learn:
            self.pca.learn(rows)
        self.encoder.block(rows, self.pca, score, state)
