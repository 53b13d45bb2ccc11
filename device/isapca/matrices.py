"""Users' matrices: arrays where there is numpy or ulab, and lists of float32 `array` rows on a board with neither."""

from array import array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

try:
    from ulab import numpy as np

    _NUMPY = False
except ImportError:
    try:
        import numpy as np  # type: ignore[no-redef]

        _NUMPY = True
    except ImportError:
        np, _NUMPY = None, False

_SPARE_ROWS = 64  # room for up to this many is kept: on a board, making it anew costs as much as learning them
_spare = array("f")


def flatten(matrix: "Any", width: int, what: str) -> "tuple[memoryview, int, int]":
    """One row or many as flat float32 values, with the row count and width. `width` is the one expected, or 0.

    The values hold until the next call.
    """
    try:
        values, shape = _from_numpy(matrix) if _NUMPY else _from_sequences(matrix)
    except (TypeError, ValueError) as error:
        raise ValueError("expected rows of numbers, all of one length: %s" % error)
    if shape == (0,):
        return values, 0, width
    if len(shape) not in (1, 2) or not shape[-1] or (width and shape[-1] != width):
        raise ValueError("expected rows of %s %s, got shape %r" % (width or "one or more", what, shape))
    return values, shape[0] if len(shape) == 2 else 1, shape[-1]


def _from_numpy(matrix: "Any") -> "tuple[memoryview, tuple[int, ...]]":
    values = np.asarray(matrix)
    if values.dtype != np.float32:
        if values.dtype.kind in "cmM":
            raise TypeError("got %s" % values.dtype)
        with np.errstate(over="ignore"):
            values = values.astype(np.float32)
    return values.ravel().data, values.shape


def _from_sequences(matrix: "Any") -> "tuple[memoryview, tuple[int, ...]]":
    global _spare
    single = not len(matrix) or isinstance(matrix[0], (int, float))
    rows = [matrix] if single else matrix
    width, at, values = len(rows[0]), 0, _spare
    if len(values) < width * len(rows):
        values = array("f", bytes(4 * width * len(rows)))
        _spare = values if len(rows) <= _SPARE_ROWS else _spare
    for row in rows:
        if len(row) != width:
            raise ValueError("got rows of %d and of %d" % (width, len(row)))
        try:
            # A float32 array is copied as it is. Element by element, each reading would become a float object.
            values[at : at + width] = row if type(row) is array and type(row[0]) is float else array("f", _listed(row))
        except ValueError:
            values[at : at + width] = array("f", list(row))  # an array of doubles
        at += width
    return memoryview(values)[:at], (width,) if single else (len(rows), width)


def _listed(row: "Any") -> list:
    """An array would take any other buffer for its raw bytes."""
    return row if type(row) is list else list(row)


def vector(values: "Any") -> "Any":
    if _NUMPY:
        return np.array(values, dtype=np.float32)
    return np.array(list(values)) if np else array("f", values)


def matrix(values: "Any", width: int) -> "Any":
    if np:
        return vector(values).reshape((len(values) // width, width))
    values = values if type(values) is array else array("f", bytes(values))
    return [values[start : start + width] for start in range(0, len(values), width)]


def rebuild(scores: "Any", components: "Any", scale: "Any", mean: "Any") -> "Any":
    """`scores @ components * scale + mean`."""
    if np:
        return np.dot(scores, components) * scale + mean
    rows = [array("f", mean) for _ in scores]
    for j, component in enumerate(components):
        for i, loading in enumerate(component):
            if loading:
                loading *= scale[i]
                for row, z in zip(rows, scores):
                    row[i] += z[j] * loading
    return rows
