import argparse

from isapca_host.stream import sharing


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("port", nargs="?", metavar="PORT", help="found by itself when one board is attached")


def run(args: argparse.Namespace) -> None:
    with sharing.connect(args.port) as board:
        reset = board.relearn()
    print("The model starts from scratch." if reset["model"] else "The model is frozen, and stays as it is.")
    if reset["monitor"]:
        print("The monitor commissions again: keep the process normal until it says that it is watching.")
