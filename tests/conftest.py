from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real sensor data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real datasets are not here")
    return folder


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """Running streams are listed in the user's cache, and a test must find neither the user's nor another test's."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(autouse=True, scope="session")
def _plain_loops():
    """Otherwise the tests that came before would decide whether bounded mode is compiled. Its own tests turn it on."""
    from isapca_host.decoder import jit

    jit.WORTHWHILE = float("inf")
