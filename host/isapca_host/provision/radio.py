"""What a config with [wifi] asks of a board: a radio, the memory for it, an MQTT client, and its passwords."""

import io
from contextlib import redirect_stdout
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from mpremote.commands import CommandError
from mpremote.mip import do_mip

from isapca_host.errors import UserError
from isapca_host.provision.profiles import Profile
from isapca_host.provision.repl import Repl
from isapca_sim.config import broker, network

Table = dict[str, Any]

CLIENT = "umqtt.simple"
INDEX: str | None = None  # MicroPython's own
_CODE = 17_000  # with the client; measured on the emulated RP2040 with a stand-in for its sockets
_STATE_A_CHANNEL = 100
_TLS = 42_000  # mbedTLS's buffers, the handshake and an authority


def narrowed(config: Table, profile: Profile | None) -> Profile | None:
    """The profile of that board with its radio on, if the config has one. Raises ValueError if it cannot."""
    if "mqtt" in config:
        address = broker.parse(config["mqtt"]["url"])
        if "wifi" not in config:
            raise ValueError("[mqtt] needs [wifi], with the network's ssid")
        if address.scheme == "mqtts" and "ca" not in address.options:
            raise ValueError("a board trusts no authority of its own: add ?ca=FILE to mqtt.url")
        if ":" in address.host:
            raise ValueError("a board reaches its broker by IPv4 only")
    if not (profile and "wifi" in config):
        return profile
    if profile.wifi is None or profile.runtime != "micropython":
        raise ValueError(f"[wifi] needs MicroPython on a Pico W, a Pico 2 W or an ESP32, and this is {profile.name!r}")
    pins = profile.pins | {"adc": profile.wifi.get("adc", profile.pins["adc"])}
    return replace(profile, title=f"{profile.title} with Wi-Fi on", pins=pins)


def heap(config: Table, channels: int, profile: Profile) -> tuple[int, int]:
    """The bytes that the network takes of a board's heap, and how many of those are for TLS."""
    if "wifi" not in config or profile.wifi is None:
        return 0, 0
    tls = _TLS * config.get("mqtt", {}).get("url", "").lower().startswith("mqtts:")
    return _CODE + _STATE_A_CHANNEL * channels + profile.wifi.get("heap", 0) + tls, tls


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
