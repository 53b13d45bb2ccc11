"""Every byte of the firmware is a byte less for channels. Lower a figure when it falls; raise one only for a reason."""

import pytest

from tools import budget, runtimes

BUDGET = {
    "modules": 49,
    "lines": 6_200,
    "bytes of code for an RP2040": 95_900,
    "bytes of code for an ESP32": 98_200,
    "bytes of heap at d=8": 178_100,
    "bytes of heap at d=128": 275_100,
    "bytes of garbage a block at d=8": 6_400,
}


@pytest.mark.skipif(runtimes.UNIX_ARCH != "x64", reason="the heap's figures are those of x86-64")
def test_the_firmware_stays_within_its_budget():
    figures = budget.figures()
    assert figures.keys() == BUDGET.keys()
    assert {name: figure for name, figure in figures.items() if figure > BUDGET[name]} == {}
