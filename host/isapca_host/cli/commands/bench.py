import argparse

from isapca.models import usual_components
from isapca.wire.encoder import KEY_BLOCKS
from isapca_host import console
from isapca_host.provision.benching import bench
from isapca_host.stream import ports
from isapca_host.words import printable

STAGES = ("learn", "learn", ""), ("all", "all", "heap"), ("all, bounded", "bounded", "bounded_heap")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("port", nargs="?", metavar="PORT", help="found by itself when one board is attached")
    parser.add_argument("--channels", type=int, default=52, metavar="D", help="default: %(default)s")
    parser.add_argument("-k", type=int, help="components (default: half the channels, at most 4)")
    parser.add_argument("--kernels", choices=["arrays", "integers"], help="in place of the board's own choice")
    parser.add_argument("--blocks", type=int, default=KEY_BLOCKS, help="blocks of 32 rows (default: %(default)s)")
    console.add_json(parser)


def run(args: argparse.Namespace) -> None:
    port = ports.find_port(args.port)
    console.say(f"Timing the firmware on {port}. The board's own program stops meanwhile.")
    k = usual_components(args.channels) if args.k is None else args.k
    result = bench(port, args.channels, k, args.kernels, args.blocks)
    if args.json:
        return console.print_json(result)
    print(f"{printable(result['board'])}\n{args.channels} channels, k = {k}, {result['kernels']} kernels\n")
    rows = []
    for label, time, heap in STAGES:
        if result[time] is None:
            rows.append([label, "", "", "does not fit the heap"])
        else:
            kilobytes = f"{result[heap] / 1000:.1f}" if heap else ""
            rows.append([label, f"{result[time]:.0f}", f"{1e6 / result[time]:.0f}", kilobytes])
    print(console.table(["", "us/row", "rows/s", "heap kB"], rows))
