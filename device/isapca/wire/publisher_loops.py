"""The inner loop of publishing a model."""

# Viper knows an instance or a function only as `object`.
# mypy: disable-error-code="attr-defined, operator"

from isapca.kernels.portable import const, micropython, ptr32
from isapca.wire.writer import entry

LOADING_GAP = const(14)  # contexts
LOADING = const(20)


@micropython.viper
def revise(
    at: int, x: int, held: ptr32, target: ptr32, count: int, width: int, stride: int, shift: int, writer: object,
    spare: int,
) -> int:  # fmt: skip
    """Publishes, in steps of 2**shift, each loading that is a step or more from its target, or should be zero."""
    half = 1 << (shift - 1)
    context = LOADING_GAP
    gap = 0
    for i in range(count):
        for j in range(width):
            at = i * stride + j
            gap += 1
            old = (held[at] << spare) >> spare
            x = (target[at] << spare) >> spare
            if (x - old + 2 * half) >> (shift + 1) or (old and not x):
                x = (x + half) >> shift
                held[at] = x << shift
                context = int(entry(writer, context, gap, LOADING, x - ((old + half) >> shift)))
                gap = 0
    return int(entry(writer, context, 0, 0, 0))
