import asyncio
import os
import select
import threading

import numpy as np
import pytest
from pymodbus.server import ModbusSerialServer
from pymodbus.simulator import DataType, SimData, SimDevice

from isapca_sim.chips import ModbusServer


def meter(*registers, **settings):
    entries = [{"name": f"r{i}", **entry} for i, entry in enumerate(registers)]
    return {"type": "modbus", "tx": 8, "rx": 9, "registers": entries, **settings}


@pytest.fixture
def pymodbus_line():
    """Unit 7 of a pymodbus server, at the other end of a pty."""
    master, slave = pytest.importorskip("pty").openpty()
    bits = [SimData(0, values=False, datatype=DataType.BITS)]
    holding = [
        SimData(10, values=-1234, datatype=DataType.INT16),
        SimData(11, values=54321, datatype=DataType.UINT16),
        SimData(12, values=-100_000, datatype=DataType.INT32),
        SimData(14, values=3_000_000_000, datatype=DataType.UINT32),
        SimData(16, values=[0x0000, 0x4148], datatype=DataType.REGISTERS),
    ]
    inputs = [SimData(10, values=230.25, datatype=DataType.FLOAT32)]
    loop = asyncio.new_event_loop()

    async def listen():
        server = ModbusSerialServer(SimDevice(7, (bits, bits, holding, inputs)), port=os.ttyname(slave))
        await server.serve_forever(background=True)
        return server

    def line(request):
        if not request:
            return b""
        os.write(master, request)
        assert select.select([master], [], [], 60)[0]
        return os.read(master, 256)

    server = loop.run_until_complete(listen())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield line
    asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()
    os.close(master)
    os.close(slave)


def test_against_pymodbus(rig_of, pymodbus_line):
    registers = (
        {"address": 10, "format": "int16", "scale": 0.1},
        {"address": 11, "offset": -21},
        {"address": 12, "format": "int32"},
        {"address": 14, "format": "uint32"},
        {"address": 16, "format": "float32", "word_order": "little"},
        {"address": 10, "format": "float32", "function": 4},
        {"address": 500},
    )
    rig = rig_of(meter(*registers, unit_id=7))
    rig.machine.uarts[9] = pymodbus_line
    assert rig.run(1)[-1] == pytest.approx([-123.4, 54300, -1e5, 3e9, 12.5, 230.25, np.nan], nan_ok=True)
    assert rig.reasons() == "Modbus unit 7 refused (illegal address) at address 500"


def test_a_silent_unit_blocks_no_row_and_spares_the_other_units(rig_of):
    rig = rig_of(meter({"address": 0}, {"address": 0, "unit_id": 2}), rate=100)
    words = {(1, 3, 0): 11, (2, 3, 0): 22}
    rig.machine.uarts[9] = ModbusServer(rig.clock, lambda t: words)
    assert rig.run(0.5)[-1].tolist() == [11, 22]
    del words[1, 3, 0]
    words[2, 3, 0] = 33
    assert rig.run(4)[-1] == pytest.approx([np.nan, 33], nan_ok=True)
    words[1, 3, 0] = 44
    assert rig.run(4)[-1].tolist() == [44, 33]
    assert rig.events() == [("sensor_lost", "modbus"), ("sensor_back", "modbus")]


@pytest.mark.parametrize("delay", [0.01, 0.15, 0.25, 0.38])
def test_a_late_or_damaged_reply_never_gives_a_wrong_value(rig_of, delay):
    rig = rig_of(meter({"address": 0}, {"address": 5}, timeout=0.1, rate=10))
    server = ModbusServer(rig.clock, lambda t: {(1, 3, 0): 11, (1, 3, 5): 55})
    random = np.random.default_rng(1)

    def line(request):
        server.delay = delay if random.random() < 0.2 else 0.01
        reply = bytearray(server(request))
        if reply and random.random() < 0.2:
            reply[random.integers(len(reply))] ^= 1 << random.integers(8)
        return bytes(reply)

    rig.machine.uarts[9] = line
    rows = rig.run(40)
    assert ((rows == [11, 55]) | np.isnan(rows)).all() and np.isfinite(rows).mean() > 0.5


@pytest.mark.parametrize(("baud", "parity", "bits"), [(9600, "none", 10), (19200, "even", 11), (2400, "odd", 11)])
def test_the_direction_pin_covers_the_request_and_drops_before_the_reply(rig_of, baud, parity, bits):
    rig = rig_of(meter({"address": 0}, direction=7, baud=baud, parity=parity), rate=1)
    sent, server = [], rig.machine.uarts[9]

    def line(request):
        if request:
            sent.append((rig.clock.seconds, rig.machine.levels[7]))
        return server(request)

    rig.machine.uarts[9] = line
    while not sent or rig.machine.levels[7]:
        rig.sampler.idle()
        rig.sampler.poll()
    [(began, level)] = sent
    assert level == 1 and 8 * bits / baud <= rig.clock.seconds - began < 11.5 * bits / baud


def counted(rig_of, count, seconds):
    rig = rig_of(meter({"address": 0, "counter": True}), rate=1)
    rig.machine.uarts[9] = ModbusServer(rig.clock, lambda t: {(1, 3, 0): int(count(t)) % 65536})
    return rig.run(seconds)[:, 0]


def test_a_counter_becomes_a_rate_across_its_wrap(rig_of):
    assert counted(rig_of, lambda t: 60000 + 1000 * t, 12)[3:] == pytest.approx(1000, rel=0.01)


def test_a_coarse_counter_gives_a_level_that_falls_when_it_stops(rig_of):
    rates = counted(rig_of, lambda t: 0.9 + min(t, 60) / 10, 160)
    assert np.nanmax(rates) < 0.12 and rates[15:60] == pytest.approx(0.1, rel=0.12) and rates[-1] < 0.011


def test_a_counter_that_is_reset_gives_no_spike(rig_of):
    for start in 5000, 40000:
        rates = counted(rig_of, lambda t, start=start: 10 * t + (start if t < 5 else 0), 12)
        assert np.nanmin(rates) >= 0 and np.nanmax(rates) < 11 and rates[-1] == pytest.approx(10, rel=0.1)
