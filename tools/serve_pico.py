"""Serves an emulated Pico with simulated sensors until Ctrl-C, and prints its port."""

import argparse
import threading
from contextlib import suppress
from pathlib import Path

from isapca_host.configs.files import load_config
from isapca_sim.chips import SimulatedHardware
from tools.benchmarks.sensors import wiring
from tools.emulator import Emulator


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.serve_pico", description=__doc__)
    parser.add_argument("image", type=Path, help="a MicroPython or CircuitPython image for the Pico (.uf2 or .bin)")
    parser.add_argument("--config", type=Path, help="wire up this config's sensors (default: one MPU-6050)")
    args = parser.parse_args()
    hardware = SimulatedHardware(load_config(args.config) if args.config else {"sensor": [{"type": "mpu6050"}]})
    with Emulator(args.image, **wiring(hardware)) as pico, suppress(KeyboardInterrupt):
        print(pico.port, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
