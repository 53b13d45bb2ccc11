"""Turns a model's version 1 state into version 2. It runs once, so it works in plain floats."""

from array import array
from math import sqrt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Matrix = list[list[float]]

_KEPT = "n_components batch_size half_life sparsity standardize weights channels seen pending alpha lam eta"
_KEPT += " origin scale offset variances total"
_REMEMBERED = 1024  # rows that a model with a short half-life is taken to stand for, if it goes on with a long one


def migrate(old: "dict[str, Any]") -> "dict[str, Any]":
    """Its loadings, means and scales stay as they were. `steady` has the loadings that version 1 showed people."""
    new = {name: old[name] for name in _KEPT.split() if name in old}
    new["version"] = 2
    try:
        if "origin" in old or old["seen"] > len(old["pending"]) // max(1, old["channels"]):
            _learned(old, new)
    except (KeyError, TypeError, IndexError, ArithmeticError) as error:
        raise ValueError("the model is damaged: %r" % error)
    return new


def _learned(old: "dict[str, Any]", new: "dict[str, Any]") -> None:
    width, k, sparsity = old["channels"], old["n_components"], old["sparsity"]

    def matrix(name: str) -> "Any":
        if len(old[name]) != k * width:
            raise ValueError("the model's %s is damaged" % name)
        return [old[name][i * width : (i + 1) * width] for i in range(k)]

    loadings = moments = basis = matrix("basis")
    if "alpha" not in old:
        moments = [array("f", (x * size for x in vector)) for vector, size in zip(basis, old["variances"])]
        new["steady"] = _flat(_threshold(_orthonormal(matrix("steady")), sparsity))
        if sparsity:
            dense = matrix("rotated")
            if old["changes"] > 8 and old["changes"] % 8:  # version 1 stored its rotation at every eighth change
                turn = _orthonormal([[sum(a**3 * b for a, b in zip(row, other)) for other in basis] for row in dense])
                dense = [array("f", (_dot(row, column) for column in zip(*basis))) for row in turn]
            left = 1 - sum(old["variances"]) / (old["total"] or 1.0)
            loadings = _threshold(dense, sparsity * min(1, max(0.04, left / 0.12)) ** (1 / 3))
    nothing = array("f", [0] * width)
    new.update(moments=_flat(moments), loadings=_flat(loadings), products=array("f", bytes(4 * k * width)))
    new.update(
        sums=nothing, squares=nothing, credit=nothing, unread=array("f", [spread < 0 for spread in old["spread"]])
    )
    new["variance"] = array("f", [min(max(s, 0) / scale, 4) ** 2 for s, scale in zip(old["spread"], old["scale"])])
    half_life = old["half_life"]
    new.update(gathered=0, age=int(min(old["rows"], max(_REMEMBERED, 3 * (half_life or 1e8)), 1 << 29)))


def _dot(a: "Any", b: "Any") -> float:
    return sum(x * y for x, y in zip(a, b))


def _orthonormal(vectors: "Any") -> "Any":
    done: list[Any] = []
    for vector in vectors:
        for earlier in done:
            along = _dot(vector, earlier)
            vector = array("f", (x - along * y for x, y in zip(vector, earlier)))
        length = sqrt(_dot(vector, vector)) or 1.0
        done.append(array("f", (x / length for x in vector)))
    return done


def _threshold(vectors: "Any", share: float) -> "Any":
    cuts = [share * max(abs(x) for x in vector) for vector in vectors]
    return [array("f", (x if abs(x) >= cut else 0 for x in vector)) for vector, cut in zip(vectors, cuts)]


def _flat(vectors: "Any") -> array:
    return array("f", (x for vector in vectors for x in vector))
