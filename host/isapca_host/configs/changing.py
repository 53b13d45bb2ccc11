"""Checks and resolves a change of settings on the laptop, so that a board need hold the code for neither."""

from contextlib import suppress
from typing import Any

from isapca.firmware import settings
from isapca.firmware.changes import merge
from isapca_host.configs import fit, profiles
from isapca_host.configs.files import resolved
from isapca_host.errors import UserError
from isapca_sim.config import network
from isapca_sim.config.keys import check_keys

Table = dict[str, Any]
_PLENTY_BYTES = 500_000  # only a board with PSRAM has this much free, and no profile counts PSRAM


def checked_change(changes: Table, info: Table) -> Table:
    """What a `set` or a `push` must hold to make these changes to the board that `info` describes."""
    fixed = {*network.TABLES, *(["name"] if "mqtt" in info["config"] else [])}  # a name is in the board's topics
    if refused := fixed & {key.partition(".")[0] for key in changes}:
        raise UserError(f"{min(refused)} cannot change while this board runs: edit the config and run `isapca flash`")
    config = merge(info["config"], changes)
    try:
        for key, value in changes.items():
            # A key that is being removed leaves no trace in the config, and may be misspelt too.
            table, dot, inner = key.partition(".")
            if value is not None or table not in info["config"]:
                check_keys({table: {inner: value} if dot else value})
        check_keys(config)
        if "names" in info:
            fit.check_model(settings.resolve(config), info["names"])
    except ValueError as error:
        raise UserError(str(error)) from error
    if not _virtual(info):
        _check_hardware(config, info)
    return {"changes": changes, "resolved": resolved(config)}


def config_problem(info: Table) -> str | None:
    """What is wrong with a board's config, which may have been written by hand."""
    try:
        if not _virtual(info):
            fit.check_as_it_is(info["config"])
    except UserError as error:
        return str(error)
    if "no module named 'isapca." in (info["fault"] or ""):
        return f"a part that this config needs is not installed ({info['fault']}): run `isapca flash`"
    return None


def _virtual(info: Table) -> bool:
    return info["runtime"].startswith("cpython") and not info["config"].get("sensor")


def _check_hardware(config: Table, info: Table) -> None:
    # Flashing names the profile that it has checked the pins against.
    profile = profiles.load(config["board"]) if config.get("board") in profiles.names() else None
    load, before = fit.check_as_it_is(config, profile).load, None
    with suppress(UserError):
        before = None if info["fault"] else fit.check_as_it_is(info["config"], profile).load
    if not load:
        return
    # A board that was flashed with --force, or is better than its profile, has shown what it can hold.
    before = before or fit.Load(0, 0, 0)
    if load.memory > max(1, before.memory) and (info["heap_free"] or 0) < _PLENTY_BYTES:
        raise UserError(f"that would need about {load.memory:.0%} of the board's memory, so nothing was changed")
    for part, share, held in ("time", load.time, before.time), ("link", load.link, before.link):
        if share > max(1, held):
            raise UserError(
                f"that would need about {share:.0%} of the board's {part} and cost rows, so nothing was changed. "
                "To try it anyway, edit the config and run `isapca flash --force`"
            )
