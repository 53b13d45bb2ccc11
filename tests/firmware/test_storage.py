import io
from array import array

import pytest

from isapca import packing as codec
from isapca.firmware import storage
from isapca.firmware.storage import Storage


def state(number):
    return {"number": number, "text": "°C", "inner": {"values": array("f", [number] * 9), "none": array("f")}}


class PowerCut(BaseException):
    pass


class Fuse(io.FileIO):
    """Cuts the power after so many bytes."""

    left = 0

    def write(self, data):
        data = bytes(data)
        super().write(data[: Fuse.left])
        Fuse.left -= len(data)
        if Fuse.left < 0:
            raise PowerCut


@pytest.mark.parametrize("earlier", [0, 1, 2])
def test_a_power_cut_at_every_byte_leaves_the_last_checkpoint(tmp_path, monkeypatch, earlier):
    for number in range(earlier):
        Storage(str(tmp_path)).save("model", state(number))
    size = len(b"".join(codec.pack({"generation": 1, "state": state(9)})))
    monkeypatch.setattr(storage, "open", lambda path, mode: (Fuse if "w" in mode else open)(path, mode), raising=False)
    for cut in range(size):
        Fuse.left = cut
        with pytest.raises(PowerCut):
            Storage(str(tmp_path)).save("model", state(9))
        assert Storage(str(tmp_path)).load("model") == (state(earlier - 1) if earlier else None)
    Fuse.left = size
    Storage(str(tmp_path)).save("model", state(9))
    assert Storage(str(tmp_path)).load("model") == state(9)


@pytest.mark.parametrize("damage", [lambda byte: byte ^ 1, lambda byte: byte ^ 0x80, lambda byte: 255 - byte])
def test_any_changed_byte_falls_back_to_the_checkpoint_before(tmp_path, damage):
    flash = Storage(str(tmp_path))
    flash.save("model", state(1))
    flash.save("model", state(2))
    good = (tmp_path / "model.0").read_bytes()
    for at in range(len(good)):
        (tmp_path / "model.0").write_bytes(good[:at] + bytes([damage(good[at])]) + good[at + 1 :])
        assert flash.load("model") == state(1)


def test_a_locked_drive_is_locked_again_after_a_failure(tmp_path):
    calls = []
    (tmp_path / "file").touch()
    with pytest.raises(OSError):
        Storage(str(tmp_path / "file"), calls.append).save("model", state(1))
    assert calls == [True, False]
