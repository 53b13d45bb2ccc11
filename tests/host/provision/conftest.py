import pytest

from tools.unix_board import UnixBoard

DRIVER = """
import math

class Waves:
    step = 0

    def read(self):
        self.step += 1
        wave = math.sin(self.step / 5)
        return 20 + wave, 5 - 2 * wave, 100 + math.cos(self.step / 3)
"""
CONFIG = """
rate = 50
k = 2
max_error = 0.01

[[sensor]]
type = "driver"
driver = "waves.Waves"
bus = false
channels = ["inlet", "outlet", "Kühler"]
read = ["read"]
"""


@pytest.fixture
def board(tmp_path):
    with UnixBoard(tmp_path / "board") as running:
        yield running


@pytest.fixture
def rig(tmp_path):
    """A config, with its driver beside it: the unix port has no pins."""
    (tmp_path / "waves.py").write_text(DRIVER)
    (tmp_path / "rig.toml").write_text(CONFIG, "utf-8")
    return tmp_path / "rig.toml"
