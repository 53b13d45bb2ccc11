"""What goes onto a board."""

import ast
import graphlib
import re
import runpy
import subprocess

import mpy_cross
import pytest

from isapca_host.provision import lean, names, payload
from isapca_sim.config.sensors import TYPES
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
    assert after["figures"]() == before["figures"]()
    assert set(before) - set(after) == {"__doc__", "TYPE_CHECKING", "MASK", "_LOW", "_TWICE", "PUBLIC"}


BASE = """
shared = 3
def _helper(value):
    return value + 1
class Base:
    def __init__(self):
        self._first, self._asked, self._named = 1, 2, 3
    def _hook(self):
        return "base"
    def run(self, a=10):
        total = _helper(self._first) + a
        squares = [shared * shared for shared in range(3)]
        def inner(b):
            return total + b + shared
        return self._hook(), inner(b=100), squares, getattr(self, "_named")
"""
DERIVED = """
class Derived(Base):
    def _hook(self):
        self._aaa = 7
        return self._aaa, self._first
"""
USER = "def _aside(thing): return thing._asked\nresult = Derived().run(a=20), _aside(Base())"


def test_short_names_keep_inheritance_closures_keywords_and_names_used_from_outside():
    def outcome(trees):
        spaces = {}
        for tree in trees.values():
            spaces = {name: value for name, value in spaces.items() if name in ("Base", "Derived")}
            exec(ast.unparse(tree), spaces)
        return spaces["result"]

    trees = {"base": ast.parse(BASE), "derived": ast.parse(DERIVED), "user": ast.parse(USER)}
    before = outcome(trees)
    names.shorten(trees)
    assert outcome(trees) == before == (((7, 1), 125, [0, 1, 4], 3), 2)
    assert not re.search("_first|_hook|_helper|_aside|total|squares", "".join(map(ast.unparse, trees.values())))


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
    tables += [
        {"type": "driver", "start": "start"},
        *({"type": "vibration", "chip": c} for c in ("adxl345", "lsm6ds3")),
    ]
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
