"""Config files. People write TOML, and a board keeps the same table as JSON."""

import json
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

import isapca
from isapca.firmware import settings
from isapca_host.errors import UserError
from isapca_host.storage import files
from isapca_sim.config import network
from isapca_sim.config.keys import check_keys
from isapca_sim.encoding import decode, is_garbled

MAX_BYTES = 64_000


def load_config(path: Path | str) -> dict[str, Any]:
    """Reads a TOML file and checks its settings. `fit.check` goes on to its sensors and its board."""
    with open(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UserError(f"{path} is too large for a config: the limit is {MAX_BYTES // 1000} kB")
    try:
        text, encoding = decode(content)
        if "\0" in text or is_garbled(text, encoding):
            raise UnicodeError
        config = tomllib.loads(text)
        check_keys(config)
    except UnicodeError as error:
        raise UserError(f"{path} is damaged, or in an encoding that cannot be told: save it as UTF-8") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from error
    except ValueError as error:
        raise UserError(f"{path}: {error}") from error
    return config


def to_toml(config: dict[str, Any]) -> str:
    """Sensors come out as [[sensor]] tables, so that a person can add more, and I2C addresses in hexadecimal.

    Passwords are left out.
    """
    config = network.public(config)
    parts = [tomli_w.dumps({"version": settings.VERSION} | {key: config[key] for key in config if key != "sensor"})]
    for sensor in config.get("sensor", []):
        text = tomli_w.dumps({"sensor": {"type": sensor["type"]} | sensor}).replace("[sensor]", "[[sensor]]", 1)
        address = sensor.get("address", 0)
        parts.append(text.replace(f"\naddress = {address}\n", f"\naddress = {address:#04x}\n", 1))
    return "\n".join(parts)


def save_config(path: Path | str, config: dict[str, Any], force: bool = False) -> None:
    with files.create(path, force) as file:
        file.write(to_toml(config).encode())


def resolved(config: dict[str, Any]) -> dict[str, Any]:
    """What a board lays over a checked config to get its settings: the defaults, and durations as rows or seconds."""
    settled = settings.resolve(config)
    return {key: value for key, value in settled.items() if key not in config or value != config[key]} | {
        "by": isapca.__version__
    }


def to_board(config: dict[str, Any]) -> bytes:
    try:
        return json.dumps(config, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError) as error:
        raise UserError(f"a board's config holds no dates, nan or inf: {error}") from error
