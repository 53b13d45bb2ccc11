"""The seam between the algorithms and the arithmetic.

Everything of size k x d or rows x d goes through one of two sets of kernels with the same functions: `arrays` (numpy
or ulab), where each is documented, and `integers` (viper). They work on stacks: opaque lists of equally long vectors.
A block of rows is a stack with one vector per channel, and a basis one with a vector per component.

A kernel that takes `out` may reuse that stack's memory, so use only what it returns. Stacks belong to the set that made
them: choose the set before making any model.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeAlias

    Stack: TypeAlias = Any

LIMIT = 16.0  # scaled readings saturate here
FINEST = 2.5e-6  # no scale is smaller than this share of its channel's level: a few dozen steps of a float32

reason = "not chosen yet"
_current: "Any" = None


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
    _current, reason = sys.modules[module], why


def current() -> "Any":
    """The set in use, which the first call picks. Its `NAME` says which it is, and `reason` why."""
    if _current is None:
        if sys.implementation.name == "cpython":
            use("arrays", "numpy")
        else:
            from isapca.kernels.choice import choose

            use(*choose(use, current))
            forget("choice")
    return _current


def forget(name: str) -> None:
    """Gives the memory of one of this package's modules back to the heap."""
    sys.modules.pop("isapca.kernels." + name, None)
    globals().pop(name, None)


def set_poll(poll: "Callable[[], object]") -> None:
    """Has the kernels call `poll` every few milliseconds, so that sampling goes on during a long update."""
    current().poll = poll


def filler(seed: int, length: int) -> "list[int]":
    """A fixed, dense, patternless vector. It stands in for a direction that the data does not supply."""
    return [((i + seed) * (i + 3 * seed) * 157 + 59 * seed) % 251 - 125 for i in range(length)]
