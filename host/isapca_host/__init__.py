"""The laptop side: talk to boards, decode, record, flash and evaluate."""

import importlib
from typing import Any

# Each name's module is imported on first use, so that `isapca --help` does not wait for numpy.
_MODULES = {
    "Board": "stream.board",
    "Rotation": "storage.rotation",
    "Stream": "stream",
    "UserError": "errors",
    "bench": "provision.benching",
    "check_config": "provision.flashing",
    "connect": "stream.sharing",
    "doctor": "provision.diagnosis",
    "flash": "provision.flashing",
    "flash_library": "provision.flashing",
    "load_model": "storage.modelfile",
    "read_recording": "storage.recording",
    "replay": "analysis.replaying",
    "save_model": "storage.modelfile",
    "tune": "analysis.tuning",
}
__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
