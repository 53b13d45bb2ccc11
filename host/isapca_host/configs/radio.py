"""What a config with [wifi] asks of a board: a radio, and the memory for it."""

from dataclasses import replace
from typing import Any

from isapca_host.configs.profiles import Profile
from isapca_sim.config import broker

Table = dict[str, Any]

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
