"""Third parties' drivers: the files to install, whether the runtime can run them, and how long they hold the board."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from isapca_host.errors import UserError
from isapca_host.provision import lean
from isapca_host.provision.repl import Repl

Table = dict[str, Any]

_TITLES = {"micropython": "MicroPython", "circuitpython": "CircuitPython"}
# The modules that give a driver away, by the only runtime that has them.
_OWN_MODULES = {
    "micropython": {"machine", "utime", "onewire"},
    "circuitpython": {"adafruit_bus_device", "analogio", "board", "busio", "digitalio", "microcontroller", "onewireio"},
}
_SUFFIXES = ".py", ".mpy"
_TIMING = """
from isapca.platform import open_board
from isapca.platform.clock import since
from isapca.sensors.driver import Plugin
def timed(call, clock):
    began = clock.ms()
    call()
    return since(clock.ms(), began)
def held(table, config, board):
    try:
        plugin, clock = Plugin(table, config, board), board.clock
        if "start" not in table:
            return min(timed(plugin.readings, clock) for _ in range(2))
        starting = timed(plugin.begin, clock)
        clock.sleep(int(1000 * table["wait"]) + 1)
        return starting + timed(plugin.readings, clock)
    except Exception:
        return 0
board = open_board()
"""


def _tables(config: Table) -> list[Table]:
    return [table for table in config.get("sensor") or () if table["type"] == "driver"]


def _module(table: Table) -> str:
    return table["driver"].rpartition(".")[0]


def _beside(name: str, folder: Path) -> dict[str, Path]:
    """A top-level module's or package's files, by their paths on a board. They may be in a `lib` folder too."""
    for place in (folder, folder / "lib") if name.isidentifier() and name not in ("isapca", "lib") else ():
        single = [path for suffix in _SUFFIXES if (path := place / (name + suffix)).is_file()]
        if paths := single[:1] or [path for path in (place / name).rglob("[!.]*") if path.suffix in _SUFFIXES]:
            return {path.relative_to(place).as_posix(): path for path in sorted(paths)}
    return {}


def _parsed(path: Path) -> ast.Module:
    """What the laptop cannot parse is left for the board to judge."""
    try:
        return ast.parse(path.read_bytes() if path.suffix == ".py" else "")
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _tops(tree: ast.AST) -> set[str]:
    return {name.partition(".")[0] for name in lean.imported(tree)}


def _files_of(table: Table, folder: Path) -> dict[str, Path]:
    """The driver, and whatever it imports that lies beside it too."""
    found: dict[str, Path] = {}
    wanted = [_module(table).partition(".")[0]]
    for name in wanted:
        for place, path in _beside(name, folder).items():
            found[place] = path
            wanted += sorted(_tops(_parsed(path)) - set(wanted))
    return found


def files(config: Table, folder: Path) -> dict[str, bytes]:
    """Those of the config's drivers that lie in `folder`, by their paths on a board."""
    return {place: path.read_bytes() for table in _tables(config) for place, path in _files_of(table, folder).items()}


def check_runtime(config: Table, folder: Path | None, runtime: str) -> None:
    """Refuses a driver that is written for the other runtime."""
    other = next(name for name in _TITLES if name != runtime)
    for table in _tables(config):
        module = _module(table)
        paths = _files_of(table, folder) if folder else {}
        signs = sorted(_certain_imports(module, paths) & _OWN_MODULES[other])
        sources = any(place.endswith(".py") for place in paths)
        if signs or (other == "circuitpython" and module.startswith("adafruit_") and not sources):
            raise UserError(
                f"{module} is a {_TITLES[other]} driver{f' (it imports {signs[0]})' if signs else ''}, and this board "
                f"runs {_TITLES[runtime]}: use a built-in type or a {_TITLES[runtime]} driver (see docs/sensors.md)"
            )


def _certain_imports(module: str, paths: dict[str, Path]) -> set[str]:
    """The names that importing `module` is sure to import: an import under `try` or `if` may have a way round."""
    by_name = {place.removesuffix(".py").removesuffix("/__init__").replace("/", "."): place for place in paths}
    reached = [module]
    for name in reached:
        more = {name.rpartition(".")[0] or name}
        for statement in _parsed(paths[by_name[name]]).body if name in by_name else ():
            if isinstance(statement, ast.ImportFrom) and statement.level:
                package = by_name[name].split("/")[: -statement.level]
                statement.module = ".".join([*package, *filter(None, [statement.module])])
            if isinstance(statement, ast.Import | ast.ImportFrom):
                more |= set(lean.imported(statement))
        reached += sorted(more - set(reached))
    return set(reached) - (set(by_name) - {"adafruit_bus_device"})


def load(repl: Repl, config: Table) -> None:
    for module in map(_module, _tables(config)):
        try:
            repl.run(f"__import__({module!r})")
        except UserError as error:
            raise UserError(
                f"the firmware is installed, but the driver {module} does not load ({error}): "
                "put its file or folder beside the config, or install it on the board, and flash again"
            ) from error


def timings(repl: Repl, config: Table) -> Iterator[tuple[Table, float]]:
    """Each driver's table, and the seconds for which one reading holds the board; 0 if it gives none."""
    for table in _tables(config):
        shared = {key: config[key] for key in ("i2c", "rate") if key in config}
        prelude = _TIMING if table is _tables(config)[0] else ""
        yield table, repl.ask(f"{prelude}result = held({table!r}, {shared!r}, board)", timeout=180) / 1000
