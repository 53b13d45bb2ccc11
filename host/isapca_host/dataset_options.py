"""The options that every command which reads a dataset shares."""

import argparse
import sys
from collections.abc import Sequence

from isapca_sim.datasets import Dataset, open_dataset


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="read in order; - is standard input")


def open(args: argparse.Namespace, paths: Sequence[str] | None = None, like: Dataset | None = None) -> Dataset:
    dataset = open_dataset(paths or args.files)
    print(f"{len(dataset.names)} channels", file=sys.stderr)
    return dataset
