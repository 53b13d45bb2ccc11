import numpy as np
import pytest

from isapca.sensors import Sampler, open_sources
from isapca_sim.chips import SimulatedClock, SimulatedHardware
from isapca_sim.config.sensors import check


class Rig:
    """A sampler on simulated hardware, whose ticks wrap after a second."""

    def __init__(self, *sensors, rate=50, **config):
        config = {"rate": rate, "sensor": list(sensors), **config}
        check(config)
        self.clock = SimulatedClock(start_ms=2**30 - 1000)
        self.hardware = SimulatedHardware(config, self.clock)
        self.bus, self.machine = self.hardware.bus, self.hardware.machine
        self.sampler = Sampler(open_sources(config, self.hardware), self.clock, rate, 1)

    def run(self, seconds):
        return np.array(list(self.rows(seconds)))

    def rows(self, seconds):
        """Those of the next so many seconds, each as soon as it is taken."""
        end = self.clock.seconds + seconds
        while self.clock.seconds < end:
            self.sampler.idle()
            self.sampler.poll()
            while block := self.sampler.take(force=True):
                yield np.array(block.values)

    def events(self):
        return [(event["kind"], event.get("sensor")) for event in self.sampler.events]

    def reasons(self):
        return " ".join(event.get("reason", "") for event in self.sampler.events)


@pytest.fixture(scope="session")
def rig_of():
    return Rig
