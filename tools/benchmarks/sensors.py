"""What reading each kind of sensor costs on the emulated Pico: python -m tools.benchmarks.sensors IMAGE"""

import argparse
import json
from typing import Any

from isapca_sim.chips import SimulatedHardware
from isapca_sim.config.sensors import check
from tools import runtimes

UART = {"tx": 8, "rx": 9, "baud": 115200}
REGISTERS = [{"name": f"r{i}", "address": 2 * i, "format": "float32"} for i in range(8)]
CASES: dict[str, tuple[float, dict[str, Any]]] = {
    "3 ADC pins": (100, {"type": "adc", "pins": [26, 27, 28]}),
    "MPU-6050": (100, {"type": "mpu6050"}),
    "INA3221": (100, {"type": "ina3221"}),
    "AMG8833": (10, {"type": "amg8833"}),
    "ADXL345": (100, {"type": "adxl345"}),
    "LSM6DS3": (100, {"type": "lsm6ds3"}),
    "INA219": (100, {"type": "ina219"}),
    "ADS1115, 4 inputs": (20, {"type": "ads1115"}),
    "BME280": (1, {"type": "bme280"}),
    "SHT3x": (1, {"type": "sht3x"}),
    "AHT20": (0.5, {"type": "aht20"}),
    "SCD4x": (1, {"type": "scd4x"}),
    "BH1750": (1, {"type": "bh1750"}),
    "PMS5003": (1, {"type": "pms5003", "tx": 8, "rx": 9}),
    "2 DS18B20": (0.5, {"type": "ds18b20", "pin": 15, "channels": ["a", "b"]}),
    "vibration, MPU-6050": (4, {"type": "vibration"}),
    "vibration, ADXL345": (4, {"type": "vibration", "chip": "adxl345"}),
    "vibration, LSM6DS3": (4, {"type": "vibration", "chip": "lsm6ds3"}),
    "line of 4 numbers": (100, {"type": "lines", "channels": list("abcd"), **UART}),
    "line of 4 named numbers": (100, {"type": "lines", "format": "named", "channels": list("abcd"), **UART}),
    "line of 128 numbers": (10, {"type": "lines", "channels": [f"c{i}" for i in range(128)], **UART}),
    "Modbus, 8 floats": (10, {"type": "modbus", "rate": 10, "registers": REGISTERS, **UART}),
}

# The runs are too short to fill the heap, so the times leave out the collector.
SCRIPT = """
import gc, json, time
from isapca import kernels
kernels.current()
us = getattr(time, "ticks_us", None) or (lambda: time.monotonic_ns() // 1000)
gc.collect()
heap = gc.mem_alloc()
from isapca.platform import open_board
from isapca.sensors import Sampler, open_sources
config = json.loads(CONFIG)
hardware = open_board()
sampler = Sampler(open_sources(config, hardware), hardware.clock, config["rate"])
sampler.collects = False
for rows in 3, 12:
    gc.collect()
    sampler.poll()
    sampler.take(True)
    sampler.events.clear()
    before, first, spent, longest = gc.mem_alloc(), sampler.slot, 0, 0
    while sampler.slot < first + rows:
        sampler.idle()
        began = us()
        sampler.poll()
        took = us() - began
        spent, longest = spent + took, max(longest, took)
    garbage = gc.mem_alloc() - before
    sampler.take(True)
gc.collect()
print(json.dumps([spent / rows, longest, garbage / rows, gc.mem_alloc() - heap, sampler.events]))
"""


def wiring(hardware: SimulatedHardware) -> dict[str, Any]:
    """The emulator's options that attach the same chips as the simulator has. UARTs are known by their RX pin."""
    uarts = {(rx + 4) // 8 % 2: device for rx, device in hardware.machine.uarts.items()}
    return {"i2c": hardware.bus.devices, "uarts": uarts, "wires": hardware.machine.wires, "on_time": hardware.clock.set}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", help="a Pico firmware image")
    parser.add_argument("only", nargs="*", help="measure only the sources with one of these in their name")
    args = parser.parse_args()
    print("| Source | Rows a second | us a row | Estimate | Longest poll, us | Garbage a row, bytes | Heap, kB |")
    print("|---|---|---|---|---|---|---|")
    for name, (rate, table) in CASES.items():
        if args.only and not any(part in name for part in args.only):
            continue
        config = {"rate": rate, "sensor": [table]}
        script = f"CONFIG = {json.dumps(config)!r}\n{SCRIPT}"
        spent, longest, garbage, heap, events = json.loads(
            runtimes.run(args.image, script, **wiring(SimulatedHardware(config)))
        )
        estimate = 1e6 * check(config).busy / rate
        figures = f"{spent:,.0f} | {estimate:,.0f} | {longest:,.0f} | {garbage:,.0f} | {heap / 1000:.1f}"
        print(f"| {name} | {rate} | {figures} |", *events, flush=True)


if __name__ == "__main__":
    main()
