"""Incremental sparse adaptive PCA for MicroPython, CircuitPython and CPython."""

from isapca.pca import ISAPCA

__all__ = ["ISAPCA"]
__version__ = "0.1.0"
