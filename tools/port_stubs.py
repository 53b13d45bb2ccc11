"""Type-checks the device code against the published stubs of MicroPython's ports and of CircuitPython.

Nothing here runs an ESP32, so this is what catches a call that its port lacks.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tools.install import ROOT, RUNTIMES

PORTS = {
    "rp2": "micropython-rp2-stubs==1.29.*",
    "esp32": "micropython-esp32-stubs==1.29.*",
    "circuitpython": "circuitpython-stubs==10.*",
}
# Complaints about correct code.
EXCUSED = (
    'Argument 1 to "a2b_base64"',  # it takes any buffer
    'no attribute "monotonic_ns"',  # called only where there is no ticks_ms
    'Module has no attribute "pin"',  # microcontroller.pin differs by chip, so the stubs leave it out
    'Argument "parity" to "UART"',  # the stubs give Parity's members the type int
    'Too many arguments for "__exit__"',  # the stubs' __exit__ takes none
    'no attribute "verify_mode"',  # the stubs of `tls` leave it out
)


def stubs(port: str) -> Path:
    """The packages all claim the same module names, so each gets a folder of its own."""
    folder = RUNTIMES / f"stubs-{port}"
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", folder, PORTS[port]], check=True)
        for package in folder.glob("*-stubs"):
            package.rename(package.with_name(package.name.removesuffix("-stubs")))
        # ulab's stubs lack the operators of its arrays. The device tests run that code on the real thing.
        shutil.rmtree(folder / "ulab", ignore_errors=True)
    return folder


def complaints(port: str) -> list[str]:
    folder = stubs(port)
    command = [sys.executable, "-m", "mypy", "--config-file=", "--no-site-packages", f"--cache-dir={folder}/.cache"]
    command.append("--no-strict-optional")
    if port != "circuitpython":  # whose stubs leave the standard library to CPython's
        command += [f"--custom-typeshed-dir={folder}", f"--platform={port}"]
    environment = {**os.environ, "MYPYPATH": str(folder)}
    done = subprocess.run([*command, "."], cwd=ROOT / "device", env=environment, capture_output=True, text=True)
    if "source file" not in done.stdout:
        sys.exit(done.stdout + done.stderr)
    return [line for line in done.stdout.splitlines() if re.match(r"(isapca.*|main)\.py:\d+: error", line)]


def is_on_some_runtime(module: str) -> bool:
    """Device code imports one runtime's modules behind a test for that runtime, where the others' stubs lack them."""
    name = module.split(".")[0]
    return name in ("numpy", "ulab") or any(
        (stubs(port) / file).exists() for port in PORTS for file in (name, f"{name}.pyi")
    )


def main() -> None:
    failed = False
    for port in PORTS:
        for line in complaints(port):
            missing = re.search(r'module named "([\w.]+)"', line)
            if not (is_on_some_runtime(missing[1]) if missing else any(text in line for text in EXCUSED)):
                print(f"{port}: device/{line}")
                failed = True
    if failed:
        sys.exit(1)
    print(f"The device code fits the stubs of {', '.join(PORTS)}.")


if __name__ == "__main__":
    main()
