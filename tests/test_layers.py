"""Imports run one way: between the three packages, and between the parts of the host's."""

import ast
from graphlib import TopologicalSorter

import pytest

from tools.install import ROOT

ORDER = ["isapca", "isapca_sim", "isapca_host", "tools"]
FOLDERS = [ROOT / "device/isapca", ROOT / "sim/isapca_sim", ROOT / "host/isapca_host"]


def imported(path):
    """Each import as a list of names, those inside functions too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
            yield from ([*origin, *alias.name.split(".")] for alias in node.names)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_imports_run_one_way(folder):
    above, needs = ORDER[ORDER.index(folder.name) + 1 :], {}
    for path in folder.rglob("*.py"):
        part = path.relative_to(folder).parts[0].removesuffix(".py")
        for package, *names in imported(path):
            assert package not in above, path
            if package == folder.name and names and names[0] != part:
                needs.setdefault(part, set()).add(names[0])
    assert needs
    if folder.name != "isapca":  # its kernels name the monitor's classes, for the type checker
        TopologicalSorter(needs).prepare()  # raises CycleError, which names the parts
