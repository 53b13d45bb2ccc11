"""Sensor files as people save them, read in chunks."""

from isapca_sim.datasets.dataset import Chunk, Dataset, open_dataset

__all__ = ["Chunk", "Dataset", "open_dataset"]
