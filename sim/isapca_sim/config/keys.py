"""What each key of a config may hold."""

from typing import Any

from isapca.firmware.settings import VERSION, seconds
from isapca_sim.config import network
from isapca_sim.config.rules import ANYTHING, FLAG, TEXT, Rule, between, check_table, number, one_of, whole


def _span(least: float, unit: str) -> Rule:
    def holds(value: Any) -> bool:
        if isinstance(value, str) and unit == "rows":
            return between(seconds(value), 0, 1e9)
        return between(seconds(value), least, 1e9)

    return holds, f'a number of {unit} (at least {least:g}) or a duration such as "8h"'


def _or_never(rule: Rule) -> Rule:
    return lambda value: value == "never" or rule[0](value), rule[1] + ', or "never"'


def _bounds(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    return value == "auto" or all(between(bound, 0, 1e30) for bound in (value if isinstance(value, list) else [value]))


_LIMITS: Rule = (
    lambda table: isinstance(table, dict) and all(between(limit, -1e30, 1e30) for limit in table.values()),
    "a table of numbers by channel, such as { bearing_temp = 80 }",
)
KEYS: dict[str, Any] = {
    "version": whole(1, VERSION),
    "board": TEXT,
    "name": TEXT,
    "rate": number(1e-7, 1e6),
    "k": whole(1, 256),
    "batch_size": whole(1, 256),
    "half_life": _or_never(_span(1, "rows")),
    "sparsity": number(0, 1),
    "rule": one_of("default", "paper"),
    "frozen": FLAG,
    "kernels": one_of("arrays", "integers"),
    "max_error": (_bounds, '"auto", a number that is not negative, or a list or table of them by channel'),
    "max_wait": _or_never(_span(0.01, "seconds")),
    "checkpoint": _or_never(_span(60, "seconds")),
    "buffer": number(0, 0.5),
    "flash_buffer": number(0, 0.8),
    "watchdog": FLAG,
    "paper": {"alpha": number(0, 1), "lam": number(0, 1e6), "eta": number(0, 1e6)},
    "monitor": {
        "enabled": FLAG,
        "k": whole(1, 256),
        "sensitivity": number(0.25, 4),
        "learning": one_of("normal", "always", "frozen"),
        "half_life": _span(1, "rows"),
        "commission": _span(1, "rows"),
        "run_channel": TEXT,
        "run_above": number(-1e30, 1e30),
        "settle": _span(0, "rows"),
        "high": _LIMITS,
        "low": _LIMITS,
        "pin": (lambda value: TEXT[0](value) or whole(0, 99)[0](value), "a pin's number or name"),
    },
    "wifi": ANYTHING,
    "mqtt": ANYTHING,
    "i2c": ANYTHING,
    "sensor": ANYTHING,
}


def check_keys(config: dict[str, Any]) -> None:
    """Raises a ValueError that names the first wrong key. The sensors' tables have checks of their own."""
    if isinstance(config, dict) and between(config.get("version"), VERSION + 1, 1e9):
        raise ValueError(
            "the config has version {!r}, and this ISAPCA reads version {}".format(config["version"], VERSION)
        )
    check_table(config, KEYS)
    network.check(config)
