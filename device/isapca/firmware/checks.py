"""What each key of a config may hold. A board loads this only while it starts or changes a setting."""

from isapca.firmware.settings import VERSION, seconds

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Rule = tuple[Callable[[Any], bool], str]


def _between(value: "Any", low: float, high: float) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool) and low <= value <= high


def _number(low: float, high: float) -> "Rule":
    return lambda value: _between(value, low, high), "a number from %g to %g" % (low, high)


def _whole(low: int, high: int) -> "Rule":
    return lambda value: isinstance(value, int) and _between(value, low, high), "a whole number from %d to %d" % (
        low,
        high,
    )


def _one_of(*words: str) -> "Rule":
    return lambda value: value in words, " or ".join('"%s"' % word for word in words)


def _span(least: float, unit: str) -> "Rule":
    def holds(value: "Any") -> bool:
        if isinstance(value, str) and unit == "rows":
            return _between(seconds(value), 0, 1e9)
        return _between(seconds(value), least, 1e9)

    return holds, 'a number of %s (at least %g) or a duration such as "8h"' % (unit, least)


def _or_never(rule: "Rule") -> "Rule":
    return lambda value: value == "never" or rule[0](value), rule[1] + ', or "never"'


def _bounds(value: "Any") -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    return value == "auto" or all(_between(bound, 0, 1e30) for bound in (value if isinstance(value, list) else [value]))


_FLAG = (lambda value: isinstance(value, bool), "true or false")
_TEXT = (lambda value: isinstance(value, str) and 0 < len(value) <= 64, "text of 1 to 64 characters")
_ELSEWHERE = (lambda value: True, "")

KEYS: "dict[str, Any]" = {
    "version": _whole(1, VERSION),
    "board": _TEXT,
    "name": _TEXT,
    "rate": _number(1e-7, 1e6),
    "k": _whole(1, 256),
    "batch_size": _whole(1, 256),
    "half_life": _or_never(_span(1, "rows")),
    "sparsity": _number(0, 1),
    "rule": _one_of("default", "paper"),
    "frozen": _FLAG,
    "kernels": _one_of("arrays", "integers"),
    "max_error": (_bounds, '"auto", a number that is not negative, or a list or table of them by channel'),
    "max_wait": _or_never(_span(0.01, "seconds")),
    "checkpoint": _or_never(_span(60, "seconds")),
    "buffer": _number(0, 0.5),
    "watchdog": _FLAG,
    "paper": {"alpha": _number(0, 1), "lam": _number(0, 1e6), "eta": _number(0, 1e6)},
    "monitor": {
        "enabled": _FLAG,
        "k": _whole(1, 256),
        "sensitivity": _number(0.25, 4),
        "learning": _one_of("normal", "always", "frozen"),
        "half_life": _span(1, "rows"),
        "commission": _span(1, "rows"),
        "run_channel": _TEXT,
        "run_above": _number(-1e30, 1e30),
        "settle": _span(0, "rows"),
        "pin": (lambda value: _TEXT[0](value) or _whole(0, 99)[0](value), "a pin's number or name"),
    },
    "i2c": _ELSEWHERE,
    "sensor": _ELSEWHERE,
}


def check_config(config: "dict[str, Any]") -> None:
    if isinstance(config, dict) and _between(config.get("version"), VERSION + 1, 1e9):
        raise ValueError("the config has version %r, and this ISAPCA reads version %d" % (config["version"], VERSION))
    _check_table(config, KEYS, "")


def _check_table(table: "Any", rules: "dict[str, Any]", prefix: str) -> None:
    if not isinstance(table, dict):
        raise ValueError("%s must be a table, not %r" % (prefix[:-1] or "the config", table))
    for key, value in table.items():
        rule = rules.get(key)
        if rule is None:
            raise ValueError("unknown setting %r: the settings are %s" % (prefix + key, ", ".join(sorted(rules))))
        if isinstance(rule, dict):
            _check_table(value, rule, key + ".")
        elif value is not None and not _holds(rule, value):
            raise ValueError("%s must be %s, not %r" % (prefix + key, rule[1], value))


def _holds(rule: "Rule", value: "Any") -> bool:
    try:
        return rule[0](value)
    except ValueError:
        return False
