"""States in a folder on the flash, safe against a power cut at any byte."""

import os

from isapca.firmware import state as codec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Storage:
    """`save` writes a name's two files in turn, so the last good state is never the one being written.

    A rename would not do: it is not atomic on CircuitPython's FAT drive. Each change lies between
    `unlock(True)` and `unlock(False)`, and raises OSError if the flash refuses.
    """

    def __init__(
        self,
        folder: str,
        unlock: "Callable[[bool], object] | None" = None,
        poll: "Callable[[], object]" = bool,
        generations: "dict[str, int] | None" = None,
    ) -> None:
        self._folder = folder + "/"
        self._unlock = unlock or bool
        self.poll = poll  # called between the steps of a write, so that sampling goes on
        self._generations = {} if generations is None else generations  # the caller's may outlive this object

    def prepare(self) -> None:
        """Makes the folder. That is slow, so a board does it before it starts to sample."""
        try:
            os.stat(self._folder[:-1])
        except OSError:
            self._change(os.mkdir, self._folder[:-1])

    def load(self, name: str) -> "dict[str, Any] | None":
        """The newest whole state. Raises ValueError for one that a newer version wrote."""
        newest = None
        self._generations[name] = 0
        for side in ".0", ".1":
            state = self.read(name + side)
            if state and state["generation"] > self._generations[name]:
                self._generations[name] = state["generation"]
                newest = state["state"]
        return newest

    def save(self, name: str, state: "dict[str, Any]") -> None:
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
                self._change(os.rename, self._folder + file, self._folder + file + ".aside")
        self._generations[name] = 0

    def files(self) -> "list[str]":
        try:
            return os.listdir(self._folder[:-1])
        except OSError:
            return []

    def read(self, file: str) -> "dict[str, Any] | None":
        try:
            with open(self._folder + file, "rb") as stream:
                return codec.unpack(stream, os.stat(self._folder + file)[6])
        except (OSError, codec.Damaged):
            return None

    def write(self, file: str, state: "dict[str, Any]") -> None:
        self.poll()
        self.prepare()
        self._change(self._write, file, codec.pack(state))

    def remove(self, file: str) -> None:
        if file in self.files():
            self._change(os.remove, self._folder + file)

    def _change(self, action: "Callable[..., None]", *arguments: "Any") -> None:
        self._unlock(True)
        try:
            action(*arguments)
        finally:
            self._unlock(False)

    def _write(self, file: str, pieces: "list[Any]") -> None:
        self.poll()
        with open(self._folder + file, "wb") as stream:
            for piece in pieces:
                self.poll()
                stream.write(piece)
            self.poll()
        pieces.clear()  # MicroPython's collector may find a stale pointer to the list, and keep the arrays
        self.poll()
