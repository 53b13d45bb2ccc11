"""A node and a host joined by a simulated cable, in simulated time, so that every run repeats exactly."""

import io
import struct

import numpy as np

from isapca import packing as codec
from isapca.firmware import control
from isapca.wire import frames
from isapca_host.configs.changing import checked_change
from isapca_host.decoder import Decoder
from isapca_host.errors import UserError
from isapca_host.items import Block, Event, Gap
from isapca_host.stream.backlog import Backlog
from isapca_host.stream.receiver import Receiver
from isapca_sim.board import VirtualBoard
from isapca_sim.chips import SimulatedClock
from isapca_sim.plant import Plant

BOUND = 0.05
EXACT = {"max_error": BOUND, "monitor": {"enabled": False}}


class Host:
    def __init__(self):
        self.receiver, self.decoder, self.items, self.run = Receiver(), Decoder(), [], 0

    def feed(self, data, node):
        """As `Board.read`. Returns the receipt."""
        raw = self.receiver.feed(data)
        if raw and self.run != self.receiver.run:
            self.run, raw = self.receiver.run, Backlog(node.backlog.state()).frame() + raw
        self.items += self.decoder.feed(raw)
        return self.receiver.receipt(self.decoder.place)

    def of(self, kind):
        return [item for item in self.items if isinstance(item, kind)]

    def events(self, kind):
        return [event for event in self.of(Event) if event.kind == kind]

    @property
    def slots(self):
        return np.concatenate([block.slots for block in self.of(Block)] or [np.zeros(0, int)])

    def assert_true_to(self, rows, first=0):
        """No row is wrong or comes twice, and every row from `first` to the last that is absent is counted."""
        slots = self.slots
        assert (np.diff(slots) > 0).all()
        values = np.vstack([block.values for block in self.of(Block)])
        assert abs(values - rows.astype("f4")[slots]).max() <= BOUND
        absent = slots[-1] - first + 1 - len(slots)
        assert sum(gap.rows for gap in self.of(Gap)) == absent == self.decoder.health.lost_rows


class Rig:
    """`host` may be swapped or None. `mangle` changes bytes on their way, and a cable that is not `open` takes none."""

    def __init__(self, config=EXACT, rows=None, names=None, storage=None, buffer=None, start_ms=0):
        plant = Plant(rows=4000, fault_at=None)
        self.rows = plant.read() if rows is None else rows
        self.clock = SimulatedClock(start_ms)
        self.host, self.open, self.mangle = Host(), True, bytes
        self.to_board = self.to_host = b""
        self.levels = {}
        self.number = 0
        self.board = VirtualBoard([self.rows], names or plant.names, period=0.01, config=config, storage=storage)
        self.node = self.board.start(self, self)
        if buffer:
            self.node.link.outbox.size = 0
            self.node.link.outbox.allocate(buffer)

    def pin(self, number):
        return lambda level: self.levels.update({number: level})

    def read(self):
        data, self.to_board = self.to_board[:64], self.to_board[64:]
        return data

    def write(self, data, trusted):
        self.to_host += self.mangle(data[:200]) if self.open else b""
        return min(len(data), 200) if self.open else 0

    def run(self, seconds):
        for _ in range(round(seconds * 10)):
            self.clock.sleep(100)
            while self.board.advance(self.clock.seconds):
                pass
            data, self.to_host = self.to_host, b""
            if self.host and self.open:
                self.host.receiver.confirmed = self.host.feed(data, self.node)
                self.to_board += self.mangle(self.host.receiver.acknowledgement(self.clock.seconds))
        return self

    def send(self, kind, offset, total, part=b""):
        """The board's answer to one part, as (offset, total, bytes)."""
        self.to_board += frames.command(struct.pack(control.PART_LAYOUT, kind, self.number, offset, total) + part)
        while self.node.serve():
            pass
        data, self.to_host = self.to_host, b""
        self.host.feed(data, self.node)
        reply = self.host.receiver.replies.pop()
        return *struct.unpack_from(control.PART_LAYOUT, reply)[2:], reply[control.PART_SIZE :]

    def set(self, changes):
        """As `Board.set`, with a refusal as the board would give it."""
        try:
            return self.ask("set", **checked_change(changes, self.ask("info")))
        except UserError as error:
            return {"error": str(error)}

    def ask(self, do, **arguments):
        self.number += 1
        data = b"".join(codec.pack({"do": do, **arguments}))
        for at in range(0, len(data), 128):
            _, size, reply = self.send(control.PUT, at, len(data), data[at : at + 128])
        while len(reply) < size:
            reply += self.send(control.GET, len(reply), size)[2]
        return codec.unpack(io.BytesIO(reply), size)
