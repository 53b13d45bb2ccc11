import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from isapca.wire import bounded, writer
from isapca_host.decoder import jit


@pytest.fixture(scope="session")
def data():
    """The folder of real sensor data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real datasets are not here")
    return folder


@pytest.fixture(scope="session")
def claimed():
    """Finds a figure in the README by the words around it, with # in its place.

    Beside the `figure` it gives the `low` and `high` ends of what would be rounded to it.
    """
    readme = " ".join((Path(__file__).parents[1] / "README.md").read_text("utf-8").split())

    def find(words):
        found = re.search(re.escape(words).replace(r"\#", r"(\d[\d,]*(?:\.(\d+))?)"), readme)
        assert found, f"the README no longer says {words!r}: reword this test with it"
        figure, rounding = float(found[1].replace(",", "")), 0.5 * 0.1 ** len(found[2] or "")
        return SimpleNamespace(figure=figure, low=figure - rounding, high=figure + rounding)

    return find


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """Running streams are listed in the user's cache, and a test must find neither the user's nor another test's."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(autouse=True, scope="session")
def _plain_loops():
    """Otherwise the tests that came before would decide whether bounded mode is compiled. Its own tests turn it on."""
    jit.WORTHWHILE = float("inf")


@pytest.fixture
def compile_loops(monkeypatch):
    pytest.importorskip("numba")

    def turn_on():
        for module, name in (bounded, "encode"), (writer, "_code"):
            monkeypatch.setattr(module, name, getattr(module, name))  # so that they are put back
        monkeypatch.setattr(jit, "WORTHWHILE", 0)
        jit._load.cache_clear()
        assert jit.reader()

    return turn_on
