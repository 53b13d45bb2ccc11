"""Incremental sparse adaptive PCA for MicroPython, CircuitPython and CPython."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.pca import ISAPCA

__all__ = ["ISAPCA"]
__version__ = "0.2.0"


def __getattr__(name: str) -> object:
    """The firmware has no use for the estimator's public face, so that is loaded when a program asks for it."""
    if name == "ISAPCA":
        return __import__("isapca.pca", None, None, (name,)).ISAPCA
    if name.startswith("_") or sys.implementation.name == "cpython":
        raise AttributeError(name)
    return __import__("isapca." + name, None, None, (name,))  # MicroPython asks here before it looks for a module
