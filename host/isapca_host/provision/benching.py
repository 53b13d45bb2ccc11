"""Times the firmware on a board, on made-up rows."""

from typing import Any

from isapca.wire.encoder import KEY_BLOCKS
from isapca_host.configs.files import resolved
from isapca_host.errors import UserError
from isapca_host.provision import payload
from isapca_host.provision.repl import connect
from isapca_sim.config.sensors import MOST_CHANNELS

_SECONDS = 900


def bench(
    port: str | None = None, channels: int = 52, k: int = 4, kernels: str | None = None, blocks: int = KEY_BLOCKS
) -> dict[str, Any]:
    """Microseconds per row and bytes of heap. The board's own program stops meanwhile, and is started again.

    `scripts.bench.run` describes the result.
    """
    if not 1 <= channels <= MOST_CHANNELS:
        raise UserError(f"channels must be from 1 to {MOST_CHANNELS}, not {channels}")
    if not 1 <= k <= channels:
        raise UserError(f"k must be from 1 to the number of channels, {channels}, not {k}")
    if blocks < 1:
        raise UserError(f"blocks must be at least 1, not {blocks}")
    with connect(port) as repl:
        identity = repl.identify()
        if problem := identity.lacks(kernels):
            raise UserError(problem)
        try:
            repl.run("import isapca.platform")
        except UserError as error:
            raise UserError(f"{error}: install the firmware with `isapca flash`") from error
        return {"board": str(identity), **repl.ask(program(channels, k, kernels, blocks), _SECONDS)}


def settings(k: int, **more: Any) -> dict[str, Any]:
    """Those of a bench: it is watching by the time it is timed, and has the smallest outbox."""
    config = {"k": k, "rate": 100, "buffer": 0, "max_wait": "never", "monitor": {"commission": 512}} | more
    return config | resolved(config)


def program(channels: int, k: int, kernels: str | None = None, blocks: int = KEY_BLOCKS, **config: Any) -> str:
    """What a board runs, to leave the figures in `result`."""
    return f"{payload.script('bench')}\nresult = run({channels}, {settings(k, **config)!r}, {kernels!r}, {blocks})"
