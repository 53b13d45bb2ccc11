"""What no emulator runs, against models of ports/esp32/machine_wdt.c and CircuitPython's usb_msc_flash.c."""

import importlib
import sys
from types import SimpleNamespace

import pytest

from isapca.firmware.storage import Storage
from isapca.platform.esp32 import Esp32

HOUR = 3_600_000


class Chip:
    """An ESP32's `machine`. Its watchdog outlives a soft reset, its timers do not, and RTC memory outlives any."""

    SOFT_RESET = 5

    def __init__(self):
        self.kept, self.resets = b"", 0
        self.reset()

    def reset(self):
        self.timeout, self.unfed, self.timer, self.cause = None, 0, None, 1

    def soft_reset(self):
        self.timer, self.cause = None, self.SOFT_RESET

    def reset_cause(self):
        return self.cause

    def RTC(self):
        return SimpleNamespace(memory=lambda data=None: self.kept if data is None else setattr(self, "kept", data))

    def WDT(self, timeout):
        self.timeout, self.unfed = timeout, 0
        return SimpleNamespace(feed=lambda: setattr(self, "unfed", 0))

    def Timer(self, number, period, callback):
        self.timer = period, callback
        return SimpleNamespace(deinit=lambda: setattr(self, "timer", None))

    def wait(self, ms):
        step = self.timer[0] if self.timer else ms
        for _ in range(ms // step):
            self.unfed += step
            if self.timeout and self.unfed >= self.timeout:
                self.resets += 1
                self.reset()
            elif self.timer:
                self.timer[1](None)
        return self.resets


def test_an_esp32_whose_watchdog_was_turned_off_runs_on_for_days_and_through_a_new_flash():
    chip = Chip()
    board = Esp32(chip)
    board.arm()
    board.disarm()
    assert chip.wait(72 * HOUR) == 0
    chip.soft_reset()
    board = Esp32(chip)
    assert chip.wait(72 * HOUR) == 0
    board.arm()
    assert chip.wait(9000) == 1, "armed again, it bites again"
    Esp32(chip)
    chip.soft_reset()
    Esp32(chip)
    assert chip.timeout is None, "a true reset stopped it, and nothing starts it unasked"


class Drive:
    """A computer mounts the drive whenever it is offered, and holds it if it may write."""

    def __init__(self, version):
        self.version, self.held, self.computer_may_write = version, True, True

    def remount(self, path, readonly):
        if self.held:
            raise RuntimeError("Cannot remount path when visible via USB.")
        self.computer_may_write = readonly
        self.held = self.version >= 10 and readonly


@pytest.fixture(params=[9, 10])
def circuitpython(request, monkeypatch):
    drive, supervisor = Drive(request.param), SimpleNamespace(runtime=SimpleNamespace(autoreload=True))
    modules = dict.fromkeys(["board", "busio", "digitalio", "microcontroller", "usb_cdc"], SimpleNamespace())
    for name, module in (modules | {"storage": drive, "supervisor": supervisor}).items():
        monkeypatch.setitem(sys.modules, name, module)
    module = importlib.import_module("isapca.platform.circuitpython")
    del sys.modules[module.__name__]
    module.sys = SimpleNamespace(implementation=SimpleNamespace(version=(request.param, 0, 0)))
    return module.CircuitPython(), drive, supervisor


def test_circuitpython_saves_again_and_again_after_one_eject_and_gives_the_drive_back(circuitpython, tmp_path):
    board, drive, _ = circuitpython
    flash = Storage(str(tmp_path), board.unlock)
    with pytest.raises(OSError, match="eject it"):
        flash.save("model", {"number": 0})
    drive.held = False
    for number in range(1, 4):
        flash.save("model", {"number": number})
    board.release()
    assert flash.load("model") == {"number": 3} and drive.computer_may_write


def test_a_write_to_the_drive_does_not_restart_circuitpython(circuitpython):
    assert circuitpython[2].runtime.autoreload is False
