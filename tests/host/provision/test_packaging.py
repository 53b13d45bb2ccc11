"""The project as pip installs it, run from outside the checkout."""

import os
import subprocess
import sys

import pytest

from tools.install import ROOT

PIP = [sys.executable, "-m", "pip", "--quiet"]
ALONE = ["--no-deps", "--no-build-isolation"]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_and_flashes(origin, board, rig, tmp_path):
    if origin == "wheel":
        subprocess.run([*PIP, "wheel", *ALONE, "--wheel-dir", tmp_path, ROOT], check=True)
        [project] = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        project = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    site = tmp_path / "site"
    subprocess.run([*PIP, "install", *ALONE, "--no-compile", "--target", site, project], check=True)

    def run(*command):
        environment = {**os.environ, "PYTHONPATH": str(site)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, encoding="utf-8", timeout=600)

    where = run(sys.executable, "-c", "from isapca_host.provision.payload import *; print(MAIN, PROFILES, PACKAGE)")
    assert where.count(str(site)) == 3
    assert "bytes a row" in run(site / "bin/isapca", "demo", "--rows", "64")
    assert "Frames are arriving" in run(site / "bin/isapca", "flash", board.port, "--config", rig)
    assert "of the link" in run(site / "bin/isapca", "flash", "--check", "--config", rig, "--board", "esp32")
