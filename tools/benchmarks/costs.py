"""Holds the estimates that `isapca flash` checks a config with against the firmware on an emulated Pico."""

import argparse
import json

from isapca.firmware import settings
from isapca.sensors.sampler import buffer_rows
from isapca_host.configs import costs, profiles
from isapca_host.provision import benching
from tools import runtimes

# Channels, components, and rows in a block.
SHAPES = (4, 2, 32), (12, 3, 32), (24, 8, 32), (64, 4, 32), (64, 4, 8), (128, 5, 32)
_PRINT = "\nimport json, sys\nprint(json.dumps([sys.implementation.name, result]))"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.costs", description=__doc__)
    parser.add_argument("image", help="a MicroPython or CircuitPython image for the Pico")
    print("Measured / estimated. The measured heap is what stays in use, and the estimate adds room to work.")
    print(f"{'d, k, block':<14}{'mode':<9}{'us/row':>14}{'heap kB':>12}{'bytes/row':>14}")
    with runtimes.session(parser.parse_args().image) as execute:
        for channels, k, block in SHAPES:
            shape = f"{channels}, {k}, {block}"
            try:
                runtime, result = json.loads(execute(benching.program(channels, k, None, 8, batch_size=block) + _PRINT))
            except runtimes.ScriptError as error:
                print(f"{shape:<14}{str(error).splitlines()[-1]}", flush=True)
                continue
            profile = profiles.load("circuitpython-rp2040" if runtime == "circuitpython" else "pico")
            sampler = 4 * channels * (1 + buffer_rows(100, block, channels))
            for mode, prefix, bound in ("all", "", None), ("bounded", "bounded_", 1):
                if result[mode] is None:
                    print(f"{shape:<14}{mode:<9}does not fit", flush=True)
                    continue
                config = {"rate": 100, "batch_size": block, "max_error": bound}
                cost = costs.estimate(settings.resolve(config), channels, k, profile)
                time = f"{result[mode]:.0f} / {cost.seconds * 1e6:.0f}"
                heap = f"{result[prefix + 'heap'] / 1000:.0f} / {(cost.heap + sampler) / 1000:.0f}"
                link = f"{result[prefix + 'bytes_per_row']:.1f} / {cost.link_bytes:.1f}"
                print(f"{shape:<14}{mode:<9}{time:>14}{heap:>12}{link:>14}", flush=True)


if __name__ == "__main__":
    main()
