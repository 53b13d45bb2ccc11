"""Hardware small enough to run the sensors' tests on a board."""

from isapca.sensors import Sampler, open_sources


class Clock:
    def __init__(self, now=0, wrap=1 << 30):
        self.now, self.wrap = now, wrap

    def ms(self):
        return self.now % self.wrap

    def sleep(self, ms):
        self.now += ms


class Board:
    """It is its own UART and I2C bus. `reply` answers what is written to the UART."""

    def __init__(self, *sensors, rate=100):
        self.clock = Clock()
        self.incoming = b""
        self.reply = lambda request: b""
        self.registers = {}
        self.sampler = Sampler(open_sources({"rate": rate, "sensor": sensors}, self), self.clock, rate, 1)

    def uart(self, table):
        return self.receive, self.write

    def i2c(self, table):
        return self

    def receive(self):
        data, self.incoming = self.incoming, b""
        return data

    def read(self, address, register, into):
        into[:] = self.registers[register][: len(into)]

    def write(self, *arguments):
        if len(arguments) == 1:
            self.incoming += self.reply(arguments[0])
        else:
            self.registers[arguments[1]] = arguments[2]

    def run(self, ms=20):
        """The last row after that long, with None for missing values."""
        row = None
        for _ in range(ms):
            self.clock.now += 1
            self.sampler.poll()
            rows = self.sampler.take()
            if rows:
                row = [value if value == value else None for value in rows.values]
        return row

    def kinds(self):
        return [event["kind"] for event in self.sampler.events]
