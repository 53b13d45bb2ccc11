"""Installs the MicroPython runtimes inside the checkout, on first use."""

import asyncio
import filecmp
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RUNTIMES = ROOT / ".runtimes"
UMQTT = "micropython-umqtt.simple==1.3.4"
NODE_SCRIPTS = ROOT / "tools" / "node"


def conda_program(name: str, spec: str) -> Path:
    """A program from conda-forge. The client is a library from PyPI, so neither conda nor micromamba is needed."""
    prefix = RUNTIMES / spec.replace("=", "-")
    program = prefix / "bin" / name
    if not program.exists():
        import rattler

        async def install() -> None:
            records = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
            await rattler.install(records, prefix, show_progress=False)

        asyncio.run(install())
    return program


def micropython() -> Path:
    """MicroPython's unix port."""
    return conda_program("micropython", "micropython=1.29")


def umqtt() -> Path:
    """The source of `umqtt.simple`, MicroPython's MQTT client, from PyPI. ISAPCA_UMQTT may name another version's."""
    file = Path(os.environ.get("ISAPCA_UMQTT") or RUNTIMES / f"{UMQTT.replace('==', '-')}/umqtt/simple.py")
    if not file.exists():
        with tempfile.TemporaryDirectory() as folder:
            # Its package has no setup.py, so pip refuses even to download it.
            subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", folder, "unearth"], check=True)
            fetch = [sys.executable, "-m", "unearth", UMQTT, "--download", "."]
            subprocess.run(fetch, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            shutil.unpack_archive(next(Path(folder).glob("*.tar.gz")), RUNTIMES, filter="data")
    return file


def node() -> Path:
    """Node.js, with the packages that tools/node needs."""
    program = Path((shutil.which("npm") and shutil.which("node")) or conda_program("node", "nodejs=22"))
    wanted, installed = NODE_SCRIPTS / "package.json", NODE_SCRIPTS / "node_modules" / "wanted.json"
    if not (installed.exists() and filecmp.cmp(wanted, installed)):
        path = f"{program.parent}{os.pathsep}{os.environ['PATH']}"
        command = ["npm", "install", "--no-package-lock", "--no-audit", "--no-fund", "--loglevel=error"]
        subprocess.run(command, cwd=NODE_SCRIPTS, env={**os.environ, "PATH": path}, check=True)
        shutil.copy(wanted, installed)
    return program


if __name__ == "__main__":
    print(micropython(), umqtt(), node(), sep="\n")
