"""A config's defaults and durations. The laptop resolves them; a board loads this only for a hand-written config."""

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
    "flash_buffer": 0.5,
    "watchdog": False,
}
_NEVER = 1e12  # seconds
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


def resolve(config: "dict[str, Any]") -> "dict[str, Any]":
    """A config with its defaults filled in, and its durations as rows or seconds."""
    version = config.get("version") or VERSION
    if version > VERSION:
        raise ValueError("the config has version %r, and this ISAPCA reads version %d" % (version, VERSION))
    settings: dict[str, Any] = dict(DEFAULTS)
    settings.update({key: value for key, value in config.items() if value is not None or key == "half_life"})
    monitor = settings["monitor"] = dict(config.get("monitor", {}))
    for table in settings, monitor:
        for key in "half_life", "commission", "settle":
            if key in table:
                table[key] = rows(table[key], settings["rate"])
    for key in "max_wait", "checkpoint":
        settings[key] = _NEVER if settings[key] == "never" else seconds(settings[key])
    return settings
