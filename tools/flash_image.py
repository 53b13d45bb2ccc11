"""The contents of an emulated Pico's flash chip: a firmware image, and files in its file system."""

import struct
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from littlefs import LittleFS, UserContext

SIZE = 2 << 20
_BLOCK = 4096
_UF2_BLOCK = struct.Struct("<12xII12x476s4x")
_FLASH_BASE = 0x10000000
_CIRCUITPY_OFFSET = "1M"


def from_firmware(image: Path) -> bytearray:
    """An otherwise erased chip that holds a .uf2 or .bin image."""
    flash = bytearray(b"\xff" * SIZE)
    content = image.read_bytes()
    pieces = _UF2_BLOCK.iter_unpack(content) if image.suffix == ".uf2" else [(_FLASH_BASE, len(content), content)]
    for address, size, data in pieces:
        flash[address - _FLASH_BASE : address - _FLASH_BASE + size] = data[:size]
    return flash


def write_tree(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def write_littlefs(chip: Path, files: Mapping[str, bytes]) -> None:
    """Adds files to MicroPython's file system, which runs from its first superblock to the end of the chip."""
    flash = chip.read_bytes()
    start = next(at for at in range(0, SIZE, _BLOCK) if flash[at + 8 : at + 16] == b"littlefs")
    storage = UserContext(SIZE - start)
    storage.buffer[:] = flash[start:]
    disk = LittleFS(storage, block_size=_BLOCK, block_count=(SIZE - start) // _BLOCK, read_size=32, prog_size=256)
    for name, content in files.items():
        disk.makedirs(Path("/", name).parent.as_posix(), exist_ok=True)
        with disk.open(name, "wb") as file:
            file.write(content)
    chip.write_bytes(flash[:start] + storage.buffer)


def write_fat(chip: Path, files: Mapping[str, bytes]) -> None:
    """Adds files to CircuitPython's drive. Needs mtools."""
    with tempfile.TemporaryDirectory() as folder:
        write_tree(Path(folder), files)
        subprocess.run(
            ["mcopy", "-so", "-i", f"{chip}@@{_CIRCUITPY_OFFSET}", *Path(folder).iterdir(), "::/"], check=True
        )
