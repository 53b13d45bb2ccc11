"""Incremental sparse adaptive PCA for MicroPython, CircuitPython and CPython."""

__version__ = "0.1.0"
