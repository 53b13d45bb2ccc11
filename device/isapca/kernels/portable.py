"""Lets one source in viper's subset of Python run natively where there is viper, and as plain Python elsewhere.

Such a module imports `micropython`, `const` and the casts from here, and decorates with `@micropython.viper`. Whoever
needs it calls `load(name)` before the ordinary import. Runtimes without viper refuse that decorator when they compile,
so there the module must be installed as source, not as .mpy.

Without viper the casts do nothing: index each buffer with its own item size, and do not walk pointers.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeAlias

    micropython: Any
    const: Any
    ptr8: TypeAlias = Any
    ptr16: TypeAlias = Any
    ptr32: TypeAlias = Any
    uint: TypeAlias = int
else:

    def const(value):
        return value

    ptr8 = ptr16 = ptr32 = uint = const

    class micropython:
        viper = staticmethod(const)


# On a 64-bit port viper's integers are 64 bits wide and `ptr32` loads are not sign-extended. There
# `(x << SPARE_BITS) >> SPARE_BITS` gives what a board would hold; elsewhere it changes nothing.
SPARE_BITS = 32 if sys.implementation.name == "micropython" and sys.maxsize >> 32 else 0


class _Module:
    def __init__(self, names: dict) -> None:
        for name, value in names.items():
            setattr(self, name, value)


def load(name: str) -> None:
    """Makes the module `name`, of this package, importable on this runtime."""
    try:
        __import__(name)
    except SyntaxError:
        root = __file__[: __file__.rindex("isapca")]
        with open(root + name.replace(".", "/") + ".py") as file:
            source = file.read().replace("@micropython.viper", "")
        names = {"__name__": name}
        exec(source, names)
        sys.modules[name] = _Module(names)  # type: ignore[assignment]
