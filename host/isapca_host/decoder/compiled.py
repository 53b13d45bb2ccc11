"""The loops of bounded mode, compiled by numba from the very source that a board runs as viper.

Objects become named tuples of arrays. Every array is signed, since numba makes floats of mixed signs.
"""

import hashlib
import inspect
from collections import namedtuple
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import overload_method

from isapca.wire import bounded, bounded_loops, writer
from isapca.wire.bounded_loops import LEVEL, SCORE_ZERO
from isapca_host.decoder import bounded_loops as reading
from isapca_host.decoder import tokens

Reader = namedtuple("Reader", "data odds state")
Writer = namedtuple("Writer", "tokens state odds out room waiting")
Queue = namedtuple("Queue", "tokens waiting")
Coder = namedtuple("Coder", "bounds groups state column scores writer width count")
NEVER = 1 << 30  # tokens that may wait: there is no sensor to poll in between
_UNCOUNTED: dict[str, Any] = {"_nrt": False}  # nothing allocates, so no references need counting
_METHOD: dict[str, Any] = {"jit_options": _UNCOUNTED}
# numba's cache would notice a change only in the file of the outermost function.
_SOURCES = "".join(map(inspect.getsource, (bounded_loops, writer, reading, tokens)))
_VERSION = hashlib.sha256(_SOURCES.encode()).hexdigest()[:8]


@cache
def _compile(function: Any, kept: bool = False) -> Any:
    """The function again, among compiled versions of the functions and tables that it names."""
    names = dict(function.__globals__)
    for name in names.keys() & function.__code__.co_names:
        if isinstance(names[name], FunctionType):
            names[name] = _compile(names[name])
        elif isinstance(names[name], bytes | list):
            names[name] = np.array(list(names[name]), np.int32)
    copy = FunctionType(function.__code__, names)
    copy.__qualname__ += _VERSION
    # A damaged frame must not reach outside an array.
    return njit(copy, cache=kept, boundscheck=True, **_UNCOUNTED)


_take = _compile(tokens.Tokens.take)


@overload_method(types.BaseNamedTuple, "take", **_METHOD)
def _reader_takes(reader: Any, context: Any) -> Callable:
    return _untyped(lambda reader, context: _take(reader, context))


@overload_method(types.Integer, "take")
def _encoder_never_takes(reader: Any, context: Any) -> Callable:
    return _untyped(lambda reader, context: 0)


@overload_method(types.BaseNamedTuple, "flush")
@overload_method(types.BaseNamedTuple, "poll")
def _nothing_is_due(queue: Any) -> Callable:
    return _untyped(lambda queue: None)


def _untyped(function: Callable) -> Callable:
    """numba wants an overload to have the signature of what returns it, annotations included."""
    function.__annotations__ = dict.fromkeys(inspect.signature(function).parameters, Any)
    return function


def read(
    source: tokens.Tokens, state: np.ndarray, levels: np.ndarray, groups: np.ndarray, k: int, rows: int
) -> tuple[np.ndarray, Any]:
    reader = Reader(np.frombuffer(source.data, np.uint8).astype(int), np.array(source.odds), np.array(source.state))
    columns, words = np.full((2, len(levels), rows), LEVEL)
    scores, unused = np.full(k * rows, SCORE_ZERO), np.zeros(1, int)
    _compile(reading.read_block, True)(reader, state, levels, groups, scores, unused, columns, words)
    source.odds[:], source.state[:] = reader.odds.tolist(), reader.state.tolist()
    return columns, words


def _encode(x: int, at: int, words: Any, rows: int, coder: Any) -> int:
    coder.writer.reserve(coder.width * (3 * rows + 2))
    queue = Queue(np.frombuffer(coder.writer.tokens, np.int32), NEVER)
    bounds, groups, words = (np.array(numbers, int) for numbers in (coder.bounds, coder.groups, words))
    state, column = (np.frombuffer(numbers, np.int32) for numbers in (coder.state, coder.column))
    arrays = Coder(bounds, groups, state, column, np.empty(coder.count * rows, int), queue, coder.width, coder.count)
    return _compile(bounded_loops.encode, True)(x, at, words, rows, arrays)


def _code(span: int, word: int, plain: Any, at: int, spare: int, loop: Callable = writer._code) -> int:
    if plain.tokens[0] <= plain.waiting:  # too few to be worth the copies, as in scores mode
        return loop(span, word, plain, at, spare)
    queue, state = (np.frombuffer(numbers, np.int32) for numbers in (plain.tokens, plain.state))
    odds = np.frombuffer(plain.odds, np.uint16)
    arrays = Writer(queue, state, odds.astype(int), np.frombuffer(plain.out, np.uint8), plain.room, NEVER)
    at = _compile(loop, True)(span, word, arrays, at, spare)
    odds[:] = arrays.odds
    return at


def install_encoder() -> None:
    """From now on this process's virtual boards send the same bytes sooner."""
    bounded.encode, writer._code = _encode, _code
