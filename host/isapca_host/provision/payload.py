"""The files that go onto a board."""

import ast
import re
import subprocess
import tempfile
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import mpy_cross

import isapca
from isapca.sensors import maker
from isapca_host.configs.profiles import CHECKOUT, PROFILES
from isapca_host.provision import lean, names

PACKAGE = Path(isapca.__file__).parent
MAIN = (PACKAGE.parent if CHECKOUT else PROFILES) / "main.py"
_NETWORK = {
    f"isapca.{name}"
    for name in ("firmware.network", "firmware.presence", "firmware.relay", "platform.pipe", "platform.wifi")
}
_SAME_BYTECODE = "9", "10"
_SCRIPTS = Path(__file__).with_name("scripts")


def sources() -> dict[str, Path]:
    """The modules that a board may import, by their paths under its lib folder."""
    paths = (path for path in sorted(PACKAGE.rglob("*.py")) if path.stem != "seams")
    return {path.relative_to(PACKAGE.parent).as_posix(): path for path in paths}


def module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


@cache
def modules() -> dict[str, bytes]:
    """Their source, by their dotted names."""
    return {module_name(name): path.read_bytes() for name, path in sources().items()}


@cache
def _constants(module: str) -> lean.Constants:
    return lean.constants(lean.stripped(modules()[module]), _constants) if module in modules() else {}


def leaned(source: bytes) -> bytes:
    """A program that is to run beside the lean package, whose constants it cannot import there."""
    tree = lean.stripped(source)
    lean.inline([tree], _constants)
    return ast.unparse(tree).encode()


@cache
def lean_modules(without_viper: bool = False) -> dict[str, bytes]:
    """The package as a board gets it: the same program, with as few names as can be."""
    trees = {name: lean.stripped(source, without_viper) for name, source in modules().items()}
    lean.inline(trees.values(), _constants)
    names.shorten(trees)
    return {name: ast.unparse(tree).encode() for name, tree in trees.items()}


def script(name: str) -> str:
    """A program that is sent to a board when it is asked for."""
    return leaned((_SCRIPTS / f"{name}.py").read_bytes()).decode()


def sensor_modules(tables: Iterable[dict[str, Any]]) -> list[str]:
    """What these [[sensor]] tables import of `isapca.sensors`, each module after those that it needs."""
    found: list[str] = []

    def add(module: str) -> None:
        if module.startswith("isapca.sensors.") and module in modules() and module not in found:
            source = modules()[module]
            add(module.rpartition(".")[0])
            for other in lean.imported(lean.stripped(source)):
                add(other)
            for stem in re.findall(r'companion\("(\w+)"\)', source.decode()):
                add(f"isapca.sensors.{stem}_arrays")
                add(f"isapca.sensors.{stem}_integers")
            found.append(module)

    for module in "isapca.sensors.sampler", *(maker(table)[0] for table in tables):
        add(module)
    return found


def runnable(circuitpython: bool, ulab: bool) -> set[str]:
    """The modules that are of any use on such a board."""
    useless = (
        r"platform\.(micropython|esp32|pipe|wifi)|(integers|viper)$" if circuitpython else r"platform\.circuitpython"
    )
    return {module for module in modules() if not re.search(useless + "|arrays$" * (not ulab), module)}


def needed(config: dict[str, Any], available: set[str]) -> set[str]:
    """Those of them that the config needs, under any `isapca set`, which cannot change the sensors."""
    sensors = sensor_modules(config.get("sensor") or [{"type": "adc"}])
    available = available if "wifi" in config else available - _NETWORK
    return {module for module in available if module in sensors or not module.startswith("isapca.sensors.")}


@cache
def precompile(name: str, source: bytes, arch: str | None) -> bytes:
    """A module as .mpy. Raises SyntaxError where mpy-cross refuses it, as it does viper code without an `arch`."""
    # -O3 leaves out line numbers, which would take some kilobytes of the heap.
    options = ["-O3", "-s", name, *([f"-march={arch}"] if arch else [])]
    # On Windows its standard streams are in text mode, and change bytes. It is no surer of a path beyond ASCII.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.py").write_bytes(source)
        compiler = mpy_cross.run(*options, "-o", "out.mpy", "in.py", cwd=folder, stderr=subprocess.PIPE)
        complaint = compiler.communicate()[1]
        if compiler.returncode:
            raise SyntaxError(complaint.decode(errors="replace"))
        return Path(folder, "out.mpy").read_bytes()


def loads_precompiled(mpy: int) -> bool:
    """Whether a MicroPython with this `sys.implementation._mpy` loads what mpy-cross writes, machine code included."""
    header = precompile("probe.py", b"@micropython.viper\ndef probe(): pass", "armv6m")
    return (header[1], header[2] & 3) == (mpy & 0xFF, mpy >> 8 & 3)


def circuitpython_loads_precompiled(version: str, mpy: int) -> bool:
    """Its own precompiler is not on PyPI. But without `async`, its files differ from MicroPython's in one letter.

    That holds in the versions whose source was compared: their opcodes, built-in names and function preludes.
    """
    return version.partition(".")[0] in _SAME_BYTECODE and precompile("probe", b"", None)[1] == mpy & 0xFF


def _compiled(path: str, arch: str | None) -> tuple[str, bytes]:
    """One module's file name and content. What cannot be precompiled is left for the board to compile."""
    module = module_name(path)
    try:
        # Tracebacks name the module, whose name the board holds anyway, and not a file.
        return path.removesuffix(".py") + ".mpy", precompile(module, lean_modules()[module], arch)
    except SyntaxError:
        return path, lean_modules()[module]


def with_deep_stack(settings: bytes = b"") -> bytes:
    """CircuitPython's settings.toml with room for the firmware's calls: the default stack holds about twenty."""
    if re.search(rb"(?m)^\s*CIRCUITPY_PYSTACK_SIZE\b", settings):
        return settings
    return b"CIRCUITPY_PYSTACK_SIZE = 4096\n" + settings


def library(compiled: bool, arch: str | None = None, only: Collection[str] | None = None) -> dict[str, bytes]:
    """The device package, or `only` some of its modules, as files by their paths on a board."""
    paths = [path for path in sources() if only is None or module_name(path) in only]
    files = (_compiled(path, arch) if compiled else (path, modules()[module_name(path)]) for path in paths)
    return {f"lib/{path}": content for path, content in files}


def circuitpython_library(only: Collection[str] | None = None, compiled: bool = False) -> dict[str, bytes]:
    """With no viper for `portable.load` to take out. Compiling on the board would leave its free heap in crumbs."""
    files = {}
    for path in (path for path in sources() if only is None or module_name(path) in only):
        module, content = module_name(path), lean_modules(without_viper=True)[module_name(path)]
        if compiled:
            path, content = path.removesuffix(".py") + ".mpy", b"C" + precompile(module, content, None)[1:]
        files[f"lib/{path}"] = content
    return files
