"""Installs the firmware and a config on a board, and sees it start."""

import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from isapca import packing as codec
from isapca.firmware import settings
from isapca_host.configs import fit, profiles
from isapca_host.configs.files import load_config, resolved, to_board
from isapca_host.errors import UserError
from isapca_host.provision import disks, drivers, install, payload, radio
from isapca_host.provision.repl import Identity, Repl, connect
from isapca_host.stream.board import Board
from isapca_sim.config import network

# A board that must compile the firmware itself takes some seconds to start.
_START_SECONDS = 30
_STOPPED = (b"\n>>> ", b"Press any key")


@dataclass
class Flashed:
    """`kept` maps each file of the user's that was in the way to its new name. `firmware` is `Board.info()`.

    After `flash_library` there is no `fit` and no `firmware`.
    """

    port: str
    board: Identity
    fit: fit.Fit | None
    compiled: bool
    written: list[str]
    kept: dict[str, str]
    firmware: dict[str, Any] = field(default_factory=dict)


def flash(
    port: str | None = None,
    board: str | None = None,
    config: Path | str | dict[str, Any] | None = None,
    *,
    rule: str | None = None,
    drive: Path | None = None,
    source: bool = False,
    force: bool = False,
    say: Callable[[str], None] = lambda message: None,
) -> Flashed:
    """Without `config`, the board keeps the one that it has. Nothing on it is changed unless the config fits.

    `board` names a profile in place of the one detected, `drive` is CircuitPython's, `source` skips precompiling, and
    `force` goes ahead although the board seems too small or too slow.
    """
    table = load_config(config) if isinstance(config, str | Path) else config
    if table is not None:
        check_config(table, board, force=True)
        _network_file(table)
    with connect(port) as repl:
        identity, disk = _meet(repl, drive, say)
        wanted = dict(install.stored_config(disk) if table is None else table)
        wanted.setdefault("version", settings.VERSION)
        wanted |= {"rule": rule} if rule else {}
        profile = _profile(identity, board, wanted.get("board"))
        if not profile:
            say("This board has no profile, so its pins, memory and speed are not checked.")
        checked = _within_limits(fit.check(wanted, profile, identity.heap), force)
        say(str(checked))
        if problem := identity.lacks(checked.config.get("kernels")):
            raise UserError(f"in the config, {problem}")

        if not force:
            drivers.check_runtime(checked.config, _folder(config), identity.runtime)
        own = drivers.files(checked.config, folder) if (folder := _folder(config)) else {}
        own["code.py" if identity.circuitpython else "main.py"] = payload.MAIN.read_bytes()
        compiled, library = _library(identity, source, checked.config)
        library |= settings_files(checked.config)
        own[install.CONFIG] = library.pop(install.CONFIG)
        if "wifi" in wanted:
            as_it_was = (
                table is None and wanted == network.public(wanted) and install.NETWORK in disk.listing(install.STATE)
            )
            library |= {install.NETWORK: disk.read(install.NETWORK)} if as_it_was else _network_file(wanted)
            if radio.prepare(repl, wanted):
                say(f"Installed {radio.CLIENT} from MicroPython's package index.")
        written, kept = _install(identity, disk, library, own, say, drop_overrides=table is not None)
        checked = _with_drivers(repl, checked, say)
        _start(repl)
    with Board(repl.port, patience=4 * _START_SECONDS) as running:
        firmware = running.info()
    if firmware["fault"]:
        raise UserError(f"the firmware is installed, but it cannot run: {firmware['fault']}")
    for name in firmware.get("lost_sensors", ()):
        say(f"The sensor {name} does not answer. Check its wiring; `isapca doctor --scan` lists what is on the bus.")
    return Flashed(repl.port, identity, checked, compiled, written, kept, firmware)


def flash_library(
    port: str | None = None,
    *,
    drive: Path | None = None,
    source: bool = False,
    say: Callable[[str], None] = lambda message: None,
) -> Flashed:
    """Installs only the `isapca` package, for a program of the user's own. The board's program stays as it is."""
    with connect(port) as repl:
        identity, disk = _meet(repl, drive, say)
        compiled, library = _library(identity, source)
        return Flashed(repl.port, identity, None, compiled, *_install(identity, disk, library, {}, say))


def settings_files(config: dict[str, Any]) -> dict[str, bytes]:
    """A checked config, and what it resolves to, by their paths on a board."""
    text = to_board(config)
    record = {"flashed": zlib.crc32(text), "resolved": resolved(config)}
    return {install.CONFIG: text, install.RESOLVED: b"".join(codec.pack(record))}


def _network_file(config: dict[str, Any]) -> dict[str, bytes]:
    return {install.NETWORK: to_board(radio.record(config))} if "wifi" in config else {}


def _meet(repl: Repl, drive: Path | None, say: Callable[[str], None]) -> tuple[Identity, disks.Disk]:
    identity = repl.identify()
    say(f"{repl.port}: {identity}")
    return identity, disks.find_drive(identity.uid, drive) if identity.circuitpython else disks.ReplDisk(repl)


def _library(identity: Identity, source: bool, config: dict[str, Any] | None = None) -> tuple[bool, dict[str, bytes]]:
    """Whether the package goes precompiled, and the files of it that this board and config need."""
    modules = payload.runnable(identity.circuitpython, bool(identity.ulab))
    modules = modules if config is None else payload.needed(config, modules)
    if identity.circuitpython and not source:
        compiled = payload.circuitpython_loads_precompiled(identity.version, identity.mpy)
        return compiled, payload.circuitpython_library(modules, compiled)
    compiled = not (source or identity.circuitpython) and payload.loads_precompiled(identity.mpy)
    return compiled, payload.library(compiled, identity.arch, modules)


def _install(
    identity: Identity,
    disk: disks.Disk,
    library: dict[str, bytes],
    own: dict[str, bytes],
    say: Callable[[str], None],
    drop_overrides: bool = False,
) -> tuple[list[str], dict[str, str]]:
    """Returns the files written, and those set aside."""
    if identity.circuitpython:
        theirs = disk.read("settings.toml") if "settings.toml" in disk.top_level() else b""
        own = own | {"settings.toml": payload.with_deep_stack(theirs)}
    written, kept = install.install(disk, library, own, drop_overrides)
    for name, copy in kept.items():
        say(f"The board's {name} is kept as {copy}.")
    return written, kept


def check_config(config: Path | str | dict[str, Any], board: str | None = None, force: bool = False) -> fit.Fit:
    """Checks a config with no board attached, for the profile `board` or the one that the config names."""
    table = load_config(config) if isinstance(config, str | Path) else config
    name = board or table.get("board")
    profile = profiles.load(name) if name else None
    checked = _within_limits(fit.check(table, profile), force)
    if profile and not force:
        drivers.check_runtime(table, _folder(config), profile.runtime)
    radio.check_files(table)
    return checked


def _folder(config: Path | str | dict[str, Any] | None) -> Path | None:
    """Where a config's drivers may lie."""
    return Path(config).parent if isinstance(config, str | Path) else None


def _within_limits(checked: fit.Fit, force: bool) -> fit.Fit:
    if (overloads := "; ".join(checked.overloads())) and not force:
        raise UserError(f"the config asks too much: {overloads}. --force tries it all the same")
    return checked


def _profile(identity: Identity, forced: str | None, configured: str | None) -> profiles.Profile | None:
    found = profiles.detect(identity.runtime, identity.machine)
    if forced:
        return profiles.load(forced)
    if configured and found and configured not in (found.name, found.like):
        raise UserError(
            f"the config is for {configured!r}, and this board is {found.name!r}: "
            f"pass --board {found.name} to use the same pin numbers on it"
        )
    return found or (profiles.load(configured) if configured else None)


def _with_drivers(repl: Repl, checked: fit.Fit, say: Callable[[str], None]) -> fit.Fit:
    """Only the board can tell how long a third party's driver takes."""
    drivers.load(repl, checked.config)
    share = 0.0
    for table, seconds in drivers.timings(repl, checked.config):
        reads = min(table.get("rate", checked.rate), checked.rate, 1 / (seconds + table.get("wait", 0) or 1e-3))
        share += seconds * reads
        if seconds * checked.rate > 1:
            say(
                f"The driver {table['driver']} holds up every sensor for {1000 * seconds:.0f} ms at each reading. "
                f"That is {seconds * reads:.0%} of the time, and costs rows. Have it begin with `start`, and `wait` "
                "before it reads: see docs/sensors.md."
            )
    if not (checked.load and share >= 0.01):
        return checked
    checked = replace(checked, load=replace(checked.load, time=checked.load.time + share))
    say(f"With its drivers, as timed on the board: {checked.load}.")
    return checked


def _start(repl: Repl) -> None:
    """Restarts the board and listens for a crash, until a frame comes: unlike text, it starts and ends with a zero."""
    repl.restart()
    heard, deadline = b"", time.monotonic() + _START_SECONDS
    while heard.count(0) < 2 and time.monotonic() < deadline:
        heard += repl.transport.serial.read(1)
        said = heard.partition(b"soft reboot")[2]
        if said.endswith(_STOPPED):
            ending = said.decode(errors="replace").strip()[-1500:]
            raise UserError(f"the firmware is installed, but no frames arrive. The board said:\n{ending}")
