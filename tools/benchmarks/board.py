"""Speed, heap and flash use of the firmware on an emulated Pico, as `isapca bench` measures them."""

import argparse

from isapca_host.errors import UserError
from isapca_host.provision.benching import bench
from isapca_host.provision.repl import connect
from tools import runtimes
from tools.emulator import Emulator

SHAPES = (8, 3), (52, 4), (128, 5)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.board", description=__doc__)
    parser.add_argument("images", nargs="+", metavar="IMAGE", help="MicroPython or CircuitPython images for the Pico")
    parser.add_argument("--kernels", choices=["arrays", "integers"], help="in place of the board's own choice")
    parser.add_argument("--blocks", type=int, default=32, help="blocks to time")
    args = parser.parse_args()
    for image in args.images:
        pico = Emulator(image)
        files = runtimes.library_for(pico)
        pico.load(files)
        with pico:
            with connect(pico.port) as repl:
                print(f"\n{repl.identify()}: {sum(map(len, files.values())) / 1000:.0f} kB of files\n")
            print("| d, k | Kernels | Learn, us/row | All | Bounded | All, rows/s | Heap, kB | Bounded heap |")
            print("|---" * 8 + "|")
            for channels, k in SHAPES:
                try:
                    got = bench(pico.port, channels, k, args.kernels, args.blocks)
                except UserError as error:
                    print(f"| {channels}, {k} | {error} |", flush=True)
                    continue
                figures = [got["learn"], got["all"], got["bounded"], 1e6 / got["all"]]
                figures += got["heap"] / 1000, got["bounded_heap"] and got["bounded_heap"] / 1000
                cells = " | ".join("does not fit" if figure is None else f"{figure:,.0f}" for figure in figures)
                print(f"| {channels}, {k} | {got['kernels']} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
