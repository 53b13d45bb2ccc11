import pytest

from tools import fuzz


@pytest.mark.parametrize(
    "target, cases", [("recording", 100), ("wire", 100), ("model", 100), ("config", 400), ("dataset", 400)]
)
def test_damaged_input_gives_a_result_or_a_message(target, cases):
    assert fuzz.failures(target, range(cases)) == {}
