"""Installs the project and its runtimes inside the checkout, then runs the tests. Arguments go to pytest."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def python(*words: str) -> None:
    # The tests run side by side, so numpy's threads would only compete.
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    environment["PATH"] = f"{PYTHON.parent}{os.pathsep}{environment['PATH']}"
    if status := subprocess.call([PYTHON, "-m", *words], cwd=ROOT, env=environment):
        sys.exit(status)


def main() -> None:
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True, symlinks=os.name != "nt")
    python("pip", "install", "--quiet", "--editable", ".[dev]")
    python("tools.install")
    python("pytest", "--numprocesses=auto", "--dist=worksteal", *sys.argv[1:])


if __name__ == "__main__":
    main()
