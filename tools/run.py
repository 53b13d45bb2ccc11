"""Runs a script against the working tree's device package on MicroPython or CircuitPython."""

import argparse
import sys
from pathlib import Path

from tools import runtimes


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.run", description=__doc__)
    parser.add_argument("runtime", help="unix, wasm, or a Pico firmware image (.uf2 or .bin) for the emulator")
    parser.add_argument("script", type=Path)
    parser.add_argument("files", type=Path, nargs="*", help="more files for the board's root folder")
    parser.add_argument("--source", action="store_true", help="do not precompile the package")
    parser.add_argument("--heap", default="2M", help="the unix port's heap size")
    args = parser.parse_args()
    files = {path.name: path.read_bytes() for path in args.files}
    try:
        runtimes.run(args.runtime, args.script.read_text(), files, compiled=not args.source, heap=args.heap, echo=True)
    except runtimes.ScriptError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
