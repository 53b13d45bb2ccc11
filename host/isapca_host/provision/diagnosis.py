"""Finds out what is on a board and on its buses, and what is wrong."""

from dataclasses import dataclass, field
from typing import Any, cast

import isapca
from isapca.platform.seams import Wiring
from isapca_host.configs import profiles, wiring
from isapca_host.configs.changing import config_problem
from isapca_host.errors import UserError
from isapca_host.provision import survey
from isapca_host.provision.remote import RemoteBoard
from isapca_host.provision.repl import Identity, NoRepl, Repl, connect
from isapca_host.stream import ports, sharing
from isapca_host.stream.board import Board
from isapca_sim.config import sensors

_PATIENCE = 4
# Just after the oldest rows were dropped; and rows take more bytes while no host acknowledges them.
_RING_FILL, _BUFFER_FILL = 0.7, 0.6
_KERNELS = "from isapca import kernels\nresult = kernels.current().NAME, kernels.reason"
_CURRENT = "import isapca.platform.one_wire"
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


def doctor(
    port: str | None = None,
    scan: bool = False,
    sda: int | None = None,
    scl: int | None = None,
    *,
    pin: int | None = None,
    tx: int | None = None,
    rx: int | None = None,
) -> Diagnosis:
    """Scanning the bus restarts the firmware, so a board at work on a config's sensors is scanned only if asked.

    Looking for a sensor drives its pins, so DS18B20s are sought only on `pin`, and a PMS5003 on `tx` and `rx`, or else
    where the board's config has them.
    """
    if (tx is None) != (rx is None):
        raise UserError("--tx and --rx go together")
    asked = [{"type": "ds18b20", "pin": pin}] * (pin is not None)
    asked += [{"type": "pms5003", "tx": tx, "rx": rx}] * (rx is not None)
    held = sharing.held(port)
    found = Diagnosis(held[0] if len(held) == 1 else ports.find_port(port))
    remote = ports.is_broker(found.port)
    with sharing.connect(found.port) if held else Board(found.port, _PATIENCE) as board:
        try:
            found.firmware = board.info()
            if "revision" in found.firmware and found.firmware.get("monitor"):
                found.smallest_changes = board.smallest_changes()
        except UserError as error:
            found.problems += [str(error)] * remote  # on a cable, the REPL says more
    info = found.firmware
    if info:
        found.kernels, found.kernels_reason = info.get("kernels"), info.get("kernels_reason")
        found.problems += _problems(info)
        found.alone_seconds = alone_seconds(info)
    pins = {role: pin for role, pin in (("sda", sda), ("scl", scl)) if pin is not None}
    at_work = info and (
        held
        or info["runtime"].startswith("cpython")
        or ((info["config"].get("sensor") or info.get("network")) and not info["fault"])
    )
    if scan or pins or asked or not (at_work or remote):
        try:
            with connect(found.port) as repl:
                config = info["config"] if info else {}
                _examine(repl, found, pins or config.get("i2c", {}), _elsewhere(asked, config))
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
    if network := info.get("network"):
        problems += [network[key] for key in ("fault", "time_fault") if network[key]]
    if info["version"] != isapca.__version__:
        problems.append(f"the board has ISAPCA {info['version']}, and this is {isapca.__version__}: run `isapca flash`")
    elif "revision" not in info:
        problems.append(_OUTDATED)
    if info.get("missed", 0) > 10 + info.get("slot", 0) / 100:
        problems.append(f"{info['missed']} of {info['slot']} rows were missed: lower the rate")
    problems += [f"the sensor {name} does not answer" for name in info.get("lost_sensors", ())]
    return problems


def _examine(repl: Repl, found: Diagnosis, i2c: dict[str, Any], others: list[dict[str, Any]]) -> None:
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
    if profile or i2c or others:
        _survey(cast(Wiring, RemoteBoard(repl)), found, {"i2c": i2c, "sensor": others}, profile)


def _elsewhere(asked: list[dict[str, Any]], config: dict[str, Any]) -> list[dict[str, Any]]:
    """Where to look besides the I2C bus: where the user asks, and for other types where the board's config says."""
    kinds = {"ds18b20", "pms5003"} - {table["type"] for table in asked}
    tables = config.get("sensor")
    known = [t for t in tables if isinstance(t, dict) and t.get("type") in kinds] if isinstance(tables, list) else []
    return asked + [{key: table[key] for key in ("type", "pin", "tx", "rx") if key in table} for table in known]


def _survey(hardware: Wiring, found: Diagnosis, config: dict[str, Any], profile: profiles.Profile | None) -> None:
    try:
        config = wiring.complete(config, profile) if profile else config
        taken: set[int] = set()
        for table in config["sensor"]:
            plan = sensors.check({"sensor": [table]})
            wiring.check_pins({}, plan, profile)
            taken |= set(plan.pins)
    except ValueError as error:
        raise UserError(str(error)) from error
    i2c = config["i2c"]
    if i2c and not taken & {i2c.get("sda"), i2c.get("scl")}:
        found.i2c = i2c
        try:
            found.chips = survey.on_i2c(hardware, i2c)
        except OSError as error:
            found.problems.append(f"the I2C bus cannot be scanned: {error}")
    for table in config["sensor"]:
        found.chips.append(
            survey.on_wire(hardware, table["pin"]) if "pin" in table else survey.on_uart(hardware, table)
        )
    found.problems += [f"at {chip['place']}: {chip['problem']}" for chip in found.chips if "problem" in chip]
    if tables := [chip["sensor"] for chip in found.chips if chip["sensor"]]:
        found.config = config | {"sensor": tables}
