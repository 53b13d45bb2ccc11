"""What each kind of board offers. A profile is a TOML file, which may start from another with `like`."""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import isapca
from isapca_host.errors import UserError

_PACKAGES = Path(isapca.__file__).parents[1]
# A wheel has no top-level folders, so it carries main.py and the board profiles together, beside the packages.
CHECKOUT = _PACKAGES.name == "device"
PROFILES = _PACKAGES.parent / "boards" if CHECKOUT else _PACKAGES / "isapca_boards"


@dataclass(frozen=True)
class Profile:
    """`heap` is in bytes, `link` in bytes a second, and `speed` relative to an RP2040 at 125 MHz."""

    name: str
    title: str
    runtime: str
    machine: str
    heap: int
    speed: float
    link: int
    pins: dict[str, Any]
    defaults: dict[str, Any] = field(default_factory=dict)
    like: str | None = None
    instruction_ram: int = 0  # bytes outside the heap that take machine code
    wifi: dict[str, Any] | None = None  # with the radio on: the `heap` that it takes, and the `adc` pins that are left

    @property
    def loads_code_early(self) -> bool:
        return self.runtime == "micropython" and "ESP32" in self.title


def names() -> list[str]:
    return sorted(path.stem for path in PROFILES.glob("*.toml"))


def load(name: str) -> Profile:
    if name not in names():
        raise UserError(f"unknown board {name!r}: the boards are {', '.join(names())}")
    table = tomllib.loads((PROFILES / f"{name}.toml").read_text("utf-8"))
    if "like" in table:
        base = vars(load(table["like"]))
        table = {**base, **table, "pins": base["pins"] | table.get("pins", {})}
    table["name"] = name
    return Profile(**table)


def detect(runtime: str, machine: str) -> Profile | None:
    """The profile of a board that describes itself so. One for the very board goes before one for its chip."""
    matches = [
        profile
        for profile in map(load, names())
        if profile.runtime == runtime and re.search(profile.machine, machine, re.IGNORECASE)
    ]
    return max(matches, key=lambda profile: profile.like is not None, default=None)
