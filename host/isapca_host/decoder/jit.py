"""Says when bounded mode has enough work ahead to repay loading numba, which takes about a second.

Only work on files is announced. A live stream must not stall for a compiler.
"""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any

WORTHWHILE = 800_000  # samples that plain Python decodes in that time
ENCODING = 2  # a sample takes this many times as long to encode as to decode

_announced = 0.0


def announce(samples: float) -> None:
    """So many samples are about to be decoded. The sum counts: many short replays repay it as a long one does."""
    global _announced
    _announced += samples
    reader()  # now, so that the encoder does not have to wait for the first block to be decoded


def reader() -> Callable[..., Any] | None:
    """The compiled reader of a block, if it is worth having and the `fast` extra is installed."""
    return _load() if _announced >= WORTHWHILE else None


@cache
def _load() -> Callable[..., Any] | None:
    if not find_spec("numba"):
        return None
    from isapca_host.decoder import compiled

    compiled.install_encoder()
    return compiled.read
