"""Times the firmware on a board, on made-up rows."""

from typing import Any

from isapca.sensors.checks import MOST_CHANNELS
from isapca_host.errors import UserError
from isapca_host.provision.repl import connect

_SECONDS = 900


def bench(
    port: str | None = None, channels: int = 52, k: int = 4, kernels: str | None = None, blocks: int = 32
) -> dict[str, Any]:
    """Microseconds per row and bytes of heap. The board's own program stops meanwhile, and is started again.

    `isapca.firmware.bench.run` describes the result.
    """
    if not 1 <= channels <= MOST_CHANNELS:
        raise UserError(f"channels must be from 1 to {MOST_CHANNELS}, not {channels}")
    if not 1 <= k <= channels:
        raise UserError(f"k must be from 1 to the number of channels, {channels}, not {k}")
    if blocks < 1:
        raise UserError(f"blocks must be at least 1, not {blocks}")
    with connect(port) as repl:
        try:
            repl.run("import isapca")
        except UserError as error:
            raise UserError(f"{error}: install the firmware with `isapca flash`") from error
        result = repl.ask(
            f"from isapca.firmware.bench import run\nresult = run({channels}, {k}, {kernels!r}, {blocks})", _SECONDS
        )
        return {"board": str(repl.identify()), **result}
