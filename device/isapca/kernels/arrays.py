"""The kernels on numpy or ulab. A stack is a two-dimensional float array with one vector in each row."""

from array import array
from math import sqrt

from isapca.kernels import BLOCK_BITS, LIMIT, MISSING, filler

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
_DOUBLE = np.zeros(1, dtype=FLOAT).itemsize == 8  # ulab's one float type is a double on 64-bit and web builds
_TINY = 1e-18  # its square is still a float32


def poll() -> None:
    """Replaced through `kernels.set_poll`."""


def floats(values: "Any") -> "Any":
    """A float32 buffer as a one-dimensional array, without a copy where the types agree."""
    return np.array(list(values)) if _DOUBLE else np.frombuffer(values, dtype=FLOAT)


def zeros(count: int, length: int, bits: int) -> "Stack":
    return np.zeros((count, length), dtype=FLOAT)


def clear(stack: "Stack", bits: int) -> None:
    """Zeroes a stack, and gives it a new format."""
    stack[:] = 0


def pack(values: "Sequence[float]", out: "Stack") -> "Stack":
    """Fills a stack from a flat sequence, one vector after another."""
    out[:] = floats(array("f", values)).reshape(out.shape)
    return out


def unpack(stack: "Stack", transposed: bool = False) -> array:
    """A stack's vectors one after another, or else first every first element, and so on."""
    flat = (stack.T if transposed else stack).flatten()
    return array("f", list(flat) if _DOUBLE else flat.tobytes())


def get(stack: "Stack", vector: int, element: int) -> float:
    return float(stack[vector, element])


def put(stack: "Stack", vector: int, element: int, value: float) -> None:
    stack[vector, element] = value


def amplify(stack: "Stack", element: int, gain: float, shift: float, signs: bytes, limit: float) -> None:
    """Makes one element `x * gain + (sign - 1) * shift`, held within `limit`, in as many vectors as there are signs."""
    values = stack[: len(signs), element]
    values[:] = np.clip(values * gain + (np.frombuffer(signs, dtype=np.uint8) - 1.0) * shift, -limit, limit)


def vector(stack: "Stack", index: int, count: int = 1) -> "Stack":
    """One vector, or several, as a stack that shares their memory."""
    return stack[index : index + count]


def stride(length: int) -> int:
    """How far apart the vectors are in what `fixed` gives."""
    return length


def fixed(stack: "Stack", bits: int) -> "Any":
    """The elements as integers, for loops in viper's subset. `bits` must be the stack's own."""
    flat = stack.flatten() * float(1 << bits)
    return array("i", map(round, flat)) if ULAB else flat.round().astype(int).tolist()


def unfixed(integers: "Any", out: "Stack", bits: int) -> "Stack":
    """Takes back what `fixed(out, bits)` gave, after a loop has changed it."""
    return np.array(integers, dtype=FLOAT).reshape(out.shape) * 0.5**bits


def scale(
    rows: "Rows", origin: array, scales: array, offset: "Stack", out: "Stack"
) -> "tuple[Stack, list[int], list[int]]":
    """`(reading - origin) / scale - offset` with one vector per channel, saturated at LIMIT, or MISSING.

    Also returns the channels that saturated and those with a missing reading. `out` is an earlier block, or None.
    Each scale must be at least FINEST times its origin, and SMALLEST.
    """
    raw = floats(rows.values[: rows.count * len(origin)]).reshape((rows.count, len(origin)))
    block, tame = _standardise(raw, origin, scales, offset, out)
    return (block.T, [], []) if tame else _saturate(raw, block)


def _centre_and_gain(origin: "Any", scales: "Any", offset: "Any") -> "tuple[Any, Any]":
    unit = floats(scales)
    return floats(origin) + offset * unit, 1 / unit


def beyond(block: "Stack", channel: int, limit: float) -> "list[int]":
    """The rows in which a channel is `limit` or more from zero."""
    return np.nonzero(abs(block[channel]) >= limit)[0].tolist()


def blend(stack: "Stack", other: "Stack", gain: float, decay: float = 0.0) -> None:
    """`stack += gain * other - decay * stack`."""
    if decay:
        stack *= 1 - decay
    stack += other * gain


def cross(left: "Stack", right: "Stack", sums: "Stack") -> None:
    """`sums += left @ right.T`: the dot product of each vector on the left with each on the right."""
    sums += mix(left, right.T, None)


def outside(block: "Stack", lows: array, highs: array) -> "list[int]":
    """The channels that leave their limits, which are integers with BLOCK_BITS of fraction."""
    under = np.array(lows, dtype=FLOAT) - np.min(block, axis=1) * (1 << BLOCK_BITS)
    poll()
    over = np.max(block, axis=1) * (1 << BLOCK_BITS) - np.array(highs, dtype=FLOAT)
    return np.nonzero(np.maximum(under, over) > 0)[0].tolist()


def column(block: "Stack", channel: int) -> "Sequence[int]":
    """One channel as `fixed` would give it."""
    return fixed(block[channel], BLOCK_BITS)


def _relative(stack: "Stack") -> "Stack":
    return (stack.T / (np.max(abs(stack), axis=1) + _TINY)).T


def sharpen(stack: "Stack", share: float, out: "Stack") -> "Stack":
    """Each element over the largest in its vector, with this share of it replaced by its cube."""
    relative = _relative(stack)
    return (relative * relative * share + (1 - share)) * relative


def threshold(stack: "Stack", share: float) -> None:
    """Zeroes the elements that are smaller than `share` of the largest in their vector."""
    stack *= abs(_relative(stack)) >= share
    stack += 0.0  # turns -0 into 0


def shrink(stack: "Stack", amount: float) -> None:
    """Moves each element `amount` towards zero."""
    stack -= np.clip(stack, -amount, amount)


# The rest differs by library. numpy wants few, large calls. ulab must poll between small ones and spare the heap.
if ULAB:
    _POLL_PRODUCTS = 3000  # multiplications between polls: about 6 ms on an RP2040

    def _standardise(raw: "Any", origin: array, scales: array, offset: "Stack", out: "Stack") -> "tuple[Any, bool]":
        centre, gain = _centre_and_gain(origin, scales, offset[0])
        block = out.T if out is not None and out.size == raw.size else np.zeros(raw.shape)
        memoryview(block)[:] = memoryview(raw)  # far quicker than ulab's own copy
        block -= centre
        poll()
        block *= gain
        poll()
        # Floats order like their bits, so the top 16 of each show size and NaN alike, at the speed of integers.
        words, limit = (4, 0x4030) if _DOUBLE else (2, 0x4180)
        positive = np.max(np.frombuffer(block, dtype=np.int16)[words - 1 :: words])
        negative = np.max(np.frombuffer(block, dtype=np.uint16)[words - 1 :: words])
        return block, positive < limit and negative < 0x8000 + limit

    def _saturate(raw: "Any", block: "Any") -> "tuple[Stack, list[int], list[int]]":
        saturated, missing = [], []
        for channel in range(raw.shape[1]):
            values, finite = block[:, channel], np.isfinite(raw[:, channel])
            gaps = [] if np.all(finite) else [row for row, present in enumerate(finite) if not present]
            for row in gaps:  # `np.where` crashes ulab's web build
                values[row] = 0.0
            if np.max(abs(values)) >= LIMIT:
                saturated.append(channel)
                values[:] = np.clip(values, -LIMIT, LIMIT)
            for row in gaps:
                values[row] = MISSING
            missing += [channel] * bool(gaps)
            poll()
        return block.T, saturated, missing

    def fill(block: "Stack", channels: "list[int]", limit: float) -> None:
        """In these channels, replaces what is `limit` or more from zero by the mean of the rest, or else by 0."""
        for channel in channels:
            values = block[channel]
            good = np.array(abs(values) < limit, dtype=FLOAT)
            values *= good
            values += (1 - good) * (np.dot(values, good) / (np.dot(good, good) or 1))
            poll()

    def mix(weights: "Stack", stack: "Stack", out: "Stack") -> "Stack":
        """`weights @ stack`: each result is a weighted sum of the stack's vectors."""
        poll()
        step = _POLL_PRODUCTS // stack.size or 1
        if len(weights) <= step:
            return np.dot(weights, stack)
        out = np.zeros((len(weights), stack.shape[1]))
        for i in range(0, len(weights), step):
            out[i : i + step] = np.dot(weights[i : i + step], stack)
            poll()
        return out

    def subtract(block: "Stack", loadings: "Stack", scores: "Stack") -> None:
        """`block -= loadings.T @ scores`."""
        step = _POLL_PRODUCTS // (4 * scores.size) or 1  # small parts, because each is garbage
        for i in range(0, len(block), step):
            part = block[i : i + step]
            part -= np.dot(loadings.T[i : i + step], scores)
            poll()

    def moments(block: "Stack", sums: "Stack", squares: "Stack") -> None:
        """Adds each channel's sum, and its sum of squares."""
        sums += np.dot(np.ones((1, block.shape[1])), block.T)  # ulab's `sum` divides once for each element
        poll()
        squares += np.array([np.dot(values, values) for values in block])
        poll()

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
    from contextlib import suppress  # type: ignore[import-not-found, unused-ignore]
    from functools import lru_cache  # type: ignore[import-not-found, unused-ignore]

    _INDEPENDENT = 1e-8  # the share of a vector's squared length that must be new

    @lru_cache(8)
    def _ones(length: int) -> "Any":
        return np.ones(length, FLOAT)

    @lru_cache(8)
    def _remembered(origin: bytes, scales: bytes, offset: bytes) -> "tuple[Any, Any]":
        """They change only when a model is refreshed."""
        return _centre_and_gain(origin, scales, floats(offset))

    @np.errstate(all="ignore")
    def _standardise(raw: "Any", origin: array, scales: array, offset: "Stack", out: "Stack") -> "tuple[Any, bool]":
        centre, gain = _remembered(origin.tobytes(), scales.tobytes(), offset.tobytes())
        block = raw - centre
        block *= gain
        flat = block.ravel()  # finding an extreme is quicker than reducing to it, and finds a NaN too
        return block, flat[flat.argmax()] < LIMIT and flat[flat.argmin()] > -LIMIT

    def _saturate(raw: "Any", block: "Any") -> "tuple[Stack, list[int], list[int]]":
        absent = ~np.isfinite(raw)
        saturated = ((abs(block) >= LIMIT) > absent).any(0)
        block.clip(-LIMIT, LIMIT, block)[absent] = MISSING
        return block.T, saturated.nonzero()[0].tolist(), absent.any(0).nonzero()[0].tolist()

    def fill(block: "Stack", channels: "list[int]", limit: float) -> None:
        values = block[channels]
        good = abs(values) < limit
        block[channels] = np.where(good, values, ((values * good).sum(1) / np.maximum(good.sum(1), 1))[:, None])

    def mix(weights: "Stack", stack: "Stack", out: "Stack") -> "Stack":
        return weights.dot(stack)

    def subtract(block: "Stack", loadings: "Stack", scores: "Stack") -> None:
        block -= scores.T.dot(loadings).T

    def moments(block: "Stack", sums: "Stack", squares: "Stack") -> None:
        ones = _ones(block.shape[1])
        sums += block.dot(ones)
        squares += np.square(block).dot(ones)

    def _factor(stack: "Stack") -> "tuple[Stack, list[float]]":
        # Cholesky takes half of QR's time, and is as exact unless a vector nearly depends on those before it.
        wide = stack.astype(float)
        gram = wide.dot(wide.T)
        with suppress(np.linalg.LinAlgError):
            lower = np.linalg.cholesky(gram)
            norms, squares = lower.diagonal().tolist(), gram.diagonal().tolist()
            if all([norm**2 > _INDEPENDENT * square + _TINY**2 for norm, square in zip(norms, squares)]):
                basis = np.linalg.inv(lower).dot(wide)
                np.multiply(basis.T, norms, out=stack.T, casting="same_kind")
                return basis.astype(FLOAT), norms
        q, r = np.linalg.qr(stack.T)
        signed = r.diagonal()[:, None]
        np.multiply(q.T, signed, out=stack)
        return q.T * np.copysign(1, signed), [x if x > _TINY else 0.0 for x in abs(signed[:, 0]).tolist()]


def orthonormalise(stack: "Stack", out: "Stack") -> "tuple[Stack, Sequence[float]]":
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
