"""Finds out what is on a board and on its I2C bus, and what is wrong."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import isapca
from isapca_host.errors import UserError
from isapca_host.provision import payload, profiles, wiring
from isapca_host.provision.changing import config_problem
from isapca_host.provision.repl import Identity, NoRepl, Repl, connect
from isapca_host.stream import ports, sharing
from isapca_host.stream.board import Board

_PATIENCE = 4
# Just after the oldest rows were dropped; and rows take more bytes while no host acknowledges them.
_RING_FILL, _BUFFER_FILL = 0.7, 0.6
_KERNELS = "from isapca import kernels\nresult = kernels.current().NAME, kernels.reason"
_CURRENT = "import isapca.platform"
_OUTDATED = "the board has an older ISAPCA than this one: run `isapca flash`"


@dataclass
class Diagnosis:
    """`firmware` is `Board.info()` if it runs. `board`, `i2c` and `chips` are there only if the board was stopped.

    `config` describes the chips that were found. `smallest_changes` is `Board.smallest_changes()`.
    """

    port: str
    firmware: dict[str, Any] | None = None
    board: Identity | None = None
    profile: str | None = None
    kernels: str | None = None
    kernels_reason: str | None = None
    i2c: dict[str, Any] | None = None
    chips: list[dict[str, Any]] = field(default_factory=list)
    config: dict[str, Any] | None = None
    smallest_changes: dict[str, float | None] = field(default_factory=dict)
    alone_seconds: float | None = None
    problems: list[str] = field(default_factory=list)


def doctor(port: str | None = None, scan: bool = False, sda: int | None = None, scl: int | None = None) -> Diagnosis:
    """Scanning the bus restarts the firmware, so a board at work on a config's sensors is scanned only if asked."""
    held = sharing.held(port)
    found = Diagnosis(held[0] if len(held) == 1 else ports.find_port(port))
    with sharing.connect(found.port) if held else Board(found.port, _PATIENCE) as board, suppress(UserError):
        found.firmware = board.info()
        if "revision" in found.firmware and found.firmware.get("monitor"):
            found.smallest_changes = board.smallest_changes()
    info = found.firmware
    if info:
        found.kernels, found.kernels_reason = info.get("kernels"), info.get("kernels_reason")
        found.problems += _problems(info)
        found.alone_seconds = alone_seconds(info)
    pins = {role: pin for role, pin in (("sda", sda), ("scl", scl)) if pin is not None}
    at_work = info and (
        held or info["runtime"].startswith("cpython") or (info["config"].get("sensor") and not info["fault"])
    )
    if scan or pins or not at_work:
        try:
            with connect(found.port) as repl:
                _examine(repl, found, pins or (info["config"].get("i2c", {}) if info else {}))
        except NoRepl as error:
            found.problems.append(str(error))
    return found


def alone_seconds(info: dict[str, Any]) -> float | None:
    """How long the board's memory and flash hold its rows, at the bytes that they have taken since it started."""
    if not (info.get("made") and info.get("slot")):
        return None
    held = info["flash_size"] * _RING_FILL or info["buffer_size"] * _BUFFER_FILL
    return held / info["made"] * info["slot"] * info["period"]


def _problems(info: dict[str, Any]) -> list[str]:
    problems = []
    misconfigured = config_problem(info)
    if info["fault"]:
        problems.append(f"the firmware cannot run: {misconfigured or info['fault']}")
    elif misconfigured:
        problems.append(misconfigured)
    if info["storage_fault"]:
        problems.append(f"what the board learns would not survive a power cut: {info['storage_fault']}")
    if info["version"] != isapca.__version__:
        problems.append(f"the board has ISAPCA {info['version']}, and this is {isapca.__version__}: run `isapca flash`")
    elif "revision" not in info:
        problems.append(_OUTDATED)
    if info.get("missed", 0) > 10 + info.get("slot", 0) / 100:
        problems.append(f"{info['missed']} of {info['slot']} rows were missed: lower the rate")
    problems += [f"the sensor {name} does not answer" for name in info.get("lost_sensors", ())]
    return problems


def _examine(repl: Repl, found: Diagnosis, i2c: dict[str, Any]) -> None:
    found.board = repl.identify()
    profile = profiles.detect(found.board.runtime, found.board.machine)
    found.profile = profile.name if profile else None
    try:
        found.kernels, found.kernels_reason = repl.ask(_KERNELS)
    except UserError as error:
        found.problems.append(f"ISAPCA is not installed, or does not load ({error}): run `isapca flash`")
        return
    if not found.firmware:
        found.problems.append("ISAPCA is installed but was not running: `isapca flash` makes it start with the board")
    try:
        repl.run(_CURRENT)
    except UserError:
        found.problems += [] if found.firmware else [_OUTDATED]
        return
    if not (profile or i2c):
        return
    config = wiring.complete({"i2c": i2c}, profile) if profile else {"i2c": i2c}
    found.i2c = config["i2c"]
    try:
        found.chips = _survey(repl, found.board, found.i2c)
    except UserError as error:
        found.problems.append(f"the I2C bus cannot be scanned: {error}")
    found.problems += [
        f"the chip at {chip['address']:#04x}: {chip['problem']}" for chip in found.chips if "problem" in chip
    ]
    if sensors := [chip["sensor"] for chip in found.chips if chip["sensor"]]:
        found.config = config | {"sensor": sensors}


def _survey(repl: Repl, board: Identity, i2c: dict[str, Any]) -> list[dict[str, Any]]:
    """A board whose config has no I2C chip is not given their drivers, so it borrows them."""
    runnable = payload.runnable(board.circuitpython, bool(board.ulab))
    for module in payload.sensor_modules([{"type": "mpu6050"}]):
        if module in runnable:
            repl.lend(module, payload.lean_modules()[module])
    repl.run(payload.script("scan"))
    return repl.ask(f"from isapca.platform import open_board\nresult = survey(open_board(), {i2c!r})")
