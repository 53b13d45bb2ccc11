from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real sensor data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real datasets are not here")
    return folder
