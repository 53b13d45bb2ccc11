"""Failures that the user can mend, shown as one line without a traceback."""

import importlib
from types import ModuleType


class UserError(Exception):
    """The message names the cause and, where there is one, the remedy."""


def optional(module: str, extra: str) -> ModuleType:
    """Imports a library that comes with an extra, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(f'this needs {error.name}: run `pip install ".[{extra}]"` in the ISAPCA checkout') from error
