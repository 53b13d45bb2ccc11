"""Datasets, simulated chips and a virtual board that runs the firmware on a laptop."""
