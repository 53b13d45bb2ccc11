import argparse

from isapca_host import console
from isapca_host.provision.benching import bench
from isapca_host.stream import ports
from isapca_host.views.words import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("port", nargs="?", metavar="PORT", help="found by itself when one board is attached")
    parser.add_argument("--channels", type=int, default=52, metavar="D", help="default: %(default)s")
    parser.add_argument("-k", type=int, help="components (default: 4, or fewer for few channels)")
    parser.add_argument("--kernels", choices=["arrays", "integers"], help="in place of the board's own choice")
    parser.add_argument("--blocks", type=int, default=32, help="blocks of 32 rows to time (default: %(default)s)")
    console.add_json(parser)


def run(args: argparse.Namespace) -> None:
    port = ports.find_port(args.port)
    console.say(f"Timing the firmware on {port}. The board's own program stops meanwhile.")
    k = min(4, args.channels) if args.k is None else args.k
    result = bench(port, args.channels, k, args.kernels, args.blocks)
    if args.json:
        return console.print_json(result)
    print(f"{printable(result['board'])}\n{args.channels} channels, k = {k}, {result['kernels']} kernels\n")
    print(f"{'':<14}{'us/row':>8}{'rows/s':>10}{'heap kB':>10}")
    for label, time, heap in (
        ("learn", "learn", ""),
        ("all", "all", "heap"),
        ("all, bounded", "bounded", "bounded_heap"),
    ):
        if result[time] is None:
            print(f"{label:<14}does not fit the heap")
            continue
        kilobytes = f"{result[heap] / 1000:.1f}" if heap else ""
        print(f"{label:<14}{result[time]:>8.0f}{1e6 / result[time]:>10.0f}{kilobytes:>10}".rstrip())
