"""The one wording of events for people, shared by the terminal, the page and MQTT."""

import math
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

_ALARM = "Alarm on {first}: "
_WORDING: dict[str, tuple[Level, str]] = {
    "commissioned": ("good", "Commissioning is done: watching from now on"),
    "alarm": ("alarm", "Alarm on {first} (score {score:.2f}{next})"),
    "alarm/high": ("alarm", _ALARM + "too high. It reads {value}, expected {expected} (score {score:.2f})"),
    "alarm/low": ("alarm", _ALARM + "too low. It reads {value}, expected {expected} (score {score:.2f})"),
    "alarm/apart": (
        "alarm",
        _ALARM + "out of step with the others. It reads {value}, expected {expected} (score {score:.2f})",
    ),
    "alarm/noisy": (
        "alarm",
        _ALARM + "too noisy. It moves {value} from row to row, expected {expected} (score {score:.2f})",
    ),
    "alarm/over": ("alarm", _ALARM + "too high. It reads {value}, over its limit of {limit}"),
    "alarm/under": ("alarm", _ALARM + "too low. It reads {value}, under its limit of {limit}"),
    "alarm_end/recovered": ("good", "Back to normal after {rows} (peak {peak:.2f} on {first})"),
    "alarm_end/within": ("good", "{first} is back within its limits after {rows}"),
    "alarm_end/accepted": ("note", "Alarm on {first} closed after {rows}: accepted as the new normal"),
    "alarm_end/relearned": ("note", "Alarm on {first} closed after {rows}: learning again from scratch"),
    "alarm_end/learned": ("warning", "Alarm on {first} closed after {rows}: the change was learned, and may remain"),
    "moved": (
        "alarm",
        "The process has moved: {first} has been abnormal for {rows}. "
        "If this is normal now, run `isapca accept` on a board, or train again on a file",
    ),
    "creep": ("warning", "Creep: {first} has reached {value}, {by} where it was commissioned"),
    "missing": ("warning", "Dead sensor: {channels} gives no readings, and is not watched"),
    "present": ("good", "{channels} gives readings again"),
    "drift": (
        "warning",
        "Drift: the model explains {explained:.0%} of the variance (usually {usual:.0%}), "
        "and the loadings have turned {degrees:.0f}°",
    ),
    "stuck": ("warning", "Stuck sensor: {channels} stays at {value}"),
    "unstuck": ("good", "No longer stuck: {channels}"),
    "paused": ("note", "The machine has stopped: alarms are paused"),
    "resumed": ("note", "The machine runs again: alarms are back on"),
    "missed": ("warning", "The board missed {count:,} of its sampling times"),
    "sensor_lost": ("warning", "Sensor {sensor} is lost ({reason}): its channels are missing until it is back"),
    "sensor_back": ("good", "Sensor {sensor} is back"),
    "no_channel": ("warning", "Sensor {sensor} has no {channels}: {reason}"),
    "slow_driver": (
        "warning",
        "The driver of sensor {sensor} held up every sensor for {ms:,} ms: give its table `start` and `wait`",
    ),
    "clipping": ("warning", "Sensor {sensor} is clipping{on_channels}: its range is too small"),
    "overflow": ("warning", "Sensor {sensor} sent more than the board could take, so readings were lost"),
    "settings": ("note", "Settings changed: {changes}"),
    "pushed/True": ("note", "A saved model was pushed to the board, which keeps it frozen"),
    "pushed/False": ("note", "A saved model was pushed to the board, which learns on from it"),
    "set_aside": ("warning", "The board's saved {part} was set aside, so it learns from scratch: {reason}"),
    "storage_failed": ("warning", "The board cannot save its state, and would lose it in a power cut: {reason}"),
    "error": ("alarm", "The firmware has stopped, and will try again: {reason}"),
    "restarted": ("warning", "The firmware restarted after an error: {cause}"),
    "network_lost": ("warning", "The board is off its network, and keeps its rows meanwhile: {reason}"),
    "network_back": ("good", "The board is back on its network"),
    "in_alarm": ("alarm", "An alarm is on already: {channels}"),
    "undated": (
        "warning",
        "The rows from here to the next restart were taken before a power cut, and the board did not know the time. "
        "Their times are the latest that they can be",
    ),
    "shifted": (
        "note",
        "The board's times start again in its own past, so from here they are shown {seconds:,.0f} s later",
    ),
    "end": ("note", "End of the data"),
    "link": ("warning", "{text}"),
}
_GAP_CAUSES = {
    "lost": "lost on the way from the board",
    "absent": "in none of the recordings that were given",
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
        fields |= _amounts(event.details)
        text = _wording(event)[1].format_map(fields)
        if event.kind != "missed" and fields.get("count", 1) > 1:
            text += f" ({fields['count']:,} times)"
    except (KeyError, TypeError, ValueError, OverflowError):
        # Newer firmware may send kinds or fields that are not worded here. They are still worth showing.
        listed = ", ".join(f"{key} {value}" for key, value in event.details.items())
        text = event.kind.replace("_", " ").capitalize() + (f": {listed}" if listed else "")
    return printable(text + (" (before a restart: its time is uncertain)" if event.uncertain else ""))


def catchable(names: Iterable[str], units: Iterable[str], changes: Iterable[float | None]) -> list[str]:
    """A line for each channel, with the smallest lasting change that the monitor would catch."""
    return [
        printable(f"{name}: " + ("not watched now" if change is None else f"{rounded(change, change)} {unit}".strip()))
        for name, unit, change in zip(names, units, changes, strict=True)
    ]


def rounded(value: float, detail: float) -> str:
    """With the decimals that give `detail` two digits."""
    if not (1e-6 < detail < 1e9 and abs(value) < 1e9):
        return f"{value:.6g}"
    return f"{value:z.{max(0, 1 - math.floor(math.log10(detail)))}f}"


def _amounts(details: dict[str, Any]) -> dict[str, str]:
    """An event's readings in their channel's unit, as finely as tells them apart."""
    if "value" not in details:
        return {}
    unit = f" {details['unit']}" if details.get("unit") else ""
    value, by, (low, high) = details["value"], details.get("by", 0), details.get("expected", (0, 0))
    detail = abs(by) or high - low
    words = {"value": rounded(value, detail) + unit, "by": f"{rounded(abs(by), detail)}{unit} "}
    words["by"] += "above" if by > 0 else "below"
    words["expected"] = f"{rounded(low, detail)} to {rounded(high, detail)}"
    return words | ({"limit": f"{details['limit']:g}"} if "limit" in details else {})


def _wording(event: Event) -> tuple[Level, str]:
    variant = event.details.get("cause", event.details.get("why", event.details.get("frozen")))
    return _WORDING.get(f"{event.kind}/{variant}") or _WORDING.get(event.kind, ("note", "{no such field}"))


def _spell(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return ", ".join(f"{name} = {setting}" for name, setting in value.items())
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return count(value, "row") if key == "rows" and isinstance(value, int) else value
