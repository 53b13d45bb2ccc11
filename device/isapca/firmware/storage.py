"""States in a folder on the flash, safe against a power cut at any byte."""

import os

from isapca import packing as codec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from isapca.firmware.seams import Table

_SIZE = 6  # its place in what `os.stat` gives
_BLOCK_SIZE, _FREE_BLOCKS = 1, 4  # and theirs in what `os.statvfs` gives
_LARGEST = 1 << 24  # a board has no more flash than this, though a card may


def _nothing(*arguments: object) -> None:
    pass


class Storage:
    """`save` writes a name's two files in turn, so the last good state is never the one being written.

    A rename would not do: it is not atomic on CircuitPython's FAT drive. Each change lies between
    `unlock(True)` and `unlock(False)`, and raises OSError if the flash refuses.
    """

    def __init__(self, folder: str, unlock: "Callable[[bool], None]" = _nothing) -> None:
        self.poll: Callable[[], object] = _nothing  # called between the steps of a write, so that sampling goes on
        self._folder, self._unlock = folder, unlock
        self._generations: dict[str, int] = {}

    def prepare(self) -> None:
        """Makes the folder. That is slow, so a board does it before it starts to sample."""
        try:
            os.stat(self._folder)
        except OSError:
            self._change(os.mkdir, self._folder)

    def load(self, name: str) -> "Table | None":
        """The newest whole state. Raises ValueError for one that a newer version wrote."""
        # Each is read for its generation and dropped, since a board may have room for only one.
        self._generations[name], file = max([(self._generation(name + side), name + side) for side in (".0", ".1")])
        record = self.read(file)
        return record and record["state"]

    def save(self, name: str, state: "Table") -> None:
        if name not in self._generations:
            self.load(name)
        generation = self._generations[name] + 1
        self.write("%s.%d" % (name, generation % 2), {"generation": generation, "state": state})
        self._generations[name] = generation

    def set_aside(self, name: str) -> None:
        """Keeps a name's files where `load` does not look, in place of any that were set aside before."""
        for file in name + ".0", name + ".1":
            if file in self.files():
                self.remove(file + ".aside")
                self._change(os.rename, self.path(file), self.path(file + ".aside"))
        self._generations[name] = 0

    def files(self) -> "list[str]":
        try:
            return os.listdir(self._folder)
        except OSError:
            return []

    def numbered(self, prefix: str) -> "list[int]":
        """The numbers that follow `prefix` in the names of files, in order."""
        numbers = [file[len(prefix) :] for file in self.files() if file.startswith(prefix)]
        return sorted([int(number) for number in numbers if number.isdigit()])

    def free(self) -> int:
        """Bytes. Counting them is slow."""
        try:
            volume = os.statvfs(self._folder)
        except OSError:
            return 0
        return min(volume[_BLOCK_SIZE] * volume[_FREE_BLOCKS], _LARGEST)

    def read(self, file: str) -> "Table | None":
        try:
            with open(self.path(file), "rb") as stream:
                return codec.unpack(stream, int(os.stat(self.path(file))[_SIZE]))
        except (OSError, codec.Damaged):
            return None

    def write(self, file: str, state: "Table") -> None:
        self.write_pieces(file, codec.pack(state), "wb")

    def write_pieces(self, file: str, pieces: "list[Any]", mode: str) -> None:
        self.poll()
        self.prepare()
        self._change(self._write, file, pieces, mode)

    def remove(self, file: str) -> None:
        if file in self.files():
            self._change(os.remove, self.path(file))

    def _generation(self, file: str) -> int:
        return (self.read(file) or {"generation": 0})["generation"]

    def path(self, file: str) -> str:
        return self._folder + "/" + file

    def _change(self, action: "Callable[..., None]", *arguments: object) -> None:
        self._unlock(True)
        try:
            action(*arguments)
        finally:
            self._unlock(False)

    def _write(self, file: str, pieces: "list[Any]", mode: str) -> None:
        self.poll()
        with open(self.path(file), mode) as stream:
            # Taken out one by one, since MicroPython's collector may find a stale pointer to the list.
            while pieces:
                self.poll()
                stream.write(pieces.pop(0))
            self.poll()
        self.poll()
