import argparse

from isapca_host.stream import sharing
from isapca_host.words import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("port", nargs="?", metavar="PORT", help="found by itself when one board is attached")
    parser.add_argument("--channel", metavar="NAME", help="accept this channel alone, and go on watching the others")


def run(args: argparse.Namespace) -> None:
    with sharing.connect(args.port) as board:
        board.accept(args.channel)
    print(f"The monitor now takes {printable(args.channel or 'the process')} as it is for normal.")
