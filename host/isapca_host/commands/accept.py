import argparse

from isapca_host import sharing


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("port", nargs="?", metavar="PORT", help="found by itself when one board is attached")


def run(args: argparse.Namespace) -> None:
    with sharing.connect(args.port) as board:
        board.accept()
    print("The monitor now takes the process as it is for normal.")
