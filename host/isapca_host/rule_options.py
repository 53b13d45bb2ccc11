"""`--half-life` and `--sparsity` as arguments of `ISAPCA`."""

import argparse
from typing import Any

from isapca.firmware import settings
from isapca_host.errors import UserError


def tuning(args: argparse.Namespace, period: float | None) -> dict[str, Any]:
    """Only what the user gave, so that the rest keeps its default. `period` turns a duration into rows."""
    given: dict[str, Any] = {} if args.sparsity is None else {"sparsity": args.sparsity}
    if (text := args.half_life) is None:
        return given
    if text.lower() in ("never", "none"):
        return given | {"half_life": None}
    if text.replace(".", "", 1).isdecimal():
        return given | {"half_life": float(text)}
    settings.seconds(text)
    if not period:
        raise UserError(f"--half-life {text} needs a file with times: give it in rows")
    return given | {"half_life": settings.rows(text, 1 / period)}
