"""MicroPython's console against models of the ports' C code: shared/tinyusb/mp_usbd_cdc.c and ports/esp32/uart.c."""

from types import SimpleNamespace

import pytest

from isapca.platform import esp32, micropython


class Port:
    """A transmit FIFO that drains `rate` bytes a millisecond. A write waits for room, for 500 ms at most."""

    def __init__(self, size, rate, honest):
        self.size, self.rate, self.honest = size, rate, honest
        self.now = self.level = self.waited = self.taken = 0
        self.inbound = b""

    def sleep(self, ms):
        self.now += ms
        self.level = max(0, self.level - self.rate * ms)

    def write(self, data):
        for _ in range(500):
            if self.level + len(data) <= self.size:
                self.level, self.taken = self.level + len(data), self.taken + len(data)
                return
            self.sleep(1)
            self.waited += 1

    def readinto(self, byte):
        byte[:], self.inbound = self.inbound[:1], self.inbound[1:]
        return 1


@pytest.fixture
def plug(monkeypatch):
    def console(platform, port):
        class Poll:
            def register(self, stream, event):
                self.event = event

            def poll(self, timeout):
                return [1] * bool(port.inbound if self.event == "in" else port.level < port.size or not port.honest)

            ipoll = poll

        stream = SimpleNamespace(buffer=port)
        monkeypatch.setattr(micropython, "sys", SimpleNamespace(stdin=stream, stdout=stream))
        monkeypatch.setattr(micropython, "select", SimpleNamespace(poll=Poll, POLLIN="in", POLLOUT="out"))
        kind = esp32.PacedConsole if platform == "esp32" else micropython.Console
        return kind(SimpleNamespace(ms=lambda: port.now))

    return console


def flood(console, port, ms, trusted):
    while port.now < ms:
        console.write(memoryview(bytes(100)), trusted)
        port.sleep(1)


def test_a_usb_host_that_stops_reading_never_stalls_the_loop(plug):
    port = Port(250, 0, True)
    flood(plug("rp2", port), port, 2000, False)
    assert (port.taken, port.waited) == (250, 0)


@pytest.mark.parametrize("trusted", [False, True])
def test_an_esp32_fills_its_uart_without_waiting_for_it(plug, trusted):
    port = Port(128, 11.52, False)
    flood(plug("esp32", port), port, 2000, trusted)
    assert port.waited == 0 and port.taken > 0.95 * 2000 * 11.52


def test_a_sleeping_laptop_stalls_the_loop_once_and_a_word_from_it_resumes(plug):
    port = Port(256, 0, False)
    console = plug("rp2", port)
    flood(console, port, 20_000, False)
    assert port.waited == 500
    port.rate, port.inbound = 64, b"#\n"
    assert console.read() == b"#\n"
    flood(console, port, 20_100, True)
    assert port.taken > 5000
