"""`isapca push`: start a board warm from a saved model, or run it frozen."""

import argparse
from pathlib import Path

from isapca_host.storage.modelfile import load_model
from isapca_host.stream import sharing
from isapca_host.words import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, metavar="MODEL", help="from `isapca loadings --out` or `replay --save-model`"
    )
    parser.add_argument(
        "port", nargs="?", metavar="PORT", help="a serial port or pyserial URL (default: the one board)"
    )
    parser.add_argument("--frozen", action="store_true", help="keep the model as it is, instead of learning on from it")


def run(args: argparse.Namespace) -> None:
    model = load_model(args.model)
    with sharing.connect(args.port) as board:
        info = board.info()
        reply = board.push_model(model.pca, model.names, args.frozen, model.units)
    print(f"{printable(info['board'])} now {'runs frozen on' if args.frozen else 'learns on from'} {args.model}")
    if not reply.get("saved"):
        print("It could not save the model, so a power cut will undo this.")
