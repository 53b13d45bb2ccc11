"""The kernels on numpy or ulab. A stack is a two-dimensional float array with one vector in each row."""

from array import array
from math import sqrt

from isapca.kernels import LIMIT, filler

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from isapca.kernels import Stack
    from isapca.rows import Rows

try:
    from ulab import numpy as np

    ULAB, FLOAT = True, np.float
except ImportError:
    import numpy as np  # type: ignore[no-redef]

    ULAB, FLOAT = False, np.float32

NAME = "arrays"
PATIENCE = 5 if ULAB else 100  # rounds of power steps worth waiting for
_DOUBLE = np.zeros(1, dtype=FLOAT).itemsize == 8  # ulab's one float type is a double on 64-bit and web builds
_TINY = 1e-18  # its square is still a float32
_block = None
spare: "Stack" = None  # an `out` that all models share, for a k x d result that is used up at once


def poll() -> None:
    """Replaced through `kernels.set_poll`."""


def vector(values: "Any") -> "Any":
    """A float32 buffer as a one-dimensional array, without a copy where the types agree."""
    return np.array(list(values)) if _DOUBLE else np.frombuffer(values, dtype=FLOAT)


def pack(values: "Sequence[float]", count: int) -> "Stack":
    """Splits a flat sequence into a stack of `count` vectors."""
    return np.array(list(values), dtype=FLOAT).reshape((count, len(values) // count))


def unpack(stack: "Stack", transposed: bool = False) -> array:
    """A stack's vectors one after another, or else first every first element, and so on."""
    flat = (stack.T if transposed else stack).flatten()
    return array("f", list(flat) if _DOUBLE else flat.tobytes())


def scale(rows: "Rows", origin: array, scales: array, offset: "Stack" = None) -> "tuple[Stack, list[int], list[int]]":
    """`(reading - origin) / scale - offset` with one vector per channel, saturated at LIMIT and 0 where missing.

    Also returns the channels that saturated and those with a reading that is not finite. All callers share the
    stack's memory: it holds until the next call. Each scale must be at least FINEST times its origin, and 1e-30.
    """
    width, centre, unit = len(origin), vector(origin), vector(scales)
    if offset is not None:
        centre = centre + offset[0] * unit
    raw = vector(rows.values)[: rows.count * width].reshape((rows.count, width))
    block, tame = _standardise(raw, centre, 1 / unit)
    if tame:
        return block.T, [], []
    return _repair(raw, block)


def column(rows: "Rows", channel: int, width: int) -> "Sequence[float]":
    """One channel's raw readings in order, except those that are missing or so large that differences overflow."""
    values = vector(rows.values[: rows.count * width])[channel::width]
    usable = abs(values) < 2.0**120
    return np.sort(values[usable]).tolist() if np.any(usable) else []


def blend(stack: "Stack", other: "Stack", gain: float, decay: float = 0.0) -> "Stack":
    """`stack += gain * other - decay * stack`, in place."""
    if decay:
        stack *= 1 - decay
    stack += other * gain
    return stack


def copy(stack: "Stack", out: "Stack" = None) -> "Stack":
    return stack.copy()


def times(stack: "Stack", factor: float) -> "Stack":
    return stack * factor


def cube(stack: "Stack", out: "Stack" = None) -> "Stack":
    return stack * stack * stack


def threshold(stack: "Stack", share: float, out: "Stack" = None) -> "Stack":
    """Zeroes the elements that are smaller than `share` of the largest in their vector."""
    size = abs(stack)
    return stack * (size.T - np.max(size, axis=1) * share >= 0).T + 0.0  # adding 0 turns -0 into 0


def shrink(stack: "Stack", amount: float) -> "Stack":
    """Moves each element `amount` towards zero, in place."""
    stack -= np.clip(stack, -amount, amount)
    return stack


def inverse(gram: "Stack") -> "Stack":
    """Inverts the Gram matrix of vectors of about unit length. A small ridge keeps dependent ones finite."""
    return np.linalg.inv(gram + np.eye(len(gram), dtype=FLOAT) * 1e-5)


# The rest differs by library. numpy wants few, large calls. ulab must poll between small ones and spare the heap.
if ULAB:

    def _standardise(raw: "Any", centre: "Any", gain: "Any") -> "tuple[Any, bool]":
        global _block
        if _block is None or _block.size < raw.size:
            _block = None
            _block = np.zeros(raw.size)
        block = _block[: raw.size].reshape(raw.shape)
        memoryview(_block)[: raw.size] = memoryview(raw)  # far quicker than ulab's own copy
        block -= centre
        poll()
        block *= gain
        poll()
        # Floats order like their bits, so the top 16 of each show size and NaN alike, at the speed of integers.
        words = 4 if _DOUBLE else 2
        high = 0x4030 if _DOUBLE else 0x4180  # LIMIT
        positive = np.max(np.frombuffer(_block, dtype=np.int16)[words - 1 : words * raw.size : words])
        negative = np.max(np.frombuffer(_block, dtype=np.uint16)[words - 1 : words * raw.size : words])
        return block, positive < high and negative < 0x8000 + high

    def _repair(raw: "Any", block: "Any") -> "tuple[Stack, list[int], list[int]]":
        clipped, missing = [], []
        for channel in range(raw.shape[1]):
            values, finite = block[:, channel], np.isfinite(raw[:, channel])
            if not np.all(finite):
                missing.append(channel)
                for row, present in enumerate(finite):
                    if not present:
                        values[row] = 0.0
            if np.max(abs(values)) > LIMIT:
                clipped.append(channel)
                values[:] = np.clip(values, -LIMIT, LIMIT)
            poll()
        return block.T, clipped, missing

    def mix(weights: "Stack", stack: "Stack", out: "Stack" = None) -> "Stack":
        """`weights @ stack`: each result is a weighted sum of the stack's vectors."""
        poll()
        step = 4000 // stack.size or 1  # vectors between polls: about 8 ms on an RP2040
        if len(weights) <= step:
            return np.dot(weights, stack)
        if out is None or out.shape != (len(weights), stack.shape[1]):
            out = np.zeros((len(weights), stack.shape[1]))
        for i in range(0, len(weights), step):
            out[i : i + step] = np.dot(weights[i : i + step], stack)
            poll()
        return out

    def energies(stack: "Stack") -> "Sequence[float]":
        """Each vector's sum of squares."""
        poll()
        return [np.dot(values, values) for values in stack]

    def energy(stack: "Stack") -> float:
        """The sum of all squares."""
        poll()
        if stack.strides[0] < stack.strides[1]:
            stack = stack.T  # reshaping a transposed array would copy it
        flat = stack[:].reshape((stack.size,))
        return np.dot(flat, flat)

    def _factor(stack: "Stack") -> "tuple[Stack, list[float]]":
        inverse, norms = np.zeros(len(stack)), []
        for i in range(len(stack)):
            values, removed = stack[i], 0.0
            # When most of a vector cancels, rounding leaves it askew, and a second pass sets it straight.
            for _ in range(2):
                if i:
                    earlier = stack[:i]
                    along = np.dot(earlier, values) * inverse[:i]
                    values -= np.dot(earlier.T, along * inverse[:i])
                    removed += np.dot(along, along)
                square = np.dot(values, values)
                if square > 0.001 * removed:
                    break
            alive = square > _TINY * _TINY + 1e-12 * removed
            norms.append(sqrt(square) if alive else 0.0)
            inverse[i] = 1 / norms[i] if alive else 0.0
            poll()
        return stack * inverse.reshape((len(stack), 1)), norms

else:

    @np.errstate(all="ignore")
    def _standardise(raw: "Any", centre: "Any", gain: "Any") -> "tuple[Any, bool]":
        block = raw - centre
        block *= gain
        return block, block.max() <= LIMIT and block.min() >= -LIMIT

    def _repair(raw: "Any", block: "Any") -> "tuple[Stack, list[int], list[int]]":
        absent = ~np.isfinite(raw)
        block[absent] = 0
        clipped = (abs(block) > LIMIT).any(0)
        return block.clip(-LIMIT, LIMIT, block).T, clipped.nonzero()[0].tolist(), absent.any(0).nonzero()[0].tolist()

    def mix(weights: "Stack", stack: "Stack", out: "Stack" = None) -> "Stack":
        return weights.dot(stack)

    def energies(stack: "Stack") -> "Sequence[float]":
        return np.einsum("ij,ij->i", stack, stack).tolist()

    def energy(stack: "Stack") -> float:
        flat = stack.ravel("K")
        return float(flat.dot(flat))

    def _factor(stack: "Stack") -> "tuple[Stack, list[float]]":
        q, r = np.linalg.qr(stack.T)
        signed = r.diagonal()[:, None]
        np.multiply(q.T, signed, out=stack)
        return q.T * np.copysign(1, signed), [x if x > _TINY else 0.0 for x in abs(signed[:, 0]).tolist()]


def orthonormalise(stack: "Stack", out: "Stack" = None) -> "tuple[Stack, Sequence[float]]":
    """Gram-Schmidt. Leaves the stack's vectors orthogonal, and returns them at unit length with their lengths.

    A vector that adds no direction gets length 0, and a filler as its unit vector.
    """
    basis, norms = _factor(stack)
    found, seed = norms, 1
    while not all(found):
        for i, norm in enumerate(found):
            if not norm:
                basis[i] = np.array(filler(seed + i, stack.shape[1]))
        basis, found = _factor(basis)
        seed += len(stack)
    return basis, norms


def cross(left: "Stack", right: "Stack", out: "Stack" = None) -> "Stack":
    """`left @ right.T`: the dot product of each vector on the left with each on the right."""
    return mix(left, right.T, out)
