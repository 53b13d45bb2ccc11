"""What goes onto a board."""

import ast
import graphlib
import runpy
import subprocess

import mpy_cross
import pytest

from isapca.sensors import TYPES
from isapca_host.provision import lean, payload
from tools.install import ROOT

SOURCE = b'''
"""Words."""
from isapca.platform.clock import MASK, since
TYPE_CHECKING = False
if TYPE_CHECKING:
    from nowhere import Thing
_LOW, PUBLIC = -3, "text"
_TWICE = 2 * _LOW
_HUGE = 1 << 40
_CHANGING = 1
X = 5

def figures(X: "Thing" = 2) -> "Thing":
    global _CHANGING
    _CHANGING += 1
    return _LOW**2, _TWICE.bit_length(), 10 - _LOW, MASK, since(1, 3), _HUGE, _CHANGING, X, PUBLIC
'''


def test_lean_source_means_the_same_with_fewer_names():
    before, after = {}, {}
    exec(SOURCE, before)
    exec(payload.leaned(SOURCE), after)
    assert after["figures"]() == before["figures"]() and after["PUBLIC"] == "text"
    assert set(before) - set(after) == {"__doc__", "TYPE_CHECKING", "MASK", "_LOW", "_TWICE"}


def test_code_is_whole_where_the_compilers_streams_are_in_text_mode(monkeypatch):
    """As on Windows, where each 0x0A on mpy-cross's stdout gains a 0x0D."""
    source, run = b"TEN = b'" + b"\\n" * 20 + b"'", mpy_cross.run

    def in_text_mode(*words, **options):
        assert subprocess.PIPE not in (options.get("stdin"), options.get("stdout"))
        return run(*words, **options)

    monkeypatch.setattr(mpy_cross, "run", in_text_mode)
    assert b"\n" * 20 in payload.precompile("ten", source, None)


def test_a_board_gets_only_the_sensors_and_the_runtime_that_it_has():
    stock = payload.needed({"sensor": [{"type": "mpu6050"}]}, payload.runnable(circuitpython=False, ulab=False))
    assert {"isapca.sensors.unpack_integers", "isapca.firmware.changes", "isapca.paper"} <= stock
    assert not [name for name in stock if name.endswith(("modbus", "vibration", "arrays", "circuitpython", "seams"))]
    circuitpython = payload.runnable(circuitpython=True, ulab=True)
    assert not [name for name in circuitpython if name.endswith(("integers", "viper", "micropython", "esp32"))]


def test_every_sensor_module_is_installed_for_some_type():
    tables = [{"type": kind} for kind in TYPES] + [{"type": "lines", "format": "named"}]
    assert set(payload.sensor_modules(tables)) == {name for name in payload.modules() if ".sensors." in name}


@pytest.mark.parametrize("package", ["firmware", "platform", "sensors"])
def test_imports_run_one_way(package):
    """Those for the type checker count too. A package's own `__init__` only gathers its modules."""
    modules = {name: source for name, source in payload.modules().items() if name.startswith(f"isapca.{package}.")}
    graph = {name: set(lean.imported(ast.parse(source))) & set(modules) for name, source in modules.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(modules) > 5


def test_the_manifest_freezes_the_package():
    frozen = []
    calls = {"metadata": dict, "package": lambda name, base_path, opt: frozen.append(ROOT / base_path / name)}
    runpy.run_path(str(ROOT / "manifest.py"), calls)
    assert frozen == [payload.PACKAGE]
