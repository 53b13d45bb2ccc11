"""Speed, heap and flash use of the firmware on an emulated Pico, as `isapca bench` measures them."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

from isapca.wire.encoder import KEY_BLOCKS
from isapca_host.provision import benching
from tools import device_suite, runtimes
from tools.emulator import Emulator

SHAPES = (8, 3), (52, 4), (128, 5)
_BASELINE = Path(__file__).with_name("algorithm_1.py").read_text() + "print(microseconds_per_row({}, {}))"
_PRINT = "\nimport json\nprint(json.dumps(result))"


def cells(execute: Callable[[str], str], shape: tuple[int, int], kernels: str, blocks: int) -> str:
    """Where the whole firmware does not fit, it is tried on shorter blocks, and then without the monitor."""
    for monitor, block in (True, 32), (True, 8), (False, 32):
        try:
            tuning = {"enabled": monitor, "commission": 512}
            program = benching.program(*shape, kernels, blocks * 32 // block, monitor=tuning, batch_size=block)
            got = json.loads(execute(program + _PRINT))
        except runtimes.ScriptError as error:
            if "MemoryError" not in str(error):
                raise
            continue
        figures = [got["learn"], got["all"], got["bounded"], 1e6 / got["all"], got["heap"] / 1000]
        figures += [got["stages"]["link"], got["stages"]["loop"], got["garbage"]]
        note = ", no monitor" * (not monitor) + f", blocks of {block}" * (block != 32)
        return " | ".join([kernels + note, *("no room" if x is None else f"{x:,.0f}" for x in figures)])
    return f"{kernels} | no room | | | | | | |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.board", description=__doc__)
    parser.add_argument("images", nargs="+", metavar="IMAGE", help="MicroPython or CircuitPython images for the Pico")
    parser.add_argument("--kernels", choices=["arrays", "integers"], help="only this set")
    parser.add_argument("--blocks", type=int, default=KEY_BLOCKS, help="blocks to time")
    parser.add_argument("--channels", type=int, nargs="+", help="only these of the three shapes")
    args = parser.parse_args()
    shapes = [shape for shape in SHAPES if not args.channels or shape[0] in args.channels]
    for image in args.images:
        size = sum(map(len, runtimes.library_for(Emulator(image)).values()))
        with runtimes.session(image) as execute:
            print(f"\n{execute('import sys; print(sys.version)').strip()}: {size / 1000:.0f} kB of files\n")
            sets = device_suite.kernel_sets(execute)
            if "arrays" in sets and "integers" in sets:
                times = [f"{int(execute(_BASELINE.format(*shape))):,} at d={shape[0]}" for shape in shapes]
                print(f"Algorithm 1 as printed, us/row: {', '.join(times)}\n")
            print("| d, k | Kernels | Learn, us/row | All | Bounded | Rows/s | Heap, kB | Port | Loop | Garbage |")
            print("|---" * 10 + "|")
            for kernels in [args.kernels] if args.kernels else sets:
                for shape in shapes:
                    print(f"| {shape[0]}, {shape[1]} | {cells(execute, shape, kernels, args.blocks)} |", flush=True)


if __name__ == "__main__":
    main()
