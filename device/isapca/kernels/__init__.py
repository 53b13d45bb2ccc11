"""The seam between the algorithms and the arithmetic, and the one place that chooses the arithmetic.

Everything of size k x d or rows x d goes through one of two sets of kernels with the same functions: `arrays` (numpy
or ulab), where each is documented, and `integers` (viper). They work on stacks: opaque lists of equally long vectors.
A block of rows is a stack with one vector per channel, and a basis one with a vector per component.

The integer set holds a stack in fixed point, so whoever makes one says how many `bits` of fraction it has. The array
set ignores that. A kernel that takes `out` gives its result in that stack's format and may reuse its memory: use only
what it returns. Stacks belong to the set that made them, so choose the set before making any model.
"""

import sys
from array import array
from math import frexp

from isapca.rows import Rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeAlias

    Stack: TypeAlias = Any
    Kernels: TypeAlias = Any  # the module `arrays` or `integers`

LIMIT = 16.0  # scaled readings saturate here
MISSING = 2 * LIMIT  # stands in a scaled block for a reading that is not finite
FINEST = 2.5e-6  # no scale is smaller than this share of its channel's level: a few dozen steps of a float32
SMALLEST = 1e-30  # nor than this, which a float32 can still divide by

# Scaled readings and the elements of unit vectors each take 14 bits, so eight of their products add up within 31.
BLOCK_BITS = 9
UNIT_BITS = 13
OFFSET_BITS = 24

reason = "not chosen yet"
_current: "Kernels" = None


def bits_for(limit: float, digits: int = 30) -> int:
    """The bits of fraction that leave values up to `limit` within `digits` bits."""
    return digits - frexp(limit)[1]


def use(name: str, why: str = "set by the program") -> None:
    """Selects "arrays" or "integers". Raises ImportError where this runtime cannot run that set."""
    global _current, reason
    if name not in ("arrays", "integers"):
        raise ValueError("kernels are 'arrays' or 'integers', not %r" % (name,))
    module = "isapca.kernels." + name
    try:
        if name == "integers":
            exec("@micropython.viper\ndef probe(): pass", {})  # cheaper to refuse than the whole module
        __import__(module)
    except (NameError, SyntaxError, ValueError) as error:
        # The compiler refuses viper, or the loader refuses its machine code.
        raise ImportError("no viper: %s" % error)
    if not gives_known_answers(sys.modules[module]):
        raise ImportError("the %s kernels failed their self-test" % name)
    _current, reason = sys.modules[module], why


def current() -> "Kernels":
    """The set in use: integers wherever they run. Its `NAME` says which it is, and `reason` why."""
    return _current or _choose()


def _choose() -> "Kernels":
    try:
        use("integers", "viper is here")
    except ImportError as error:
        try:
            use("arrays", "numpy" if sys.implementation.name == "cpython" else str(error))
        except ImportError as other:
            raise ImportError("ISAPCA needs viper or ulab: %s; %s" % (error, other))
    return _current


def gives_known_answers(kernel: "Kernels") -> bool:
    """Some ulab builds have a broken `dot`, and a port's viper may be wrong where no test has run."""
    rows, zeros = Rows(memoryview(array("f", (13, -4, 7, 0, 1e30, -8))), 3), kernel.zeros
    block = kernel.scale(rows, array("f", (10, -4)), array("f", (3, 2)), zeros(1, 2, OFFSET_BITS), None)[0]
    basis = kernel.orthonormalise(kernel.pack((3, -4, 5, 0), zeros(2, 2, 20)), zeros(2, 2, UNIT_BITS))[0]
    products = zeros(2, 2, 20)
    kernel.cross(kernel.mix(basis, block, zeros(2, 3, BLOCK_BITS)), block, products)
    return all([abs(a - b) < 0.1 for a, b in zip(kernel.unpack(products), (182, -26.8, 186, -22.4))])


def set_poll(poll: "Callable[[], object]") -> None:
    """Has the kernels call `poll` every few milliseconds, so that sampling goes on during a long update."""
    current().poll = poll


def filler(seed: int, length: int) -> "list[int]":
    """A fixed, dense, patternless vector. It stands in for a direction that the data does not supply."""
    return [((i + seed) * (i + 3 * seed) * 157 + 59 * seed) % 251 - 125 for i in range(length)]
