"""Datasets, simulated chips and a virtual board that runs the firmware on a laptop."""

import importlib
from typing import Any

# Imported on first use, so that reading a dataset does not load the firmware.
_MODULES = {"Plant": "plant", "VirtualBoard": "board"}
__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
