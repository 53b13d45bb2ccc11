"""What a board with [wifi] is given: an MQTT client, and its passwords."""

import io
from contextlib import redirect_stdout
from types import SimpleNamespace
from typing import Any

from mpremote.commands import CommandError
from mpremote.mip import do_mip

from isapca_host.errors import UserError
from isapca_host.provision.repl import Repl
from isapca_sim.config import broker, network

Table = dict[str, Any]

CLIENT = "umqtt.simple"
INDEX: str | None = None  # MicroPython's own


def check_files(config: Table) -> None:
    try:
        if "mqtt" in config:
            network.certificates(broker.parse(config["mqtt"]["url"]))
    except ValueError as error:
        raise UserError(str(error)) from error


def record(config: Table) -> Table:
    try:
        return network.record(config)
    except ValueError as error:
        raise UserError(str(error)) from error


def prepare(repl: Repl, config: Table) -> bool:
    """Installs the MQTT client on a board that lacks it, as a Pico W does. Says whether it did."""
    if not _has(repl, "network"):
        raise UserError(
            "the config has [wifi], and this board's MicroPython has no `network`: install the build that has"
        )
    if "mqtt" not in config or _has(repl, CLIENT):
        return False
    state = SimpleNamespace(transport=repl.transport, did_action=int, ensure_raw_repl=int)
    try:
        with redirect_stdout(io.StringIO()):
            do_mip(state, SimpleNamespace(command=["install"], packages=[CLIENT], index=INDEX, target=None, mpy=None))
    except (CommandError, OSError) as error:
        raise UserError(
            f"this board needs {CLIENT}, which cannot be fetched ({error}). "
            f"With the laptop online, run `mpremote mip install {CLIENT}` or flash again"
        ) from error
    return True


def _has(repl: Repl, module: str) -> bool:
    return repl.ask(f"try:\n    import {module}\n    result = True\nexcept ImportError:\n    result = False")
