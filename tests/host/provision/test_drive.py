"""Installing through CircuitPython's drive, which to the laptop is a folder."""

import tomllib

import pytest

from isapca_host.errors import UserError
from isapca_host.provision import disks, install, payload
from tools.flash_image import write_tree

LIBRARY = {"lib/isapca/__init__.py": b"new"}


def drive(root, uid, **files):
    write_tree(root, {"boot_out.txt": f"Adafruit CircuitPython 9.2.8\r\nUID:{uid}\r\n".encode(), **files})
    return root


def test_the_drive_is_told_from_another_boards_by_its_id(tmp_path, monkeypatch):
    mounted = [tmp_path / "stick", drive(tmp_path / "CIRCUITPY", "AA11"), drive(tmp_path / "CIRCUITPY1", "BB22")]
    monkeypatch.setattr(disks, "mounted_drives", lambda: mounted)
    assert disks.find_drive("BB22").root == mounted[2]
    monkeypatch.setattr(disks, "_MOUNTING_SECONDS", 0)
    with pytest.raises(UserError, match="--drive"):
        disks.find_drive("CC33")
    with pytest.raises(UserError, match="not this board's drive"):
        disks.find_drive("BB22", mounted[1])


def test_the_users_programs_are_kept(tmp_path):
    theirs = {"code.py": b"mine", "code.txt": b"also mine", "lib/neopixel.py": b"theirs", "lib/isapca/old.py": b""}
    disk = disks.Drive(drive(tmp_path, "AA11", **theirs))
    written, kept = install.install(disk, LIBRARY, {"code.py": b"ours"}, drop_overrides=True)
    assert (written, kept) == ([*LIBRARY, "code.py"], {"code.py": "code.py.bak", "code.txt": "code.txt.bak"})
    assert [disk.read(name) for name in ("code.py", "code.py.bak", "code.txt.bak")] == [b"ours", b"mine", b"also mine"]
    assert sorted(disk.listing("lib")) == [*LIBRARY, "lib/neopixel.py"]


def test_the_stack_setting_joins_the_users_own_and_never_replaces_it():
    theirs = b'# CIRCUITPY_PYSTACK_SIZE = 1\nCIRCUITPY_WIFI_SSID = "works"\n[table]\n'
    merged = payload.with_deep_stack(theirs)
    assert tomllib.loads(merged.decode()) == tomllib.loads(theirs.decode()) | {"CIRCUITPY_PYSTACK_SIZE": 4096}
    assert payload.with_deep_stack(b"CIRCUITPY_PYSTACK_SIZE=8000") == b"CIRCUITPY_PYSTACK_SIZE=8000"


def test_a_full_drive_is_left_alone(tmp_path, monkeypatch):
    disk = disks.Drive(drive(tmp_path, "AA11", **{"code.py": b"mine", "lib/isapca/old.py": b""}))
    monkeypatch.setattr(disk, "free", lambda: 2000)
    with pytest.raises(UserError, match="2 kB free"):
        install.install(disk, {"lib/isapca/big.py": bytes(9000)}, {"code.py": b"ours"}, drop_overrides=False)
    assert disk.read("code.py") == b"mine" and list(disk.listing("lib")) == ["lib/isapca/old.py"]
