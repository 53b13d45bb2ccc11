"""The tables [wifi] and [mqtt]: their checks, the part of them that anyone may see, and what a radio needs of them.

No message here quotes a value, since a password may be in any of them.
"""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from isapca.firmware.network import RECORD_VERSION
from isapca_sim.config import broker
from isapca_sim.encoding import decode

Table = dict[str, Any]

TABLES = "wifi", "mqtt"
WIFI_PASSWORD_VARIABLE = "ISAPCA_WIFI_PASSWORD"
TIME_SERVER, _NTP_PORT = "pool.ntp.org", 123
_MOST_AUTHORITIES = 3  # each takes about 2 kB of a board
_PEM = re.compile(r"-----BEGIN ([A-Z ]+)-----([A-Za-z0-9+/=\s]+)-----END")
_KEYS: dict[str, dict[str, tuple[type, str]]] = {
    "wifi": {
        "ssid": (str, "the network's name, as text of 1 to 32 bytes"),
        "password": (str, 'text of 8 to 64 characters, or "" for an open network'),
        "ntp": (str, "a time server, as HOST or HOST:PORT"),
    },
    "mqtt": {"url": (str, "the broker's address, as text"), "commands": (bool, "true or false")},
}


def check(config: Table) -> None:
    """Raises a ValueError that names the first wrong key."""
    for name in (name for name in TABLES if name in config):
        table, keys = config[name], _KEYS[name]
        if not isinstance(table, dict):
            raise ValueError(f"{name} must be a table, with the keys {', '.join(keys)}")
        if unknown := table.keys() - keys.keys():
            raise ValueError(f"unknown setting '{name}.{min(unknown)}': the settings are {', '.join(keys)}")
        for place, (key, (kind, words)) in enumerate(keys.items()):
            if (key in table or not place) and not (isinstance(table.get(key), kind) and _holds(key, table[key])):
                raise ValueError(f"{name}.{key} must be {words}")
    if "mqtt" in config:
        options = broker.parse(config["mqtt"]["url"]).options
        if (options["channels"], options["values"], options["state"]) != ("no", "yes", "yes"):
            raise ValueError("the MQTT options channels, values and state are for `isapca stream --mqtt`, not a board")


def _holds(key: str, value: Any) -> bool:
    if key == "ntp":
        return bool(re.fullmatch(r"[A-Za-z0-9.-]+(:\d{1,5})?", value)) and int(value.partition(":")[2] or 1) < 1 << 16
    if key == "password":
        return not value or 8 <= len(value.encode()) <= 64
    return key != "ssid" or 0 < len(value.encode()) <= 32


def public(config: Table) -> Table:
    """A checked config without its passwords. Only this is ever in a board's memory as its config, or printed."""
    config = dict(config)
    if "wifi" in config:
        config["wifi"] = {key: value for key, value in config["wifi"].items() if key != "password"}
    if "mqtt" in config:
        config["mqtt"] = config["mqtt"] | {"url": broker.without_password(config["mqtt"]["url"])}
    return config


def topics(config: Table) -> Table:
    """What the firmware needs of [mqtt], whatever its radio. A board without a name goes by its chip's id."""
    address, name = broker.parse(config["mqtt"]["url"]), config.get("name")
    return {
        "prefix": address.prefix,
        "name": name,
        "level": name and broker.topic_level(name),
        "discovery": address.discovery,
        "every_ms": round(1000 * address.every),
        "commands": config["mqtt"].get("commands", False),
    }


def record(config: Table) -> Table:
    """All that a board's radio needs, with the passwords and certificates."""
    wifi = {"password": os.environ.get(WIFI_PASSWORD_VARIABLE)} | config["wifi"]
    if wifi["password"] is None or not _holds("password", wifi["password"]):
        raise ValueError(
            f"the Wi-Fi needs its password, of 8 to 64 characters, in {WIFI_PASSWORD_VARIABLE} or as wifi.password. "
            'For an open network write password = ""'
        )
    server = urlsplit("//" + wifi.get("ntp", TIME_SERVER))
    found = {"version": RECORD_VERSION, "wifi": wifi | {"ntp": [server.hostname, server.port or _NTP_PORT]}}
    if "mqtt" in config:
        address = broker.parse(config["mqtt"]["url"])
        if address.user and address.password is None:
            raise ValueError(f"the broker's user needs a password, in {broker.PASSWORD_VARIABLE} or in mqtt.url")
        login = {"host": address.host, "port": address.port, "user": address.user, "password": address.password or ""}
        found["mqtt"] = topics(config) | login | certificates(address)
    return found


def certificates(address: broker.Address) -> Table:
    """As DER in base64, since a Pico reads no PEM."""
    if not address.tls():  # which also checks the files
        return {}
    options = address.options
    found: Table = {"ca": _bodies(options["ca"], "CERTIFICATE")}
    if len(found["ca"]) > _MOST_AUTHORITIES:
        raise ValueError(
            f"{options['ca']} holds {len(found['ca'])} certificates: give a board only its broker's authority"
        )
    if "cert" in options:
        found["cert"] = _bodies(options["cert"], "CERTIFICATE")[0]
        found["key"] = _bodies(options.get("key", options["cert"]), "PRIVATE KEY")[0]
    return found


def _bodies(file: str, kind: str) -> list[str]:
    text = decode(Path(file).expanduser().read_bytes())[0]
    found = ["".join(body.split()) for label, body in _PEM.findall(text) if label.endswith(kind) and label[:3] != "ENC"]
    if not found:
        raise ValueError(f"{file} holds no {kind.lower()} that a board can read: it takes PEM with no passphrase")
    return found
