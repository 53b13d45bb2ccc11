"""Recordings: a board's bytes exactly as they came, with a few notes among them that say what time it was.

Notes, like frames, carry a checksum and can be found from anywhere. So a file that was cut short or damaged loses
only what was hit, and nothing has to be written to finish one.
"""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from isapca_host.decoder import Decoder, jit
from isapca_host.errors import UserError
from isapca_host.items import LONGEST, Block, Health, Item
from isapca_host.storage import files
from isapca_host.storage.basis import FixedBasis, Rescorer
from isapca_host.storage.modelfile import NamedModel
from isapca_host.storage.timeline import Clock, FileTimes, Timeline

MAGIC = b"\x89ISAPCA"
VERSION = 1
MARK = b"\xffN\xfe"
NOTE_HEAD = struct.Struct("<3scH")  # mark, kind, bytes of payload; then the payload and a CRC-32 of all that
CLOCK = struct.Struct("<Q4d")
TIMES_HEAD = struct.Struct("<Q?B")  # first slot, dated, decimals
TIMES_PER_NOTE = 8000  # Even times that do not compress at all fit the 16-bit length.
RAW_TIMES = 255
READ_BYTES = 1 << 15
FEED_BYTES = 1 << 10  # so that a look at the first rows of many small parts does not decode them all
SAMPLES_PER_BYTE = 3  # as is usual in bounded mode
LOSSES = {
    b"C": "a clock is lost, so the times after it may be off",
    b"T": "some rows have lost the times of their file",
}


def _pack_times(first: int, times: np.ndarray, dated: bool) -> bytes:
    """Lossless: steps of the coarsest decimal unit that holds the times exactly, or else of their bits."""
    decimals, ticks = RAW_TIMES, times.view(np.int64)
    for digits in range(10):
        if abs(times).max() >= 2**62 / 10**digits:
            break
        scaled = np.rint(times * 10**digits)
        if (scaled / 10**digits == times).all():
            decimals, ticks = digits, scaled.astype(np.int64)
            break
    steps = np.diff(ticks, prepend=0).astype("<i8")
    return TIMES_HEAD.pack(first, dated, decimals) + zlib.compress(steps.view(np.uint8).reshape(-1, 8).T.tobytes(), 9)


def _unpack_times(payload: bytes) -> FileTimes:
    first, dated, decimals = TIMES_HEAD.unpack_from(payload)
    planes = zlib.decompressobj().decompress(payload[TIMES_HEAD.size :], 8 * TIMES_PER_NOTE)
    ticks = np.frombuffer(planes, np.uint8).reshape(8, -1).T.copy().view("<i8").cumsum()
    return FileTimes(first, ticks.view(float) if decimals == RAW_TIMES else ticks / 10**decimals, dated)


class Recorder:
    """Writes one recording. Each call reaches the operating system at once, so a killed process loses nothing."""

    def __init__(self, path: Path | str, force: bool = False) -> None:
        self.path = Path(path)
        self.size = 0
        self._timed_rows = 0
        self._file = files.create(path, force).detach()  # type: ignore[attr-defined]
        self.write(MAGIC + bytes([VERSION]))

    def write(self, wire: bytes) -> None:
        rest = memoryview(wire)
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise UserError(f"cannot write {self.path}: {error.strerror}. What it holds so far is readable") from error
        self.size += len(wire)

    def clock(self, clock: Clock) -> None:
        """Says how the board's time maps to Unix time in the bytes that follow."""
        self._note(b"C", CLOCK.pack(*astuple(clock)))

    def times(self, times: np.ndarray, dated: bool) -> None:
        """Gives the next rows of a replayed file their own times. Call it before writing those rows' bytes."""
        times = np.ascontiguousarray(times, float)
        for start in range(0, len(times), TIMES_PER_NOTE):
            self._note(b"T", _pack_times(self._timed_rows + start, times[start : start + TIMES_PER_NOTE], dated))
        self._timed_rows += len(times)

    def _note(self, kind: bytes, payload: bytes) -> None:
        note = NOTE_HEAD.pack(MARK, kind, len(payload)) + payload
        self.write(note + zlib.crc32(note).to_bytes(4, "little"))

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _read_note(kind: bytes, payload: bytes) -> Clock | FileTimes | str:
    """A note may pass its CRC and still hold nonsense, if a program other than ours wrote it."""
    with suppress(struct.error, zlib.error, ValueError, OverflowError):
        if kind == b"C":
            clock = Clock(*CLOCK.unpack(payload))
            if all(abs(seconds) < LONGEST for seconds in astuple(clock)[1:]):
                return clock
        elif kind == b"T":
            note = _unpack_times(payload)
            if (
                len(note.times)
                and note.first < 1 << 56
                and (abs(note.times) < (LONGEST if note.dated else np.inf)).all()
            ):
                return note
    return LOSSES.get(kind, "a note of an unknown kind is passed over")


def split(file: BinaryIO) -> Iterator[bytes | Clock | FileTimes | str]:
    """Runs of the board's bytes, and the notes between them. For a damaged note, words that say what is lost."""
    rest = b""
    while rest := rest + file.read(READ_BYTES if len(rest) < READ_BYTES else 0):
        start = rest.find(MARK)
        if start:
            # Unless the file ends here, its next bytes may complete a mark.
            end = start if start > 0 else len(rest) - len(MARK) * (len(rest) >= READ_BYTES)
            yield rest[:end]
            rest = rest[end:]
            continue
        _, kind, length = NOTE_HEAD.unpack_from(rest[: NOTE_HEAD.size].ljust(NOTE_HEAD.size))
        end = NOTE_HEAD.size + length
        rest += file.read(max(0, end + 4 - len(rest)))
        if zlib.crc32(rest[:end]).to_bytes(4, "little") == rest[end : end + 4]:
            yield _read_note(kind, rest[NOTE_HEAD.size : end])
            rest = rest[end + 4 :]
        else:
            if kind == b"T" or (kind, length) == (b"C", CLOCK.size):
                yield LOSSES[kind]
            yield rest[:1]
            rest = rest[1:]


def _check(path: Path) -> None:
    if not path.is_file():
        raise UserError(f"{path} is a folder: name the recordings in it" if path.is_dir() else f"{path}: no such file")
    with path.open("rb") as file:
        head = file.read(len(MAGIC) + 1)
    if head[:-1] != MAGIC:
        raise UserError(f"{path} is not a recording: those come from `isapca stream` and `isapca replay --record`")
    if head[-1] != VERSION:
        raise UserError(f"{path} is a version {head[-1]} recording, and this reads version {VERSION}: upgrade isapca")


class Recording:
    """Iterates over the items of one or more files, with their times placed, in constant memory.

    Live recordings of one board read as one stream: what a board sent to both comes once, and a gap between them is
    marked. `path`, `health`, `position` (bytes read, of `size`), `dated` (times are Unix time) and `live` (no replay)
    follow the iteration, and so does `damage`, which words the losses that no gap shows. With a `model`, saved or
    loaded, all scores are in its basis.
    """

    def __init__(self, *paths: Path | str, model: NamedModel | Path | str | None = None) -> None:
        self._basis = None if model is None else FixedBasis(model)
        self.paths = [Path(path) for path in paths]
        for path in self.paths:
            _check(path)
        self.size = sum(path.stat().st_size for path in self.paths)
        self.path, self.position = self.paths[0], 0
        self.dated = self.live = False
        self.damage: list[str] = []
        self._healths: list[Health] = []

    @property
    def health(self) -> Health:
        return Health(*map(sum, zip(*map(astuple, self._healths), strict=True)))

    def __iter__(self) -> Iterator[Item]:
        return Rescorer(self._basis).rescore(self._decoded()) if self._basis else self._decoded()

    def _decoded(self) -> Iterator[Item]:
        unannounced = SAMPLES_PER_BYTE * self.size
        decoder, timeline = Decoder(), Timeline()
        self._healths, self.position, self.damage = [decoder.health], 0, []
        for path in self.paths:
            self.path = path
            with path.open("rb") as file:
                start = self.position
                file.seek(len(MAGIC) + 1)
                pieces = split(file)
                first = next(pieces, b"")
                # A live recording starts with a clock. Replays all number their blocks alike, so each starts afresh.
                if decoder.schema and not (timeline.clocks and isinstance(first, Clock)):
                    yield from map(timeline.place, decoder.close())
                    decoder, timeline = Decoder(), Timeline()
                    self._healths.append(decoder.health)
                self.live = isinstance(first, Clock)
                decoder.splice()
                rows, notes, last, losses = decoder.health.rows, decoder.lost_notes, b"", set()
                for piece in chain([first], pieces):
                    self.position = start + file.tell()
                    if isinstance(piece, bytes):
                        self.dated, last = timeline.dated, piece[-1:] or last
                        for at in range(0, len(piece), FEED_BYTES):
                            yield from map(timeline.place, decoder.feed(piece[at : at + FEED_BYTES]))
                            if decoder.health.rows and decoder.schema and decoder.schema.max_error is not None:
                                jit.announce(unannounced)
                                unannounced = 0
                    elif isinstance(piece, str):
                        losses.add(piece)
                    else:
                        timeline.add(piece)
            # A live recording has no file's times, and its parts may end wherever a read of the port did.
            if timeline.clocks:
                losses.discard(LOSSES[b"T"])
            else:
                if decoder.rows_before:
                    losses.add(f"its first {decoder.rows_before:,} rows cannot be read")
                if last.strip(b"\0"):
                    self.damage.append(f"{path} is cut short: it is read up to its last whole block")
            if decoder.lost_notes > notes:
                losses.add(f"events or their evidence are lost, in {decoder.lost_notes - notes:,} frames")
            self.damage += [f"{path} is damaged: {loss}" for loss in sorted(losses)]
            # A decoder drops the blocks that it is past, and a whole file must not vanish like that.
            if 0 < rows == decoder.health.rows and any(isinstance(item, Block) for item in Recording(path)):
                raise UserError(
                    f"{path} has only rows that are repeated or out of order: give the recordings oldest first"
                )
        yield from map(timeline.place, decoder.close())


def read_recording(*paths: Path | str, model: NamedModel | Path | str | None = None) -> Recording:
    return Recording(*paths, model=model)
