"""A board's files, through its REPL or through CircuitPython's drive. Paths are relative to the board's root."""

import base64
import os
import shutil
import string
import time
import zlib
from pathlib import Path
from typing import Protocol

from isapca_host.errors import UserError
from isapca_host.provision.repl import Repl

_CHUNK = 1536
_MOUNTING_SECONDS = 6
_DRAFT = "isapca.part"
_HELPERS = """
import binascii, os
def listing(folder, found):
    try:
        entries = list(os.ilistdir("/" + folder))
    except OSError:
        return found
    for entry in entries:
        path = folder + "/" + entry[0]
        if entry[1] == 0x4000:
            listing(path, found)
        else:
            found[path] = os.stat("/" + path)[6], checksum(path)
    return found
def checksum(path):
    crc = 0
    with open("/" + path, "rb") as file:
        while chunk := file.read(512):
            crc = binascii.crc32(chunk, crc)
    return crc
def make_parents(path):
    parts = path.split("/")
    for depth in range(1, len(parts)):
        try:
            os.mkdir("/" + "/".join(parts[:depth]))
        except OSError:
            pass
"""


def fingerprint(content: bytes) -> list[int]:
    return [len(content), zlib.crc32(content)]


class Disk(Protocol):
    def top_level(self) -> list[str]: ...
    def listing(self, folder: str) -> dict[str, list[int]]:
        """The size and CRC-32 of every file under `folder`."""

    def free(self) -> int: ...
    def read(self, path: str) -> bytes: ...
    def write(self, path: str, content: bytes) -> None:
        """An interruption leaves the old file whole."""

    def rename(self, path: str, new_path: str) -> None: ...
    def remove(self, path: str) -> None: ...


class ReplDisk:
    def __init__(self, repl: Repl) -> None:
        self.repl = repl
        repl.run(_HELPERS)

    def top_level(self) -> list[str]:
        return self.repl.ask("result = os.listdir('/')")

    def listing(self, folder: str) -> dict[str, list[int]]:
        return self.repl.ask(f"result = listing({folder!r}, {{}})")

    def free(self) -> int:
        return self.repl.ask("disk = os.statvfs('/')\nresult = disk[1] * disk[3]")

    def read(self, path: str) -> bytes:
        return bytes(self.repl.transport.fs_readfile(f"/{path}"))

    def write(self, path: str, content: bytes) -> None:
        # mpremote's own copy sends small chunks as Python literals, which are three times the size of compiled code.
        self.repl.run(f"make_parents({path!r})\nfile = open('/{_DRAFT}', 'wb')")
        for start in range(0, len(content), _CHUNK):
            self.repl.run(f"file.write(binascii.a2b_base64({base64.b64encode(content[start : start + _CHUNK])!r}))")
        if self.repl.ask(f"file.close()\nresult = checksum({_DRAFT!r})") != zlib.crc32(content):
            raise UserError(f"{path} was damaged on its way to the board: check the cable and repeat")
        self.rename(_DRAFT, path)

    def rename(self, path: str, new_path: str) -> None:
        self.repl.run(f"os.rename({'/' + path!r}, {'/' + new_path!r})")

    def remove(self, path: str) -> None:
        self.repl.run(f"os.remove({'/' + path!r})")


class Drive:
    """While CircuitPython shows its drive to a laptop, only the laptop may write to it."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def top_level(self) -> list[str]:
        return os.listdir(self.root)

    def listing(self, folder: str) -> dict[str, list[int]]:
        files = (path for path in (self.root / folder).rglob("[!.]*") if path.is_file())
        return {path.relative_to(self.root).as_posix(): fingerprint(path.read_bytes()) for path in files}

    def free(self) -> int:
        return shutil.disk_usage(self.root).free

    def read(self, path: str) -> bytes:
        return (self.root / path).read_bytes()

    def write(self, path: str, content: bytes) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        with open(self.root / _DRAFT, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        self.rename(_DRAFT, path)
        # The new name must reach the board too before it restarts.
        with open(self.root / path, "ab") as file:
            os.fsync(file.fileno())

    def rename(self, path: str, new_path: str) -> None:
        (self.root / path).replace(self.root / new_path)

    def remove(self, path: str) -> None:
        (self.root / path).unlink()


def mounted_drives() -> list[Path]:
    if os.name == "nt":
        return [Path(f"{letter}:/") for letter in string.ascii_uppercase[3:]]
    return [
        path
        for pattern in ("Volumes/*", "media/*", "media/*/*", "run/media/*/*", "mnt/*")
        for path in Path("/").glob(pattern)
    ]


def find_drive(uid: str | None, given: Path | None = None) -> Drive:
    """The drive of the board with this id. CircuitPython writes the id there each time that it starts.

    A firmware that has been saving gives the drive back when it is stopped, and mounting it takes a moment.
    """
    deadline = time.monotonic() + _MOUNTING_SECONDS
    while True:
        roots = [root for root in ([given] if given else mounted_drives()) if _belongs_to(root, uid)]
        if roots and os.access(roots[0], os.W_OK):
            return Drive(roots[0])
        if time.monotonic() > deadline:
            break
        time.sleep(0.5)
    if roots:
        raise UserError(f"{roots[0]} is read-only: plug the board in again, and repeat")
    if given:
        raise UserError(f"{given} is not this board's drive: no boot_out.txt there holds its id, {uid}")
    raise UserError("the board's CIRCUITPY drive is not mounted in a usual place: mount it, and name it with --drive")


def _belongs_to(root: Path, uid: str | None) -> bool:
    try:
        return f"UID:{uid}".encode() in (root / "boot_out.txt").read_bytes()
    except OSError:
        return False
