"""Runs tests/device on MicroPython or CircuitPython, once for each kernel set that the runtime has."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from isapca_host.provision import payload
from tools import install, runtimes

FOLDER = install.ROOT / "tests" / "device"
UNIX_HEAP = "1M"

_KERNEL_SETS = """
for name, probe in (("arrays", "import ulab"), ("integers", "@micropython.viper\\ndef f(): pass")):
    try:
        exec(probe)
        print(name)
    except (ImportError, SyntaxError):
        pass
"""

_RUNNER = """
import gc, sys
from isapca import kernels
kernels.use(KERNELS)
module = __import__(MODULE)
for name in sorted(dir(module)):
    if name.startswith("test_") and PATTERN in name:
        gc.collect()
        kernels.use(KERNELS)
        try:
            getattr(module, name)()
            print("PASSED", name)
        except Exception as error:
            print("FAILED", name)
            (getattr(sys, "print_exception", None) or __import__("traceback").print_exception)(error)
"""


def kernel_sets(execute: Callable[[str], str]) -> list[str]:
    return execute(_KERNEL_SETS).split()


def modules() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("test_*.py"))


@contextmanager
def suite(
    runtime: str, compiled: bool = True, files: dict[str, bytes] | None = None
) -> Iterator[Callable[..., Iterator[tuple[str, str]]]]:
    """Yields a function of a test module's name, which yields each kernel set and what the tests printed with it."""
    fitted = payload.leaned if compiled or files else bytes
    files = {f"lib/{path.name}": fitted(path.read_bytes()) for path in FOLDER.glob("*.py")} | (files or {})
    with runtimes.session(runtime, files, compiled=compiled, heap=UNIX_HEAP) as execute:
        sets = kernel_sets(execute)

        def run_module(module: str, pattern: str = "") -> Iterator[tuple[str, str]]:
            for name in sets:
                try:
                    yield name, execute(f"MODULE, KERNELS, PATTERN = {(module, name, pattern)!r}\n{_RUNNER}")
                except runtimes.ScriptError as error:
                    yield name, f"FAILED {module}\n{error}"

        yield run_module


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.device_suite", description=__doc__)
    parser.add_argument("runtime", help="unix, wasm, or a Pico firmware image (.uf2 or .bin) for the emulator")
    parser.add_argument("modules", nargs="*", type=Path, help="test files (default: all)")
    parser.add_argument("-k", dest="pattern", default="", help="only tests whose names contain this")
    parser.add_argument("--source", action="store_true", help="do not precompile the package")
    args = parser.parse_args()
    passed = failed = 0
    with suite(args.runtime, not args.source) as run_module:
        for module in [path.stem for path in args.modules] or modules():
            for kernel_set, report in run_module(module, args.pattern):
                passed += report.count("PASSED ")
                failed += report.count("FAILED ")
                print(f"{module} [{kernel_set}]: {report.count('PASSED ')} ok", flush=True)
                for line in report.splitlines():
                    if not line.startswith("PASSED "):
                        print("   ", line)
    print(f"{passed} passed, {failed} failed")
    sys.exit(bool(failed or not passed))


if __name__ == "__main__":
    main()
