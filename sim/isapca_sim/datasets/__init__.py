"""Sensor files as people save them, read in chunks."""

from isapca_sim.datasets.dataset import Dataset, open_dataset
from isapca_sim.datasets.names import matching
from isapca_sim.datasets.table import Chunk, Options

__all__ = ["Chunk", "Dataset", "Options", "matching", "open_dataset"]
