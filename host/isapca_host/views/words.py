"""The one wording of events for people, shared by the terminal, the page and MQTT."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

from isapca_host.items import Event, Gap

Level = Literal["alarm", "warning", "good", "note"]

# Seconds from here on (1973) are Unix time. Smaller ones count from the start of a board or a file.
DATED = 1e8

# Control codes drive a terminal, direction overrides reorder nearby text, and lone surrogates cannot be encoded.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_WORDING: dict[str, tuple[Level, str]] = {
    "commissioned": ("good", "Commissioning is done: watching from now on"),
    "alarm": ("alarm", "Alarm on {first} (score {score:.2f}{next})"),
    "alarm_end/recovered": ("good", "Back to normal after {rows} (peak {peak:.2f} on {first})"),
    "alarm_end/accepted": ("note", "Alarm on {first} closed after {rows}: accepted as the new normal"),
    "alarm_end/relearned": ("note", "Alarm on {first} closed after {rows}: learning again from scratch"),
    "alarm_end/learned": ("warning", "Alarm on {first} faded after {rows}: the change was learned, and may remain"),
    "moved": (
        "alarm",
        "The process has moved: {first} has been abnormal for {rows}. "
        "If this is normal now, run `isapca accept` on a board, or train again on a file",
    ),
    "drift": (
        "warning",
        "Drift: the model explains {explained:.0%} of the variance (usually {usual:.0%}), "
        "and the loadings have turned {degrees:.0f}°",
    ),
    "stuck": ("warning", "Stuck sensor: {channels} stays at {value:g}"),
    "unstuck": ("good", "No longer stuck: {channels}"),
    "paused": ("note", "The machine has stopped: alarms are paused"),
    "resumed": ("note", "The machine runs again: alarms are back on"),
    "missed": ("warning", "The board missed {count:,} of its sampling times"),
    "sensor_lost": ("warning", "Sensor {sensor} is lost ({reason}): its channels are missing until it is back"),
    "sensor_back": ("good", "Sensor {sensor} is back"),
    "clipping": ("warning", "Sensor {sensor} is clipping{on_channels}: its range is too small"),
    "overflow": ("warning", "Sensor {sensor} sent more than the board could take, so readings were lost"),
    "settings": ("note", "Settings changed: {changes}"),
    "pushed/True": ("note", "A saved model was pushed to the board, which keeps it frozen"),
    "pushed/False": ("note", "A saved model was pushed to the board, which learns on from it"),
    "set_aside": ("warning", "The board's saved {part} was set aside, so it learns from scratch: {reason}"),
    "storage_failed": ("warning", "The board cannot save its state, and would lose it in a power cut: {reason}"),
    "error": ("alarm", "The firmware has stopped, and will try again: {reason}"),
    "restarted": ("warning", "The firmware restarted after an error: {cause}"),
    "end": ("note", "End of the data"),
    "link": ("warning", "{text}"),
}
_GAP_CAUSES = {
    "lost": "lost on the way from the board",
    "missed": "the board missed its sampling times",
    "restart": "the board restarted",
}


def printable(text: object) -> str:
    """Users' text on one line, with anything that would act on a terminal written as its escape."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def in_order(names: Iterable[str]) -> list[str]:
    """Sorted so that pump-2 comes before pump-10."""
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))


def clock(seconds: float) -> str:
    """The local time of day, or the time since the start where there is no date."""
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}" if seconds >= DATED else f"{seconds:.1f} s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def level(event: Event | Gap) -> Level:
    """How much the event should worry its reader."""
    return "warning" if isinstance(event, Gap) else _wording(event)[0]


def describe(event: Event | Gap) -> str:
    """One line that says what happened, without its time."""
    if isinstance(event, Gap):
        amount = "" if event.rows is None else f" of {count(event.rows, 'row')}"
        return printable(f"Gap{amount}: {_GAP_CAUSES.get(event.cause, event.cause)}")
    fields = {key: _spell(key, value) for key, value in event.details.items()}
    fields["on_channels"] = ""
    match event.details.get("channels"):
        case [first, *others]:
            fields |= {"first": first, "on_channels": f" on {fields['channels']}"}
            fields["next"] = f"; next to blame: {_spell('channels', others)}" if others else ""
    try:
        text = _wording(event)[1].format_map(fields)
        if event.kind != "missed" and fields.get("count", 1) > 1:
            text += f" ({fields['count']:,} times)"
    except (KeyError, TypeError, ValueError):
        # Newer firmware may send kinds or fields that are not worded here. They are still worth showing.
        listed = ", ".join(f"{key} {value}" for key, value in event.details.items())
        text = event.kind.replace("_", " ").capitalize() + (f": {listed}" if listed else "")
    return printable(text + (" (before a restart: its time is uncertain)" if event.uncertain else ""))


def _wording(event: Event) -> tuple[Level, str]:
    variant = event.details.get("cause", event.details.get("frozen"))
    return _WORDING.get(f"{event.kind}/{variant}") or _WORDING.get(event.kind, ("note", "{no such field}"))


def _spell(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return ", ".join(f"{name} = {setting}" for name, setting in value.items())
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return count(value, "row") if key == "rows" and isinstance(value, int) else value
