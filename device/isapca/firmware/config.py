"""Finds the config that a node should start with."""

import json
from binascii import crc32

from isapca.firmware.settings import check, resolve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from isapca.firmware.node import Node


def load_config(node: "Node", path: str) -> "dict[str, Any]":
    """The checked config in the JSON file at `path`, as `isapca set` last changed it. No file means the defaults.

    The sensors' tables are left to `explain`: flashing has checked them, and that code leaves 5 kB of names behind.
    """
    try:
        with open(path, "rb") as file:
            text = file.read()
    except OSError:
        text = b"{}"
    try:
        config = json.loads(text)
    except ValueError:
        raise ValueError("%s is not valid JSON: write it with `isapca flash --config FILE`" % path)
    if not isinstance(config, dict):
        raise ValueError("%s must hold a JSON object" % path)
    config = with_changes(node, config, crc32(text))
    check(config)
    return config


def explain(config: "dict[str, Any]") -> None:
    """After a failed start, raises a ValueError if a sensor's table is to blame."""
    from isapca.sensors.checks import check as check_sensors

    check_sensors(resolve(config))


def with_changes(node: "Node", config: "dict[str, Any]", flashed: int) -> "dict[str, Any]":
    """Changes belong to the config that they were made to, whose checksum is `flashed`."""
    node.flashed = flashed
    saved = (storage := node.storage()) and storage.load("settings")
    node.config = saved["config"] if saved and saved.get("flashed") == flashed else config
    return node.config
