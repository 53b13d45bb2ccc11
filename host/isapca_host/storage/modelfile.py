"""A model and its channels' names in one JSON file: enough to use it on the laptop or to push it to a board."""

import json
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from isapca_host.errors import UserError
from isapca_host.storage import files

if TYPE_CHECKING:
    from isapca import ISAPCA

FORMAT = "isapca model"
VERSION = 1
MAX_BYTES = 256 << 20


@dataclass
class NamedModel:
    pca: "ISAPCA"
    names: list[str]
    units: list[str]


def save_model(
    path: Path | str, pca: "ISAPCA", names: Sequence[str], units: Sequence[str] | None = None, force: bool = False
) -> None:
    state = {key: value.tolist() if hasattr(value, "tolist") else value for key, value in pca.state().items()}
    content = {"format": FORMAT, "version": VERSION, "names": list(names), "units": list(units or [""] * len(names))}
    text = json.dumps({**content, "state": state}, ensure_ascii=False)
    with files.create(path, force) as file:
        file.write(text.encode() + b"\n")


def load_model(path: Path | str) -> NamedModel:
    from isapca import ISAPCA

    unknown = f"{path} is not a model file: those come from `isapca loadings --out NAME.json`"
    # A serial port given by mistake would be read for ever.
    if Path(path).is_char_device():
        raise UserError(unknown)
    with open(path, "rb") as file:
        try:
            content = json.loads(file.read(MAX_BYTES))
        except (ValueError, RecursionError) as error:
            raise UserError(f"{unknown} ({error})") from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise UserError(unknown)
    if content.get("version") != VERSION:
        raise UserError(
            f"{path} is a version {content.get('version')!r} model, and this reads version {VERSION}: upgrade isapca"
        )
    try:
        state = {
            key: array("f", value) if isinstance(value, list) else value for key, value in content["state"].items()
        }
        if huge := [key for key, value in state.items() if isinstance(value, int) and abs(value) >> 63]:
            raise ValueError(f"its {huge[0]} is impossibly large")
        model = NamedModel(ISAPCA.from_state(state), [*map(str, content["names"])], [*map(str, content["units"])])
        if not len(model.names) == len(model.units) == len(model.pca.mean_):
            raise ValueError("names, units and model differ in their number of channels")
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise UserError(f"{path} is damaged: {cause}") from error
    return model
