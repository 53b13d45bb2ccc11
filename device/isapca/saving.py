"""A model's or a monitor's state in a file of its own, for users' programs."""

import os

from isapca import packing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SIZE = 6  # its place in what `os.stat` gives


def save(path: "Any", kind: str, state: "dict[str, Any]") -> None:
    """A power cut leaves the earlier file as it was."""
    path = str(path)
    with open(path + ".new", "wb") as file:
        for piece in packing.pack({kind: state}):
            file.write(piece)
    getattr(os, "replace", os.rename)(path + ".new", path)  # a board has only `rename`, which replaces


def load(path: "Any", kind: str) -> "dict[str, Any]":
    path = str(path)
    with open(path, "rb") as file:
        try:
            content = packing.unpack(file, int(os.stat(path)[_SIZE]))
        except ValueError as error:
            raise ValueError("%s: %s" % (path, error))
    if kind not in content:
        raise ValueError("%s holds no saved %s" % (path, kind))
    return content[kind]
