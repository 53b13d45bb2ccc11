"""Columns' names: how they match, and the units in them."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import chain, repeat
from unicodedata import normalize

from isapca_sim.datasets.table import Table

UNIT = re.compile(
    r"[\[(].*[\])]|-|%.*|.?°.*|deg.*|\S+/\S+|[kmµuhMc]?(s|m|g|V|A|W|Wh|Pa|bar|Hz|T|N|Nm|l|L)|[CFK]|psi|rpm|pp[mb]|lu?x|units?"
)
_WITH_UNIT = re.compile(r"(.+?)(?: \(([^()]+)\)| ?\[([^\d\[\]][^\[\]]*)\]|\((.?[°%/].*|m?[sVAg])\)|, (\S+))")
# What is no part of a name: a logger's serial number, and the apostrophe that keeps a spreadsheet from running it.
_EXTRAS = re.compile(r" \([^()]*S/N[^()]*\)|^'(?=[-=+@])")


def key(name: str) -> str:
    """Names match whatever their case, and whether spaces or underscores part their words."""
    return re.sub(r"[\s_]+", " ", normalize("NFKC", name)).strip().casefold()


def matching(patterns: Sequence[str], names: list[str], option: str | None = None) -> list[int]:
    """Where the names that fit the patterns are. With an `option` to blame, each pattern must fit some name."""
    found: list[int] = []
    for pattern in patterns:
        wanted = key(pattern).replace("[", "[[]")
        matches = [i for i, name in enumerate(names) if fnmatchcase(key(name), wanted)]
        if option and not matches:
            raise ValueError(f"{option} names {pattern!r}, which is not among: {', '.join(names[:60])}")
        found += [names.index(pattern)] if pattern in names else matches
    return list(dict.fromkeys(found))


def named(names: list[str], pattern: str) -> list[int]:
    return [i for i, name in enumerate(names) if re.fullmatch(pattern, key(name))]


def names_and_units(table: Table) -> tuple[list[str], list[str]]:
    """Splits `Flow (l/s)` in two, unless the brackets are all that tells two columns apart, and numbers any twins."""
    given = [_EXTRAS.sub("", normalize("NFC", table.source.legible(name))) for name in table.headings]
    given = [re.sub(" ?\uff08(.*)\uff09", r" (\1)", name) or f"ch{i}" for i, name in enumerate(given)]
    parts = [_split(name) for name in given]
    counts = Counter(stem for stem, _ in parts)
    # In `Current (A)` beside `Current (B)` the letter is a phase.
    phased = {stem for stem, unit in parts if counts[stem] > 1 and unit and not UNIT.fullmatch(unit)}
    names: dict[str, str] = {}
    for (stem, unit), whole, below in zip(parts, given, chain(table.units, repeat("")), strict=False):
        name = stem if counts[stem] == 1 else whole
        twins = (f"{name} {number}" if number > 1 else name for number in range(1, len(given) + 2))
        names[next(twin for twin in twins if twin not in names)] = unit if unit and stem not in phased else below
    return list(names), list(names.values())


def _split(name: str) -> tuple[str, str]:
    if not (match := _WITH_UNIT.fullmatch(name)) or (match[5] and not UNIT.fullmatch(match[5])):
        return name, ""
    unit = match[match.lastindex or 0]
    # `Energy Wh (A)` has its unit already.
    phase = re.fullmatch(r"[ABC]|L[123]", unit) and re.search(r" [kM]?(V|A|Wh?|VA|var)$|[Vv]olt|[Pp]ower", match[1])
    return (name, "") if phase else (match[1], unit)
