"""Checks a table of settings against rules. A rule is a test, and the words for what passes it."""

import reprlib
from collections.abc import Callable
from typing import Any

Rule = tuple[Callable[[Any], bool], str]

FLAG = (lambda value: isinstance(value, bool), "true or false")
TEXT = (lambda value: isinstance(value, str) and 0 < len(value) <= 64, "text of 1 to 64 characters")
ANYTHING = (lambda value: True, "")


def between(value: Any, low: float, high: float) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool) and low <= value <= high


def number(low: float, high: float) -> Rule:
    return lambda value: between(value, low, high), f"a number from {low:g} to {high:g}"


def whole(low: int, high: int) -> Rule:
    words = f"a whole number from {low} to {high}"
    return lambda value: isinstance(value, int) and between(value, low, high), words


def one_of(*choices: Any) -> Rule:
    words = " or ".join(('"%s"' if isinstance(choice, str) else "%s") % choice for choice in choices)
    return lambda value: not isinstance(value, (bool, float)) and value in choices, words


def check_table(table: Any, rules: dict[str, Any], prefix: str = "") -> None:
    """Raises a ValueError that names the first wrong key. A dict among the rules stands for an inner table."""
    if not isinstance(table, dict):
        raise ValueError("{} must be a table, not {}".format(prefix[:-1] or "the config", _shown(table)))
    for key, value in table.items():
        rule = rules.get(key)
        if rule is None:
            raise ValueError("unknown setting {!r}: the settings are {}".format(prefix + key, ", ".join(sorted(rules))))
        if isinstance(rule, dict):
            check_table(value, rule, prefix + key + ".")
        elif value is not None and not _holds(rule, value):
            raise ValueError(f"{prefix + key} must be {rule[1]}, not {_shown(value)}")


def _shown(value: Any) -> str:
    """A long list by its first few items."""
    short = reprlib.Repr()
    short.maxstring = 80
    count = f" ({len(value):,} items)" if isinstance(value, list) and len(value) > short.maxlist else ""
    return short.repr(value) + count


def _holds(rule: Rule, value: Any) -> bool:
    try:
        return rule[0](value)
    except ValueError:
        return False
