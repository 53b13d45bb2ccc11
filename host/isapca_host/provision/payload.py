"""The files that go onto a board."""

import re
import subprocess
from pathlib import Path

import mpy_cross

import isapca
from isapca_host.provision import lean

PACKAGE = Path(isapca.__file__).parent
# A wheel has no top-level folders, so it carries main.py and the board profiles together, beside the packages.
_CHECKOUT = PACKAGE.parent.name == "device"
PROFILES = PACKAGE.parents[1] / "boards" if _CHECKOUT else PACKAGE.parent / "isapca_boards"
MAIN = (PACKAGE.parent if _CHECKOUT else PROFILES) / "main.py"


def sources() -> dict[str, Path]:
    """The device package's modules, by their paths under a board's lib folder."""
    return {path.relative_to(PACKAGE.parent).as_posix(): path for path in sorted(PACKAGE.rglob("*.py"))}


def precompile(name: str, source: bytes, arch: str | None) -> bytes:
    """A module as .mpy. Raises SyntaxError where mpy-cross refuses it, as it does viper code without an `arch`."""
    # -O3 leaves out line numbers, which would take some kilobytes of the heap.
    options = ["-O3", "-s", name, *([f"-march={arch}"] if arch else []), "-"]
    compiler = mpy_cross.run(*options, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    compiled, complaint = compiler.communicate(source)
    if compiler.returncode:
        raise SyntaxError(complaint.decode())
    return compiled


def loads_precompiled(mpy: int) -> bool:
    """Whether a MicroPython with this `sys.implementation._mpy` loads what mpy-cross writes, machine code included."""
    header = precompile("probe.py", b"@micropython.viper\ndef probe(): pass", "armv6m")
    return (header[1], header[2] & 3) == (mpy & 0xFF, mpy >> 8 & 3)


def module(name: str, source: bytes, compiled: bool, arch: str | None) -> tuple[str, bytes]:
    """One module's file name and content. What cannot be precompiled is left for the board to compile."""
    try:
        return (name.removesuffix(".py") + ".mpy", precompile(name, source, arch)) if compiled else (name, source)
    except SyntaxError:
        return name, source


def with_deep_stack(settings: bytes = b"") -> bytes:
    """CircuitPython's settings.toml with room for the firmware's calls: the default stack holds about twenty."""
    if re.search(rb"(?m)^\s*CIRCUITPY_PYSTACK_SIZE\b", settings):
        return settings
    return b"CIRCUITPY_PYSTACK_SIZE = 4096\n" + settings


def library(compiled: bool, arch: str | None = None) -> dict[str, bytes]:
    """The device package as files by their paths on a board."""
    modules = (module(name, path.read_bytes(), compiled, arch) for name, path in sources().items())
    return {f"lib/{name}": content for name, content in modules}


def circuitpython_library() -> dict[str, bytes]:
    """Modules that `portable.load` would have to read whole and rewrite on the board are rewritten here."""
    files = library(compiled=False)
    portable = re.findall(r'portable\.load\("([\w.]+)"\)', b"".join(files.values()).decode())
    paths = {f"lib/{name.replace('.', '/')}.py" for name in portable}
    return {path: lean.strip(source, without_viper=path in paths) for path, source in files.items()}
