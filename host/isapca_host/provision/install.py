"""Brings a board's files up to date, and keeps a copy of any of the user's that are in the way."""

import itertools
import json
import math
from collections.abc import Mapping
from typing import Any

from isapca.firmware.network import RECORD
from isapca_host import console
from isapca_host.errors import UserError
from isapca_host.provision.disks import Disk, fingerprint

CONFIG = "isapca.json"
LIBRARY = "lib/isapca"
STATE = "isapca-state"
RESOLVED = f"{STATE}/resolved"
NETWORK = f"{STATE}/{RECORD}"
_BLOCK = 4096


def stored_config(disk: Disk) -> dict[str, Any]:
    try:
        return dict(json.loads(disk.read(CONFIG))) if CONFIG in disk.top_level() else {}
    except (TypeError, ValueError) as error:
        raise UserError(f"the board's {CONFIG} is damaged ({error}): flash with --config") from error


def install(
    disk: Disk, library: Mapping[str, bytes], own: Mapping[str, bytes], drop_overrides: bool
) -> tuple[list[str], dict[str, str]]:
    """Writes what differs. `own` are the files outside the package, where a user's may already be.

    Returns the files written, and the new name of each that was set aside.
    """
    present, top_level, state = disk.listing(LIBRARY), disk.top_level(), disk.listing(STATE)
    changed = {
        path: content for path, content in library.items() if (present | state).get(path) != fingerprint(content)
    }
    folders = {path.partition("/")[0] for path in own if "/" in path}
    theirs = [*top_level, *(path for folder in sorted(folders) for path in disk.listing(folder))]
    changed |= {path: content for path, content in own.items() if path not in theirs or disk.read(path) != content}
    # A stale .py would be imported in place of its .mpy.
    stale = [path for path in present if path not in library]
    if RESOLVED in library and NETWORK not in library and NETWORK in state:
        stale.append(NETWORK)  # with its passwords
    freed = sum(_on_flash(size) for path, (size, _) in present.items() if path in changed or path in stale)
    sizes = [_on_flash(len(content)) for content in changed.values()]
    # Each file is written beside the one that it replaces.
    if (needed := sum(sizes) + max(sizes, default=0) - freed) > (free := disk.free()):
        raise UserError(f"the board has {free // 1000} kB free, and this needs {needed // 1000} kB: delete some files")

    # A copy of the package at the root would be imported in place of the one in lib.
    in_the_way = [name for name in theirs if name in changed or name == "isapca"]
    if "code.py" in own:  # CircuitPython would start code.txt first
        in_the_way += [name for name in top_level if name == "code.txt"]
    if drop_overrides or CONFIG in changed:
        in_the_way += [path for path in state if path.startswith(f"{STATE}/settings.")]
    kept: dict[str, str] = {}
    for path in stale:
        disk.remove(path)
    with console.Progress(sum(map(len, changed.values())), "copying") as bar:
        for path in [*changed, *(path for path in in_the_way if path not in changed)]:
            if path in in_the_way:
                kept[path] = _set_aside(disk, path, [*top_level, *kept.values()])
            if path in changed:
                disk.write(path, changed[path])
                bar.advance(len(changed[path]))
    return list(changed), kept


def _set_aside(disk: Disk, path: str, taken: list[str]) -> str:
    name = path.rpartition("/")[2]
    names = (f"{name}.bak{number}" for number in itertools.chain([""], itertools.count(2)))
    copy = next(name for name in names if name not in taken)
    disk.rename(path, copy)
    return copy


def _on_flash(size: int) -> int:
    return math.ceil(size / _BLOCK) * _BLOCK
