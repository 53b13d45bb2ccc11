"""A config's keys and defaults. Users write it as TOML, and a board keeps it as JSON."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

VERSION = 1

# `k`, `half_life`, `sparsity` and the tuning of `[paper]` and `[monitor]` are absent: their defaults are the library's.
DEFAULTS = {
    "rate": 20,
    "batch_size": 32,
    "rule": "default",
    "frozen": False,
    "max_error": None,
    "max_wait": 2,
    "checkpoint": "15min",
    "buffer": 0.3,
    "watchdog": False,
}
_UNITS = (("ms", 0.001), ("min", 60), ("s", 1), ("m", 60), ("h", 3600), ("d", 86400))


def seconds(value: "float | str") -> float:
    """A number of seconds, or a duration such as "8h"."""
    if not isinstance(value, str):
        return value
    for unit, size in _UNITS:
        if value.endswith(unit):
            try:
                return float(value[: -len(unit)]) * size
            except ValueError:
                break
    raise ValueError("%r is not a duration such as 30s, 15min, 8h or 2d" % value)


def rows(value: "float | str | None", rate: float) -> "int | None":
    """A number of rows, a duration at `rate` rows a second, or None for "never"."""
    if value is None or value == "never":
        return None
    return max(1, round(seconds(value) * rate)) if isinstance(value, str) else round(value)


def merge(config: "dict[str, Any]", changes: "dict[str, Any]") -> "dict[str, Any]":
    """`config` with `changes`, whose keys may reach into a table, as "monitor.pin" does. None removes a key."""
    merged = dict(config)
    for key, value in changes.items():
        table = merged
        if "." in key:
            name, key = key.split(".", 1)
            inner = merged.get(name)
            table = merged[name] = dict(inner) if isinstance(inner, dict) else {}
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
    return merged


def resolve(config: "dict[str, Any]") -> "dict[str, Any]":
    """A checked config with its defaults filled in, and its durations as rows or seconds."""
    settings: dict[str, Any] = dict(DEFAULTS)
    settings.update({key: value for key, value in config.items() if value is not None or key == "half_life"})
    monitor = settings["monitor"] = dict(config.get("monitor", {}))
    for table in settings, monitor:
        for key in "half_life", "commission", "settle":
            if key in table:
                table[key] = rows(table[key], settings["rate"])
    for key in "max_wait", "checkpoint":
        settings[key] = 1e12 if settings[key] == "never" else seconds(settings[key])
    return settings


def check(config: "dict[str, Any]") -> None:
    """Raises a ValueError that names the first wrong key. The sensors' tables have checks of their own."""
    from isapca.firmware.checks import check_config

    check_config(config)
